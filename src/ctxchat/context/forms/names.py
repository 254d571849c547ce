"""Identifiers in a text: ids, codes, file names and names in code."""

import re
from functools import lru_cache

READ_AT_EACH_END = 12_000
_CANDIDATE = re.compile(r"[A-Za-z0-9_][\w@./-]{2,79}", re.ASCII)
_IS_NAME = re.compile(
    r"[A-Za-z]\w*?[-_]?\d|\d[A-Z]|[^\W_]_[^\W_]|[a-z][A-Z]|\w\w\.[a-z]{1,4}\Z|\w@\w|\A\d{5,}\Z|\A[A-Z]{5,}\Z"
)
DATE = re.compile(r"\d{4}-\d\d-\d\d")


def is_name(word: str) -> bool:
    return bool(_CANDIDATE.fullmatch(word) and _IS_NAME.search(word) and not DATE.match(word))


@lru_cache(maxsize=4096)
def names_in(text: str) -> frozenset[str]:
    """A path also gives its last part."""
    if len(text) > 2 * READ_AT_EACH_END:
        text = f"{text[:READ_AT_EACH_END]} {text[-READ_AT_EACH_END:]}"
    words = {word.rstrip("./-") for word in _CANDIDATE.findall(text)}
    words |= {word.rpartition("/")[2] for word in words if "/" in word}
    return frozenset(filter(is_name, words))
