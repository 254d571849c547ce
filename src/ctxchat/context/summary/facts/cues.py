"""The word lists of `cues.toml`, as patterns for text that went through `searchable`."""

import re
import tomllib
from functools import cache
from importlib.resources import files

from ctxchat.core.words import normalize, unspaced


@cache
def cue(kind: str) -> re.Pattern[str]:
    entries = sorted(_lists()[kind].split(), key=len, reverse=True)
    spaced = "|".join(e for e in entries if not unspaced(e)).replace("_", " ").replace("*", r"\w*")
    whole_words = [rf"\b(?:{spaced})\b"] if spaced else []
    return re.compile("|".join([*whole_words, *filter(unspaced, entries)]))


def may_hold_rule(text: str) -> bool:
    """A quick look for the words of a rule, which errs towards yes."""
    return any(map(normalize(text).__contains__, _rule_words(text.isascii())))


@cache
def _rule_words(ascii_only: bool) -> list[str]:
    entries = (
        e for kind in ("standing", "always", "lasting_order") for e in _lists()[kind].split()
    )
    literal = {max(entry.replace("_", " ").split("*"), key=len) for entry in entries}
    needed = (word for word in literal if sum(other in word for other in literal) == 1)
    return [word for word in needed if word.isascii() or not ascii_only]


@cache
def _lists() -> dict[str, str]:
    return tomllib.loads((files(__package__) / "cues.toml").read_text("utf-8"))
