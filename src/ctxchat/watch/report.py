"""What became of one request: how much of it the model read, and the findings."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from ctxchat.core.records import ToolCall, Usage
from ctxchat.watch.exchange import Exchange


@dataclass(frozen=True)
class Finding:
    code: str
    text: str
    """What happened, to which messages, what it cost and what to change."""
    messages: tuple[int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Report:
    """Small enough to keep for every call. The bodies are in the `Exchange` of the same id."""

    id: int
    route: str
    model: str = ""
    conversation: int = 0
    """The id of the first call of its conversation."""
    previous: int | None = None
    """The id of the call before it in that conversation."""
    title: str = ""
    """The start of the last message."""
    sent: int | None = None
    """The tokens of the whole request, as the client wrote it."""
    forwarded: int | None = None
    """Its tokens after a strategy of ours, if that changed its messages."""
    read: int | None = None
    """The tokens that the server's trimming left. Zero if it refused them as too many."""
    window: int | None = None
    why_estimated: str = ""
    left_out: tuple[int, ...] = ()
    """What our strategy did not forward whole. Indexes into the request's own list of messages."""
    dropped: tuple[int, ...] = ()
    """What the server dropped, as indexes into the same list."""
    as_ollama: bool = True
    """The server is Ollama, which has its own way to split a request into messages."""
    start: int = 0
    """Of the messages that reached the server, it kept these onward, and earlier system ones."""
    cut: tuple[tuple[int, int, int], ...] = ()
    """Text that the server then cut: a place among those messages, and a range of characters.

    The places of the request's tools follow that of its last message."""
    unrendered: tuple[tuple[int, int, int], ...] = ()
    """Text that the template never put in the prompt, in the same form."""
    omitted_keywords: tuple[str, ...] = ()
    """Words of the tools' schemas that the prompt lacks, and that are too minor for a finding."""
    located: bool = False
    """The request's text was looked for in the real prompt. If not, reading is assumed."""
    changes: str = ""
    """How it differs from the call before."""
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    """What the figures take for granted."""
    reply: str = ""
    thinking: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    usage: Usage | None = None

    @property
    def exact(self) -> bool:
        return self.sent is not None and not self.why_estimated


def report_json(exchange: Exchange, report: Report) -> dict[str, Any]:
    """A line of `watch --json`, or the output of `inspect --json`."""
    tokens: dict[str, Any] = {"sent": report.sent, "read": report.read, "window": report.window}
    tokens["exact"] = report.exact
    if report.why_estimated:
        tokens["why"] = report.why_estimated
    shown = {
        "id": report.id,
        "route": report.route,
        "model": report.model,
        "request": _as_json(exchange.body),
        "tokens": tokens,
        "dropped": list(report.dropped),
        "findings": [
            {"code": each.code, "text": each.text, "messages": list(each.messages)}
            for each in report.findings
        ],
        "reply": report.reply,
        "thinking": report.thinking,
        "tool_calls": [asdict(call) for call in report.tool_calls],
        "conversation": report.conversation,
        "previous": report.previous,
        "changes": report.changes,
        "notes": list(report.notes),
        "status": exchange.status,
    }
    if usage := report.usage:
        tokens |= {"cached": usage.cached_tokens, "reply": usage.reply_tokens}
    if exchange.forwarded is not None:
        tokens["forwarded"] = report.sent if report.forwarded is None else report.forwarded
        shown |= {"forwarded": _as_json(exchange.forwarded), "left_out": list(report.left_out)}
        shown["trimming"] = exchange.trimming
    return shown


def _as_json(body: bytes) -> Any:
    """The body's value, or its text if it is not JSON that could be written again."""
    text = body.decode(errors="replace")
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        return text
    return value
