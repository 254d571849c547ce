"""A watched call as the panel shows it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from ctxchat.chat.view import RequestView
from ctxchat.context.counter import TokenCounter
from ctxchat.context.plan import Status
from ctxchat.context.rows import Change, Row
from ctxchat.core.display import counted
from ctxchat.core.records import PromptMessage
from ctxchat.tokens.counter import ModelTokenCounter
from ctxchat.watch.analysis.forms import Forms, dropped_positions, kept_positions, text_of
from ctxchat.watch.analysis.prompts import is_predictable
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.report import Report

DROPPED = "dropped by the server"
LEFT_OUT = "left out by our strategy"
CUT = "cut by the server"
GONE = "not sent again"
APPROXIMATE = "[Rebuilt by ctxchat. The server may have laid it out otherwise.]\n"


def view_of_exchange(
    exchange: Exchange,
    report: Report,
    rows: Sequence[Row],
    prompt: Callable[[], str | None],
    *,
    forwarded: bool,
) -> RequestView:
    """Its tokens are those that the model read, which the rows that count add up to."""
    body = (forwarded and exchange.forwarded) or exchange.body
    refusal = next((each.text for each in report.findings if each.code == "refused"), "")
    tokens = (report.forwarded or report.sent if refusal else report.read) or 0
    fixed = sum(
        row.tokens for row in rows if row.counts and (row.kind == "tool" or row.label == "system")
    )
    fixed = min(fixed, tokens)
    title = f"Call {report.id}"
    if exchange.forwarded is not None:
        title += ", as forwarded" if forwarded else ", as the program sent it"
    return RequestView(
        title=title,
        model=report.model,
        strategy="",
        sentence=" · ".join(filter(None, [*_trimming(report), report.changes])),
        tokens=tokens,
        exact=report.exact,
        shares={"fixed": fixed, "history": tokens - fixed},
        window=report.window or 0,
        refusal=refusal,
        why_estimated=report.why_estimated,
        rows=rows,
        path=exchange.route,
        body=lambda: body,
        prompt=prompt,
        usage=report.usage,
    )


def rows_of(
    forms: Forms,
    report: Report,
    before: Forms | None,
    counter: TokenCounter,
    *,
    forwarded: bool,
) -> list[Row]:
    """Tools, the messages that left since `before`, every message, and the template's share.

    A message's `id` is its index in the request's own list, and `why` says who took it out.
    """
    shown = forms.served if forwarded else forms.client
    request = shown.request
    old = (before.served if forwarded else before.client).request.messages if before else ()
    dropped = set(dropped_positions(forms.served.request.messages, report.start))
    cut = {place: (begin, end) for place, begin, end in report.cut}

    def row(message: PromptMessage, status: Status, why: str) -> Row:
        tokens = counter.whole_message(message)
        return Row("message", message.role, text_of(message), tokens, status, why=why)

    unmatched, rows = Counter(old), []
    for position, message in enumerate(request.messages):
        place = position if forwarded else forms.places.get(position)
        if place is None or place in dropped:
            each = row(message, "dropped", LEFT_OUT if place is None else DROPPED)
        elif place in cut:
            each = row(message, "sent", CUT)
            lost = counter.text(forms.served.request.messages[place].content[slice(*cut[place])])
            each = replace(each, tokens=max(each.tokens - lost, 0))
        else:
            each = row(message, "sent", "")
        change = _change(message, unmatched) if before else None
        rows.append(replace(each, id=shown.indexes[position], change=change))
    gone = [replace(row(m, "dropped", GONE), change="left") for m in unmatched.elements()]
    tools = [Row("tool", "tool", tool.name, counter.tool(tool)) for tool in request.tools]
    if request.raw_prompt is not None:
        rows = [Row("message", "text", request.raw_prompt, report.read or 0)]
    rows = [*tools, *gone, *rows]
    total = report.read or report.forwarded or report.sent or 0
    rest = total - sum(each.tokens for each in rows if each.counts)
    if forms.rewritten and not forwarded and rest > 0:
        return [*rows, Row("summary", "added", "by our strategy, and the template", rest)]
    return [*rows, Row("template", "template", "", rest)]


def prompt_of(forms: Forms, report: Report, counter: ModelTokenCounter) -> str:
    """For a call whose prompt is no longer held."""
    request = forms.served.request
    if request.raw_prompt is not None:
        return request.raw_prompt
    messages = list(request.messages)
    for place, begin, end in report.cut:
        content = messages[place].content
        messages[place] = replace(messages[place], content=content[:begin] + content[end:])
    kept = [messages[position] for position in kept_positions(messages, report.start)]
    text = counter.render(kept, request.tools)
    return text if is_predictable(request, kept, counter) and not report.cut else APPROXIMATE + text


def _change(message: PromptMessage, unmatched: Counter[PromptMessage]) -> Change:
    unmatched[message] -= 1
    return "kept" if unmatched[message] >= 0 else "entered"


def _trimming(report: Report) -> list[str]:
    clauses = []
    if report.sent and report.read and report.sent != report.read:
        clauses.append(f"the client sent {counted(report.sent, 'token')}")
    if report.left_out:
        clauses.append(f"we left out {counted(len(report.left_out), 'message')}")
    if report.dropped:
        clauses.append(f"the server dropped {counted(len(report.dropped), 'message')}")
    if any(finding.code == "cut" for finding in report.findings):
        clauses.append("the server cut the text")
    return clauses
