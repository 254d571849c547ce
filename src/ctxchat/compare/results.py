"""What an experiment measured."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ctxchat.compare.machine import Machine
from ctxchat.compare.scenario import Scenario, ScenarioTurn
from ctxchat.compare.stats import Spread, spread
from ctxchat.context.strategies import strategies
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
    rejected: tuple[str, ...] = ()
    """The turn's rejected texts that the answer contains."""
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

    @property
    def all_tokens(self) -> int | None:
        """Every token that the model read or wrote: prompt, reply and summary calls."""
        return None if self.cost_tokens is None else self.cost_tokens + (self.reply_tokens or 0)

    @property
    def right(self) -> bool:
        """Whether there is an answer, with every expected fact and nothing rejected."""
        return self.answered and all(self.in_answer or ()) and not self.rejected

    @property
    def facts_sent(self) -> int:
        return sum(self.in_request or ())


@dataclass(frozen=True)
class StepResult:
    """One variant's samples of one turn, from every run."""

    number: int
    turn: ScenarioTurn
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

    @property
    def missing(self) -> list[str]:
        """The facts that were not in the request of every run."""
        flags = [sample.in_request for sample in self.samples if sample.in_request is not None]
        facts = enumerate(self.turn.expect)
        return [fact for i, fact in facts if not all(run[i] for run in flags)]


@dataclass(frozen=True)
class Variant:
    """A strategy as it is measured. In a sweep, one that trims has a variant for each budget."""

    strategy: str
    budget: int | None = None

    @property
    def name(self) -> str:
        return f"{self.strategy}@{self.budget}" if self.budget else self.strategy


@dataclass(frozen=True)
class Design:
    """What an experiment is to measure, and its time limits."""

    scenario: Scenario
    strategies: tuple[str, ...]
    settings: Settings
    runs: int = 3
    step_limit_s: float | None = None
    time_limit_s: float | None = None
    budgets: tuple[int, ...] = ()
    """The budgets to sweep, if any."""

    @property
    def variants(self) -> dict[str, Variant]:
        """What is measured, by name."""
        found = []
        for strategy in self.strategies:
            swept = self.budgets if strategies()[strategy].budgeted else ()
            found += [Variant(strategy, budget) for budget in swept] or [Variant(strategy)]
        return {variant.name: variant for variant in found}

    @property
    def size(self) -> int:
        """The number of steps in all runs of all strategies."""
        return len(self.scenario.turns) * len(self.variants) * self.runs


SampleKey = tuple[str, int, int]
"""A variant's name, a step and a run. Both numbers count from 1."""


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

    def step(self, name: str, number: int) -> StepResult:
        runs = (self.samples.get((name, number, run + 1)) for run in range(self.design.runs))
        return StepResult(number, self.design.scenario.turns[number - 1], tuple(runs))

    def steps(self, name: str) -> list[StepResult]:
        """The variant's steps that at least one run reached."""
        numbers = range(1, len(self.design.scenario.turns) + 1)
        return [step for number in numbers if (step := self.step(name, number)).samples]

    @property
    def variants(self) -> dict[str, Variant]:
        """The variants that were reached before the experiment ended, by name."""
        reached = {name for name, _, _ in self.samples}
        return {name: each for name, each in self.design.variants.items() if name in reached}

    @property
    def method(self) -> str:
        """The settings that affect the figures, on one line."""
        settings, runs = self.design.settings, self.design.runs
        budgets = ", ".join(map(str, self.design.budgets))
        parts = [
            counted(runs, "run"),
            f"context limit {self.limits.window:,}",
            f"budgets {budgets}" if budgets else f"budget {self.limits.budget:,}",
            *([f"last {settings.last}"] if settings.last is not None else []),
            f"reply limit {settings.max_reply:,}",
            f"seed {settings.seed}",
            f"temperature {settings.temperature:g}",
        ]
        return " · ".join(parts)
