"""What has been learned about a model, kept on disk. Losing any of it costs only time."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from ctxchat.core.log import tolerated
from ctxchat.core.paths import write_private
from ctxchat.tokens.estimate import Correction
from ctxchat.tokens.framing import Framing
from ctxchat.tokens.vocabulary import Vocabulary

FORMAT = 2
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


class Cache:
    def __init__(self, folder: Path | None, digest: str, version: str, think: bool) -> None:
        # Without a digest, one model could not be told from the next of the same name.
        self._folder = folder / "tokens" if folder and digest else None
        self._vocabulary = f"{_hash(digest)}.vocabulary"
        self.name = _hash(digest, version, think)

    def vocabulary(self) -> Vocabulary | None:
        with tolerated("reading a cached vocabulary", OSError, ValueError, TypeError):
            if data := self._read(self._vocabulary):
                return Vocabulary.from_bytes(data)
        return None

    def keep_vocabulary(self, vocabulary: Vocabulary) -> None:
        self._write(self._vocabulary, vocabulary.to_bytes())

    def profile(self) -> Profile | None:
        with tolerated("reading a cached profile", OSError, ValueError, TypeError, KeyError):
            check, _, text = self._read(f"{self.name}.profile").decode().partition("\n")
            if check == _hash(text):
                fields = json.loads(text)
                framing, correction = fields.pop("framing"), fields.pop("correction")
                return Profile(
                    framing=framing and Framing.from_json(framing),
                    correction=correction and Correction(**correction),
                    **fields,
                )
        return None

    def keep_profile(self, profile: Profile) -> None:
        text = json.dumps(asdict(profile))
        self._write(f"{self.name}.profile", f"{_hash(text)}\n{text}".encode())

    def _read(self, name: str) -> bytes:
        file = self._folder and self._folder / name
        return file.read_bytes() if file and file.exists() else b""

    def _write(self, name: str, data: bytes) -> None:
        if self._folder:
            with tolerated("writing to the token cache", OSError):
                write_private(self._folder / name, data)


def _hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps([FORMAT, *parts]).encode()).hexdigest()[:24]
