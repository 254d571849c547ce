"""A watched call as the panel shows it."""

from collections.abc import Callable, Sequence

from ctxchat.context.view import RequestView
from ctxchat.core.blocks import Block
from ctxchat.tokens.counter import ModelTokenCounter
from ctxchat.watch.analysis.forms import Forms, messages_read
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.report import Report

APPROXIMATE = "[Rebuilt by ctxchat. The server may have laid it out otherwise.]\n"


def view_of_exchange(
    exchange: Exchange,
    report: Report,
    blocks: Sequence[Block],
    prompt: Callable[[], str | None],
    *,
    forwarded: bool,
) -> RequestView:
    """The view of a call whose `blocks` end with the template's, if it was counted."""
    body = (forwarded and exchange.forwarded) or exchange.body
    is_refused = any(finding.code == "refused" for finding in report.findings)
    sent = [block for block in blocks if block.counts]
    tokens = (report.forwarded or report.sent) if is_refused else report.read
    if tokens:
        fixed = sum(b.tokens for b in sent if b.kind == "tool" or b.label == "system")
        fixed = min(fixed, tokens)
        shares = {"fixed": fixed, "history": tokens - fixed}
    else:
        tokens = report.sent or sum(block.tokens for block in sent)
        shares = {"history": tokens}
    since = f"since call {report.previous}: " if report.previous and report.changes else ""
    title = f"Call {report.id}"
    if exchange.forwarded is not None:
        title += ", as forwarded" if forwarded else ", as the program sent it"
    return RequestView(
        title=title,
        model=report.model,
        strategy="",
        sentence=since + report.changes,
        tokens=tokens,
        exact=report.exact,
        shares=shares,
        window=report.window or 0,
        refusal="The server refused it, so the model read nothing." if is_refused else "",
        why_estimated=report.why_estimated,
        blocks=blocks,
        path=exchange.route,
        body=lambda: body,
        prompt=prompt,
        usage=report.usage,
    )


def prompt_of(forms: Forms, report: Report, counter: ModelTokenCounter) -> str:
    """The prompt as our counter renders it, for a call whose real one is no longer held."""
    request = forms.served.request
    if request.raw_prompt is not None:
        return request.raw_prompt
    kept = list(messages_read(request.messages, report.start, report.cut).values())
    text = counter.render(kept, request.tools)
    is_known = not (
        report.cut or report.unrendered or counter.why_server_needed(kept, request.tools)
    )
    return text if is_known else APPROXIMATE + text
