"""The results as rows of text, for a terminal and for Markdown alike."""

from ctxchat.compare.results import Results, StepResult
from ctxchat.compare.stats import Spread, out_of
from ctxchat.compare.totals import answered, totals

_TIMES = {"first_token_s": "first token", "read_s": "read", "write_s": "write", "total_s": "total"}
OVERVIEW_HEADINGS = (
    *("strategy", "tokens in all", "seconds in all", "right answers"),
    *("facts sent", "steps", "last prompt", "first token"),
)
OVERVIEW_KEY = (
    "Tokens and seconds count every call to the model in the steps answered. "
    "Right answers and facts sent are over every step. First token is the mean wait, in seconds."
)
STEP_HEADINGS = ("step", "prompt tokens", *_TIMES.values(), "facts sent", "right")


def overview_cells(results: Results, name: str) -> list[str]:
    """The cells after a variant's name."""
    scenario, total = results.design.scenario, totals(results, name)
    last = results.step(name, max(answered(results, name), default=1))
    return [
        _count(total.all_tokens),
        _seconds(total.total_s),
        out_of(total.right, scenario.questions),
        out_of(total.facts_sent, scenario.facts),
        f"{total.steps}/{len(scenario.turns)}",
        _count(last.spread("prompt_tokens")),
        _seconds(total.first_token_s and total.first_token_s.per(total.steps)),
    ]


def step_cells(step: StepResult) -> list[str]:
    """The cells after a step's number. A step that was not answered has fewer."""
    if not step.answered:
        size = step.spread("predicted_tokens")
        return [f"({size.mean:,.0f})" if size else "-", outcome_label(step)]
    right = sum(sample.right for sample in step.samples)
    return [
        _count(step.spread("prompt_tokens")),
        *(_seconds(step.spread(figure)) for figure in _TIMES),
        out_of(step.spread("facts_sent"), len(step.turn.expect)) if step.turn.expect else "",
        f"{right}/{len(step.samples)}" if step.turn.is_question else "",
    ]


def step_key(results: Results) -> str:
    spread = ", as mean ± standard deviation" if results.design.runs > 1 else ""
    key = f"Times are seconds{spread}."
    if results.design.scenario.questions:
        key += " Right counts the runs with a right answer."
    if any(sample.outcome == "overflow" for sample in results.samples.values()):
        key += " A count in brackets was not sent."
    return key


def outcome_label(step: StepResult) -> str:
    """Why a step was not answered, in a word or two."""
    outcome = step.samples[0].outcome
    return "stopped" if outcome == "interrupted" else outcome.replace("_", " ")


def _count(found: Spread | None) -> str:
    if not found:
        return "-"
    return f"{found.mean:,.0f}" + (f"±{found.sd:.0f}" if found.sd and found.sd > 0.5 else "")


def _seconds(found: Spread | None) -> str:
    if not found:
        return "-"
    digits = 2
    if found.mean >= 9.995:
        digits = 1 if found.mean < 99.95 else 0
    return f"{found.mean:.{digits}f}" + ("" if found.sd is None else f"±{found.sd:.{digits}f}")
