"""The ids in results that are left out, a line for each result. Later steps often need them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ctxchat.context.forms.digest import ids_in
from ctxchat.context.wording import LEDGER_HEADING
from ctxchat.core.display import one_line
from ctxchat.core.records import Message

OLDEST, NEWEST = 4, 40
"""How many messages get a line, at each end. The first often say what the work is about."""
IDS_IN_A_LINE = (40, 24, 16, 12, 9, 6, 4, 3, 2, 1)


class _Entry(NamedTuple):
    source: str
    text: str


def ledger(
    messages: Sequence[Message], sent: frozenset[str], room: int, count: Callable[[str], int]
) -> str:
    """Within `room` tokens, and without the ids that are `sent` anyway. May be empty."""
    entries = tuple(
        _Entry("user" if message.opens_turn else message.tool_name, message.content)
        for message in (*messages[:OLDEST], *messages[OLDEST:][-NEWEST:])
    )
    while entries and count(_text(entries, sent, 1)) > room:
        entries = (entries[0], *entries[len(entries) // 2 + 1 :]) if entries[1:] else ()
    longest = max((len(ids_in(entry.text)) for entry in entries), default=0)
    lengths = sorted({min(most, longest) for most in IDS_IN_A_LINE})
    too_long = bisect_left(
        lengths, True, lo=1, key=lambda most: count(_text(entries, sent, most)) > room
    )
    return _text(entries, sent, lengths[too_long - 1])


@lru_cache(maxsize=64)
def _text(entries: tuple[_Entry, ...], sent: frozenset[str], most: int) -> str:
    """With at most so many ids in a line."""
    lines, seen = [], set(sent)
    for source, text in entries:
        by_key = defaultdict[str, list[str]](list)
        ranks: dict[str, int] = {}
        for value, key in ids_in(text).items():
            if value not in seen:
                ranks[value] = len(by_key[key])
                by_key[key].append(value)
        # A long list does not crowd out the first ids under the other keys.
        kept = set(sorted(ranks, key=ranks.__getitem__)[:most])
        seen |= kept
        groups = ((key, [v for v in values if v in kept]) for key, values in by_key.items())
        if parts := [f"{key} {', '.join(values)}".strip() for key, values in groups if values]:
            lines.append(f"{one_line(source, 40) or 'output'}: {'; '.join(parts)}")
    return "\n".join([LEDGER_HEADING, *lines]) if lines else ""
