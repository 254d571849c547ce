"""How one message looks in the transcript: a heading, its text in chunks, and a footer."""

from dataclasses import dataclass
from functools import lru_cache, partial

from rich.segment import Segment

from ctxchat.chat.conversation import is_withdrawn
from ctxchat.core.blocks import IN_REQUEST
from ctxchat.core.display import byte_size, counted, one_line, without_direction_marks
from ctxchat.core.records import Attachment, Message, Status, Usage
from ctxchat.core.tools import call_text
from ctxchat.ui.text import markdown
from ctxchat.ui.text.lines import (
    Line,
    chunks,
    clickable,
    fit,
    hang,
    joined,
    paragraph,
    shaded,
    wrap,
)
from ctxchat.ui.text.markdown_chunks import MarkdownChunk, MarkdownSplitter
from ctxchat.ui.text.palette import BOLD, ITALIC, Palette
from ctxchat.ui.text.words import CAUSE_MARK, MARKS, quoted, short_model, status_style
from ctxchat.ui.widgets.line_view import Draw

COLLAPSE_PAST_FILES = 5
COLLAPSE_PAST_LINES = 40
COLLAPSE_PAST_CHARACTERS = 4000
RESULT_LINES, RESULT_CHARACTERS = 3, 300
_ENDINGS = {
    "stopped": "■ stopped",
    "cut_off": "■ cut off before its end. /regenerate asks again",
}
_NO_RESULT = {
    "streaming": "▶ running",
    "stopped": "■ outcome unknown: it was stopped while it ran",
    "cut_off": "■ outcome unknown: ctxchat ended while it ran",
}
"""By a tool message's state, what is shown in place of its text."""


@dataclass(frozen=True)
class MessageView:
    """A message, with all else that its look depends on."""

    message: Message
    status: Status | None = None
    """What the next request does with it, if that is known."""
    recalled_for: tuple[str, ...] = ()
    """The draft's words that it matches."""
    version: tuple[int, int] = (1, 1)
    """Which version it is, of how many."""
    expanded: bool = False
    unanswered: bool = False
    """No reply follows it, or no result follows its calls."""
    in_part: bool = False
    """Only some passages of it are recalled."""
    unsaved: bool = False
    """It is a reply that the database could not take."""
    raw: bool = False
    """Its text is shown as stored, with no markup drawn."""
    last: bool = False
    """It ends the chat."""
    open_call: str | None = None
    """If it does, the name of the first call that has no result."""
    is_cause: bool = False
    """The experiment of `/why` has named it."""
    other_model: str = ""
    """The model that wrote it, if that is not the one in the title bar."""

    @property
    def dimmed(self) -> bool:
        return self.in_part or (self.status is not None and self.status not in IN_REQUEST)

    @property
    def collapsed(self) -> bool:
        text = self.message.content
        if self.message.role == "tool":
            return not self.expanded and _start_of_result(text) != text.rstrip()
        long = len(text) > COLLAPSE_PAST_CHARACTERS or text.count("\n") > COLLAPSE_PAST_LINES
        return long and self.message.role == "user" and not self.expanded


def message_parts(view: MessageView, splitter: MarkdownSplitter) -> list[Draw]:
    message = view.message
    parts: list[Draw] = [partial(_heading, view)]
    if message.thinking and view.expanded:
        parts += [partial(_thinking, text) for text in chunks(message.thinking.strip())]
    if view.raw:
        parts += [partial(_raw_text, chunk) for chunk in chunks(message.content) if message.content]
        if message.tool_calls:
            parts.append(partial(_calls, view))
    elif message.role == "assistant":
        render = _dimmed_markdown if view.dimmed else markdown.render
        parts += [partial(render, chunk) for chunk in splitter.split(message.content)]
        if message.tool_calls:
            parts.append(partial(_calls, view))
    elif message.role == "tool":
        text = _start_of_result(message.content) if view.collapsed else message.content.rstrip()
        if message.state not in _NO_RESULT:
            parts += [partial(_result, chunk) for chunk in chunks(text)]
    elif text := message.content:
        if view.collapsed:
            text = "\n".join(text[:600].split("\n")[:8]).rstrip("\r")
        parts += [partial(_user_text, chunk, view.dimmed) for chunk in chunks(text)]
    return [*parts, partial(_footer, view)]


def _heading(view: MessageView, palette: Palette, width: int) -> list[Line]:
    message, status, usage = view.message, view.status, view.message.usage
    if message.role == "user":
        speaker, colour = "you", palette.secondary
    elif message.role == "tool":
        speaker, colour = f"← {one_line(message.tool_name, 40) or 'tool result'}", palette.accent
    else:
        speaker, colour = "model", palette.primary
    parts = [Segment(speaker, (palette.muted if view.dimmed else colour) + BOLD)]
    parts.append(Segment(short_model(view.other_model), palette.muted))
    parts.append(Segment(message.strategy or "", palette.muted))
    if usage and usage.prompt_tokens is not None:
        parts.append(Segment(f"{usage.prompt_tokens:,} in", palette.muted))
    if usage and usage.reply_tokens is not None:
        parts.append(Segment(f"{usage.reply_tokens:,} out", palette.muted))
    if view.version[1] > 1:
        style = clickable(palette.accent, f"next-version #{message.id}")
        parts.append(Segment("‹{}/{}›".format(*view.version), style))
    if view.is_cause:
        parts.append(Segment(f"{CAUSE_MARK}\u00a0cause", palette.error + BOLD))
    if view.raw:
        parts.append(Segment("raw text", clickable(palette.warning, f"raw #{message.id}")))
    if status and status != "sent":
        words = f" for {quoted(view.recalled_for)}" if view.recalled_for else ""
        style, part = status_style(status, palette), " in part" if view.in_part else ""
        parts.append(Segment(f"{MARKS[status]}\u00a0{status}{part}{words}", style))
    lines = wrap(joined(parts, palette.muted), width)
    files = message.attachments
    shown = files if view.expanded or len(files) <= COLLAPSE_PAST_FILES else files[:3]
    lines += [fit(_attachment(file, palette), width) for file in shown]
    if hidden := len(files) - len(shown):
        label = f"▸ {hidden:,} more files. /expand lists them"
        lines += paragraph(label, clickable(palette.muted + ITALIC, f"expand #{message.id}"), width)
    if message.thinking:
        label = f"{'▾' if view.expanded else '▸'} thinking, "
        label += counted(len(message.thinking), "character")
        lines.append([Segment(label, clickable(palette.muted + ITALIC, f"expand #{message.id}"))])
    return lines


