"""What has been learned about a model, kept on disk. Losing any of it costs only time."""

import hashlib
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from ctxchat.core.log import tolerated
from ctxchat.core.paths import write_private
from ctxchat.tokens.estimate import Correction
from ctxchat.tokens.framing import Framing
from ctxchat.tokens.vocabulary import Vocabulary

FORMAT = 3
"""Raise this when a change to this package makes what is cached wrong."""


@dataclass(frozen=True)
class Profile:
    """How one version of the server treats one model."""

    framing: Framing | None
    has_vocabulary: bool
    why: str = ""
    """Why counts are estimated. Empty if they are exact."""
    longest_first: bool = False
    added: int = 0
    correction: Correction | None = None
    """Set once the server has disagreed with a count."""


T = TypeVar("T", bound=Profile | Vocabulary)


class Cache:
    """Each file is a checksum, then its value as MessagePack."""

    def __init__(self, folder: Path | None, digest: str, version: str, think: object) -> None:
        # Without a digest, one model could not be told from the next of the same name.
        self._folder = folder / "tokens" if folder and digest else None
        self.name = _hash(digest, version, think)
        self._files = {Profile: f"{self.name}.profile", Vocabulary: f"{_hash(digest)}.vocabulary"}

    def read(self, kind: type[T]) -> T | None:
        with tolerated("reading the token cache", OSError, msgspec.DecodeError):
            if self._folder and (file := self._folder / self._files[kind]).exists():
                data = file.read_bytes()
                if data[:4] == _checksum(body := data[4:]):
                    return msgspec.msgpack.decode(body, type=kind)
        return None

    def keep(self, value: Profile | Vocabulary) -> None:
        if self._folder:
            with tolerated("writing the token cache", OSError, UnicodeError):
                body = msgspec.msgpack.encode(value)
                write_private(self._folder / self._files[type(value)], _checksum(body) + body)


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr([FORMAT, *parts]).encode()).hexdigest()[:24]
