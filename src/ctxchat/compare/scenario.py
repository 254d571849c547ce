"""A scenario: the turns of an experiment, and the facts that each should still have."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ctxchat.context.strategies import FULL, STATELESS, strategies
from ctxchat.core.errors import UsageError
from ctxchat.core.records import Draft
from ctxchat.core.words import searchable, unspaced


def every_strategy() -> tuple[str, ...]:
    """All strategy names. `FULL` is first, since the first strategy writes the history."""
    return (FULL, *(name for name in strategies() if name not in (FULL, STATELESS)), STATELESS)


@dataclass(frozen=True)
class ScenarioTurn:
    """A user's message, and the facts that its request and its answer should contain."""

    draft: Draft
    expect: tuple[str, ...] = ()
    reply: str | None = None
    """Goes into the history in place of the model's own reply."""
    pin: bool = False
    reject: tuple[str, ...] = ()
    """An answer that contains one of these is wrong."""
    graded: bool = True
    """False if the request needs the facts, but a good answer may leave them out."""

    @property
    def is_question(self) -> bool:
        """Whether the answer is marked right or wrong."""
        return self.graded and bool(self.expect or self.reject)


@dataclass(frozen=True)
class Scenario:
    """The turns of an experiment, with its settings and strategies."""

    name: str
    turns: tuple[ScenarioTurn, ...]
    about: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    strategies: tuple[str, ...] = field(default_factory=every_strategy)
    notes: tuple[str, ...] = ()

    @property
    def facts(self) -> int:
        """How many facts its turns expect, in all."""
        return sum(len(turn.expect) for turn in self.turns)

    @property
    def questions(self) -> int:
        return sum(turn.is_question for turn in self.turns)


def style_for(strategy: str, styles: Sequence[str]) -> str:
    """A strategy's colour or marker, the same whichever others it is measured with."""
    return styles[every_strategy().index(strategy) % len(styles)]


def strategy_list(names: Iterable[str]) -> tuple[str, ...]:
    """The names, checked and each once. `all` stands for those not yet named."""
    chosen: list[str] = []
    for name in filter(None, re.split(r"[,;\s]+", ",".join(names).lower())):
        if name not in (*strategies(), "all"):
            raise UsageError(f"{name!r} is not a strategy. Use {', '.join(strategies())} or all.")
        chosen += every_strategy() if name == "all" else [name]
    if not chosen:
        raise UsageError(f"Name at least one strategy: {', '.join(strategies())} or all.")
    return tuple(dict.fromkeys(chosen))


def contains_fact(text: str, fact: str) -> bool:
    """Whether the whole fact appears, ignoring case and accents: `50` is not in `1.50`."""
    fact = searchable(fact)
    before = _boundary(fact[:1], r"(?<!\d)(?<!\d[.,])", r"(?<!{})")
    after = _boundary(fact[-1:], r"(?![.,]?\d)", r"(?!{})")
    text = searchable(text)
    # Chinese puts no space around a Latin word, so its characters must not count as letters.
    spaced = "".join(f" {c} " if unspaced(c) else c for c in text)
    haystack = text if any(map(unspaced, fact)) else " ".join(spaced.split())
    return bool(fact) and re.search(before + re.escape(fact) + after, haystack) is not None


def _boundary(char: str, of_number: str, of_word: str) -> str:
    """The pattern that stops a fact's first or last character matching inside a longer word."""
    if char.isdigit():
        return of_number
    return of_word.format(r"[^\W\d_]") if char.isalpha() and not unspaced(char) else ""
