"""The statements in one message, which may reach across the ends of its sentences."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ctxchat.context.summary.facts.clauses import statements
from ctxchat.context.summary.facts.cues import Token, spoken, tokens
from ctxchat.context.summary.facts.weight import DOUBTFUL, VALUES
from ctxchat.core.records import Fact
from ctxchat.core.words import CODE_BLOCK, sentence_spans

MOST_IN_MESSAGE = 12
READ_AT_EACH_END = 1500
"""Characters. What a user says about a paste comes before or after it."""

LONGEST = 240
ANNOUNCED = 2.5
"""What "remember that" or "I meant" adds to the statement that follows."""

_QUESTION = re.compile(r"[?？؟]\W{0,4}\Z")
_CLOSERS = {"(": ")", "（": "）", "“": "”", "「": "」", "《": "》", "[": "]"}
_BEFORE = "$€£¥￥#@+-~/.<\"'`“「《"
_AFTER = "%€°+#/>\"'`”」》℃"


def extract_facts(turn: int, text: str) -> list[Fact]:
    """The statements in one user message. Each is a verbatim stretch of it, on one line."""
    if len(text) > 2 * READ_AT_EACH_END:
        head, tail = text[:READ_AT_EACH_END], text[-READ_AT_EACH_END:]
        # A word cut in two would be a wrong value.
        head, tail = re.sub(r"[!-~]{1,80}\Z", "", head), re.sub(r"\A[!-~]+", "", tail)
        parts = [head, "```" * (text.count("```", 0, -READ_AT_EACH_END) % 2) + tail]
    else:
        parts = [text]
    facts = [
        Fact(turn, " ".join(prose[span.start : span.end].split()), round(span.weight, 2))
        for part in parts
        for prose in CODE_BLOCK.split(part)
        for span in spans(prose)
        if span.weight >= DOUBTFUL
    ]
    best = set(sorted(facts, key=lambda fact: -fact.weight)[:MOST_IN_MESSAGE])
    return [fact for fact in dict.fromkeys(facts) if fact in best]


@dataclass(frozen=True, slots=True)
class Span:
    start: int
    end: int
    weight: float


def spans(text: str) -> Iterator[Span]:
    language = spoken(text)
    held: Span | None = None
    announcement: list[Token] = []
    for start, end in sentence_spans(text):
        read = tokens(text, language, start, end)
        announcement += _announcing(read)
        stated = list(statements(read, _QUESTION.search(text, start, end) is not None))
        for words, weight in stated:
            span = _span(text, words, weight, announcement)
            if held and _continues(text, held, span, words):
                span = Span(held.start, span.end, max(held.weight, span.weight) + 0.5)
            elif held:
                yield held
            held = span
        if stated:
            announcement = []
        elif held and any(token.kind == "remember" for token in announcement):
            held = Span(held.start, held.end, held.weight + ANNOUNCED / 2)
    if held:
        yield held


def _announcing(read: list[Token]) -> Iterator[Token]:
    for at, token in enumerate(read):
        # "I remember" and "sleep is important" ask for nothing to be kept.
        told = at and read[at - 1].kind in ("self", "ask", "is", "own")
        if token.kind == "correct" or (token.kind == "remember" and not told):
            yield token


def _span(text: str, words: list[Token], weight: float, announcement: list[Token]) -> Span:
    if words[-1].end - words[0].start > LONGEST:
        words, weight = _densest(words), weight - 1
    start, end = words[0].start, min(words[-1].end, words[0].start + LONGEST)
    if any(token.kind == "remember" for token in announcement):
        weight += ANNOUNCED
    before = [token for token in announcement if token.kind == "correct" and token.end <= start]
    marked = any(token.kind in ("correct", "change") for token in words)
    if before and not marked:
        weight += ANNOUNCED / 2
        # Without its "I meant", a correction would read as one more fact.
        if end - before[-1].start <= LONGEST:
            start = before[-1].start
    if before or marked:
        # To miss a correction would leave the stale fact standing.
        valued = any(token.kind in VALUES for token in words)
        weight = max(weight, ANNOUNCED if valued else DOUBTFUL)
    while start and text[start - 1] in _BEFORE and end - start < LONGEST:
        start -= 1
    closers = _AFTER + "".join(_CLOSERS.get(mark, "") for mark in set(text[start:end]))
    while end < len(text) and text[end] in closers and end - start < LONGEST:
        end += 1
    return Span(start, end, weight)


def _densest(words: list[Token]) -> list[Token]:
    """The stretch of an overlong statement that has the most values."""
    best, most, first, values = words[:1], -1, 0, 0
    for last, token in enumerate(words):
        values += token.kind in VALUES
        while first < last and token.end - words[first].start > LONGEST:
            values -= words[first].kind in VALUES
            first += 1
        if values > most or (values == most and words[first] is best[0]):
            best, most = words[first : last + 1], values
    return best


def _continues(text: str, held: Span, span: Span, words: list[Token]) -> bool:
    """As in "I have a parrot. He is called Kiwi", where neither half stands alone."""
    if span.end - held.start > LONGEST or "\n" in text[held.end : span.start]:
        return False
    if span.start < held.end:
        return True
    adjacent = span.start - held.end <= 3
    return adjacent and words[0].kind == "they" and held.weight > 0 and span.weight >= 1.5
