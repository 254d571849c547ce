"""A scenario: the turns of an experiment, and the facts that each should still have."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ctxchat.context.strategies import strategies
from ctxchat.core.errors import UsageError
from ctxchat.core.records import Draft
from ctxchat.core.words import unspaced

EVERY_STRATEGY = ("full", *(name for name in list(strategies())[1:] if name != "full"), "stateless")
"""`full` leads, since the first strategy writes the history and is the one compared with."""


@dataclass(frozen=True)
class ScenarioTurn:
    draft: Draft
    expect: tuple[str, ...] = ()
    reply: str | None = None
    """Goes into the history in place of the model's own reply."""
    pin: bool = False


@dataclass(frozen=True)
class Scenario:
    name: str
    turns: tuple[ScenarioTurn, ...]
    about: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    strategies: tuple[str, ...] = EVERY_STRATEGY
    notes: tuple[str, ...] = ()


def strategy_list(names: Iterable[str]) -> tuple[str, ...]:
    """The names, checked and each once. `all` stands for those not yet named."""
    chosen: list[str] = []
    for name in filter(None, re.split(r"[,;\s]+", ",".join(names).lower())):
        if name not in (*strategies(), "all"):
            raise UsageError(f"{name!r} is not a strategy. Use {', '.join(strategies())} or all.")
        chosen += EVERY_STRATEGY if name == "all" else [name]
    if not chosen:
        raise UsageError(f"Name at least one strategy: {', '.join(strategies())} or all.")
    return tuple(dict.fromkeys(chosen))


def holds(text: str, fact: str) -> bool:
    """Whether the fact stands whole in the text, in any case: `50` is not in `502` or `1.50`."""
    fact = _plain(fact)
    before = _edge(fact[0], r"(?<!\d)(?<!\d[.,])", r"(?<!{})")
    after = _edge(fact[-1], r"(?![.,]?\d)", r"(?!{})")
    text = _plain(text)
    # Chinese puts no space around a Latin word, so its characters must not count as letters.
    spaced = "".join(f" {c} " if unspaced(c) else c for c in text)
    haystack = text if any(map(unspaced, fact)) else " ".join(spaced.split())
    return re.search(before + re.escape(fact) + after, haystack) is not None


def _edge(char: str, of_number: str, of_word: str) -> str:
    if char.isdigit():
        return of_number
    return of_word.format(r"[^\W\d_]") if char.isalpha() and not unspaced(char) else ""


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())
