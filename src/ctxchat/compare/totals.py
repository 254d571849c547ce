"""A variant's whole result: its tokens, time and right answers over the scenario."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ctxchat.compare.results import Results, StepResult
from ctxchat.compare.stats import Spread, spread


@dataclass(frozen=True)
class Totals:
    """Sums over the steps of a run, with their spread across runs. `None` was not measured."""

    steps: int
    """How many steps the tokens and the time cover."""
    all_tokens: Spread | None
    summary_tokens: Spread | None
    total_s: Spread | None
    first_token_s: Spread | None
    right: Spread | None
    """Of all the scenario's questions. One that got no answer is not right."""
    facts_sent: Spread | None


def answered(results: Results, name: str) -> set[int]:
    """The numbers of the steps that a variant answered."""
    return {step.number for step in results.steps(name) if step.answered}


def totals(results: Results, name: str, numbers: Collection[int] | None = None) -> Totals:
    """A variant's totals. Its costs cover the steps in `numbers`, or else all that it answered."""
    steps = [step for step in results.steps(name) if step.answered]
    costed = [step for step in steps if numbers is None or step.number in numbers]
    # A run that stopped early is left out, or it would lower every mean.
    runs = [
        run
        for run in range(results.design.runs if steps else 0)
        if all((sample := step.runs[run]) and sample.answered for step in steps)
    ]

    def summed(figure: str, over: Sequence[StepResult]) -> Spread | None:
        each = ([getattr(step.runs[run], figure) for step in over] for run in runs)
        return spread(sum(values) for values in each if None not in values)

    scenario, questions = results.design.scenario, [s for s in steps if s.turn.is_question]
    return Totals(
        steps=len(costed),
        all_tokens=summed("all_tokens", costed),
        summary_tokens=summed("summary_tokens", costed),
        total_s=summed("total_s", costed),
        first_token_s=summed("first_token_s", costed),
        right=summed("right", questions) if scenario.questions else None,
        facts_sent=summed("facts_sent", steps) if scenario.facts else None,
    )
