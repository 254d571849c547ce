"""A plan's rows as the Messages tab lists them, with long runs of unsent messages folded."""

from collections import Counter
from collections.abc import Set
from dataclasses import dataclass
from itertools import accumulate, pairwise

from ctxchat.context.plan import IN_REQUEST, Plan, Status
from ctxchat.context.rows import Row, Rows

FOLD_PAST = 6


@dataclass(frozen=True)
class Run:
    """Neighbouring messages of one status."""

    start: int
    stop: int
    status: Status
    tokens: int
    first_turn: int
    last_turn: int


class Outline:
    def __init__(self, plan: Plan) -> None:
        self.rows = Rows(plan)
        self.runs = _runs(plan)
        shares: Counter[str] = Counter()
        for row in (*self.rows.head, *self.rows.tail):
            shares[_SHARES[row.kind]] += row.tokens * row.counts
        shares["history"] += plan.tokens - shares.total()
        self.shares = shares
        """The tokens of the fixed parts, the summary, the history and the draft."""

    def entries(self, opened: Set[int]) -> list[int | Run]:
        """Positions in `rows`, and folded runs. `opened` are the starts of runs to list whole."""
        offset = len(self.rows.head)
        entries: list[int | Run] = [*range(offset)]
        for run in self.runs:
            if run.status in IN_REQUEST or run.stop - run.start <= FOLD_PAST or run.start in opened:
                entries += range(offset + run.start, offset + run.stop)
            else:
                entries.append(run)
        return [*entries, *range(len(self.rows) - len(self.rows.tail), len(self.rows))]

    def resolve(self, entry: int | Run) -> Row | Run:
        return self.rows[entry] if isinstance(entry, int) else entry


_SHARES = {"model": "fixed", "system": "fixed", "note": "fixed", "summary": "summary"}
_SHARES |= {"file": "draft", "draft": "draft", "template": "history"}


def _runs(plan: Plan) -> list[Run]:
    """From the few places where a status can change, so that a long chat costs no more."""
    history, covered = plan.history, plan.selection.covered
    count = len(history.messages)
    sums = history.memo("sums", lambda: [0, *accumulate(map(history.own_tokens, range(count)))])
    edges = {0, count, plan.cut, history.live[covered - 1].stop if covered else 0}
    for index in (*history.pins, *(history.position[id_] for id_ in plan.recalled)):
        edges |= {index, index + 1}
    for number in history.excluded:
        edges |= {history.turns[number - 1].start, history.turns[number - 1].stop}
    return [
        Run(
            *(start, stop, plan.status(start), sums[stop] - sums[start]),
            *(history.turn_at(start).number, history.turn_at(stop - 1).number),
        )
        for start, stop in pairwise(sorted(edges))
    ]
