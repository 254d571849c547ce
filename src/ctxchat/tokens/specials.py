"""Finding a vocabulary's special tokens in text, and escaping the ones that steer the model."""

import re
from collections.abc import Iterable, Iterator, Sequence

MARK = "¦"
"""Goes after the first character of an escaped token."""

_PICTURE_TAG = re.compile(r"\[(?=img-\d+\])")


class Specials:
    """Finds the leftmost, longest token of a set."""

    def __init__(self, tokens: Iterable[str]) -> None:
        self._tokens = frozenset(tokens)
        # Gemma has six thousand `<unusedN>`: one shape stands for them all, and compiles quickly.
        shapes = {re.sub(r"[0-9]+", "0", token) for token in self._tokens}
        self._shapes = re.compile(_alternatives(shapes) if shapes else "(?!)")

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        return (found.span() for found in self._shapes.finditer(text) if found[0] in self._tokens)

    def between(self, text: str) -> list[str]:
        """The stretches before, between and after the tokens, empty ones too."""
        stretches, start = [], 0
        for begin, end in self.spans(text):
            stretches.append(text[start:begin])
            start = end
        return [*stretches, text[start:]]

    def escape_control_tokens(self, text: str) -> str:
        def broken(found: re.Match[str]) -> str:
            token = found[0]
            return token[0] + MARK + token[1:] if token in self._tokens else token

        return _PICTURE_TAG.sub(f"[{MARK}", self._shapes.sub(broken, text))


def first_come(tokens: Sequence[str]) -> list[str]:
    """The tokens that can still be found when each is cut out in turn: after `\\n`, no `\\n\\n`."""
    kept: dict[str, None] = {}
    sizes: set[int] = set()
    for token in tokens:
        parts = (token[at : at + size] for size in sizes for at in range(len(token) - size + 1))
        if not any(part in kept for part in parts):
            kept[token] = None
            sizes.add(len(token))
    return list(kept)


def _alternatives(shapes: Iterable[str]) -> str:
    """A pattern that branches by character like a trie, and prefers the longer match."""
    endings: dict[str, list[str]] = {}
    for shape in sorted(shapes):
        endings.setdefault(shape[:1], []).append(shape[1:])
    may_end = endings.pop("", None) is not None
    branches = [
        ("[0-9]+" if first == "0" else re.escape(first)) + _alternatives(rest)
        for first, rest in endings.items()
    ]
    if len(branches) <= 1 and not may_end:
        return "".join(branches)
    return f"(?:{'|'.join(branches)}){'?' * may_end}" if branches else ""
