"""Any text as FTS5 queries. Only letters and digits get through, always in quotes."""

import re
from dataclasses import dataclass
from functools import lru_cache

from ctxchat.core.words import UNSPACED, content_words, language, normalize, unspaced, words

DRAFT_END = 1500
"""Characters read from each end of a draft: the question comes before or after a paste."""
MOST_WORDS = 48
LONGEST_WORD = 64
SNIPPET = 120

_CHARACTER = re.compile(f"([{UNSPACED}])")
_SPANISH_ENDINGS = ("", "a", "o", "e", "as", "os", "es", "ar", "er", "ir")


@dataclass(frozen=True, slots=True)
class Probe:
    """One word of a draft, and the query that finds its forms in one of the two indexes."""

    word: str
    index: str
    query: str


def indexed(text: str) -> str:
    """Each Chinese character becomes a token, so that a word of any length is a phrase."""
    return text if text.isascii() else _CHARACTER.sub(r" \1 ", normalize(text))


def probes(draft: str) -> list[Probe]:
    if len(draft) > 2 * DRAFT_END:
        draft = f"{draft[:DRAFT_END]} {draft[-DRAFT_END:]}"
    found = [word for word in content_words(draft) if len(word) <= LONGEST_WORD]
    if len(found) > MOST_WORDS:
        found = found[: MOST_WORDS // 2] + found[-MOST_WORDS // 2 :]
    spanish = language(draft) == "Spanish"
    by_query = {}
    for word in found:
        if spanish and word.isalpha() and not unspaced(word):
            probe = Probe(word, "search_words", _spanish_forms(word.lower()))
        else:
            probe = Probe(word, "search_stems", _phrase(word))
        by_query[probe.query] = probe
    return list(by_query.values())


def typed_words(query: str) -> list[str]:
    return words(normalize(query[:DRAFT_END]))[:MOST_WORDS]


def every_word(typed: list[str]) -> str:
    """All of the words, the last of which may be unfinished."""
    return " ".join(map(_phrase, typed)) + "*"


def snippet(text: str, typed: list[str]) -> str:
    """One line of the text, around the first place that has a typed word."""
    folded = normalize(text)
    starts = (re.search(("" if unspaced(w) else r"(?<![a-z0-9])") + w, folded) for w in typed)
    at = min((found.start() for found in starts if found), default=0)
    if len(folded) != len(text):
        at = _unfolded(text, at)
    start = max(0, at - SNIPPET // 4)
    if start and " " in text[start:at]:
        start = text.index(" ", start)
    line = " ".join(text[start : start + SNIPPET].split())
    return "…" * (start > 0) + line + "…" * (start + SNIPPET < len(text))


def _unfolded(text: str, at: int) -> int:
    """Folding can change a text's length: where in the text is place `at` of its folded form?"""
    start = 0
    for step in (4096, 64, 1):
        while start < len(text) and (size := len(normalize(text[start : start + step]))) <= at:
            start, at = start + step, at - size
    return start


def _phrase(word: str) -> str:
    return '"' + " ".join(words(indexed(word))) + '"'


@lru_cache(maxsize=4096)
def _spanish_forms(word: str) -> str:
    """SQLite stems English only, so Spanish is stemmed here and looked up by prefix."""
    import snowballstemmer

    stem = normalize(snowballstemmer.stemmer("spanish").stemWord(word))
    if len(stem) > 3:
        return f"{_phrase(stem)}*"
    # A short prefix starts too many other words.
    forms = {normalize(word), *(stem + ending for ending in _SPANISH_ENDINGS)}
    return " OR ".join(map(_phrase, sorted(forms)))
