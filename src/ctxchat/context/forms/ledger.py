"""The ids in results that are left out, a line for each result. Later steps often need them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence, Set

from ctxchat.context.forms.digest import ids_in
from ctxchat.core.display import one_line
from ctxchat.core.records import Message

HEADING = "Ids from earlier steps, which are left out:"
OLDEST, NEWEST = 4, 40
"""How many messages get a line, at each end. The first often say what the work is about."""
IDS_IN_A_LINE = (40, 24, 16, 12, 9, 6, 4, 3, 2, 1)


def ledger(
    messages: Sequence[Message], sent: Set[str], room: int, count: Callable[[str], int]
) -> str:
    """Within `room` tokens, and without the ids that are `sent` anyway. May be empty."""
    messages = [*messages[:OLDEST], *messages[OLDEST:][-NEWEST:]]
    while messages:
        for most in IDS_IN_A_LINE:
            text = "\n".join(_lines(messages, set(sent), most))
            if not text or count(text := f"{HEADING}\n{text}") <= room:
                return text
        messages = [*messages[:1], *messages[len(messages) // 2 + 1 :]] if messages[1:] else []
    return ""


def _lines(messages: Sequence[Message], seen: set[str], most: int) -> Iterable[str]:
    for message in messages:
        by_key = defaultdict[str, list[str]](list)
        new = [(key, value) for value, key in ids_in(message.content).items() if value not in seen]
        # A long list does not crowd out the first ids under the other keys.
        for key, value in new:
            by_key[key].append(value)
        kept = set(sorted(new, key=lambda pair: by_key[pair[0]].index(pair[1]))[:most])
        seen.update(value for _, value in kept)
        groups = ((key, [v for v in values if (key, v) in kept]) for key, values in by_key.items())
        if parts := [f"{key} {', '.join(values)}".strip() for key, values in groups if values]:
            source = one_line(message.tool_name, 40) or "output"
            yield f"{'user' if message.opens_turn else source}: {'; '.join(parts)}"
