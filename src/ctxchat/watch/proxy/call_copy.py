"""Our copy of a call, taken as it passes."""

import re
import time
from base64 import b64decode
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from urllib.parse import unquote_to_bytes

from ctxchat.core.display import byte_size, one_line
from ctxchat.core.masking import MIN_KEY_LENGTH, SECRET_NAME, masked
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.proxy.compression import decompressed

_SECRET = re.compile(rf"[^\s;,=]{{{MIN_KEY_LENGTH},}}")
"""Anything shorter is a placeholder such as "ollama", or a word such as "Bearer"."""
_ERROR = re.compile(rb'"error"\s*:\s*["{]|:\s*"error"|^error:', re.MULTILINE)


def secrets_in(headers: Iterable[tuple[str, str]], query: str) -> list[bytes]:
    """The credentials in a request's headers and in its query, which is given as it was sent."""
    parameters = (parameter.partition("=")[::2] for parameter in query.split("&"))
    secrets = []
    for name, value in (*headers, *parameters):
        if not SECRET_NAME.search(name):
            continue
        for found in _SECRET.findall(value):
            secret = found.encode(errors="replace")
            secrets += [secret, unquote_to_bytes(secret)]
        scheme, _, login = value.partition(" ")
        if scheme.lower() == "basic":
            with suppress(ValueError):
                user, _, password = b64decode(login).partition(b":")
                secrets.append(password or user)
    return secrets


@dataclass
class CallCopy:
    began: Exchange
    max_bytes: int
    secrets: list[bytes] = field(repr=False)
    """Credentials to mask in the copy of a failed answer, since some servers quote them there."""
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
            answer = masked(answer, self.secrets)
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
        answer = decompressed(bytes(self._answer), self.encoding, self.max_bytes)
        if answer is None:
            encoding = one_line(self.encoding, 20)
            return b"", f"The answer passed, but its encoding ({encoding}) cannot be read."
        if max(len(answer), len(self._answer)) > self.max_bytes:
            kept = byte_size(self.max_bytes)
            return answer[: self.max_bytes], f"The answer passed, but only {kept} of it is kept."
        return answer, ""
