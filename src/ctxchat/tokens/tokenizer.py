"""Counting with the model's own vocabulary."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from ctxchat.tokens.encoding import SPECIAL, encoding_of
from ctxchat.tokens.specials import Specials, first_come
from ctxchat.tokens.vocabulary import END, Vocabulary

BLOCK = 100_000
"""Characters handed to tiktoken at once. Its pattern matcher overflows on a run of a million."""

_BYTE_NAME = re.compile(r"<0x[0-9A-F]{2}>")
_LAST_SAFE_CUT = re.compile(r".*(?:[^\W_](?= \w)|\S\n(?=\w))", re.DOTALL)


@dataclass(frozen=True)
class Reading:
    """What servers do differently with one vocabulary, before they merge."""

    longest_first: bool = False
    """llama.cpp cuts out the longest special tokens first. Ollama's own engine takes them in the
    vocabulary's order, which makes a blank line two tokens instead of one. It also looks each
    stretch up whole before it merges."""
    space_prefix: bool = False
    """A space goes before each stretch between special tokens."""
    by_name: bool = False
    """The vocabulary's `named` pieces are special."""


class Encoder:
    """Turns text into ranks, and ranks into a count. It is large, so tokenizers share it."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._encode = encoding_of(vocabulary)
        self._weights = vocabulary.weights + b"\x01"
        self._marks_spaces = vocabulary.marks_spaces

    def encode(self, stretches: list[str]) -> list[int]:
        """The ranks of stretches of text that have a special token between each two."""
        text = SPECIAL.join(stretches)
        if self._marks_spaces:
            text = text.replace("▁", " ")
        return self._encode(text)

    def count(self, ranks: list[int]) -> int:
        return sum(map(self._weights.__getitem__, ranks))


def count_in_blocks(text: str, count: Callable[[str, bool], int], ceiling: int) -> int:
    """`count` takes a block, and whether it continues another.

    Past `ceiling` tokens nothing fits, so the rest is scaled.
    """
    tokens = done = 0
    while done < len(text):
        if tokens > ceiling:
            return tokens * len(text) // done
        block = text[done : done + BLOCK]
        if done + BLOCK < len(text) and (safe := _LAST_SAFE_CUT.match(block, BLOCK // 2)):
            block = block[: safe.end()]
        tokens += count(block, done > 0)
        done += len(block)
    return tokens


class Tokenizer:
    """Counts exactly up to `ceiling` tokens."""

    def __init__(
        self, vocabulary: Vocabulary, encoder: Encoder, reading: Reading, ceiling: int
    ) -> None:
        specials = vocabulary.specials + (vocabulary.named if reading.by_name else [])
        self.controls = Specials(vocabulary.controls)
        self._specials = Specials(specials if reading.longest_first else first_come(specials))
        self._reads_byte_names = vocabulary.marks_spaces and not reading.longest_first
        self._only_merges = vocabulary.marks_spaces and reading.longest_first
        self._space_prefix = reading.space_prefix
        self._encoder = encoder
        self._ceiling = ceiling

    def count(self, text: str) -> int:
        def count_block(block: str, continued: bool) -> int:
            return self._encoder.count(self._encode(block, continued))

        return count_in_blocks(text, count_block, self._ceiling)

    def is_boundary(self, before: str, after: str) -> bool:
        """Whether `before` has the same tokens with and without what follows it."""
        alone = self._encode(before)[: -1 if self._only_merges else None]
        return self._encode(before + after)[: len(alone)] == alone

    def _encode(self, text: str, continued: bool = False) -> list[int]:
        stretches = self._specials.between(text)
        if self._reads_byte_names and "<0x" in text:
            # Ollama's engine first looks a stretch up whole, and so finds the token of that name.
            stretches = ["0" if _BYTE_NAME.fullmatch(part) else part for part in stretches]
        if self._space_prefix:
            stretches = [
                f" {stretch}" if stretch and (index or not continued) else stretch
                for index, stretch in enumerate(stretches)
            ]
        if self._only_merges:
            stretches = [stretch + END for stretch in stretches]
        return self._encoder.encode(stretches)
