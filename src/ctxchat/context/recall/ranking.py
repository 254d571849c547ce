"""Which older messages are most worth recalling."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from ctxchat.core.records import Match

SHARES = {-2: 0.25, -1: 0.35, 1: 0.5, 2: 0.3}
"""How much of a match's score goes to the message that many places after it.

An answer seldom repeats the words of its question, and a subject lasts several messages.
"""


def rank(matches: Sequence[Match], position: Mapping[int, int], ids: Sequence[int]) -> list[Match]:
    """The matches on this branch and their neighbours, best first. A neighbour has no `words`."""
    scores: defaultdict[int, float] = defaultdict(float)
    matched = {}
    for match in matches:
        place = position.get(match.message_id)
        if place is None:
            continue
        matched[place] = match.words
        # Squared, so that one good match outweighs a run of poor ones.
        score = match.score**2
        scores[place] += score
        for step, share in SHARES.items():
            if 0 <= place + step < len(ids):
                scores[place + step] += share * score
    best = sorted(scores, key=lambda place: (scores[place], place), reverse=True)
    return [Match(ids[place], scores[place], matched.get(place, ())) for place in best]
