"""A watched call as the panel shows it."""

from collections.abc import Callable, Sequence

from ctxchat.context.view import RequestView
from ctxchat.core.blocks import Block, with_template
from ctxchat.core.display import counted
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
    """Its tokens are those that the model read, which the blocks that count add up to."""
    body = (forwarded and exchange.forwarded) or exchange.body
    refusal = next((each.text for each in report.findings if each.code == "refused"), "")
    tokens = (report.forwarded or report.sent if refusal else report.read) or 0
    if total := tokens or report.forwarded or report.sent:
        blocks = with_template(blocks, total)
    fixed = sum(b.tokens for b in blocks if b.counts and (b.kind == "tool" or b.label == "system"))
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
        blocks=blocks,
        path=exchange.route,
        body=lambda: body,
        prompt=prompt,
        usage=report.usage,
    )


def prompt_of(forms: Forms, report: Report, counter: ModelTokenCounter) -> str:
    """For a call whose prompt is no longer held."""
    request = forms.served.request
    if request.raw_prompt is not None:
        return request.raw_prompt
    kept = list(messages_read(request.messages, report.start, report.cut).values())
    text = counter.render(kept, request.tools)
    is_known = not (
        report.cut or report.unrendered or counter.why_server_needed(kept, request.tools)
    )
    return text if is_known else APPROXIMATE + text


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
    if report.unrendered:
        clauses.append("the template left out some text")
    return clauses
