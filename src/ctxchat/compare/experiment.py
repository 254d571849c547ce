"""Running an experiment: every strategy through the same turns, several times over."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

from ctxchat.backends.errors import BackendError, Unavailable
from ctxchat.chat.workspace import Workspace
from ctxchat.compare.machine import describe
from ctxchat.compare.results import Design, Ending, Key, Results, Sample
from ctxchat.compare.scenario import Scenario
from ctxchat.compare.trial import Trial
from ctxchat.config.checks import with_changes
from ctxchat.core.errors import CtxchatError
from ctxchat.core.model import limits_for
from ctxchat.core.records import Draft
from ctxchat.core.settings import Settings

T = TypeVar("T")

FIXED = {"seed": 1, "temperature": 0, "max_reply": 128}
"""An experiment never leaves these open, since its runs must be alike."""


@dataclass(frozen=True)
class ExperimentProgress:
    done: int
    total: int
    strategy: str
    run: int
    step: int
    """0 during the warm-up."""


def settings_for(base: Settings, scenario: Scenario, flags: Mapping[str, Any]) -> Settings:
    """A flag overrides the scenario, and the scenario overrides the config."""
    settings = with_changes(with_changes(base, scenario.settings), flags)
    return with_changes(settings, {k: v for k, v in FIXED.items() if getattr(settings, k) is None})


class Experiment:
    """Give it a workspace that keeps no chats."""

    def __init__(
        self, workspace: Workspace, design: Design, report: Callable[[ExperimentProgress], None]
    ) -> None:
        self._workspace = workspace
        self._design = design
        self._report = report
        self._samples: dict[Key, Sample] = {}
        self._turns = design.scenario.turns
        self._history: dict[int, str | None] = {
            number: turn.reply for number, turn in enumerate(self._turns, 1) if turn.reply
        }
        self._too_slow: dict[str, int] = {}
        """The step that a strategy is not asked to take again."""
        self._under_way: Key | None = None
        self._skipped = 0

    async def run(self) -> Results:
        """Once the model is ready, a cancellation or a fault still returns what was measured."""
        session = self._workspace.create(None, asdict(self._design.settings))
        await session.settled_plan(Draft())
        model, counter = session.model, session.model.counter
        machine = await describe(await self._workspace.server(), model.info)
        design = self._design
        self._design = replace(design, settings=replace(design.settings, model=model.info.name))
        ending: Ending = "complete"
        error = ""
        try:
            async with asyncio.timeout(design.time_limit_s):
                for run in range(1, design.runs + 1):
                    queue = self._trials(run)
                    while queue:
                        # An estimating counter learns, and no trial may gain from another's lesson.
                        model.counter = counter
                        await self._play(queue.popleft(), queue)
        except TimeoutError:
            ending, error = "time_limit", f"The time limit of {design.time_limit_s:g} s was up."
        except asyncio.CancelledError:
            if task := asyncio.current_task():
                task.uncancel()
            ending, error = "interrupted", "Stopped before the end."
        except CtxchatError as fault:
            ending, error = "failed", str(fault)
        if ending != "complete" and self._under_way:
            self._samples.setdefault(self._under_way, Sample(ending, error))
        limits = limits_for(design.settings, model.info)
        return Results(self._design, limits, machine, self._samples, self._history, ending, error)

    def _trials(self, run: int) -> deque[Trial]:
        design = self._design
        trials = deque(Trial(self._workspace, design, name, run) for name in design.strategies)
        # Each run starts with another strategy, so that a machine's drift is shared among them.
        trials.rotate(1 - run)
        return trials

    async def _play(self, trial: Trial, queue: deque[Trial]) -> None:
        try:
            if not await self._take_turns(trial, can_wait=bool(queue) and not trial.waited):
                trial.waited = True
                queue.append(trial)
                return
        except _TooSlow:
            self._too_slow[trial.strategy] = trial.done + 1
            remark = f"No whole reply within {self._design.step_limit_s:g} s."
            self._samples[self._key(trial)] = Sample("too_slow", remark)
        except Unavailable:
            raise
        except BackendError as error:
            self._samples[self._key(trial)] = Sample("failed", str(error))
        self._skipped += len(self._turns) - trial.done
        self._under_way = None
        # Search weighs a word by all the chats in the store, so none may stay behind.
        await self._workspace.delete(trial.session.chat.id)

    async def _take_turns(self, trial: Trial, *, can_wait: bool) -> bool:
        """False if the trial has to wait for another strategy to answer a turn."""
        stop = self._too_slow.get(trial.strategy, len(self._turns) + 1) - 1
        before: tuple[Sample, str] | None = None
        for index, turn in enumerate(self._turns[trial.done : stop]):
            key = self._under_way = self._key(trial)
            number = key[1]
            if index == 0:
                self._tell(trial, 0)
                await self._in_time(trial.start())
            self._tell(trial, number)
            if before:
                await self._in_time(trial.restore_cache(*before))
            sample = await self._in_time(trial.measure(turn))
            kept = trial.run == 1 and bool(turn.expect or number == len(self._turns))
            self._samples[key] = sample if kept else replace(sample, request=None)
            if number not in self._history:
                if not sample.answered and can_wait and await trial.fits_alone(turn):
                    return False
                self._history[number] = sample.reply
            if (reply := self._history[number]) is not None:
                await trial.take(turn, reply)
            before = None if reply is None else (sample, reply)
            trial.done += 1
        return True

    async def _in_time(self, work: Awaitable[T]) -> T:
        try:
            async with asyncio.timeout(self._design.step_limit_s):
                return await work
        except TimeoutError:
            raise _TooSlow from None

    def _key(self, trial: Trial) -> Key:
        return trial.strategy, trial.done + 1, trial.run

    def _tell(self, trial: Trial, step: int) -> None:
        taken = sum(s.answered or s.outcome == "overflow" for s in self._samples.values())
        done = min(taken + self._skipped, self._design.size)
        self._report(ExperimentProgress(done, self._design.size, trial.strategy, trial.run, step))


class _TooSlow(Exception):
    """One step passed its limit."""
