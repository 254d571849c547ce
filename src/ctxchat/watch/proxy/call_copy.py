"""Our copy of a call, taken as it passes."""

import re
import time
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ctxchat.core.display import byte_size, one_line
from ctxchat.watch.exchange import Exchange

_SECRET_NAME = re.compile("auth|cookie|key|password|secret|signature|token", re.IGNORECASE)
_SECRET = re.compile(r"[^\s;,=]{8,}")
"""Anything shorter is a placeholder such as "ollama", or a word such as "Bearer"."""
_ERROR = re.compile(rb'"error"\s*:\s*["{]|^error:', re.MULTILINE)
_ZLIB_OR_GZIP = zlib.MAX_WBITS | 32


def secrets_in(fields: Iterable[tuple[str, str]]) -> list[bytes]:
    """The credentials among a request's headers and query parameters."""
    return [
        secret.encode(errors="replace")
        for name, value in fields
        if _SECRET_NAME.search(name)
        for secret in _SECRET.findall(value)
    ]


@dataclass
class CallCopy:
    began: Exchange
    max_bytes: int
    secrets: list[bytes] = field(repr=False)
    """Struck from the copy of a failed answer, since some servers quote them there."""
    forwarded: bytes | None = None
    status: int | None = None
    encoding: str = ""
    fault: str = ""
    whole: bool = False
    _clock: float = field(default_factory=time.perf_counter)
    _first_byte_s: float | None = None
    _answer: bytearray = field(default_factory=bytearray)

    def add(self, chunk: bytes, *, is_last: bool) -> None:
        self.whole = is_last
        if self._first_byte_s is None:
            self._first_byte_s = time.perf_counter() - self._clock
        if len(self._answer) <= self.max_bytes:
            self._answer += chunk

    def exchange(self) -> Exchange:
        answer, not_kept = self._readable_answer()
        # A reply is left alone, since a key that no server checks is often a plain word.
        if self.status != 200 or _ERROR.search(answer):
            for secret in self.secrets:
                answer = answer.replace(secret, b"***")
        return replace(
            self.began,
            forwarded=self.forwarded,
            status=self.status,
            answer=answer,
            first_byte_s=self._first_byte_s,
            total_s=time.perf_counter() - self._clock,
            fault=self.fault or not_kept,
        )

    def _readable_answer(self) -> tuple[bytes, str]:
        """The answer decompressed, and why it is not all there, if it is not."""
        answer = bytes(self._answer)
        if self.encoding not in ("", "identity"):
            try:
                answer = zlib.decompressobj(_ZLIB_OR_GZIP).decompress(answer, self.max_bytes + 1)
            except zlib.error:
                encoding = one_line(self.encoding, 20)
                return b"", f"The answer passed, but its encoding ({encoding}) cannot be read."
        if max(len(answer), len(self._answer)) > self.max_bytes:
            kept = byte_size(self.max_bytes)
            return answer[: self.max_bytes], f"The answer passed, but only {kept} of it is kept."
        return answer, ""
