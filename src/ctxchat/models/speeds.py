"""How fast a model is on this machine, learned from the server's own timings."""

import json
from dataclasses import asdict, dataclass
from typing import Annotated

import msgspec

from ctxchat.core.records import Usage

ENOUGH_TOKENS = 24
"""Shorter calls are mostly overhead."""
REAL_LOAD_S = 0.6
"""Ollama reports a short load time even for a model that was in memory."""
REAL_LAG_S = 0.3

# The bounds within which a stored figure is believed.
_Rate = Annotated[float, msgspec.Meta(ge=1e-6, le=1e15)]
_Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e6)]


@dataclass(frozen=True)
class Speeds:
    read: _Rate | None = None
    write: _Rate | None = None
    """Tokens a second."""
    load_s: _Seconds | None = None
    lag_s: _Seconds = 0.0
    """What the last reply waited beyond loading and reading. No cache saves it: for Gemma it is
    the server's tokenizer, whose time grows with the square of the number of messages."""

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def after(self, usage: Usage, tokens_read: int) -> "Speeds":
        """`tokens_read` is our belief, for a server that does not say how much it had cached."""
        counted = usage.read_tokens is not None
        tokens_read = tokens_read if usage.read_tokens is None else usage.read_tokens
        read = tokens_read / usage.read_s if usage.read_s and tokens_read >= ENOUGH_TOKENS else None
        if not counted and read and self.read and not self.read / 3 < read < self.read * 3:
            # Most likely the cache held more, or less, than we believed.
            read = self.read * (1.5 if read > self.read else 0.67)
        write = usage.tokens_per_second if (usage.reply_tokens or 0) >= 8 else None
        load = usage.load_s if usage.load_s and usage.load_s >= REAL_LOAD_S else None
        lag = self.lag_s
        if usage.first_token_s and usage.read_s:
            lag = usage.first_token_s - usage.read_s - (load or 0)
        speeds = _blend(self.read, read), _blend(self.write, write), _blend(self.load_s, load)
        return Speeds(*speeds, lag if lag >= REAL_LAG_S else 0.0)

    def reading_time(self, tokens: int) -> float | None:
        return tokens / self.read if self.read else None

    def waiting_time(self, tokens: int) -> float | None:
        """Until the first token, for a model that is in memory."""
        return tokens / self.read + self.lag_s if self.read else None

    def writing_time(self, tokens: int) -> float | None:
        return tokens / self.write if self.write else None


def _blend(old: float | None, new: float | None) -> float | None:
    return 0.6 * old + 0.4 * new if old and new else new or old
