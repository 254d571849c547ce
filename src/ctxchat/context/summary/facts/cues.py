"""The word lists of `cues.toml`, as patterns for text that went through `searchable`."""

import re
import tomllib
from functools import cache
from importlib.resources import files

from ctxchat.core.words import unspaced


@cache
def cue(kind: str) -> re.Pattern[str]:
    entries = sorted(_lists()[kind].split(), key=len, reverse=True)
    spaced = "|".join(e for e in entries if not unspaced(e)).replace("_", " ").replace("*", r"\w*")
    whole_words = [rf"\b(?:{spaced})\b"] if spaced else []
    return re.compile("|".join([*whole_words, *filter(unspaced, entries)]))


@cache
def _lists() -> dict[str, str]:
    return tomllib.loads((files(__package__) / "cues.toml").read_text("utf-8"))
