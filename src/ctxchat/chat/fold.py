"""Writing a summary: code picks the facts, and the model writes the gist if it can."""

import asyncio
from dataclasses import dataclass, replace

from ctxchat.backends.errors import BackendError, ModelMissing, NotOllama, Unreachable
from ctxchat.chat.model_call import Answer, ModelCall
from ctxchat.context.input import ContextInput
from ctxchat.context.request import Request
from ctxchat.context.strategies.compact import summary_room
from ctxchat.context.summary.facts import extract_facts, merge_facts
from ctxchat.context.summary.gist import extracts, flaw, instruction, tidy
from ctxchat.context.summary.text import summary_text
from ctxchat.context.wording import alternating
from ctxchat.core.errors import DoesNotFit
from ctxchat.core.limits import MIN_ROOM
from ctxchat.core.records import Message, PromptMessage, Summary, Usage

READ_MOST = 4096
GIST_LEAST = 48
_SENTENCE_ENDS = tuple(".!?。！？\"'”)）")


@dataclass(frozen=True)
class Fold:
    """Extends the scene's summary, if it has one, to cover `target` live turns."""

    context: ContextInput
    target: int
    caller: ModelCall
    read_all: bool = False
    gently: bool = False
    """Read in slices, so that a send can interrupt at once."""
    seed: int | None = None
    """Set to get a different gist from the same turns."""

    async def write(self, without_model: str = "") -> Summary:
        """The new summary, not yet stored. `without_model` is a reason to use extracts alone."""
        history = self.context.history
        summary, first, backlog = history.summary or Summary(0, 0), history.covered, ""
        if without_model:
            return await self._by_code(summary, first, self.target, without_model)
        recent = min(history.newest_within(READ_MOST, first, self.target), self.target - 1)
        if recent > first and not self.read_all:
            backlog = (
                f"{self.context.span_is(first, recent)} covered by extracts, "
                "which /compact all has the model read"
            )
            summary, first = await self._by_code(summary, first, recent, ""), recent
        while first < self.target:
            summary, first = await self._piece(summary, first)
        return replace(summary, remark="; ".join(filter(None, [summary.remark, backlog])))

    @property
    def _gist_tokens(self) -> int:
        return max(summary_room(self.context, self.target) // 8, GIST_LEAST)

    async def _piece(self, summary: Summary, first: int) -> tuple[Summary, int]:
        request, stop = await asyncio.to_thread(self._request, summary, first)
        if request is None:
            why = "the window is too small for a summary call"
            return await self._by_code(summary, first, self.target, why), self.target
        counter = self.context.history.counter
        # The meter counts for the chat's `think` flag, which this call does not share.
        exact = counter.exact and not (self.context.settings.think and self.context.model.thinks)
        answer = Answer(Usage(counter.prompt(request.messages), exact))
        try:
            if self.gently:
                await self.caller.warm(request, "summarizing")
            await self.caller.ask("summary", request, answer)
        except (Unreachable, NotOllama, ModelMissing):
            raise
        except (BackendError, DoesNotFit) as error:
            why = f"the summary call failed ({str(error).partition('. ')[0]})"
            return await self._by_code(summary, first, self.target, why), self.target
        gist = tidy(answer.text, answer.state == "length")
        cut_off = answer.state == "length" and not gist.endswith(_SENTENCE_ENDS)
        said = [summary.gist, *(w.content for w in request.messages[:-1] if w.role != "system")]
        by_user = "\n".join(w.content for w in request.messages[:-1] if w.role == "user")
        if fault := flaw(gist, "\n".join(said), cut_off, by_user):
            return await self._by_code(summary, first, stop, f"the model's summary {fault}"), stop
        summary = await asyncio.to_thread(self._extended, summary, first, stop)
        return replace(summary, gist=gist, source="model", remark=""), stop

    def _request(self, summary: Summary, first: int) -> tuple[Request | None, int]:
        """The chat's own prompt up to the last turn to fold, so that the cache may serve it.

        Pins stay out: a message that is excluded later must not live on in the summary.
        """
        context, history, counter = self.context, self.context.history, self.context.history.counter
        so_far = summary_text(summary, summary_room(context, first), counter) if first else ""
        system = context.system_message(so_far)
        said = [
            w.content[:500] for w in history.prompt_messages(first, self.target) if w.role == "user"
        ]
        ask = PromptMessage("user", instruction("\n".join(said[-20:]), self._gist_tokens // 2))
        window = context.limits.window
        free = window - counter.margin(window) - counter.prompt([*system, ask]) - self._gist_tokens
        free = min(free - MIN_ROOM, READ_MOST)
        if free < MIN_ROOM:
            return None, first
        stop = first + 1
        while stop < self.target and history.turn_tokens(first, stop + 1) <= free:
            stop += 1
        wires = alternating(
            PromptMessage(w.role, w.content) for w in history.prompt_messages(first, stop)
        )
        if history.turn_tokens(first, stop) > free:
            wires = [self._shortened(wire, free // 2 - 16) for wire in wires]
        request = Request.of(
            replace(context.settings, think=False),
            context.model,
            [*system, *alternating([*wires, ask])],
        )
        seed = self.seed if self.seed is not None else context.settings.seed or 0
        temperature = 0 if self.seed is None else 0.7
        options = {"num_predict": self._gist_tokens, "temperature": temperature, "seed": seed}
        return request.with_options(**options), stop

    def _shortened(self, wire: PromptMessage, room: int) -> PromptMessage:
        cost = self.context.history.counter.text
        if cost(wire.content) <= room:
            return wire
        picked = extracts(wire.content.split("\n"), room, cost)
        return PromptMessage(wire.role, picked or wire.content[: room // 4])

    async def _by_code(self, summary: Summary, first: int, stop: int, why: str) -> Summary:
        def write() -> Summary:
            history, extended = self.context.history, self._extended(summary, first, stop)
            # What the user said is among the facts already, unless none was found.
            roles = ("assistant",) if extended.facts else ("user", "assistant")
            texts = [m.content for _, m in self._messages(first, stop) if m.role in roles]
            gist = extracts([summary.gist, *texts], self._gist_tokens, history.counter.text)
            return replace(extended, gist=gist, source="extracts", remark=why)

        return await asyncio.to_thread(write)

    def _extended(self, summary: Summary, first: int, stop: int) -> Summary:
        history = self.context.history
        facts = [
            fact
            for turn, message in self._messages(first, stop)
            if message.role == "user"
            for fact in extract_facts(turn, message.content)
        ]
        covered = history.messages[: history.live[stop - 1].stop]
        return replace(
            summary,
            last_id=covered[-1].id,
            facts=merge_facts(summary.facts, facts),
            without=tuple(message.id for message in covered if message.excluded),
        )

    def _messages(self, first: int, stop: int) -> list[tuple[int, Message]]:
        history = self.context.history
        return [
            (turn.number, message)
            for turn in history.live[first:stop]
            for message in history.messages[turn.start : turn.stop]
        ]
