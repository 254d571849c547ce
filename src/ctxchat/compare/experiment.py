"""Running an experiment: every strategy through the same turns, several times over."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

from ctxchat.backends.errors import BackendError, Unavailable
from ctxchat.chat.workspace import Workspace
from ctxchat.compare.machine import describe_machine
from ctxchat.compare.results import Design, Ending, Results, Sample, SampleKey
from ctxchat.compare.scenario import Scenario
from ctxchat.compare.trial import Trial
from ctxchat.config.checks import with_changes
from ctxchat.core.errors import CtxchatError
from ctxchat.core.model import limits_for
from ctxchat.core.records import Draft
from ctxchat.core.settings import Settings

T = TypeVar("T")

REPEATABLE_DEFAULTS = {"seed": 1, "temperature": 0, "max_reply": 128}
"""Used where these settings have no value, so that the runs are alike."""


@dataclass(frozen=True)
class ExperimentProgress:
    """How far an experiment has come."""

    done: int
    total: int
    strategy: str
    run: int
    step: int
    """0 during the warm-up."""


def settings_for(base: Settings, scenario: Scenario, flags: Mapping[str, Any]) -> Settings:
    """An experiment's settings. A flag overrides the scenario, which overrides the config."""
    settings = with_changes(with_changes(base, scenario.settings), flags)
    return with_changes(
        settings, {k: v for k, v in REPEATABLE_DEFAULTS.items() if getattr(settings, k) is None}
    )


class Experiment:
    """Runs every trial of a design. Its workspace must be one that keeps no chats."""

    def __init__(
        self, workspace: Workspace, design: Design, report: Callable[[ExperimentProgress], None]
    ) -> None:
        self._workspace = workspace
        self._design = design
        self._report = report
        self._samples: dict[SampleKey, Sample] = {}
        self._turns = design.scenario.turns
        self._history: dict[int, str | None] = {
            number: turn.reply for number, turn in enumerate(self._turns, 1) if turn.reply
        }
        self._too_slow: dict[str, int] = {}
        """For each strategy, the step that was too slow. Later runs stop before it."""
        self._current: SampleKey | None = None
        self._skipped = 0

    async def run(self) -> Results:
        """Run the trials. If they are cancelled or fail, return what was measured until then."""
        session = self._workspace.create(None, asdict(self._design.settings))
        await session.settled_plan(Draft())
        model, counter = session.model, session.model.counter
        machine = await describe_machine(await self._workspace.server(), model.info)
        design = self._design
        settings = replace(design.settings, model=model.info.name)
        # The context limit caps a budget, and a variant is named for the one that it really has.
        budgets = {
            limits_for(replace(settings, budget=n), model.info).budget for n in design.budgets
        }
        self._design = replace(design, settings=settings, budgets=tuple(sorted(budgets)))
        ending: Ending = "complete"
        error = ""
        try:
            async with asyncio.timeout(design.time_limit_s):
                for run in range(1, design.runs + 1):
                    queue = self._trials(run)
                    while queue:
                        # An estimating counter learns, so each trial starts with the same one.
                        model.counter = counter
                        await self._run_trial(queue.popleft(), queue)
        except TimeoutError:
            ending, error = "time_limit", f"The time limit of {design.time_limit_s:g} s was up."
        except asyncio.CancelledError:
            if task := asyncio.current_task():
                task.uncancel()
            ending, error = "interrupted", "Stopped before the end."
        except CtxchatError as fault:
            ending, error = "failed", str(fault)
        if ending != "complete" and self._current:
            self._samples.setdefault(self._current, Sample(ending, error))
        limits = limits_for(design.settings, model.info)
        return Results(self._design, limits, machine, self._samples, self._history, ending, error)

    def _trials(self, run: int) -> deque[Trial]:
        design = self._design
        variants = design.variants.values()
        trials = deque(Trial(self._workspace, design, variant, run) for variant in variants)
        # Each run starts with another strategy, so that a machine's drift is shared among them.
        trials.rotate(1 - run)
        return trials

    async def _run_trial(self, trial: Trial, queue: deque[Trial]) -> None:
        try:
            if not await self._take_turns(trial, can_wait=bool(queue) and not trial.waited):
                trial.waited = True
                queue.append(trial)
                return
        except _TooSlow:
            self._too_slow[trial.name] = trial.done + 1
            remark = f"No whole reply within {self._design.step_limit_s:g} s."
            self._samples[self._key(trial)] = Sample("too_slow", remark)
        except Unavailable:
            raise
        except BackendError as error:
            self._samples[self._key(trial)] = Sample("failed", str(error))
        self._skipped += len(self._turns) - trial.done
        self._current = None
        # Search weighs a word by all the chats in the store, so none may stay behind.
        await self._workspace.delete(trial.session.chat.id)

    async def _take_turns(self, trial: Trial, *, can_wait: bool) -> bool:
        """Measure the trial's remaining turns. Returns false if it must wait for another trial."""
        stop = self._too_slow.get(trial.name, len(self._turns) + 1) - 1
        before: tuple[Sample, str] | None = None
        for index, turn in enumerate(self._turns[trial.done : stop]):
            key = self._current = self._key(trial)
            number = key[1]
            if index == 0:
                self._report_progress(trial, 0)
                await self._within_step_limit(trial.start())
            self._report_progress(trial, number)
            if before:
                await self._within_step_limit(trial.restore_cache(*before))
            sample = await self._within_step_limit(trial.measure(turn))
            kept = trial.run == 1 and bool(turn.expect or turn.reject or number == len(self._turns))
            self._samples[key] = sample if kept else replace(sample, request=None)
            if number not in self._history:
                if not sample.answered and can_wait and await trial.fits_alone(turn):
                    return False
                self._history[number] = sample.reply
            if (reply := self._history[number]) is not None:
                await trial.add_to_history(turn, reply)
            before = None if reply is None else (sample, reply)
            trial.done += 1
        return True

    async def _within_step_limit(self, work: Awaitable[T]) -> T:
        try:
            async with asyncio.timeout(self._design.step_limit_s):
                return await work
        except TimeoutError:
            raise _TooSlow from None

    def _key(self, trial: Trial) -> SampleKey:
        return trial.name, trial.done + 1, trial.run

    def _report_progress(self, trial: Trial, step: int) -> None:
        taken = sum(s.answered or s.outcome == "overflow" for s in self._samples.values())
        done = min(taken + self._skipped, self._design.size)
        self._report(ExperimentProgress(done, self._design.size, trial.name, trial.run, step))


class _TooSlow(Exception):
    """One step took longer than its limit."""
