"""From a selection to the blocks that are sent, and from those to the request's messages."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ctxchat.context.history import History
from ctxchat.context.input import ContextInput, Quotation, Selection
from ctxchat.context.summary.text import editable
from ctxchat.context.wording import (
    EXCERPTS_HEADING,
    LEDGER_HEADING,
    PROJECT_HEADING,
    RECALL_END,
    RECALL_HEADING,
    alternating,
    file_text,
    files_line,
    paragraphs,
    pins_text,
)
from ctxchat.core.blocks import Block
from ctxchat.core.records import Kind, PromptMessage, Source, Status
from ctxchat.core.tools import text_with_calls


def opening_blocks(context: ContextInput, selection: Selection) -> Iterator[Block]:
    """What comes before the history. It changes least, so the server can keep it cached."""
    counter = context.history.counter
    for own in context.model.messages:
        tokens = counter.text(own.content)
        yield Block(kind="model", label=f"model's {own.role}", text=own.content, tokens=tokens)
    if context.system:
        label = "model's system" if context.settings.system is None else "system"
        yield _text_block(context, "system", label, context.system)
    for tool in context.available_tools:
        schema = Block(
            kind="tool", label=tool.name, text=tool.definition, tokens=counter.tool(tool)
        )
        offered = tool in context.tools
        yield (
            replace(schema, sent=tool.definition) if offered else replace(schema, status="dropped")
        )
    for note in context.history.notes:
        label = "note" if note.project is None else "remembered"
        block = replace(_text_block(context, "note", label, note.text), id=note.id, status="pinned")
        yield block if selection.pins else replace(block, sent="", status="dropped")
    if selection.summary:
        label = (
            f"summary of {context.span(0, selection.covered)}" if selection.covered else "summary"
        )
        block = _text_block(context, "summary", label, selection.summary)
        yield replace(block, text=editable(selection.summary))
    if selection.ledger:
        block = _text_block(context, "ledger", "earlier ids", selection.ledger)
        yield replace(block, text=selection.ledger.removeprefix(LEDGER_HEADING).strip())


def history_blocks(context: ContextInput, selection: Selection, start: int) -> list[Block]:
    """The pins that are quoted, and the messages that are sent of the turns from `start` on."""
    history, forms = context.history, selection.forms
    pins = history.pins_before(selection.start) if selection.pins else []
    quoted = [history.memo(("pin", index), _quoted_pin, history, index) for index in pins]
    if forms is None:
        turns = history.live[start:]
        forms = dict.fromkeys(index for turn in turns for index in range(turn.start, turn.stop))
    stored = (index for index in forms if index < len(history.messages))
    return [*quoted, *(_sent_message(history, index, forms[index]) for index in stored)]


def closing_blocks(context: ContextInput, selection: Selection) -> Iterator[Block]:
    """The draft with what is quoted for it, and the calls and results that have followed it."""
    history, draft = context.history, context.draft
    yield from (_passage(history, each, "passage") for each in selection.recalled)
    yield from (_passage(history, each, "excerpt") for each in selection.excerpts)
    for file in draft.attachments:
        block = _text_block(context, "file", "file", file_text(file, history.vision))
        block = replace(block, text=file.name, files=(file,), source=Source(file=file.name))
        if file.kind == "image" and history.vision:
            yield replace(block, tokens=history.counter.picture(), images=(file.content,))
        elif not file.as_passages:
            yield block
    if line := files_line(draft.attachments):
        yield replace(_text_block(context, "file", "file", line), files=draft.passage_files)
    place = Source(message=len(history.messages), turn=len(history.turns) + 1)
    yield replace(_text_block(context, "draft", "draft", draft.text), source=place)
    if steps := context.steps:
        offset, forms = len(history.messages), selection.forms
        if forms is None:
            forms = dict.fromkeys(range(offset + 1, offset + len(steps.messages)))
        for position in (position for position in forms if position > offset):
            block = _sent_message(steps, position - offset, forms[position])
            yield replace(block, source=replace(place, message=position))


def stored_message(history: History, index: int, status: Status) -> Block:
    """A message of the history, without the form in which it may be sent."""
    message = history.messages[index]
    return Block(
        kind="message",
        label="output" if message.is_output else message.role,
        text=text_with_calls(message),
        tokens=history.own_tokens(index),
        status=status,
        source=Source(message=index, turn=history.turn_at(index).number),
        tool=message.tool_name,
        id=message.id,
        files=message.attachments,
    )


def lay_out(context: ContextInput, blocks: Iterable[Block]) -> list[PromptMessage]:
    """The request's messages. Blocks that are not messages join the system prompt or the draft."""
    texts = defaultdict[str, list[str]](list)
    images: list[str] = []
    turns: list[PromptMessage] = []
    for block in blocks:
        if block.message:
            turns.append(block.message)
            continue
        # A system message cannot carry pictures, so those of pins go with the draft too.
        images += [image for image in block.images if block.kind == "file" or image not in images]
        if block.sent:
            texts[block.kind].append(block.sent)
        if block.kind == "draft":
            quoted = quoted_text(texts["passage"], texts["excerpt"])
            content = quoted + paragraphs([*texts["file"], block.sent])
            turns.append(PromptMessage("user", content, tuple(images)))
    system = context.system_message(pins_text(texts["note"], texts["message"]), *texts["summary"])
    first, *rest = alternating(turns)
    # Not in the system prompt, where each change would spoil the cache of the tools' schemas.
    return [*system, replace(first, content=paragraphs([*texts["ledger"], first.content])), *rest]


