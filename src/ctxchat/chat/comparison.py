"""F8: one draft answered under every strategy. The chat's messages change only if one is kept."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ctxchat.backends.errors import BackendError, Unavailable
from ctxchat.chat.session import Session
from ctxchat.chat.turn import Turn
from ctxchat.context.plan import Plan
from ctxchat.context.strategies import strategies
from ctxchat.core.errors import DoesNotFit
from ctxchat.core.limits import check_size
from ctxchat.core.records import Draft
from ctxchat.models.answer import Answer
from ctxchat.models.job import Job
from ctxchat.models.scheduler import Interrupted


@dataclass
class Attempt:
    strategies: list[str]
    """More than one if they would send the very same request."""
    turn: Turn
    failure: str = ""
    cached: int = 0
    """About how many tokens the attempt before left in the cache, which flatters its time."""
    skipped: bool = False

    @property
    def plan(self) -> Plan:
        return self.turn.plan

    @property
    def answer(self) -> Answer:
        return self.turn.answer

    @property
    def keepable(self) -> bool:
        return bool(self.answer.text) and self.answer.state != "streaming"


class Comparison:
    def __init__(self, session: Session, draft: Draft, instead_of: int | None) -> None:
        check_size(draft.text)
        self.session = session
        self.draft = draft
        self.attempts: list[Attempt] = []
        self.working_on = ""
        """The strategy that is being prepared or answered."""
        self._instead_of = instead_of
        self._step: asyncio.Task[None] | None = None

    def skip(self) -> None:
        """Give up on the strategy under way, and go on to the next."""
        if self._step and not self._step.cancelling():
            self._step.cancel()

    async def run(self, changed: Callable[[], None]) -> None:
        """What has been answered by the time of a stop can still be kept."""

        async def work(job: Job) -> None:
            # The work starts over if it had to give way to a send in another chat.
            self.attempts.clear()
            # Calls can be recorded only for a stored chat.
            await self.session.conversation.ensure_saved()
            for name in strategies():
                if await self._skipped(name, self._prepare(job, name)):
                    turn = await self._turn(job, name, thorough=False)
                    self.attempts.append(Attempt([name], turn, skipped=True))
            changed()
            for attempt in self.attempts:
                if not (attempt.failure or attempt.skipped):
                    answering = self._answer(attempt, changed)
                    attempt.skipped = await self._skipped(attempt.strategies[0], answering)

        with suppress(Interrupted):
            await self.session.run_user_job(work)

    async def _skipped(self, name: str, step: Coroutine[Any, Any, None]) -> bool:
        """Run one strategy's step, and say whether `skip` ended it."""
        self.working_on, self._step = name, asyncio.create_task(step)
        try:
            await self._step
        except asyncio.CancelledError:
            if (job := asyncio.current_task()) and job.cancelling():
                raise
            return True
        finally:
            self.working_on, self._step = "", None
        return False

    async def _turn(self, job: Job, name: str, *, thorough: bool) -> Turn:
        settings = replace(self.session.settings, strategy=name)
        return await self.session.prepare_turn(
            job, self.draft, self._instead_of, settings, thorough=thorough
        )

    async def _prepare(self, job: Job, name: str) -> None:
        own, turn = self.session.settings, await self._turn(job, name, thorough=True)
        for attempt in self.attempts:
            if (
                not attempt.skipped
                and attempt.plan.tokens == turn.plan.tokens
                and attempt.plan.request == turn.plan.request
            ):
                attempt.strategies.append(name)
                if name == own.strategy:
                    attempt.turn = turn
                return
        self.attempts.append(Attempt([name], turn, turn.plan.refusal))

    async def _answer(self, attempt: Attempt, changed: Callable[[], None]) -> None:
        async def on_text(text: str, thinking: str) -> None:
            changed()

        forecast = await self.session.forecast(attempt.plan)
        attempt.cached = forecast.cached if forecast else 0
        try:
            await attempt.turn.ask(on_text)
        except (BackendError, DoesNotFit) as error:
            attempt.failure = str(error)
            if isinstance(error, Unavailable):
                raise
        finally:
            changed()
