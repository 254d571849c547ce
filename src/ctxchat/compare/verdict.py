"""The results in plain words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ctxchat.compare.results import Results, StepResult, per_step
from ctxchat.compare.stats import Spread, noise, percent_difference
from ctxchat.context.strategies import FULL
from ctxchat.core.display import counted, one_line

MAX_NAMED_FACTS = 4
RESOLUTION_S = 0.01
SAME_WITHIN = 0.1
"""Two times are about the same if the runs rule out a difference of more than this share."""
_PROBLEMS = {
    "cut_off": "had its reply cut off",
    "overflow": "did not fit the context limit",
    "too_slow": "was too slow",
    "failed": "failed",
}


@dataclass(frozen=True)
class Conclusion:
    """The sentences of the verdict about one strategy."""

    strategy: str
    """Empty for a remark on the whole experiment."""
    sentences: tuple[str, ...]

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.strategy, " ".join(self.sentences)]))


def verdict(results: Results) -> list[str]:
    return [str(each) for each in conclusions(results)]


def conclusions(results: Results) -> list[Conclusion]:
    """A conclusion for each strategy, which compares it with the baseline, then any remarks."""
    base, found, remarks = baseline(results), [], []
    for name in results.strategies:
        steps = results.steps(name)
        pairs = _pairs(results, name, base) if name != base else []
        times = list(_times(pairs))
        sentences = [*(_tokens(pairs) if pairs else [_growth(steps)]), _facts(steps)]
        sentences += [*(_latency(*each) for each in times), *_problems(steps)]
        found.append(Conclusion(name, tuple(filter(None, sentences))))
        unsure = [min(a.runs, b.runs) for _, a, b in times if not _difference(a, b)]
        if unsure:
            runs = "One run is" if min(unsure) == 1 else f"{min(unsure):,} runs are"
            remarks = [
                f"{runs} too few to tell some differences in time from chance. Raise --runs."
            ]
    if results.ending != "complete":
        done = sum(sample.answered for sample in results.samples.values())
        remarks.append(f"{results.error} {done} of {results.design.size} steps were measured.")
    return [each for each in (*found, Conclusion("", tuple(remarks))) if each.sentences]


def baseline(results: Results) -> str:
    """The strategy that the others are compared with."""
    strategies = results.design.strategies
    return FULL if FULL in strategies else strategies[0]


def headline(results: Results) -> str:
    """How the first strategy that differs from the baseline does so, if any does."""
    base = baseline(results)
    for name in results.strategies:
        if name != base and (pairs := _pairs(results, name, base)):
            own, other = (_mean(step, "prompt_tokens") for step in pairs[-1])
            if round(own) != round(other):
                return f"At step {pairs[-1][0].number}, {name} sends {_change(own, other, base)}"
    return ""


def _pairs(results: Results, name: str, base: str) -> list[tuple[StepResult, StepResult]]:
    """The steps at which the server counted both strategies' prompts."""
    pairs = ((step, results.step(base, step.number)) for step in results.steps(name))
    return [pair for pair in pairs if all(step.spread("prompt_tokens") for step in pair)]


def _growth(steps: Sequence[StepResult]) -> str:
    measured = [step for step in steps if step.spread("prompt_tokens")]
    ends = {step.number: _mean(step, "prompt_tokens") for step in measured[:1] + measured[-1:]}
    sizes = " and ".join(f"{size:,.0f} tokens at step {number}" for number, size in ends.items())
    return f"Sent {sizes}." if sizes else ""


def _tokens(pairs: Sequence[tuple[StepResult, StepResult]]) -> list[str]:
    own, other = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    base, last = other[0].strategy, own[-1].number
    size, base_size = _mean(own[-1], "prompt_tokens"), _mean(other[-1], "prompt_tokens")
    cost, base_cost = _sum(own, "cost_tokens"), _sum(other, "cost_tokens")
    calls = round(_sum(own, "summary_calls") + _sum(other, "summary_calls"))
    with_calls = f", counting {counted(calls, 'summary call')}," if calls else ""
    return [
        f"At step {last} it sent {_change(size, base_size, base)}{_versus(size, base_size)}.",
        f"Over {counted(len(own), 'step')}{with_calls} it used "
        f"{_change(cost, base_cost, base)}{_versus(cost, base_cost)}.",
    ]


def _times(pairs: Sequence[tuple[StepResult, StepResult]]) -> Iterator[tuple[str, Spread, Spread]]:
    for figure, label in (("first_token_s", "Time to first token"), ("total_s", "Total time")):
        own, other = (per_step([pair[side] for pair in pairs], figure) for side in (0, 1))
        if own and other:
            yield label, own, other


def _latency(label: str, own: Spread, other: Spread) -> str:
    figures = f"{label} was {own.mean:.2f} s a step against {other.mean:.2f} s"
    return f"{figures}: {_difference(own, other) or 'too few runs to tell'}."


def _difference(own: Spread, other: Spread) -> str:
    """How two times differ, in words. Empty if the runs are too few to tell."""
    gap, within = own.mean - other.mean, noise(own, other)
    if within is None:
        return ""
    if abs(gap) > max(within, RESOLUTION_S):
        return f"{'slower' if gap > 0 else 'faster'}, by {abs(gap):.2f} ± {within:.2f} s"
    if (most := abs(gap) + within) <= max(SAME_WITHIN * other.mean, 2 * RESOLUTION_S):
        return f"about the same, to within {max(most, RESOLUTION_S):.2f} s"
    return ""


def _facts(steps: Sequence[StepResult]) -> str:
    step = next((step for step in reversed(steps) if step.found("in_request")), None)
    if step is None:
        return ""
    sent, said = step.found("in_request"), step.found("in_answer")
    if not (sent and said):
        return ""
    missing = [f"“{one_line(fact, 30)}”" for fact in step.missing]
    if len(missing) > MAX_NAMED_FACTS:
        missing[MAX_NAMED_FACTS - 1 :] = [f"{len(missing) - MAX_NAMED_FACTS + 1} more"]
    without = f" (missing: {', '.join(missing)})" if missing else ""
    return (
        f"The request of step {step.number} held {round(sent.mean, 1):g} of {len(step.expect)} "
        f"expected facts{without}, and the answer {round(said.mean, 1):g}."
    )


def _problems(steps: Sequence[StepResult]) -> list[str]:
    sentences = []
    for outcome, words in _PROBLEMS.items():
        found = {
            step.number: sample.remark
            for step in steps
            for sample in step.samples
            if sample.outcome == outcome
        }
        if found:
            first, more = min(found), len(found) - 1
            later = f" and {counted(more, 'later step')}" if more else ""
            sentences.append(f"It {words} at step {first}{later}. {found[first]}")
    return sentences


def _change(own: float, other: float, base: str) -> str:
    if round(own) == round(other):
        return f"as many tokens as {base}"
    share = percent_difference(own, other) or "under 1"
    return f"{share}% {'fewer' if own < other else 'more'} tokens than {base}"


def _versus(own: float, other: float) -> str:
    if round(own) == round(other):
        return f" ({own:,.0f})"
    return f" ({own:,.0f} against {other:,.0f})"


def _mean(step: StepResult, figure: str) -> float:
    return found.mean if (found := step.spread(figure)) else 0


def _sum(steps: Sequence[StepResult], figure: str) -> float:
    return sum(_mean(step, figure) for step in steps)
