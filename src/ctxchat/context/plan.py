"""A plan: the request, its token count, and what became of each stored message."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from ctxchat.context.counter import COUNTED_WHOLE
from ctxchat.context.documents.coverage import Coverage, coverage, described
from ctxchat.context.history import History, ShortForm
from ctxchat.context.input import ContextInput, Selection
from ctxchat.context.wording import (
    EXCERPTS_HEADING,
    RECALL_END,
    RECALL_HEADING,
    alternating,
    file_block,
)
from ctxchat.core.display import counted
from ctxchat.core.limits import MIN_ROOM
from ctxchat.core.model import Limits, request_for
from ctxchat.core.records import Message, PromptMessage
from ctxchat.core.request import Request
from ctxchat.core.tools import tools_in

Status = Literal["sent", "pinned", "shortened", "recalled", "summarized", "dropped", "excluded"]
IN_REQUEST: tuple[Status, ...] = ("sent", "pinned", "shortened", "recalled")


def with_quotations(selection: Selection, content: str) -> str:
    """The draft's text, after the passages and excerpts that are quoted for it."""
    if selection.excerpts:
        lines = "\n".join(quotation.sent for quotation in selection.excerpts)
        content = f"{EXCERPTS_HEADING}\n{lines}\n\n{content}"
    if selection.recalled:
        lines = "\n".join(quotation.sent for quotation in selection.recalled)
        content = f"{RECALL_HEADING}\n{lines}\n\n{RECALL_END}\n{content}"
    return content


def lay_out(context: ContextInput, selection: Selection, start: int) -> list[PromptMessage]:
    """The messages, with the live turns from `start` on. Stable parts come first, for the cache."""
    history, draft = context.history, context.draft_message
    pins = history.pins_before(selection.start) if selection.pins else []
    content = with_quotations(selection, draft.content)
    # A system message cannot carry pictures, so those of quoted messages go with the draft.
    quoted = {history.position[q.message_id] for q in selection.recalled if not q.file}
    images = [
        image
        for index in sorted({*pins, *quoted})
        for image in history.prompt_message(index).images
    ]
    last = PromptMessage("user", content, (*images, *draft.images))
    system = context.system_message(
        context.pinned(pins) if selection.pins else "", selection.summary
    )
    turns = history.prompt_messages(start, restored=selection.restored)
    steps = context.steps.prompt_messages(0, restored=selection.restored) if context.steps else []
    return [*system, *alternating([*turns, last, *steps[1:]])]


