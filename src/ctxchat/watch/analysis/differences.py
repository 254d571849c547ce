"""Findings that come from comparing a call with the one before it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ctxchat.backends.routes import ROUTES
from ctxchat.core.display import counted, duration, one_line
from ctxchat.watch.analysis.conversations import SYSTEM_ROLES, LastCall, Link, shared_start
from ctxchat.watch.analysis.findings import Facts, message_list, quote
from ctxchat.watch.report import Finding

_CLAUDE_CODE_MARKS = ("x-anthropic-billing-header", "<total_tokens>")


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
    later = [n for n, m in enumerate(call.messages) if m.role in SYSTEM_ROLES and m.content]
    if later and not call.system:
        same = [n for n in later if call.messages[n].content.strip() in before.system]
        indexes = facts.forms.client.items_of(same or later)
        how = "has moved to" if same else "is gone, and other instructions are in"
        text = (
            f"The system prompt of call {before.id} ({quote(before.system)}) {how} "
            f"{message_list(indexes)}. Keep it first, and the same within a conversation."
        )
        return Finding("system_changed", text, indexes)
    if not call.system:
        instead = "its own default" if facts.model.system else "none"
        text = (
            f"Call {before.id} had a system prompt ({quote(before.system)}), and this one has "
            f"lost it, so the model had {instead}. Send it with every request."
        )
        return Finding("system_changed", text)
    how = f"Call {before.id} had no system prompt, and this one has: {quote(call.system)}"
    if any(m.role in SYSTEM_ROLES and m.content == call.system for m in before.messages):
        how = f"The system prompt has moved to the start since call {before.id}"
    elif before.system:
        how = (
            f"The system prompt changed since call {before.id}, "
            f"{first_change(before.system, call.system)}"
        )
    text = (
        f"{how}, so the model now has other instructions than its earlier replies had. "
        "Keep it the same within a conversation, and put what varies in the last message."
        f"{client_advice(call)}"
    )
    leading = range(next(n for n, m in enumerate(call.messages) if m.role not in SYSTEM_ROLES))
    return Finding("system_changed", text, facts.forms.client.items_of(leading))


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


def first_change(old: str, new: str) -> str:
    """The place of the first difference, with both texts from a word or two before it."""
    at = shared_start(old, new)
    lead = max(at - 24, 0)
    begin = lead and (new.find(" ", lead, at) + 1 or lead)
    was, now = (quote("…" * bool(begin) + text[begin : at + 80], 50) for text in (old, new))
    return f"at character {at:,}: {was} became {now}"


def client_advice(call: LastCall) -> str:
    """A further sentence, for a client that is known to change its earlier text."""
    marked = any(mark in m.content for m in call.messages for mark in _CLAUDE_CODE_MARKS)
    if not (marked or call.client.startswith("claude-cli")):
        return ""
    return (
        " Claude Code changes a billing line and a countdown on each call. Stop both with "
        "CLAUDE_CODE_ATTRIBUTION_HEADER=0 and CLAUDE_CODE_TOTAL_TOKENS_REMINDER=off."
    )
