"""A watched call's blocks: what our strategy, and then the server, did with each piece."""

from dataclasses import replace

from ctxchat.backends.routes import read_request
from ctxchat.context.counter import TokenCounter
from ctxchat.core.blocks import Block, from_records, message_block
from ctxchat.core.records import PromptMessage, Source
from ctxchat.core.tools import text_with_calls
from ctxchat.watch.analysis.forms import Forms, dropped_positions
from ctxchat.watch.report import Report


def blocks_of(
    forms: Forms, report: Report, counter: TokenCounter | None = None, *, forwarded: bool = False
) -> list[Block]:
    """The client's tools and messages and what we added, or else those that were `forwarded`.

    A message's source is its index in the request's own list. Without a counter, tokens are 0.
    """
    shown, served = forms.served if forwarded else forms.client, forms.served.request
    dropped = set(dropped_positions(served.messages, report.start))
    cuts = {place: (begin, end) for place, begin, end in report.cut}

    def tokens(message: PromptMessage) -> int:
        return counter.whole_message(message) if counter else 0

    def after_server(block: Block, place: int) -> Block:
        if place in dropped:
            return replace(block, status="dropped by the server", sent="")
        if place not in cuts:
            return block
        text, (begin, end) = text_with_calls(served.messages[place]), cuts[place]
        left = max(block.tokens - counter.text(text[begin:end]), 0) if counter else 0
        sent = f"{text[:begin]}…{text[end:]}"
        return replace(block, status="cut by the server", sent=sent, tokens=left)

    blocks = [
        Block(
            kind="tool",
            label=tool.name,
            text=tool.definition,
            sent=tool.definition,
            tokens=counter.tool(tool) if counter else 0,
        )
        for tool in shown.request.tools
    ]
    if served.raw_prompt is not None:
        block = message_block(PromptMessage("text", served.raw_prompt), report.read or 0)
        cut = replace(block, status="cut by the server", sent="")
        return [*blocks, block if report.read == report.sent else cut]
    for position, message in enumerate(shown.request.messages):
        block = message_block(message, tokens(message), Source(shown.indexes[position]))
        place = position if forwarded else forms.places.get(position)
        if place is None:
            blocks.append(replace(block, status=forms.statuses[position], sent=""))
            continue
        if not forwarded and forms.statuses[position] == "shortened":
            short = served.messages[place]
            block = replace(block, status="shortened", sent=short.content, tokens=tokens(short))
        blocks.append(after_server(block, place))
    if forms.trim and not forwarded:
        blocks += from_records(
            forms.trim.added, read_request(forms.served.route, forms.served.sent).request
        )
    return blocks
