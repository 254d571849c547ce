"""A summary that the user asks the model for: code picks the facts, and it writes the gist."""

import asyncio
from dataclasses import dataclass, replace

from ctxchat.backends.errors import BackendError, Unavailable
from ctxchat.context.input import ContextInput
from ctxchat.context.summary.folding import MAX_READ_TOKENS, Fold
from ctxchat.core.errors import DoesNotFit
from ctxchat.core.records import Summary, Usage
from ctxchat.core.request import Request
from ctxchat.models.answer import Answer
from ctxchat.models.model_call import ModelCall
from ctxchat.models.warming import warm


@dataclass(frozen=True)
class SummaryWriter:
    """Extends the context's summary, if it has one, to cover `target` turns."""

    context: ContextInput
    target: int
    call: ModelCall
    read_all: bool = False
    """Have the model read a backlog of any length."""
    seed: int | None = None
    """Set to get a different gist from the same turns."""

    async def write(self) -> Summary:
        """The new summary, not yet stored."""
        fold, history = Fold(self.context, self.target), self.context.history
        summary, first, backlog = fold.base, history.covered, ""
        recent = min(history.newest_within(MAX_READ_TOKENS, first, self.target), self.target - 1)
        if recent > first and not self.read_all:
            backlog = (
                f"{self.context.span_is(first, recent)} covered by quoted lines, "
                "which /compact all has the model read"
            )
            summary = await asyncio.to_thread(fold.with_extracts, summary, first, recent)
            first = recent
        while first < self.target:
            summary, first = await self._extend(fold, summary, first)
        return replace(summary, remark="; ".join(filter(None, [summary.remark, backlog])))

    async def _extend(self, fold: Fold, summary: Summary, first: int) -> tuple[Summary, int]:
        """One call's worth of turns from `first` on. Also returns where they stop."""
        request, stop = await asyncio.to_thread(fold.request, summary, first, self.seed)
        why = "the context limit is too small for a summary call"
        if request:
            try:
                answer = await self._ask(request)
            except Unavailable:
                raise
            except (BackendError, DoesNotFit) as error:
                why = f"the summary call failed ({error.problem.rstrip('.')})"
            else:
                written = request, answer.text, answer.state == "length"
                return await asyncio.to_thread(fold.with_gist, summary, first, stop, *written), stop
        rest = await asyncio.to_thread(fold.with_extracts, summary, first, self.target, why)
        return rest, self.target

    async def _ask(self, request: Request) -> Answer:
        context, counter = self.context, self.context.history.counter
        # The counter counts for the chat's `think` flag, which this call does not share.
        exact = counter.exact and not (context.settings.think and context.model.thinks)
        answer = Answer(Usage(counter.prompt(request.messages), exact))
        # The server reads the prompt in slices, so that a send can interrupt at once.
        await warm(self.call, request, "summarizing")
        await self.call.ask("summary", request, answer)
        return answer
