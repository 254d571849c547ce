"""Telling an `@path` that the user typed from one that came in with other text."""

import re

_AFTER_AT = re.compile(r'@(?="([^"\n]{1,4096})"|([^\s"，。；：！？、）]{1,4096}))')
_PUNCTUATION = ".,;:!?)]}'”’`"


class MentionOrigins:
    """Remembers which `@` words were pasted. Those stay text, and attach nothing."""

    def __init__(self) -> None:
        self._pasted: set[str] = set()
        self._typed: set[str] = set()

    def pasted(self, text: str) -> None:
        self._pasted |= _words_in(text)

    def restored(self, text: str) -> None:
        """Note a stored draft or message. Its words count as pasted, unless typed in this run."""
        self._pasted |= _words_in(text) - self._typed

    def typing_at_sign(self, text: str) -> None:
        """Let the user type a word that was once pasted, if it is no longer in `text`."""
        self._pasted &= _words_in(text)

    def attached(self, word: str) -> None:
        self._typed.add(_bare(word))

    def is_pasted(self, word: str) -> bool:
        return _bare(word) in self._pasted


def _words_in(text: str) -> set[str]:
    return {_bare(found[1] or found[2]) for found in _AFTER_AT.finditer(text)}


def _bare(word: str) -> str:
    return word.rstrip(_PUNCTUATION).removesuffix("'s")