def quoted_text(passages: list[str], excerpts: list[str]) -> str:
    """What goes before the draft's own text."""
    is_from_this_chat = not any(passage.startswith("(in the chat") for passage in passages)
    heading = RECALL_HEADING if is_from_this_chat else PROJECT_HEADING
    lines = [heading, *passages, "", RECALL_END] if passages else []
    lines += [EXCERPTS_HEADING, *excerpts, ""] if excerpts else []
    return "".join(f"{line}\n" for line in lines)


def _text_block(context: ContextInput, kind: Kind, label: str, text: str) -> Block:
    counter = context.history.counter
    sent = counter.escape_control_tokens(text)
    return Block(kind=kind, label=label, text=text, sent=sent, tokens=counter.text(sent))


def _quoted_pin(history: History, index: int) -> Block:
    return replace(
        stored_message(history, index, "pinned"),
        sent=history.quote(index),
        tokens=history.quoted_own_tokens(index),
        images=history.prompt_message(index).images,
    )


def _sent_message(history: History, index: int, form: PromptMessage | None) -> Block:
    whole = history.memo(("block", index), _whole_message, history, index)
    if form is None:
        return whole
    block, tokens = _in_form(history, whole, form), history.counter.text(form.content)
    return replace(block, status="shortened", tokens=tokens, short_form=form.content)


def _whole_message(history: History, index: int) -> Block:
    block = stored_message(history, index, "pinned" if history.messages[index].pinned else "sent")
    return _in_form(history, block, history.prompt_message(index))


def _in_form(history: History, block: Block, form: PromptMessage) -> Block:
    message = history.for_template(form)
    sent = text_with_calls(message)
    return replace(block, message=message, sent=sent if sent.strip() else "")


def _passage(history: History, quotation: Quotation, kind: Kind) -> Block:
    index = history.position.get(quotation.message_id) if kind == "passage" else None
    has_pictures = index is not None and not quotation.file
    source = Source(message=index, file=quotation.file, span=quotation.span)
    if quotation.chat:
        source = replace(source, chat=quotation.chat, message_id=quotation.message_id)
    return Block(
        kind=kind,
        label=quotation.source,
        text=quotation.text,
        sent=quotation.sent,
        tokens=quotation.tokens,
        status="recalled" if kind == "passage" else "sent",
        source=source,
        reason=quotation.why,
        words=quotation.words,
        id=quotation.message_id if kind == "passage" else None,
        images=history.prompt_message(index or 0).images if has_pictures else (),
    )
