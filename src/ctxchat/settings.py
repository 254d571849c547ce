"""What a chat is set to, and the token limits that follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from ctxchat.errors import UsageError

STRATEGY_NAMES = ("stateless", "full", "compact", "window", "recall")
MAX_DRAFT_BYTES = 5_000_000
MIN_ROOM = 64
"""A prompt must leave the reply at least this many tokens."""

_LEAST = {"num_ctx": 128, "budget": 1, "last": 0, "max_reply": 1, "seed": -(2**31)}
_MOST = 2**31 - 1


@dataclass(frozen=True)
class Settings:
    """`None` means the documented default, or the model's own."""

    model: str | None = None
    strategy: str = "compact"
    num_ctx: int = 8192
    budget: int | None = None
    last: int | None = None
    max_reply: int | None = None
    system: str | None = None
    temperature: float | None = None
    seed: int | None = None
    think: bool = False
    embed_model: str | None = None

    def changed(self, changes: Mapping[str, Any]) -> "Settings":
        """A copy with `changes` checked and applied. `None` restores a default."""
        values = {}
        for name, value in changes.items():
            if name not in SETTING_NAMES:
                raise UsageError(
                    f"{name} is not a setting. Use one of: {', '.join(SETTING_NAMES)}."
                )
            if value is None:
                value = getattr(Settings, name)
            elif expected := expectation(name, value):
                raise UsageError(f"{name} must be {expected}, not {value!r}.")
            values[name] = value
        return replace(self, **values)


SETTING_NAMES = tuple(field.name for field in fields(Settings))


def expectation(name: str, value: object) -> str | None:
    """What a setting must be, if `value` is not that."""
    if name == "strategy":
        return None if value in STRATEGY_NAMES else f"one of {', '.join(STRATEGY_NAMES)}"
    if name == "think":
        return None if isinstance(value, bool) else "true or false"
    if name == "temperature":
        fine = isinstance(value, int | float) and type(value) is not bool and 0 <= value <= _MOST
        return None if fine else "a number, 0 or more"
    if name in _LEAST:
        fine = type(value) is int and _LEAST[name] <= value <= _MOST
        return None if fine else f"a whole number from {_LEAST[name]:,} to {_MOST:,}"
    if name == "system":
        return None if isinstance(value, str) else "text"
    return None if isinstance(value, str) and value.strip() else "a model's name"


@dataclass(frozen=True)
class Limits:
    window: int
    reserve: int
    budget: int

    @classmethod
    def of(cls, settings: Settings, maximum: int | None = None, minimum: int = 0) -> "Limits":
        """The limits for a model whose window must lie between `minimum` and `maximum`."""
        window = max(settings.num_ctx, minimum)
        window = min(window, maximum or window)
        reserve = settings.max_reply or min(window // 4, 2048)
        # A reply limit near the window's size must not leave the history without any room.
        default = min(max(window - reserve, window // 4), 4096)
        return cls(window, reserve, min(settings.budget or default, window - MIN_ROOM))
