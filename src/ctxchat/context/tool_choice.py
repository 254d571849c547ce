"""Which tools a request offers, when all of their schemas would crowd out the chat."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from ctxchat.context.input import ContextInput
from ctxchat.context.recall.terms import terms_of
from ctxchat.core.records import Tool

SHARE, MAX_SHARE = 1 / 3, 0.62
"""Of the budget. Past the first, tools are chosen, and only `MIN_TOOLS` may take the second."""
MIN_TOOLS = 7
NEEDED = 2
"""The set stays as it is while it has so many of the tools that best match a new message."""
SET_LASTS = 8
"""In turns, at most. It follows from the messages alone, so separate processes agree on it."""
IN_USE_TURNS = 2
MIN_TERMS_FOR_MEANING = 3
MEANING_WEIGHT = 0.25
"""What a standard deviation of likeness adds, where a tool with all of a task's terms scores 1."""


def needs_choice(context: ContextInput) -> bool:
    counter, tools = context.history.counter, context.available_tools
    return len(tools) > 1 and sum(map(counter.tool, tools)) > context.limits.budget * SHARE


def tasks_of(context: ContextInput) -> list[str]:
    """What the user has asked since the set was last chosen afresh. The draft is the last."""
    history = context.history
    turns = history.live[max(len(history.live) - 1, 0) // SET_LASTS * SET_LASTS :]
    texts = [*(history.messages[turn.start].content for turn in turns), context.draft.text]
    return [text.strip() for text in texts if text.strip()]


@lru_cache(maxsize=4096)
def described(tool: Tool) -> str:
    """A tool in words: its name, what it does, and then its parameters."""
    function = json.loads(tool.definition)["function"]
    parts = [tool.name, function.get("description"), *_parameters(function.get("parameters"))]
    return " ".join(part for part in parts if isinstance(part, str)).replace("_", " ")


def chosen_tools(context: ContextInput, vectors: Mapping[str, bytes]) -> frozenset[str]:
    """The names of those to offer. `vectors` may have those of the tasks and `described` tools."""
    tools, kept = context.available_tools, _pinned_or_in_use(context)
    chosen: frozenset[str] = frozenset()
    ranked: list[Tool] = []
    for task in tasks_of(context) or [""]:
        if chosen and _names_no_need(task, tools, vectors):
            continue
        earlier, ranked = ranked[:NEEDED], _ranked(task, tools, vectors)
        if not chosen.issuperset(tool.name for tool in ranked[:NEEDED]):
            # The message may only answer a question about the task before it.
            chosen = _filled(context, list(dict.fromkeys([*ranked[:NEEDED], *earlier, *ranked])))
    if chosen >= kept:
        return chosen
    return _filled(context, sorted(ranked, key=lambda tool: tool.name not in chosen), kept)


def _names_no_need(task: str, tools: Sequence[Tool], vectors: Mapping[str, bytes]) -> bool:
    """Whether a message, such as "Yes, thanks", has nothing to rank the tools by."""
    asked = _terms(task)
    has_meaning = task in vectors and len(asked) >= MIN_TERMS_FOR_MEANING
    return not (has_meaning or any(asked & _terms(described(tool)) for tool in tools))


def _filled(
    context: ContextInput, ranked: Sequence[Tool], kept: frozenset[str] = frozenset()
) -> frozenset[str]:
    cost, budget = context.history.counter.tool, context.limits.budget
    names, used = set(kept), sum(cost(tool) for tool in ranked if tool.name in kept)
    for tool in ranked:
        most = budget * (MAX_SHARE if len(names) < MIN_TOOLS else SHARE)
        if tool.name not in names and (not names or used + cost(tool) <= most):
            names.add(tool.name)
            used += cost(tool)
    return frozenset(names)


def _pinned_or_in_use(context: ContextInput) -> frozenset[str]:
    history = context.history
    recent = history.messages[history.first_message(max(len(history.live) - IN_USE_TURNS, 0)) :]
    messages = [*recent, *context.draft.steps]
    called = [call.name for message in messages for call in message.tool_calls]
    in_use = list(dict.fromkeys(reversed(called)))[:MIN_TOOLS]
    names = {tool.name for tool in context.available_tools}
    return frozenset(names.intersection([*context.pinned_tools, *in_use]))


def _ranked(task: str, tools: Sequence[Tool], vectors: Mapping[str, bytes]) -> list[Tool]:
    texts, asked = list(map(described, tools)), _terms(task)
    having = Counter(term for text in texts for term in _terms(text) & asked)
    weights = {term: math.log(1 + len(tools) / count) for term, count in having.items()}
    total = sum(weights.values()) or 1
    scores = [sum(weights[term] for term in _terms(text) & asked) / total for text in texts]
    if all(text in vectors for text in (task, *texts)):
        from ctxchat.context.recall.vectors import standing_out

        likeness = standing_out(vectors[task], [vectors[text] for text in texts])
        scores = [s + MEANING_WEIGHT * z for s, z in zip(scores, likeness, strict=True)]
    return [tools[n] for n in sorted(range(len(tools)), key=lambda n: -round(scores[n], 6))]


@lru_cache(maxsize=4096)
def _terms(text: str) -> frozenset[str]:
    return frozenset(term for term, _ in terms_of(text[:4000]))


def _parameters(schema: Any) -> Iterator[Any]:
    properties = schema.get("properties") if isinstance(schema, dict) else None
    for name, each in properties.items() if isinstance(properties, dict) else ():
        yield name
        yield each.get("description") if isinstance(each, dict) else None
