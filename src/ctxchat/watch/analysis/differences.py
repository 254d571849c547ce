"""Findings that come from comparing a call with the one before it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ctxchat.backends.routes import ROUTES
from ctxchat.core.display import counted, duration, one_line, some_of
from ctxchat.core.records import PromptMessage
from ctxchat.core.tools import text_with_calls
from ctxchat.tokens.counter import ModelTokenCounter
from ctxchat.watch.analysis.conversations import SYSTEM_ROLES, LastCall, Link, shared_start
from ctxchat.watch.analysis.findings import Facts, quote
from ctxchat.watch.analysis.forms import kept_positions
from ctxchat.watch.report import Finding


@dataclass(frozen=True)
class Loading:
    """How a call left its model in the server's memory."""

    call: int
    route: str
    window: int | None
    flags: Mapping[str, Any]
    ended: float
    kept_s: float
    """How long the model then stays in memory, if nothing calls it."""


def no_history(facts: Facts, link: Link, call: LastCall) -> Finding | None:
    if not (link.forgets and (before := link.before)):
        return None
    how = ", on /api/chat" if ROUTES[facts.exchange.route].list_field == "prompt" else ""
    text = (
        f"This request holds one message and nothing of call {before.id} from the same client "
        f"({quote(before.question)}, {counted(before.read, 'token')}, and its reply). A model "
        "remembers nothing between calls, so it cannot know of that exchange. If the two belong "
        f"together, send the earlier messages and replies with each request{how}."
    )
    return Finding("no_history", text, facts.forms.client.items_of([len(call.messages) - 1]))


def system_changed(facts: Facts, link: Link, call: LastCall) -> Finding | None:
    before = link.before
    if not before or before.system == call.system:
        return None
    if not call.system:
        instead = "its own default" if facts.model.system else "none"
        text = (
            f"Call {before.id} had a system prompt ({quote(before.system)}), and this one has "
            f"lost it, so the model had {instead}. Send it with every request."
        )
        return Finding("system_changed", text)
    how = f"Call {before.id} had no system prompt, and this one has: {quote(call.system)}"
    if before.system:
        how = (
            f"The system prompt changed since call {before.id}, "
            f"{_difference(before.system, call.system)}"
        )
    text = (
        f"{how}, so the model now has other instructions than its earlier replies had. "
        "Keep it the same within a conversation, and put what varies in the last message."
    )
    leading = range(next(n for n, m in enumerate(call.messages) if m.role not in SYSTEM_ROLES))
    return Finding("system_changed", text, facts.forms.client.items_of(leading))


def cache_broken(
    facts: Facts, link: Link, call: LastCall, counter: ModelTokenCounter
) -> Finding | None:
    """Only where text that the server had read is sent again, behind something that changed."""
    before = link.before
    if not (before and before.answered and call.answered and before.model == call.model):
        return None
    old, new = before.read_messages, call.read_messages
    place = _first_difference(old, new)
    retooled = before.tools != call.tools and bool(set(old) & set(new))
    if not (retooled or _is_rewritten(old, new, place)):
        return None
    by_client = _is_rewritten(
        before.messages, call.messages, _first_difference(before.messages, call.messages)
    )
    if not (retooled or by_client or facts.outcome.start):
        return None  # Our strategy took a step, as it is meant to now and then.
    usage = facts.answer.usage
    shared = counter.added + counter.tokenizer.count(
        call.prompt[: shared_start(before.prompt, call.prompt)]
    )
    kept = shared if usage.cached_tokens is None else usage.cached_tokens
    if kept >= min(before.read, call.read) - 1:
        return None
    positions = kept_positions(facts.forms.served.request.messages, facts.outcome.start)
    in_system = place < min(len(old), len(new)) and new[place].role in SYSTEM_ROLES
    if retooled and not in_system:
        where, advice = _tool_change(before, call), "Offer the same tools each time, in one order."
    else:
        where, advice = _message_change(facts, old, new, place, positions[place], by_client)
    indexes = () if retooled and not in_system else facts.forms.indexes([positions[place]])
    seconds = usage.read_s or facts.exchange.first_byte_s
    took = ""
    if seconds:
        took = f", in {duration(seconds)}" if usage.read_s else ""
        took = took or f"; the first byte came after {duration(seconds)}"
    about = "about " if usage.cached_tokens is None else ""
    text = (
        f"The prompt first differs from that of call {before.id} {where}, and the server's cache "
        f"ends there. So it read {about}{call.read - kept:,} of {counted(call.read, 'token')} "
        f"again{took}. {advice}"
    )
    return Finding("cache_broken", text, indexes)


def reload(
    model: str, before: Loading, now: Loading, load_s: float | None, read: int
) -> Finding | None:
    """For a model that was still in memory as `before` left it."""
    changes = [
        f"{name} went from {_value(before.flags, name)} to {_value(now.flags, name)}"
        for name in sorted({*before.flags, *now.flags})
        if before.flags.get(name) != now.flags.get(name)
    ]
    if before.window and now.window and before.window != now.window:
        changes.insert(0, f"the context limit went from {before.window:,} to {now.window:,}")
    if not changes:
        return None
    afresh = f": it read all {counted(read, 'token')} afresh" if read else ""
    took = f" That took {duration(load_s)}, and" if load_s else " With that,"
    advice = "Send the same context limit and flags on each call to this model, from any program."
    if not (ROUTES[before.route].sets_window and ROUTES[now.route].sets_window):
        advice += (
            " A call under /v1 always gets the defaults, so set them with OLLAMA_CONTEXT_LENGTH "
            "or in a Modelfile."
        )
    text = (
        f"Since call {before.call}, {' and '.join(changes)}, so Ollama loaded "
        f"{one_line(model)} again.{took} its cache was lost{afresh}. {advice}"
    )
    return Finding("reload", text)


def _value(flags: Mapping[str, Any], name: str) -> str:
    return one_line(str(flags.get(name, "the default")).lower(), 20)


def _first_difference(old: Sequence[PromptMessage], new: Sequence[PromptMessage]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((n for n, (a, b) in pairs if not _same(a, b)), min(len(old), len(new)))


def _same(one: PromptMessage, other: PromptMessage) -> bool:
    """Some clients give calls new ids each time, which few templates show."""
    return one == other or (
        (one.role, text_with_calls(one), one.images)
        == (other.role, text_with_calls(other), other.images)
    )


def _is_rewritten(old: Sequence[PromptMessage], new: Sequence[PromptMessage], place: int) -> bool:
    """Whether the change at `place` is more than a new, edited or repeated last turn."""
    if place >= min(len(old), len(new)):
        return False
    if place == 0 and old[0].role == new[0].role in SYSTEM_ROLES:
        return True
    return bool(set(old[place:]) & set(new[place:]))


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
        f"in {name}, {_difference(text_with_calls(old[place]), text_with_calls(new[place]))}",
        "Leave earlier text as it was, and put what varies, such as the time, in the last message.",
    )


def _tool_change(before: LastCall, call: LastCall) -> str:
    changed = sorted({tool.name for tool in set(before.tools) ^ set(call.tools)})
    return f"in its tools ({one_line(some_of(changed)) or 'their order'})"


def _difference(old: str, new: str) -> str:
    """The place of the first difference, with both texts from a word or two before it."""
    at = shared_start(old, new)
    lead = max(at - 24, 0)
    begin = lead and (new.find(" ", lead, at) + 1 or lead)
    was, now = (quote("…" * bool(begin) + text[begin : at + 80], 50) for text in (old, new))
    return f"at character {at:,}: {was} became {now}"