def _calls(view: MessageView, palette: Palette, width: int) -> list[Line]:
    """A line for each, unless the message is expanded."""
    colour, lines = palette.muted if view.dimmed else palette.accent, []
    style = clickable(colour, f"expand #{view.message.id}")
    for text in map(call_text, view.message.tool_calls):
        if view.expanded:
            lines += hang(Segment("→ ", style), Segment("  "), paragraph(text, style, width - 2))
        else:
            lines.append(fit([Segment(f"→ {one_line(text, width)}", style)], width))
    return lines


def _start_of_result(text: str) -> str:
    return "\n".join(text[:RESULT_CHARACTERS].split("\n")[:RESULT_LINES]).rstrip()


@lru_cache(128)
def _result(text: str, palette: Palette, width: int) -> list[Line]:
    bar = Segment("│ ", palette.muted)
    return hang(bar, bar, paragraph(text, palette.muted, width - 2))


def _attachment(file: Attachment, palette: Palette) -> Line:
    size = counted(len(file.content), "character")
    if file.as_passages:
        size += ", as passages"
    if file.kind == "image":
        size = f"picture, {byte_size(len(file.content) * 3 // 4)}"  # Its content is base64.
    return [Segment(f"+ {file.name}", palette.accent), Segment(f"  {size}", palette.muted)]


def _footer(view: MessageView, palette: Palette, width: int) -> list[Line]:
    message, remark, lines = view.message, palette.muted + ITALIC, []
    if view.collapsed:
        label = f"▸ {counted(len(message.content), 'character')} in all. /expand shows them"
        lines += paragraph(label, clickable(remark, f"expand #{message.id}"), width)
    if message.state == "length":
        lines += wrap(_out_of_room(view, palette), width)
    elif ending := (_NO_RESULT if message.role == "tool" else _ENDINGS).get(message.state):
        lines += paragraph(ending, palette.warning, width)
    elif (
        message.role == "assistant"
        and message.state == "complete"
        and not (message.content or message.tool_calls)
    ):
        lines += paragraph("(the model wrote nothing)", remark, width)
    if view.unsaved:
        lines += paragraph("not saved: /export writes it to a file", palette.error, width)
    if message.tool_calls and not view.unanswered:
        return lines
    if view.unanswered:
        lines += paragraph(_what_is_missing(view), remark, width)
    return [*lines, []]


def _what_is_missing(view: MessageView) -> str:
    message = view.message
    if view.open_call is not None:
        name = one_line(view.open_call, 40)
        return f"no result for {name}: /result TEXT types one in, and /regenerate asks again"
    if message.tool_calls:
        return "no result"
    if message.role == "tool":
        return "no reply yet: /regenerate asks for one"
    if is_withdrawn(message) and not message.excluded:
        return "no reply yet: your next message takes its place"
    return "no reply yet"


def _out_of_room(view: MessageView, palette: Palette) -> Line:
    """Which limit the reply reached, and what to do if nothing has followed it."""
    message = view.message
    why = (message.usage or Usage()).limit_reached
    line = [Segment(f"■ ran out of room: {why}", palette.warning)]
    if view.last:
        action, does = "continue", "asks for the rest"
        if not message.content.strip():
            action, does = "settings", "can give it more, and /regenerate asks again"
        link = Segment(f"/{action}", clickable(palette.primary + BOLD, action))
        line += [Segment(". ", palette.warning), link, Segment(f" {does}", palette.muted)]
    return line


@lru_cache(256)
def _dimmed_markdown(chunk: MarkdownChunk, palette: Palette, width: int) -> list[Line]:
    lines = markdown.render(chunk, palette, width)
    return [list(Segment.apply_style(line, post_style=palette.muted)) for line in lines]


@lru_cache(128)
def _raw_text(text: str, palette: Palette, width: int) -> list[Line]:
    return paragraph(text, None, width)


@lru_cache(128)
def _user_text(text: str, dimmed: bool, palette: Palette, width: int) -> list[Line]:
    lines = paragraph(without_direction_marks(text), palette.muted if dimmed else None, width - 2)
    return [shaded(palette.raised, [Segment(" "), *line], width) for line in lines]


@lru_cache(32)
def _thinking(text: str, palette: Palette, width: int) -> list[Line]:
    bar = Segment("┆ ", palette.muted)
    lines = paragraph(without_direction_marks(text), palette.muted + ITALIC, width - 2)
    return hang(bar, bar, lines)
