"""A vocabulary as a tiktoken encoding: in this process if it is small, else in one of its own.

tiktoken stops every other thread while it takes in a vocabulary. With Gemma's quarter of a million
pieces, that would freeze the app just as the user starts to type.
"""

import pickle
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import IO, Any

from ctxchat.core.log import tolerated
from ctxchat.tokens.vocabulary import GAP, Vocabulary

SPECIAL = "\U0010fffe\ufdd0\U0010ffff"
"""Stands in for every special token. These are noncharacters, which no real text holds."""
MAX_IN_PROCESS = 60_000
"""A vocabulary of up to this many pieces loads too quickly for anyone to notice."""
_PIPE_ERRORS = (OSError, EOFError, ValueError, pickle.UnpicklingError)

Encode = Callable[[str], list[int]]


def encoding_of(vocabulary: Vocabulary) -> Encode:
    """A function from text to ranks, safe to share between threads. Blocks until it is ready."""
    if len(vocabulary.weights) <= MAX_IN_PROCESS:
        return _build(vocabulary.pieces, vocabulary.split)
    return SubprocessEncoder(vocabulary.pieces, vocabulary.split).encode


def _build(pieces: bytes, split: str) -> Encode:
    import tiktoken

    ranks = {bytes([byte]): byte for byte in range(256)}
    ranks.update((piece, rank) for rank, piece in enumerate(pieces.split(GAP), 256) if piece)
    encoding = tiktoken.Encoding(
        "model", pat_str=split, mergeable_ranks=ranks, special_tokens={SPECIAL: len(ranks)}
    )
    # tiktoken has made its own copy, and keeps this one only for pickling.
    ranks.clear()
    return partial(encoding.encode, allowed_special="all", disallowed_special=())


class SubprocessEncoder:
    """Encodes in a child process. Should that fail, it encodes in this one."""

    def __init__(self, pieces: bytes, split: str) -> None:
        self._vocabulary = (pieces, split)
        self._lock = threading.Lock()
        self._fallback: Encode | None = None
        self._process: subprocess.Popen[bytes] | None = None
        with tolerated("starting the tokenizer's process", OSError):
            # -P keeps the user's folder off the import path, and the session keeps Ctrl+C away.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            self._end = weakref.finalize(self, _end, self._process)
        self._ask(self._vocabulary)
        self.encode("")

    def encode(self, text: str) -> list[int]:
        with self._lock:
            if (ranks := self._ask(text)) is not None:
                return ranks
            self._fallback = self._fallback or _build(*self._vocabulary)
        return self._fallback(text)

    def _ask(self, question: object) -> list[int] | None:
        process, answer = self._process, None
        if process and process.stdin and process.stdout:
            try:
                with tolerated("asking the tokenizer's process", *_PIPE_ERRORS):
                    _send(question, process.stdin)
                    answer = pickle.load(process.stdout)
            finally:
                # Also after an interrupt, or the next question would get this one's answer.
                if answer is None:
                    self._process = None
                    self._end()
        return answer


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()


def _send(value: Any, pipe: IO[bytes]) -> None:
    pickle.dump(value, pipe)
    pipe.flush()


def _serve(questions: IO[bytes], answers: IO[bytes]) -> None:
    """The child's loop. It ends when the pipe closes, as it does however the parent ends."""
    with suppress(EOFError):
        encode = _build(*pickle.load(questions))
        _send([], answers)
        while True:
            _send(encode(pickle.load(questions)), answers)


if __name__ == "__main__":
    _serve(sys.stdin.buffer, sys.stdout.buffer)
