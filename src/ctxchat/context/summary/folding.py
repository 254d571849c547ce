"""Folding turns into a summary: the request for a gist, and what is made of the answer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ctxchat.context.history import History
from ctxchat.context.input import ContextInput
from ctxchat.context.summary.backlog import facts_with, user_messages
from ctxchat.context.summary.gist import extracts, flaw, instruction, tidy
from ctxchat.context.summary.text import pinned_texts, summary_room, summary_text
from ctxchat.context.tool_forms import as_text
from ctxchat.context.wording import alternating
from ctxchat.core.limits import MIN_ROOM
from ctxchat.core.records import PromptMessage, Summary
from ctxchat.core.request import Request

MAX_READ_TOKENS = 4096
"""The most tokens of history that the model reads for one gist."""
MIN_GIST_TOKENS = 48
_SENTENCE_ENDS = tuple(".!?。！？\"'”)）")


@dataclass(frozen=True)
class Fold:
    """Extends a summary of `first` live turns to one of `stop`, on the way to `target`."""

    context: ContextInput
    target: int

    @property
    def base(self) -> Summary:
        return self.context.history.summary or Summary(0, 0)

    @property
    def _gist_tokens(self) -> int:
        return max(summary_room(self.context, self.target) // 8, MIN_GIST_TOKENS)

    def request(self, summary: Summary, first: int, seed: int | None) -> tuple[Request | None, int]:
        """A request for a gist of as many turns as fit the window, and where those turns stop.

        It starts as the chat's own prompt does, so that the server's cache may serve it. Pins stay
        out: a message that is excluded later must not live on in the summary.
        """
        context, history, counter = self.context, self.context.history, self.context.history.counter
        room, pinned = summary_room(context, first), pinned_texts(history)
        so_far = summary_text(summary, room, counter, pinned) if first else ""
        system = context.system_message(so_far)
        said = [m.content[:500] for _, m in user_messages(history, first, self.target)]
        ask = PromptMessage("user", instruction("\n".join(said[-20:]), self._gist_tokens // 2))
        window = context.limits.window
        free = window - counter.margin(window) - counter.prompt([*system, ask]) - self._gist_tokens
        free = min(free - MIN_ROOM, MAX_READ_TOKENS)
        if free < MIN_ROOM:
            return None, first
        stop, size = first, 0
        while stop < self.target and (stop == first or size <= free):
            size += sum(map(counter.whole_message, _conversation(history, stop, stop + 1)))
            stop += 1
        stop = max(stop - (size > free), first + 1)
        turns = alternating(_conversation(history, first, stop))
        if sum(map(counter.whole_message, turns)) > free:
            turns = [self._shortened(message, free // 2 - 16) for message in turns]
        request = context.summary_request([*system, *alternating([*turns, ask])], self._gist_tokens)
        return request.with_options(
            temperature=0 if seed is None else 0.7,
            seed=context.settings.seed or 0 if seed is None else seed,
        ), stop

    def with_gist(
        self, summary: Summary, first: int, stop: int, request: Request, text: str, ran_out: bool
    ) -> Summary:
        """With the model's answer to `request` as the gist, or extracts if that is unusable."""
        gist, read = tidy(text, ran_out), request.messages[:-1]
        source = "\n".join([summary.gist, *(m.content for m in read if m.role != "system")])
        by_user = "\n".join(m.content for m in read if m.role == "user")
        if fault := flaw(gist, source, ran_out and not gist.endswith(_SENTENCE_ENDS), by_user):
            return self.with_extracts(summary, first, stop, f"the model's summary {fault}")
        return replace(self._with_facts(summary, first, stop), gist=gist, source="model", remark="")

    def with_extracts(self, summary: Summary, first: int, stop: int, why: str = "") -> Summary:
        """With quoted sentences in place of a gist. `why` says why, if the model was asked."""
        extended = self._with_facts(summary, first, stop)
        # What the user said is among the facts, if it is worth keeping.
        history = self.context.history
        turns = (history.messages[turn.start : turn.stop] for turn in history.live[first:stop])
        texts = [m.content for turn in turns for m in turn if m.role == "assistant"]
        gist = extracts([summary.gist, *texts], self._gist_tokens, history.counter.text)
        return replace(extended, gist=gist, source="extracts", remark=why)

    def _with_facts(self, summary: Summary, first: int, stop: int) -> Summary:
        history, vectors = self.context.history, self.context.candidates.statement_vectors
        covered = history.messages[: history.live[stop - 1].stop]
        return replace(
            summary,
            last_id=covered[-1].id,
            facts=facts_with(summary.facts, history, first, stop, vectors),
            without=tuple(message.id for message in covered if message.excluded),
        )

    def _shortened(self, message: PromptMessage, room: int) -> PromptMessage:
        count = self.context.history.counter.text
        if count(message.content) <= room:
            return message
        picked = extracts(message.content.split("\n"), room, count)
        return PromptMessage(message.role, picked or message.content[: room // 4])


def _conversation(history: History, first: int, stop: int) -> Iterator[PromptMessage]:
    """What the model reads for a gist. Tool output stays out, lest it pass for the user's words."""
    for turn in history.live[first:stop]:
        for index in range(turn.start, turn.stop):
            if history.messages[index].role != "tool" and not history.messages[index].is_output:
                yield as_text(replace(history.prompt_message(index), images=()))
