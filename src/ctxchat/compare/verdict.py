"""The results in plain words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ctxchat.compare.results import Results, StepResult
from ctxchat.compare.stats import Spread, noise, out_of, percent_difference
from ctxchat.compare.totals import Totals, answered, totals
from ctxchat.context.strategies import FULL
from ctxchat.core.display import counted, one_line, some_of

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

    name: str
    """The variant's name. Empty for a remark on the whole experiment."""
    sentences: tuple[str, ...]

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.name, " ".join(self.sentences)]))


def verdict(results: Results) -> list[str]:
    return [str(each) for each in conclusions(results)]


def conclusions(results: Results) -> list[Conclusion]:
    """A conclusion for each strategy, which compares it with the baseline, then any remarks."""
    base, found, remarks = baseline(results), [], []
    for name in results.variants:
        steps = results.steps(name)
        shared = _shared_steps(results, name)
        times = list(_times(totals(results, name, shared), totals(results, base, shared)))
        whole = _whole_result(results, name)
        sentences = [f"It {whole}" if whole else "", _last_prompt(results, name)]
        sentences += [_facts(results, name), _wrong_answers(steps)]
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
    """The name of the variant that the others are compared with."""
    variants = results.design.variants
    return FULL if FULL in variants else next(iter(variants))


def headline(results: Results) -> str:
    """The whole result of the variant with the most right answers, other than the baseline."""

    def right(name: str) -> float:
        return found.mean if (found := totals(results, name).right) else 0

    names = [name for name in results.variants if _whole_result(results, name)]
    if not names:
        return "No run was measured."
    name = max([name for name in names if name != baseline(results)] or names, key=right)
    unfinished = "" if results.ending == "complete" else "Stopped early: "
    return f"{unfinished}{name} {_whole_result(results, name)}"


def _shared_steps(results: Results, name: str) -> set[int]:
    """The steps on which a variant can be compared with the baseline: those that both answered."""
    base = baseline(results)
    return answered(results, name) & answered(results, base) if name != base else set()


def _whole_result(results: Results, name: str) -> str:
    """Tokens, time and right answers in one sentence, so that no saving is given alone."""
    scenario, base = results.design.scenario, baseline(results)
    shared = _shared_steps(results, name)
    own, other = totals(results, name, shared or None), totals(results, base, shared)
    if not own.total_s:
        return ""
    tokens = f"{own.all_tokens.mean:,.0f} tokens in all" if own.all_tokens else "uncounted tokens"
    time, scope = f"{own.total_s.mean:,.1f} s", "that it answered"
    if scenario.questions:
        score = f"{out_of(own.right, scenario.questions, ' of ')} answers right"
        base_score = other.right
    else:
        score = f"{out_of(own.facts_sent, scenario.facts, ' of ')} facts sent"
        base_score = other.facts_sent
    if shared and other.total_s:
        if own.all_tokens and other.all_tokens:
            tokens = f"{_change(own.all_tokens, other.all_tokens, 'tokens in all')} {base}"
        time, scope = f"{time} against {other.total_s.mean:,.1f} s", "that both answered"
        score += f", where {base} had {round(base_score.mean, 1):g}" if base_score else ""
    if own.steps < len(scenario.turns):
        time += f" over the {counted(own.steps, 'step')} {scope}"
    if not (scenario.questions or scenario.facts):
        score = "no answer checked"
    return f"used {tokens} and took {time}, with {score}."


def _last_prompt(results: Results, name: str) -> str:
    base, shared = baseline(results), _shared_steps(results, name)
    last = max(shared or answered(results, name), default=1)
    own, other = (results.step(each, last).spread("prompt_tokens") for each in (name, base))
    if not (own and other and shared):
        return f"At step {last} it sent {own.mean:,.0f} tokens." if own else ""
    sizes = f"{own.mean:,.0f} against {other.mean:,.0f}"
    return f"At step {last} it sent {_change(own, other, 'tokens')} {base} ({sizes})."


def _times(own: Totals, other: Totals) -> Iterator[tuple[str, Spread, Spread]]:
    for figure, label in (("first_token_s", "Time to first token"), ("total_s", "Total time")):
        mine, theirs = getattr(own, figure), getattr(other, figure)
        if own.steps and mine and theirs:
            yield label, mine.per(own.steps), theirs.per(own.steps)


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


def _facts(results: Results, name: str) -> str:
    if not (sent := totals(results, name).facts_sent):
        return ""
    missing = dict.fromkeys(fact for step in results.steps(name) for fact in step.missing)
    named = some_of([f"“{one_line(fact, 30)}”" for fact in missing])
    held = out_of(sent, results.design.scenario.facts, " of ")
    return f"Its requests held {held} expected facts" + (f" (missing: {named})." if named else ".")


def _wrong_answers(steps: Sequence[StepResult]) -> str:
    wrong = [
        f"step {step.number}"
        for step in steps
        if step.turn.is_question and any(s.answered and not s.right for s in step.samples)
    ]
    return f"It answered wrongly at {some_of(wrong)}." if wrong else ""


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


def _change(own: Spread, other: Spread, noun: str) -> str:
    """The words before the baseline's name, as in "5% fewer tokens than"."""
    if round(own.mean) == round(other.mean):
        return f"just as many {noun} as"
    share = percent_difference(own.mean, other.mean) or "under 1"
    return f"{share}% {'fewer' if own.mean < other.mean else 'more'} {noun} than"
