"""Making FTS5 queries from any text. Only letters and digits are kept, always in quotes."""

import re

from ctxchat.core.words import UNSPACED, normalize, unspaced, words

MAX_QUERY_LENGTH = 1500
MAX_WORDS = 48
SNIPPET_LENGTH = 120

_CHARACTER = f"([{UNSPACED}])"


def indexed(text: str) -> str:
    """The text as the index holds it. Each Chinese character is a token, and a word a phrase."""
    return text if text.isascii() else re.sub(_CHARACTER, r" \1 ", normalize(text))


def typed_words(query: str) -> list[str]:
    return words(normalize(query[:MAX_QUERY_LENGTH]))[:MAX_WORDS]


def every_word(typed: list[str]) -> str:
    """A query for all of the words, the last of which may be unfinished."""
    return " ".join(map(_phrase, typed)) + "*"


def snippet(text: str, typed: list[str]) -> str:
    """One line of the text, around the first place that has a typed word."""
    plain = normalize(text)
    starts = (re.search(("" if unspaced(w) else r"(?<![a-z0-9])") + w, plain) for w in typed)
    at = min((found.start() for found in starts if found), default=0)
    if len(plain) != len(text):
        at = _original_offset(text, at)
    start = max(0, at - SNIPPET_LENGTH // 4)
    if start and " " in text[start:at]:
        start = text.index(" ", start)
    line = " ".join(text[start : start + SNIPPET_LENGTH].split())
    before = "…" if start > 0 else ""
    after = "…" if start + SNIPPET_LENGTH < len(text) else ""
    return before + line + after


def _original_offset(text: str, at: int) -> int:
    """The offset in `text` of offset `at` in its normalized form, whose length may differ."""
    start = 0
    for step in (4096, 64, 1):
        while start < len(text) and (size := len(normalize(text[start : start + step]))) <= at:
            start, at = start + step, at - size
    return start


def _phrase(word: str) -> str:
    return '"' + " ".join(words(indexed(word))) + '"'
