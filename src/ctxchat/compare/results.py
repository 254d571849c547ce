"""What an experiment measured."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ctxchat.compare.machine import Machine
from ctxchat.compare.scenario import Scenario
from ctxchat.compare.stats import Spread, spread
from ctxchat.core.display import counted
from ctxchat.core.model import Limits
from ctxchat.core.request import Request
from ctxchat.core.settings import Settings

Outcome = Literal["ok", "cut_off", "overflow", "too_slow", "failed", "time_limit", "interrupted"]
Ending = Literal["complete", "time_limit", "interrupted", "failed"]

TOKENS = ("prompt_tokens", "predicted_tokens", "reply_tokens", "summary_tokens", "cost_tokens")
TIMES = ("first_token_s", "read_s", "write_s", "summary_s", "total_s")
FIGURES = (*TOKENS, "summary_calls", *TIMES)


@dataclass(frozen=True)
class Sample:
    """One step of one run. A figure that was not measured is `None`, never zero."""

    outcome: Outcome
    remark: str = ""
    """Why the outcome is not `ok`."""
    prompt_tokens: int | None = None
    predicted_tokens: int | None = None
    reply_tokens: int | None = None
    summary_calls: int | None = None
    summary_tokens: int | None = None
    """Read and written by this step's summary calls."""
    first_token_s: float | None = None
    read_s: float | None = None
    write_s: float | None = None
    summary_s: float | None = None
    total_s: float | None = None
    """From the start of the turn, with any summary calls, to the end of the reply."""
    in_request: tuple[bool, ...] | None = None
    in_answer: tuple[bool, ...] | None = None
    """One for each of the turn's expected facts."""
    reply: str | None = None
    sent: str = ""
    """What the strategy trimmed, in the panel's words."""
    request: Request | None = None

    @property
    def answered(self) -> bool:
        return self.outcome in ("ok", "cut_off")

    @property
    def cost_tokens(self) -> int | None:
        """The prompt's tokens, plus those of the summary calls that it needed."""
        if self.prompt_tokens is None or self.summary_tokens is None:
            return None
        return self.prompt_tokens + self.summary_tokens


@dataclass(frozen=True)
class StepResult:
    """One strategy's samples of one turn, from every run."""

    strategy: str
    number: int
    expect: tuple[str, ...]
    runs: tuple[Sample | None, ...]
    """`None` for a run that never came this far."""

    @property
    def samples(self) -> list[Sample]:
        return [sample for sample in self.runs if sample]

    @property
    def answered(self) -> bool:
        return any(sample.answered for sample in self.samples)

    def values(self, figure: str) -> list[float | None]:
        return [getattr(sample, figure, None) for sample in self.runs]

    def spread(self, figure: str) -> Spread | None:
        return spread(self.values(figure))

    def found(self, where: Literal["in_request", "in_answer"]) -> Spread | None:
        """How many of the expected facts were there."""
        each = [getattr(sample, where) for sample in self.samples] if self.expect else []
        return spread(sum(flags) for flags in each if flags is not None)

    @property
    def missing(self) -> list[str]:
        """The facts that were not in the request of every run."""
        flags = [sample.in_request for sample in self.samples if sample.in_request is not None]
        return [fact for i, fact in enumerate(self.expect) if not all(run[i] for run in flags)]


def per_step(steps: Sequence[StepResult], figure: str) -> Spread | None:
    """The mean of a figure over steps, with its spread across the runs that have them all.

    Each run gives one value, since the steps of a run are not independent.
    """
    runs = zip(*(step.values(figure) for step in steps), strict=True)
    return spread(sum(filter(None, run)) / len(run) for run in runs if None not in run)


@dataclass(frozen=True)
class Design:
    """What an experiment is to measure, and its time limits."""

    scenario: Scenario
    strategies: tuple[str, ...]
    settings: Settings
    runs: int = 3
    step_limit_s: float | None = None
    time_limit_s: float | None = None

    @property
    def size(self) -> int:
        """The number of steps in all runs of all strategies."""
        return len(self.scenario.turns) * len(self.strategies) * self.runs


SampleKey = tuple[str, int, int]
"""A strategy, a step and a run. Both numbers count from 1."""


@dataclass(frozen=True)
class Results:
    """An experiment's samples, with what they were measured on and how it ended."""

    design: Design
    limits: Limits
    machine: Machine
    samples: Mapping[SampleKey, Sample]
    history: Mapping[int, str | None]
    """Each step's reply as every strategy saw it. `None` if the turn was left out."""
    ending: Ending
    error: str = ""

    def step(self, strategy: str, number: int) -> StepResult:
        runs = (self.samples.get((strategy, number, run + 1)) for run in range(self.design.runs))
        return StepResult(
            strategy, number, self.design.scenario.turns[number - 1].expect, tuple(runs)
        )

    def steps(self, strategy: str) -> list[StepResult]:
        """The strategy's steps that at least one run reached."""
        numbers = range(1, len(self.design.scenario.turns) + 1)
        return [step for number in numbers if (step := self.step(strategy, number)).samples]

    @property
    def strategies(self) -> list[str]:
        """The strategies that were reached before the experiment ended."""
        reached = {strategy for strategy, _, _ in self.samples}
        return [strategy for strategy in self.design.strategies if strategy in reached]

    @property
    def method(self) -> str:
        """The settings that affect the figures, on one line."""
        settings, runs = self.design.settings, self.design.runs
        parts = [
            counted(runs, "run"),
            f"context limit {self.limits.window:,}",
            f"budget {self.limits.budget:,}",
            *([f"last {settings.last}"] if settings.last is not None else []),
            f"reply limit {settings.max_reply:,}",
            f"seed {settings.seed}",
            f"temperature {settings.temperature:g}",
        ]
        return " · ".join(parts)
