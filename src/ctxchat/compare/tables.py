"""The results as rows of text, for a terminal and for Markdown alike."""

from collections.abc import Sequence

from ctxchat.compare.results import Results, StepResult, per_step
from ctxchat.compare.stats import Spread, percent_difference
from ctxchat.compare.verdict import baseline

_TIMES = {"first_token_s": "first token", "read_s": "read", "write_s": "write", "total_s": "total"}
_FACTS = ["facts sent", "facts said"]


def overview_headings(results: Results) -> list[str]:
    tokens = ["last prompt", f"against {baseline(results)}", "all tokens"]
    facts = _FACTS if results.design.scenario.has_facts else []
    return ["strategy", "steps", *tokens, *facts, "first token", "time a step"]


def overview_cells(results: Results, strategy: str) -> list[str]:
    """The cells after a strategy's name. They cover the steps that it answered."""
    steps = [step for step in results.steps(strategy) if step.answered]
    done = f"{len(steps)}/{len(results.design.scenario.turns)}"
    if not steps:
        return [done, *["-"] * (len(overview_headings(results)) - 2)]
    size, base = steps[-1].spread("prompt_tokens"), baseline(results)
    base_size = results.step(base, steps[-1].number).spread("prompt_tokens")
    costs = [cost.mean for step in steps if (cost := step.spread("cost_tokens"))]
    cells = [
        done,
        f"{size.mean:,.0f}" if size else "-",
        "" if strategy == base else _change(size, base_size),
        f"{sum(costs):,.0f}" if costs else "-",
    ]
    if results.design.scenario.has_facts:
        asked = [step for step in steps if step.expect]
        cells += _facts(asked[-1]) if asked else ["-", "-"]
    times = (per_step(steps, figure) for figure in ("first_token_s", "total_s"))
    return cells + [f"{time.mean:.2f} s" if time else "-" for time in times]


def overview_key(results: Results) -> str:
    key = "Last prompt is in tokens. All tokens are every step's prompt and summary calls."
    if results.design.scenario.has_facts:
        key += " Facts are those of the last step that expects any."
    return key


def step_headings(results: Results) -> list[str]:
    facts = _FACTS if results.design.scenario.has_facts else []
    return ["step", "prompt tokens", "summary tokens", *_TIMES.values(), *facts]


def step_cells(step: StepResult, facts: bool) -> list[str]:
    """The cells after a step's number. A step that was not answered has fewer."""
    if not step.answered:
        size = step.spread("predicted_tokens")
        return [f"({size.mean:,.0f})" if size else "-", "", outcome_label(step)]
    summary = step.spread("summary_tokens")
    return [
        _count(step.spread("prompt_tokens")),
        f"{summary.mean:,.0f}" if summary and summary.mean else "",
        *(_seconds(step.spread(figure)) for figure in _TIMES),
        *(_facts(step) if facts else ()),
    ]


def step_key(results: Results) -> str:
    spread = ", as mean ± standard deviation" if results.design.runs > 1 else ""
    key = f"Times are seconds{spread}. Total includes summary calls."
    if results.design.scenario.has_facts:
        key += " Facts sent were in the request, and facts said were in the answer."
    if any(sample.outcome == "overflow" for sample in results.samples.values()):
        key += " A count in brackets was not sent."
    return key


def outcome_label(step: StepResult) -> str:
    """Why a step was not answered, in a word or two."""
    outcome = step.samples[0].outcome
    return "stopped" if outcome == "interrupted" else outcome.replace("_", " ")


def _facts(step: StepResult) -> Sequence[str]:
    counts = step.found("in_request"), step.found("in_answer")
    return [f"{round(found.mean, 1):g}/{len(step.expect)}" if found else "" for found in counts]


def _change(own: Spread | None, other: Spread | None) -> str:
    if not (own and other and other.mean):
        return "-"
    if round(own.mean) == round(other.mean):
        return "same"
    share = percent_difference(own.mean, other.mean)
    return f"{'-' if own.mean < other.mean else '+'}{share}%"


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
