"""A plan: a request's blocks, the request that they make, and its token count."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from ctxchat.context.blocks import Blocks
from ctxchat.context.documents.coverage import Coverage, coverage, described
from ctxchat.context.history import History
from ctxchat.context.input import ContextInput, Reading, Selection
from ctxchat.context.layout import closing_blocks, history_blocks, lay_out, opening_blocks
from ctxchat.core.display import counted
from ctxchat.core.limits import FAR_TOO_LARGE, MIN_ROOM
from ctxchat.core.locating import is_written
from ctxchat.core.model import Limits, request_for
from ctxchat.core.records import Count, Message, PromptMessage, Status
from ctxchat.core.request import Request


def counted_part(context: ContextInput, selection: Selection) -> tuple[list[PromptMessage], int]:
    """The messages whose prompt is counted whole, and the tokens of the turns left out of them."""
    history, start = context.history, selection.start
    if (
        selection.forms is None
        and history.turn_tokens(start) > FAR_TOO_LARGE * context.limits.window
    ):
        # Add up the turns, rather than render them all on each keystroke.
        start = len(history.live) - 1
    blocks = [
        *opening_blocks(context, selection),
        *history_blocks(context, selection, start),
        *closing_blocks(context, selection),
    ]
    return lay_out(context, blocks), history.turn_tokens(selection.start, start)


@dataclass(frozen=True)
class Plan:
    context: ContextInput
    selection: Selection
    tokens: int
    over_budget: bool = False
    """The system prompt, pins and draft pass the budget by themselves. They are sent anyway."""
    count: Count | None = None
    """Set once the request has been measured, which may have taken the server."""

    @cached_property
    def blocks(self) -> Blocks:
        return Blocks(self.context, self.selection, self.tokens)

    @cached_property
    def request(self) -> Request:
        messages = lay_out(self.context, self.blocks.chosen)
        request = request_for(self.context.settings, self.context.model, messages)
        return replace(request, tools=self.context.tools)

    @cached_property
    def prompt(self) -> str:
        """The text after the model's template."""
        if self.count and self.count.prompt is not None:
            return self.count.prompt
        return self.history.counter.render(self.request.messages, self.request.tools)

    def with_count(self, count: Count) -> "Plan":
        plan = replace(self, tokens=count.tokens, count=count)
        if "request" in vars(self):
            vars(plan)["request"] = self.request  # The very object that was shown is sent.
        return plan

    @property
    def history(self) -> History:
        return self.context.history

    @property
    def strategy(self) -> str:
        return self.context.settings.strategy

    @property
    def limits(self) -> Limits:
        return self.context.limits

    @property
    def sentence(self) -> str:
        if self.over_budget:
            return self._over_budget_sentence()
        if self.excess:
            return "this request is too large to send"
        selection, reading = self.selection, self.selection.reading
        files = reading.sentence if reading else described(self.coverage)
        by_words = "" if reading else self.context.candidates.by_words
        if files and not self.history.turns:
            return "; ".join(filter(None, [files, *self._form_clauses(), by_words]))
        # "Nothing is trimmed" would be untrue beside a file or a message that is.
        quotes_messages = any(not each.file for each in selection.recalled)
        says_more = selection.start or selection.summary or quotes_messages
        own = selection.sentence if says_more or not (files or self.shortens) else ""
        clauses = [files, own, *self._form_clauses()]
        if left := self.context.candidates.unindexed:
            clauses.append(f"{counted(left, 'message')} not searched yet")
        return "; ".join(filter(None, [*clauses, by_words]))

    def _over_budget_sentence(self) -> str:
        context, history = self.context, self.history
        others = {
            "the system prompt": context.system,
            "the tools": context.tools,
            "the pins": self.selection.pins and (history.pins or history.notes),
        }
        present = [name for name, part in others.items() if part]
        parts = (
            f"{', '.join(present)} and your message alone pass"
            if present
            else "your message alone passes"
        )
        fate = "" if self.excess else ", so no history is sent"
        return f"{parts} the budget of {self.limits.budget:,}{fate}"

    @property
    def unread(self) -> Reading | None:
        """What the model has to read in parts before a send can make its last request."""
        reading = self.selection.reading
        return reading if reading and not reading.is_done else None

    @property
    def shortens(self) -> bool:
        """Whether a message of the selected turns is shortened or left out."""
        forms = self.selection.forms
        return forms is not None and (any(forms.values()) or self._left_out > 0)

    @cached_property
    def _left_out(self) -> int:
        """How many messages of the selected turns and of the draft's steps are not sent."""
        turns, sent = self.history.live[self.selection.start :], self.selection.forms or ()
        selected = sum(turn.stop - turn.start for turn in turns) + len(self.context.draft.steps)
        return selected - sum(position >= self.cut for position in sent)

    @cached_property
    def coverage(self) -> list[Coverage]:
        return coverage(self.context, self.selection)

    @cached_property
    def whole_files(self) -> str:
        """The name and size of the draft's text files that go whole. Empty if there are none."""
        sizes = [
            (block.tokens, block.source.file)
            for block in closing_blocks(self.context, self.selection)
            if block.kind == "file" and block.source.file and block.files[0].kind == "text"
        ]
        if not sizes:
            return ""
        (tokens, name), about = max(sizes), "" if self.exact else "~"
        if len(sizes) == 1:
            return f"{name} is {about}{tokens:,} tokens."
        total = sum(tokens for tokens, _ in sizes)
        return f"{len(sizes):,} files are {about}{total:,} tokens, {tokens:,} of them in {name}."

    @cached_property
    def why_estimated(self) -> str:
        """Empty when the count is exact."""
        if self.count:
            return self.count.why_estimated
        messages, _ = counted_part(self.context, self.selection)
        if self.tokens > self.limits.window:
            history = self.history
            large = (i for i in history.largest if self.cut <= i or history.messages[i].pinned)
            texts = [*map(history.prompt_message, large), *messages]
            if why := history.counter.why_extrapolated(texts, self.tokens):
                return why
        return self.history.counter.why_estimated(messages, self.context.tools)

    @property
    def exact(self) -> bool:
        return not self.why_estimated

    @property
    def excess(self) -> int:
        """By how many tokens the request is too large to send. Zero when it fits."""
        margin = self.history.counter.margin(self.tokens)
        needed = self.tokens + margin + MIN_ROOM
        return max(needed - self.limits.window, 0)

    @property
    def refusal(self) -> str:
        """Why the request cannot be sent. Empty when it can."""
        if not self.excess:
            return ""
        return (
            f"The request is {'' if self.exact else '~'}{self.tokens:,} tokens and the context "
            f"limit is {self.limits.window:,}: {self.excess:,} too many to leave room for a reply. "
            f"{self.whole_files}"
        ).rstrip()

    @property
    def warning(self) -> str:
        if self._loses_system_prompt:
            return (
                f"The template of {self.context.model.name} leaves out the system prompt, so the "
                "model reads no instructions, notes or summary. Use another model or template."
            )
        room = self.limits.window - self.tokens
        if not self.excess and room < self.limits.reserve:
            return f"Only {room:,} tokens of the context limit are left for the reply."
        if self.context.available_tools and not self.context.tools:
            return f"{self.context.model.name} cannot call tools, so none is offered to it."
        return ""

    @cached_property
    def _loses_system_prompt(self) -> bool:
        kinds = ("system", "note", "summary")
        texts = [block.sent for block in self.blocks.head if block.kind in kinds and block.sent]
        prompt = self.count.prompt if self.count else None
        if texts and prompt is None:
            # A short chat shows the same as the whole one, which is slow to render.
            roles = ["user", "assistant", "user"] if self.history.turns else ["user"]
            chat = [PromptMessage(role, "…") for role in roles]
            prompt = self.history.counter.render([PromptMessage("system", "\n".join(texts)), *chat])
        return not all(is_written(text, prompt or "") for text in texts)

    @property
    def cut(self) -> int:
        """The index of the first message that is sent verbatim, as a message of its own."""
        return self.history.first_message(self.selection.start)

    @cached_property
    def recalled(self) -> dict[int, tuple[str, ...]]:
        """The messages that passages are quoted from, each with the draft's words that matched."""
        words: dict[int, tuple[str, ...]] = {}
        for each in self.selection.recalled:
            words[each.message_id] = tuple(
                dict.fromkeys(words.get(each.message_id, ()) + each.words)
            )
        return words

    def recalled_in_part(self, message: Message) -> bool:
        """Whether the message goes only as passages, and those leave out some of it."""
        quoted = [each.text for each in self.selection.recalled if each.message_id == message.id]
        texts = [message.content, *(f.content for f in message.attachments if f.kind == "text")]
        whole = (any(text.strip() in part for part in quoted) for text in texts if text.strip())
        return self.status_of(message.id) == "recalled" and not all(whole)

    def status_of(self, message_id: int) -> Status | None:
        """`None` for a message that the draft replaces, or that is newer than this plan."""
        if (index := self.history.position.get(message_id)) is not None:
            return self.blocks.status(index)
        steps = (block for block in self.blocks.tail if block.kind == "message")
        is_step = any(step.id == message_id for step in self.context.draft.steps)
        return next((b.status for b in steps if b.id == message_id), "dropped" if is_step else None)

    def _form_clauses(self) -> Iterator[str]:
        history, forms = self.history, self.selection.forms
        if forms is not None:
            if earlier := sum(position < self.cut for position in forms):
                yield f"{counted(earlier, 'earlier message')} kept anyway, for the task"
            if shortened := sum(form is not None for form in forms.values()):
                yield f"{counted(shortened, 'long message')} shortened"
            if self._left_out:
                yield f"{counted(self._left_out, 'older message')} left out"
            if self.selection.ledger:
                yield "ids from what is left out are listed"
        if offered := self.context.offered:
            yield f"{len(offered):,} of {len(self.context.available_tools):,} tools offered"
        has_tools = any(step.role == "tool" for step in self.context.draft.steps)
        if history.tools_as_text and (has_tools or history.with_tools[-1:] >= [self.cut]):
            yield "calls and results are plain text, since this model's template lacks tools"
