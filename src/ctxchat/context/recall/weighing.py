"""How likely a statement is to matter later, to a draft that does not ask for it.

Two logistic regressions judge that: one reads the statement's vector from the built-in embedding
model, and one its words. Both see its form. `bench/train_facts.py` fits them to `weights.json`.
"""

import json
import math
import re
from array import array
from functools import cache
from importlib.resources import files

from ctxchat.context.recall.subjects import is_question
from ctxchat.core.words import UNSPACED, normalize, sentences

MAX_WEIGHT = 6.0
PLAIN_QUESTION = 0.2
"""A question without a premise seldom tells anything, whatever its subject."""
PASTE = 400
"""In characters. Of a longer message, most sentences are material to work on, and not facts."""

_WORD = rf"[{UNSPACED}]|[^\W{UNSPACED}]+"
_NAME = re.compile(r"(?<=[\w,] )[A-ZÁÉÍÓÚ]\w+|(?<=[^\x00-\u2e7f])[A-Za-z]{2}")
_IDENTIFIER = re.compile(r"\d{3}|[A-Za-z]-?\d|\d[.:]\d|\w[@_/]\w")


def features(statement: str, vector: bytes | None) -> dict[str, float]:
    """Those of the form start with a colon, and the vector's numbers with a hash sign."""
    found, asks = re.findall(_WORD, normalize(statement)), is_question(statement)
    form = {
        ":any": 1,
        ":question": asks,
        ":question with a premise": asks and bool(re.search("[,，]", statement)),
        ":name": bool(_NAME.search(statement)),
        ":figure": any(map(str.isdigit, statement)),
        ":identifier": bool(_IDENTIFIER.search(statement)),
        ":length": min(len(found), 8) / 8,
    }
    if not vector:
        return form | dict.fromkeys((word[:6] for word in found), max(len(found), 4) ** -0.5)
    numbers = array("b", vector)
    size = math.hypot(*numbers) or 1
    return form | {f"#{place}": number / size for place, number in enumerate(numbers)}


def weight(statement: str, vector: bytes | None, message: str) -> float:
    """`vector` must be the built-in model's, and `message` is the text that holds the statement."""
    weights = _weights()["meaning" if vector else "words"]
    odds = sum(weights.get(name, 0) * x for name, x in features(statement, vector).items())
    chance = 1 / (1 + math.exp(-odds))
    if is_question(statement) and not re.search("[,，]", statement):
        chance *= PLAIN_QUESTION
    # A weight of 0 marks a correction in the summaries that releases stored.
    return round(MAX_WEIGHT * chance * math.sqrt(min(PASTE / len(message), 1)), 2) or 0.01


def lasting_sentences(message: str, least: float = MAX_WEIGHT / 2) -> list[str]:
    """Those of a short message that read like a fact, a rule or a preference, by their words."""
    return [each for each in sentences(message) if weight(each, None, message) >= least]


@cache
def _weights() -> dict[str, dict[str, float]]:
    path = files(__package__) / "weights.json"
    weights: dict[str, dict[str, float]] = json.loads(path.read_bytes())
    return weights
