"""The finding `cache_broken`: text that the server had read, and has to read again."""

import re
from collections.abc import Sequence

from ctxchat.core.display import counted, duration, one_line, some_of
from ctxchat.core.locating import is_written, texts_of
from ctxchat.core.records import PromptMessage
from ctxchat.core.tools import text_with_calls
from ctxchat.tokens.counter import ModelTokenCounter
from ctxchat.watch.analysis.conversations import SYSTEM_ROLES, LastCall, shared_start
from ctxchat.watch.analysis.differences import client_advice, first_change
from ctxchat.watch.analysis.findings import Facts, quote
from ctxchat.watch.analysis.forms import kept_positions
from ctxchat.watch.report import Finding

MIN_EVICTED = 160
"""A call in between that costs fewer tokens of the cache is not reported."""
_PHRASE = re.compile(r"[^\n.!?。]{24,}")


def cache_broken(
    facts: Facts,
    before: LastCall | None,
    latest: LastCall | None,
    call: LastCall,
    counter: ModelTokenCounter,
) -> Finding | None:
    """`before` is the last call of the same conversation, and `latest` that of the same model."""
    if not (before and before.answered and call.answered and before.model == call.model):
        return None

    def shared_with(other: LastCall) -> int:
        old, new = _prompts(other, call)
        return counter.added + counter.tokenizer.count(new[: shared_start(old, new)])

    cached = facts.answer.usage.cached_tokens
    if _is_broken(facts, before, call):
        kept = shared_with(before) if cached is None else cached
        if kept < min(before.read, call.read) - 1:
            where, advice, indexes = _cause(facts, before, call)
            text = (
                f"The prompt first differs from that of call {before.id} {where}, and the server's "
                f"cache ends there. {_cost(facts, call, kept)} {advice}{client_advice(call)}"
            )
            return Finding("cache_broken", text, indexes)
    if latest is None or latest is before:
        return None
    kept = shared_with(latest) if cached is None else cached
    if shared_with(before) - max(kept, shared_with(latest)) < MIN_EVICTED:
        return None
    unless = ", unless the server has several slots" if cached is None else ""
    text = (
        f"Call {latest.id} came between call {before.id} and this one, and took its place in the "
        f"cache{unless}. {_cost(facts, call, kept)} Send side calls, such as those for titles, to "
        "another model, or give the server more slots."
    )
    return Finding("cache_broken", text)


def _prompts(before: LastCall, call: LastCall) -> tuple[str, str]:
    """The two prompts. Unless both are known, the tools and messages stand in for them."""
    if before.prompt and call.prompt:
        return before.prompt, call.prompt
    old, new = (
        "\n".join([*texts_of((), each.tools), *texts_of(each.read_messages, ())])
        for each in (before, call)
    )
    return old, new


def _is_broken(facts: Facts, before: LastCall, call: LastCall) -> bool:
    """Whether text of the earlier prompt comes again, behind the place where the two differ."""
    if before.tools == call.tools:
        if _is_edit(before.read_messages, call.read_messages):
            return False
        trimmed = _is_rewritten(before.read_messages, call.read_messages)
        if trimmed and not (facts.outcome.start or _is_rewritten(before.messages, call.messages)):
            return False  # Our strategy took a step, as it is meant to now and then.
    old, new = _prompts(before, call)
    shared = shared_start(old, new)
    old, new = old[shared:], new[shared:]
    texts = [tool.name for tool in before.tools]
    for message in before.read_messages:
        texts += [message.content.strip(), *_PHRASE.findall(message.content)]
    again = (text for text in texts if text and text in old and text in new)
    return any(is_written(text, old) and is_written(text, new) for text in again)


def _is_edit(old: Sequence[PromptMessage], new: Sequence[PromptMessage]) -> bool:
    """Whether `new` only repeats or rewords a turn of `old`."""
    place = _first_difference(old, new)
    is_last = place == len(new) - 1 < len(old) and new[-1] not in old[place + 1 :]
    return place == len(new) or is_last


def _is_rewritten(old: Sequence[PromptMessage], new: Sequence[PromptMessage]) -> bool:
    return _first_difference(old, new) < len(old) and not _is_edit(old, new)


def _cost(facts: Facts, call: LastCall, kept: int) -> str:
    usage, took = facts.answer.usage, ""
    if usage.read_s:
        took = f", in {duration(usage.read_s)}"
    elif facts.exchange.first_byte_s:
        took = f"; the first byte came after {duration(facts.exchange.first_byte_s)}"
    about = "about " if usage.cached_tokens is None else ""
    again = max(call.read - kept, 0)
    return f"So it read {about}{again:,} of {counted(call.read, 'token')} again{took}."


def _cause(facts: Facts, before: LastCall, call: LastCall) -> tuple[str, str, tuple[int, ...]]:
    """Where the prompts differ, what to change, and the index of the message at fault."""
    old, new = before.read_messages, call.read_messages
    place = _first_difference(old, new)
    differs = place < min(len(old), len(new))
    if before.tools != call.tools and not (differs and new[place].role in SYSTEM_ROLES):
        return _tool_change(before, call), "Offer the same tools each time, in one order.", ()
    if not differs:
        advice = (
            "No earlier message has other text, so earlier thinking was left out, or the model's "
            "template moved something, as many do with system messages and tools."
        )
        return first_change(*_prompts(before, call)), advice, ()
    position = kept_positions(facts.forms.served.request.messages, facts.outcome.start)[place]
    by_client = _is_rewritten(before.messages, call.messages)
    where, advice = _message_change(facts, old, new, place, position, by_client)
    return where, advice, facts.forms.indexes([position])


def _first_difference(old: Sequence[PromptMessage], new: Sequence[PromptMessage]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((n for n, (a, b) in pairs if not _same(a, b)), min(len(old), len(new)))


def _same(one: PromptMessage, other: PromptMessage) -> bool:
    """Some clients give calls new ids each time, which few templates show."""
    return one == other or (
        (one.role, text_with_calls(one), one.images)
        == (other.role, text_with_calls(other), other.images)
    )


def _message_change(
    facts: Facts,
    old: Sequence[PromptMessage],
    new: Sequence[PromptMessage],
    place: int,
    position: int,
    by_client: bool,
) -> tuple[str, str]:
    """Where the messages differ, and what to change."""
    name = facts.forms.name(position)
    if new[place] in old[place + 1 :]:
        if facts.outcome.start and not (by_client and new[place].role in SYSTEM_ROLES):
            return (
                f"at {name}, since Ollama dropped what stood before it",
                "That will recur on most calls until the request fits the context limit.",
            )
        return (
            f"at {name}: what stood before it is gone ({quote(text_with_calls(old[place]), 40)})",
            "Trim seldom and in large steps, as `ctxchat watch --strategy compact` does.",
        )
    if old[place] in new[place + 1 :]:
        return f"at {name}, which is new there", "Add messages only at the end."
    return (
        f"in {name}, {first_change(text_with_calls(old[place]), text_with_calls(new[place]))}",
        "Leave earlier text as it was, and put what varies, such as the time, in the last message.",
    )


def _tool_change(before: LastCall, call: LastCall) -> str:
    changed = sorted({tool.name for tool in set(before.tools) ^ set(call.tools)})
    return f"in its tools ({one_line(some_of(changed)) or 'their order'})"
