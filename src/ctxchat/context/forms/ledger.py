"""The ids in results that are left out, a line for each result. Later steps often need them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence, Set

from ctxchat.context.forms.digest import ids_in
from ctxchat.context.wording import LEDGER_HEADING
from ctxchat.core.display import one_line
from ctxchat.core.records import Message

OLDEST, NEWEST = 4, 40
"""How many messages get a line, at each end. The first often say what the work is about."""
IDS_IN_A_LINE = (40, 24, 16, 12, 9, 6, 4, 3, 2, 1)


def ledger(
    messages: Sequence[Message], sent: Set[str], room: int, count: Callable[[str], int]
) -> str:
    """Within `room` tokens, and without the ids that are `sent` anyway. May be empty."""
    messages = [*messages[:OLDEST], *messages[OLDEST:][-NEWEST:]]

    def text(most: int) -> str:
        lines = list(_lines(messages, set(sent), most))
        return "\n".join([LEDGER_HEADING, *lines]) if lines else ""

    while messages and count(text(1)) > room:
        messages = [*messages[:1], *messages[len(messages) // 2 + 1 :]] if messages[1:] else []
    longest = max((len(ids_in(message.content)) for message in messages), default=0)
    lengths = sorted({min(most, longest) for most in IDS_IN_A_LINE})
    too_long = bisect_left(lengths, True, lo=1, key=lambda most: count(text(most)) > room)
    return text(lengths[too_long - 1])


def _lines(messages: Sequence[Message], seen: set[str], most: int) -> Iterable[str]:
    for message in messages:
        by_key = defaultdict[str, list[str]](list)
        ranks: dict[str, int] = {}
        for value, key in ids_in(message.content).items():
            if value not in seen:
                ranks[value] = len(by_key[key])
                by_key[key].append(value)
        # A long list does not crowd out the first ids under the other keys.
        kept = set(sorted(ranks, key=ranks.__getitem__)[:most])
        seen |= kept
        groups = ((key, [v for v in values if v in kept]) for key, values in by_key.items())
        if parts := [f"{key} {', '.join(values)}".strip() for key, values in groups if values]:
            source = one_line(message.tool_name, 40) or "output"
            yield f"{'user' if message.opens_turn else source}: {'; '.join(parts)}"
