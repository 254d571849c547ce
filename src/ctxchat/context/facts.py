"""What the user stated, in the user's own words, chosen by code."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ctxchat.context.facts_clauses import statements
from ctxchat.context.facts_cues import Token, spoken, tokens
from ctxchat.context.facts_revisions import Revision, claim, revisions
from ctxchat.context.facts_weight import VALUES
from ctxchat.context.words import fold, sentence_spans
from ctxchat.records import Fact

MOST_FACTS = 200
MOST_IN_MESSAGE = 12
LONGEST = 240
READ_AT_EACH_END = 1500
"""Characters. What a user says about a paste comes before or after it."""

LEAST_WEIGHT = 1.0
EVEN_WEIGHT = 3.0
"""A statement of this weight is as likely to be small talk as a fact."""
ANNOUNCED = 2.5
"""What "remember that" or "I meant" adds to the statement that follows."""

_FENCE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_QUESTION = re.compile(r"[?？؟]\W{0,4}\Z")
_CLOSERS = {"(": ")", "（": "）", "“": "”", "「": "」", "《": "》", "[": "]"}
_BEFORE = "$€£¥￥#@+-~/.<\"'`“「《"
_AFTER = "%€°+#/>\"'`”」》℃"


@dataclass(frozen=True, slots=True)
class _Span:
    start: int
    end: int
    weight: float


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
        for prose in _FENCE.split(part)
        for span in _spans(prose)
        if span.weight >= LEAST_WEIGHT
    ]
    best = set(sorted(facts, key=lambda fact: -fact.weight)[:MOST_IN_MESSAGE])
    return [fact for fact in dict.fromkeys(facts) if fact in best]


def merge_facts(old: Sequence[Fact], new: Sequence[Fact]) -> tuple[Fact, ...]:
    """One bounded list in turn order. A repeated fact keeps its latest turn."""
    latest: dict[str, Fact] = {}
    for fact in sorted((*old, *new), key=lambda fact: fact.turn):
        key = fold(fact.text)
        weight = max(fact.weight, latest.pop(key, fact).weight)
        latest[key] = Fact(fact.turn, fact.text, weight)
    return tuple(pick_facts(list(latest.values()), MOST_FACTS, lambda _: 1))


def pick_facts(facts: Sequence[Fact], room: int, cost: Callable[[Fact], int]) -> list[Fact]:
    """The most valuable facts that fit, in turn order. None comes without its corrections."""
    facts = sorted(facts, key=lambda fact: fact.turn)
    revised = revisions(facts)
    corrections = defaultdict(list)
    for revision in revised:
        corrections[revision.stale].append(revision.by)
    worth = _worth(facts, revised)
    costs = [max(1, cost(fact)) for fact in facts]
    replaced = {revision.stale for revision in revised if revision.replaces}
    picked: set[int] = set()
    for at in sorted(range(len(facts)), key=lambda at: (-worth[at] / math.sqrt(costs[at]), -at)):
        if at in picked or at in replaced or costs[at] > room:
            continue
        group, price, waiting = {at}, costs[at], list(corrections[at])
        while waiting and price <= room:
            later = waiting.pop()
            if later not in group and later not in picked:
                group.add(later)
                price += 0 if later in replaced else costs[later]
                waiting += corrections[later]
        if price <= room:
            room -= price
            picked |= group
    return [facts[at] for at in sorted(picked - replaced)]


def _worth(facts: Sequence[Fact], revised: Sequence[Revision]) -> list[float]:
    topics = [claim(fact.text).topic for fact in facts]
    uses = Counter(term for topic in topics for term in topic)
    worth = []
    for at, (fact, topic) in enumerate(zip(facts, topics, strict=True)):
        # A fact is said once or twice. Words that keep coming back are a habit of speech.
        novelty = sum(min(1, 2 / uses[term]) for term in topic) / len(topic) if topic else 0.7
        weight = fact.weight - 3 * (1 - novelty) + 0.5 * at / len(facts)
        worth.append((1 + 0.03 * fact.weight) / (1 + math.exp(min(50, EVEN_WEIGHT - weight))))
    for revision in revised:
        if revision.overlap > 0.5 and claim(facts[revision.by].text).corrects:
            worth[revision.by] = max(worth[revision.by], worth[revision.stale])
            worth[revision.stale] *= 0.5
    return worth


def _spans(text: str) -> Iterator[_Span]:
    language = spoken(text)
    held: _Span | None = None
    announcement: list[Token] = []
    for start, end in sentence_spans(text):
        read = tokens(text, language, start, end)
        announcement += _announcing(read)
        stated = list(statements(read, _QUESTION.search(text, start, end) is not None))
        for words, weight in stated:
            span = _span(text, words, weight, announcement)
            if held and _continues(text, held, span, words):
                span = _Span(held.start, span.end, max(held.weight, span.weight) + 0.5)
            elif held:
                yield held
            held = span
        if stated:
            announcement = []
        elif held and any(token.kind == "remember" for token in announcement):
            held = _Span(held.start, held.end, held.weight + ANNOUNCED / 2)
    if held:
        yield held


def _announcing(read: list[Token]) -> Iterator[Token]:
    for at, token in enumerate(read):
        # "I remember" and "sleep is important" ask for nothing to be kept.
        told = at and read[at - 1].kind in ("self", "ask", "is", "own")
        if token.kind == "correct" or (token.kind == "remember" and not told):
            yield token


def _span(text: str, words: list[Token], weight: float, announcement: list[Token]) -> _Span:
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
        weight = max(weight, LEAST_WEIGHT)
    while start and text[start - 1] in _BEFORE and end - start < LONGEST:
        start -= 1
    closers = _AFTER + "".join(_CLOSERS.get(mark, "") for mark in set(text[start:end]))
    while end < len(text) and text[end] in closers and end - start < LONGEST:
        end += 1
    return _Span(start, end, weight)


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


def _continues(text: str, held: _Span, span: _Span, words: list[Token]) -> bool:
    """As in "I have a parrot. He is called Kiwi", where neither half stands alone."""
    if span.end - held.start > LONGEST or "\n" in text[held.end : span.start]:
        return False
    if span.start < held.end:
        return True
    adjacent = span.start - held.end <= 3
    return adjacent and words[0].kind == "they" and held.weight > 0 and span.weight >= 1.5
