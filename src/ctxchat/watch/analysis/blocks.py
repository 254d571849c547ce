"""A watched call's blocks: what our strategy, and then the server, did with each piece."""

from collections.abc import Sequence
from dataclasses import replace

from ctxchat.backends.routes import read_request
from ctxchat.context.counter import TokenCounter
from ctxchat.core.blocks import Block, compared, from_records, message_block, with_template
from ctxchat.core.locating import texts_of
from ctxchat.core.records import PromptMessage, Source, Tool
from ctxchat.core.tools import json_text
from ctxchat.watch.analysis.forms import Forms, dropped_positions, without
from ctxchat.watch.report import Report


def blocks_of(
    forms: Forms, report: Report, counter: TokenCounter | None = None, *, forwarded: bool = False
) -> list[Block]:
    """The client's tools and messages and what we added, or else those that were `forwarded`.

    A message's source is its index in the request's own list. Without a counter, tokens are 0.
    """
    shown, served = forms.served if forwarded else forms.client, forms.served.request
    dropped = set(dropped_positions(served.messages, report.start))
    gaps, texts = (*report.cut, *report.unrendered), texts_of(served.messages, served.tools)
    cut, unrendered = ({gap[0] for gap in each} for each in (report.cut, report.unrendered))

    def tokens(message: PromptMessage) -> int:
        return counter.whole_message(message) if counter else 0

    def after_server(block: Block, place: int) -> Block:
        if place in dropped:
            return replace(block, status="dropped by the server", sent="")
        if place not in cut and place not in unrendered:
            return block
        left = without(texts[place], place, gaps).strip()
        if not left and place not in cut:
            return replace(block, status="not rendered", sent="")
        lost = counter.text(texts[place]) - counter.text(left) if counter else 0
        return replace(
            block,
            status="cut by the server" if place in cut else "partly rendered",
            sent=without(texts[place], place, gaps, "…"),
            tokens=max(block.tokens - lost, 0) if left else 0,
        )

    def tool_block(tool: Tool) -> Block:
        size, text = counter.tool(tool) if counter else 0, tool.definition
        block = Block(kind="tool", label=tool.name, text=text, sent=text, tokens=size)
        if tool not in served.tools:
            return replace(block, status="dropped", sent="")
        block = after_server(block, len(served.messages) + served.tools.index(tool))
        for word in report.omitted_keywords:
            block = replace(block, sent=block.sent.replace(json_text(word), "…"))
        return block

    def added_block(block: Block) -> Block:
        """What we add shares the fate of the message that holds it."""
        place = next((at for at, text in enumerate(texts) if block.text in text), None)
        if place is None or (
            place not in dropped and block.text in without(texts[place], place, gaps)
        ):
            return block
        return after_server(block, place)

    blocks = list(map(tool_block, shown.request.tools))
    if served.raw_prompt is not None:
        block = message_block(PromptMessage("text", served.raw_prompt), report.read or 0)
        if report.read != report.sent:
            block = replace(block, status="cut by the server", sent="")
        return [*blocks, block]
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
        written = read_request(forms.served.route, forms.served.sent).request
        blocks += map(added_block, from_records(forms.trim.added, written))
    return blocks


def shown_blocks(
    forms: Forms, earlier: Forms | None, report: Report, counter: TokenCounter, *, forwarded: bool
) -> list[Block]:
    """The blocks compared with the `earlier` call's, with tokens that add up to those read."""
    blocks = blocks_of(forms, report, counter, forwarded=forwarded)
    if earlier:
        old = earlier.served if forwarded else earlier.client
        blocks = _since(old.request.messages, blocks, counter)
    total = report.read or report.forwarded or report.sent
    return with_template(blocks, total) if total else blocks


def _since(
    old: Sequence[PromptMessage], blocks: Sequence[Block], counter: TokenCounter
) -> list[Block]:
    """The blocks, with the messages marked by how they compare with the `old` ones."""
    before = [message_block(message, counter.whole_message(message)) for message in old]
    messages = [block for block in blocks if block.kind == "message"]
    # The client sent a message again even if the model did not get to read it.
    both, found = compared(before, [replace(block, status="sent") for block in messages])
    marked = both[: len(found.left)]
    marked += (replace(b, change=change) for b, change in zip(messages, found.changes, strict=True))
    tools = [block for block in blocks if block.kind == "tool"]
    return [*tools, *marked, *(block for block in blocks if block.kind not in ("tool", "message"))]
