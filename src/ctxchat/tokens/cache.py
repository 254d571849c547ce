"""What has been learned about a model, kept on disk. Losing any of it costs only time."""

import hashlib
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from ctxchat.core.log import tolerated
from ctxchat.core.writing import write_private
from ctxchat.tokens.estimate import Correction
from ctxchat.tokens.framing import Framing
from ctxchat.tokens.tokenizer import Reading
from ctxchat.tokens.vocabulary import Vocabulary

FORMAT = 4
"""Raise this when a change to this package makes what is cached wrong."""


@dataclass(frozen=True)
class Profile:
    """How one version of the server treats one model."""

    framing: Framing | None
    source: Literal["vocabulary", "file", "estimate"]
    """What text is counted with: the server's vocabulary, a `tokenizer.json`, or `rates`."""
    why: str = ""
    """Why counts are estimated. Empty if they are exact."""
    merging: str = ""
    reading: Reading = field(default_factory=Reading)
    rates: dict[str, float] = field(default_factory=dict)
    added: int = 0
    correction: Correction | None = None
    """Set once the server has disagreed with a count."""


T = TypeVar("T", bound=Profile | Vocabulary)


class Cache:
    """Each file is a checksum, then its value as MessagePack."""

    def __init__(self, folder: Path | None, digest: str, *conditions: object) -> None:
        """A vocabulary is kept by `digest`, and a profile also by the `conditions` it holds in."""
        self._folder = folder / "tokens" if folder else None
        self.name = _hash(digest, *conditions)
        self._files: dict[type, str] = {Profile: f"{self.name}.profile"}
        # Without a digest, one model's vocabulary could be taken for the next's of the same name.
        if digest:
            self._files[Vocabulary] = f"{_hash(digest)}.vocabulary"

    def read(self, kind: type[T]) -> T | None:
        with tolerated("reading the token cache", OSError, msgspec.DecodeError):
            if (
                self._folder
                and kind in self._files
                and (file := self._folder / self._files[kind]).exists()
            ):
                data = file.read_bytes()
                if data[:4] == _checksum(body := data[4:]):
                    return msgspec.msgpack.decode(body, type=kind)
        return None

    def keep(self, value: Profile | Vocabulary) -> None:
        if self._folder and type(value) in self._files:
            with tolerated("writing the token cache", OSError, UnicodeError):
                body = msgspec.msgpack.encode(value)
                write_private(self._folder / self._files[type(value)], _checksum(body) + body)


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr([FORMAT, *parts]).encode()).hexdigest()[:24]