@dataclass(frozen=True)
class Plan:
    context: ContextInput
    selection: Selection
    tokens: int
    over_budget: bool = False
    """The system prompt, pins and draft pass the budget by themselves. They are sent anyway."""
    recounted: str | None = None
    """Set if the server was to count this request: empty if it did, or else why it has not."""

    @cached_property
    def request(self) -> Request:
        messages = lay_out(self.context, self.selection, self.selection.start)
        request = request_for(self.context.settings, self.context.model, messages)
        return replace(request, tools=self.context.tools)

    @cached_property
    def prompt(self) -> str:
        """The text after the model's template."""
        return self.history.counter.render(self.request.messages, self.request.tools)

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
            fixed = "the system prompt, tools," if self.context.tools else "the system prompt,"
            fate = "and are too large to send" if self.excess else "so no history is sent"
            return f"{fixed} pins and draft alone pass the budget of {self.limits.budget:,}, {fate}"
        if self.excess:
            return "this request is too large to send"
        if self.coverage and not self.history.turns:
            return "; ".join([described(self.coverage), *self._tool_clauses()])
        selection = self.selection
        only_tools = self.short_forms and not (selection.start or selection.recalled)
        own = "every turn is sent" if only_tools else selection.sentence
        clauses = [described(self.coverage), own, *self._tool_clauses()]
        if left := self.context.unindexed:
            clauses.append(f"{counted(left, 'message')} not searched yet")
        return "; ".join(filter(None, clauses))

    @cached_property
    def short_forms(self) -> dict[int, ShortForm]:
        """By message id, what is sent in place of the trimmed calls and results of sent turns."""
        steps, restored = self.context.steps, self.selection.restored
        parts = [(self.history, self.cut), *([(steps, 0)] if steps else [])]
        return {
            part.ids[index]: form
            for part, cut in parts
            for index in part.short
            if index >= cut and (form := part.form_of(index, restored))
        }

    @cached_property
    def coverage(self) -> list[Coverage]:
        return coverage(self.context, self.selection)

    @cached_property
    def whole_files(self) -> str:
        """The name and size of the draft's text files that go whole. Empty if there are none."""
        counter, files = self.history.counter, self.context.draft.attachments
        sizes = [
            (counter.text(counter.defuse(file_block(file))), file.name)
            for file in files
            if file.kind == "text" and not file.as_passages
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
        if self.recounted:
            return self.recounted
        if self.recounted is None and not self.history.counter.exact:
            return self.history.counter.why
        if self._holds_huge_text():
            return "a text larger than the model's largest context limit is counted only in part"
        counter = self.history.counter
        uses_tools = self.context.tools or self.history.with_tools or self.context.steps
        if (
            uses_tools
            and self.recounted is None
            and (why := counter.why_tools_estimated(self.request.messages, self.request.tools))
        ):
            return why
        pictures = self.history.vision and any(message.images for message in self.request.messages)
        return "a picture's cost is known only to the server" if pictures else ""

    @property
    def exact(self) -> bool:
        return not self.why_estimated

    @property
    def excess(self) -> int:
        """By how many tokens the request is too large to send. Zero when it fits."""
        margin = 0 if self.recounted == "" else self.history.counter.margin(self.tokens)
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
        room = self.limits.window - self.tokens
        if not self.excess and room < self.limits.reserve:
            return f"Only {room:,} tokens of the context limit are left for the reply."
        if tools_in(self.context.settings.tools) and not self.context.tools:
            return f"{self.context.model.name} cannot call tools, so none is offered to it."
        return ""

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

    def status(self, index: int) -> Status:
        history = self.history
        message = history.messages[index]
        if history.turn_at(index).number in history.excluded:
            return "excluded"
        if message.pinned and self.selection.pins:
            return "pinned"
        if index >= self.cut:
            status = self._status_in_sent_turn(message.id)
            if status != "dropped" or message.id not in self.recalled:
                return status
        if message.id in self.recalled:
            return "recalled"
        summarized = (
            self.selection.covered and index < history.live[self.selection.covered - 1].stop
        )
        return "summarized" if summarized else "dropped"

    def status_of(self, message_id: int) -> Status | None:
        """`None` for a message that the draft replaces, or that is newer than this plan."""
        index, steps = self.history.position.get(message_id), self.context.steps
        if index is None and steps and steps.position.get(message_id):
            return self._status_in_sent_turn(message_id)
        return None if index is None else self.status(index)

    def statuses(self) -> dict[int, Status]:
        """By id, the status of each message of the history and of the draft's calls and results."""
        history, covered = self.history, self.selection.covered
        # Most of a long chat lies before the cut, and has one of two statuses.
        border = min(history.live[covered - 1].stop if covered else 0, self.cut)
        found: dict[int, Status] = dict.fromkeys(history.ids, "dropped")
        found.update(dict.fromkeys(history.ids[:border], "summarized"))
        others = [*range(0 if history.excluded else self.cut, len(history.ids)), *history.pins]
        others += [history.position[message_id] for message_id in self.recalled]
        found.update((history.ids[index], self.status(index)) for index in others)
        steps = self.context.draft.steps
        return found | {step.id: self._status_in_sent_turn(step.id) for step in steps}

    def _status_in_sent_turn(self, message_id: int) -> Status:
        form = self.short_forms.get(message_id)
        return "sent" if form is None else "shortened" if form.message else "dropped"

    def _tool_clauses(self) -> Iterator[str]:
        history, steps, forms = self.history, self.context.steps, self.short_forms
        if marks := sum(form.is_mark for form in forms.values()):
            yield f"{counted(marks, 'old tool result')} shortened to a line"
        if cut := sum(bool(form.message) for form in forms.values()) - marks:
            yield f"{counted(cut, 'new tool result')} cut to fit"
        calls = sum(
            len(part.messages[index].tool_calls)
            for part in filter(None, (history, steps))
            for index in part.short
            if part.ids[index] in forms
        )
        if calls:
            yield f"{counted(calls, 'old tool call')} of a long turn dropped"
        if history.tools_as_text and (steps or history.with_tools[-1:] >= [self.cut]):
            yield "calls and results are plain text, since this model's template lacks tools"

    def _holds_huge_text(self) -> bool:
        context, history = self.context, self.history
        most = context.model.max_window or self.limits.window
        if self.tokens <= most:
            return False
        huge = history.memo("huge", lambda: [i for i, n in enumerate(history.tokens) if n > most])
        sent = [history.prompt_message(i) for i in huge if self.status(i) in IN_REQUEST]
        sent += [context.draft_message] * (context.draft_tokens > most)
        return any(len(message.content) > COUNTED_WHOLE for message in sent)
