"""How likely a run of words is to be a fact worth keeping."""

from collections import Counter
from collections.abc import Sequence

from ctxchat.context.summary.facts.cues import Token

VALUES = frozenset({"code", "number", "year", "name", "date", "count"})
"""What nobody could guess again once it is gone."""
SUBSTANCE = VALUES | {"rare", "lasting", "state", "rule", "manner", "taste", "decide", "change"}
CHATTER = frozenset({"thanks", "passing", "mood", "muse", "topic", "story", "you"})
_SETTLED = frozenset({"code", "state", "decide", "change", "rule"})
_DEFINITE = frozenset({"the", "el", "la"})

DOUBTFUL = 0.3
"""The least weight that is kept at all."""

_WORTH: dict[str, tuple[float, ...]] = {
    "code": (3.5, 0.5),
    "number": (2.0, 0.5),
    "year": (1.5,),
    "name": (1.5, 0.4),
    "date": (1.5, 0.3),
    "count": (0.5, 0.3),
    "rare": (0.8, 0.4, 0.1),
    "common": (0.2,),
    "own": (1.3,),
    "self": (0.7,),
    "is": (0.5,),
    "state": (1.8, 0.3),
    "lasting": (1.5, 0.5),
    "rule": (2.0, 0.4),
    "habit": (0.9, 0.2),
    "manner": (2.0, 0.5),
    "not": (0.6,),
    "taste": (2.0,),
    "decide": (2.0,),
    "change": (1.5,),
    "correct": (1.5,),
    "remember": (0.5,),
    "you": (-0.8,),
    "this": (-0.5,),
    "ongoing": (-0.6,),
    "thanks": (-1.0,),
    "passing": (-2.0, -0.7),
    "mood": (-1.0, -0.8, -0.5),
    "muse": (-1.6, -0.8),
    "topic": (-2.4, -0.8),
    "story": (-1.0, -0.5),
}
"""What the first, second and third word of a kind add."""


def weigh(tokens: Sequence[Token]) -> float:
    counts = Counter(token.kind for token in tokens)
    personal = "common" in counts and ("own" in counts or "self" in counts)
    if SUBSTANCE.isdisjoint(counts) and not personal:
        return 0.0
    parts = [sum(_WORTH[kind][:count]) for kind, count in counts.items() if kind in _WORTH]
    gains = sum(part for part in parts if part > 0)
    # "I just moved to Lyon": news of something that will last is told like any other news.
    weight = gains + (sum(parts) - gains) * (1 if _SETTLED.isdisjoint(counts) else 0.5)
    if "story" in counts or "ongoing" in counts:
        # Anecdotes are full of people, places and figures too.
        weight *= 0.8 if _SETTLED.isdisjoint(counts) else 1
    if "is" in counts and tokens[0].word in _DEFINITE:
        # "The theme is pirates" is about one thing, where "Pirates are fun" is about none.
        weight += 0.7
    if "own" in counts and "self" in counts:
        weight -= _WORTH["self"][0]
    # A statement that is misjudged as small talk should still be kept when there is room.
    return max(weight, DOUBTFUL) if "rare" in counts and counts.keys() & {"own", "self"} else weight
