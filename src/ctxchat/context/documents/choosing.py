"""Filling a room with the passages of files, which repeat themselves and refer to each other."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from ctxchat.context.input import ContextInput, Quotation
from ctxchat.context.recall.library import Library
from ctxchat.context.recall.quoting import quotations, tokens_of
from ctxchat.context.recall.splitting import split
from ctxchat.context.recall.versions import version_labels
from ctxchat.core.records import Match, PassageId
from ctxchat.core.words import words

CONSIDERED = 80
SAME = 0.7
"""Two passages that share this much of their words say the same."""
FOLLOWED = 3
"""How many of the best passages bring the constants that they use."""
REFILLS = 2

_CONSTANT = r"\b_?[A-Z][A-Z\d]*+(?:_[A-Z\d]++)++\b"
_ASSIGNMENT = re.compile(
    rf"^(?:#define |(?:(?:export|pub|const|static|let|var) ){{0,3}})({_CONSTANT})", re.MULTILINE
)


def filled(context: ContextInput, matches: Sequence[Match], room: int) -> tuple[Quotation, ...]:
    """Neighbours share one label, so passages cost less together than each was reckoned at."""
    every_turn, allowed = len(context.history.live), room
    quoted = quotations(context, matches, every_turn, room)
    for _ in range(REFILLS):
        allowed += room - tokens_of(context, quoted)
        more = quotations(context, matches, every_turn, allowed)
        if more == quoted or tokens_of(context, more) > room:
            break
        quoted = more
    return quoted


def in_order_of_use(context: ContextInput, matches: Sequence[Match]) -> list[Match]:
    """Repetitions go last, and the best code is followed by the values of its constants."""
    distinct: list[Match] = []
    repeated: list[Match] = []
    seen: list[tuple[str | None, frozenset[str]]] = []
    library, versions = Library(context.history), version_labels(context)
    for match in matches[:CONSIDERED]:
        own = frozenset(words(library.text(match.passage)))
        # Two versions of a passage may differ in just the figure that is asked for.
        version = versions.get(match.passage[:2])
        others = (other for its_version, other in seen if its_version == version)
        if any(len(own & other) >= SAME * len(own | other) for other in others):
            repeated.append(match)
            continue
        seen.append((version, own))
        distinct.append(match)
        if len(seen) <= FOLLOWED:
            distinct += _constants(library, match)
    return distinct + repeated


def _constants(library: Library, match: Match) -> Iterator[Match]:
    """Where a passage's constants are set, if the draft has a word of their names."""
    id_ = match.passage
    if library.siblings(id_)[id_.number].kind != "code":
        return
    stems = [word[:4].upper() for word in match.words]
    for name in dict.fromkeys(re.findall(_CONSTANT, library.text(id_))):
        if any(stem in name for stem in stems):
            for number, file in enumerate(library.message(id_).attachments, 1):
                text = file.content if file.kind == "text" else ""
                if (found := _assignments(text, file.name).get(name)) is not None:
                    place = PassageId(id_.message_id, number, found)
                    yield Match(place, match.score, reason=f"sets {name}")
                    break


@lru_cache(maxsize=1024)
def _assignments(text: str, file_name: str) -> dict[str, int]:
    """The number of the passage that sets each constant."""
    return {
        found[1]: number
        for number, passage in reversed(list(enumerate(split(text, file_name))))
        for found in _ASSIGNMENT.finditer(text, passage.start, passage.stop)
    }
