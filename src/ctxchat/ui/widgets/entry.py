"""How one message looks in the transcript."""

from dataclasses import dataclass, field
from functools import lru_cache, partial

from rich.segment import Segment

from ctxchat.context.plan import IN_REQUEST, Status
from ctxchat.core.display import byte_size, counted
from ctxchat.core.records import Message
from ctxchat.ui.text import markdown
from ctxchat.ui.text.lines import Line, chunks, clickable, fit, hang, joined, on, paragraph, wrap
from ctxchat.ui.text.markdown_chunks import MarkdownChunk, extended
from ctxchat.ui.text.palette import BOLD, ITALIC, Palette
from ctxchat.ui.text.words import MARKS, short_model, status_style
from ctxchat.ui.widgets.line_view import Draw

FOLD_PAST_LINES = 40
FOLD_PAST_CHARACTERS = 4000
_ENDINGS = {
    "stopped": "■ stopped",
    "length": "■ ran out of room: it reached the reply limit or the end of the window",
    "cut_off": "■ cut off before its end. /regenerate asks again",
}


@dataclass(frozen=True)
class Standing:
    """What the chat and the next request make of a message."""

    status: Status | None = None
    words: tuple[str, ...] = ()
    version: tuple[int, int] = (1, 1)
    expanded: bool = False
    remark: str = ""


@dataclass
class Entry:
    """Keeps the cutting of a message into parts, which a streaming reply only adds to."""

    _content: str = ""
    _pieces: list[MarkdownChunk] = field(default_factory=list)

    def parts(self, message: Message, standing: Standing) -> list[Draw]:
        dim = standing.status is not None and standing.status not in IN_REQUEST
        parts: list[Draw] = [partial(_heading, message, standing)]
        if message.thinking and standing.expanded:
            parts += [partial(_thought, text) for text in chunks(message.thinking.strip())]
        if message.role == "assistant":
            parts += [partial(_reply, piece, dim) for piece in self._cut(message.content)]
        elif message.content:
            text = _start_of(message.content) if _folded(message, standing) else message.content
            parts += [partial(_said, part, dim) for part in chunks(text)]
        return [*parts, partial(_ending, message, standing)]

    def _cut(self, content: str) -> list[MarkdownChunk]:
        if content != self._content:
            known = self._pieces if content.startswith(self._content) else []
            self._content, self._pieces = content, extended(known, content)
        return self._pieces


def _folded(message: Message, standing: Standing) -> bool:
    text = message.content
    long = len(text) > FOLD_PAST_CHARACTERS or text.count("\n") > FOLD_PAST_LINES
    return long and message.role == "user" and not standing.expanded


def _start_of(text: str) -> str:
    return "\n".join(text[:600].split("\n")[:8]).rstrip("\r")


def _heading(message: Message, standing: Standing, palette: Palette, width: int) -> list[Line]:
    status, usage = standing.status, message.usage
    seen = status is None or status in IN_REQUEST
    colour = (
        palette.muted
        if not seen
        else palette.secondary
        if message.role == "user"
        else palette.primary
    )
    who = "you" if message.role == "user" else short_model(message.model or "assistant")
    parts = [Segment(who, colour + BOLD), Segment(message.strategy or "", palette.muted)]
    if usage and usage.prompt_tokens is not None:
        parts.append(Segment(f"{usage.prompt_tokens:,} in", palette.muted))
    if usage and usage.reply_tokens is not None:
        parts.append(Segment(f"{usage.reply_tokens:,} out", palette.muted))
    if standing.version[1] > 1:
        style = clickable(palette.accent, f"next-version #{message.id}")
        parts.append(Segment("‹{}/{}›".format(*standing.version), style))
    if status and status != "sent":
        words = f": {', '.join(standing.words)}" if standing.words else ""
        parts.append(
            Segment(f"{MARKS[status]}\u00a0{status}{words}", status_style(status, palette))
        )
    lines = wrap(joined(parts, palette.muted), width)
    for file in message.attachments:
        size = len(file.content) * 3 // 4 if file.kind == "image" else len(file.content)
        about = (
            f"picture, {byte_size(size)}" if file.kind == "image" else counted(size, "character")
        )
        lines.append(
            fit(
                [Segment(f"+ {file.name}", palette.accent), Segment(f"  {about}", palette.muted)],
                width,
            )
        )
    if message.thinking:
        label = f"{'▾' if standing.expanded else '▸'} thinking, "
        label += counted(len(message.thinking), "character")
        lines.append([Segment(label, clickable(palette.muted + ITALIC, f"expand #{message.id}"))])
    return lines


def _ending(message: Message, standing: Standing, palette: Palette, width: int) -> list[Line]:
    lines = []
    if _folded(message, standing):
        label = f"▸ {counted(len(message.content), 'character')} in all. /expand shows them"
        lines += paragraph(label, clickable(palette.muted + ITALIC, f"expand #{message.id}"), width)
    if ending := _ENDINGS.get(message.state):
        lines += paragraph(ending, palette.warning, width)
    elif message.role == "assistant" and message.state == "complete" and not message.content:
        lines += paragraph("(the model wrote nothing)", palette.muted + ITALIC, width)
    if standing.remark:
        lines += paragraph(standing.remark, palette.muted + ITALIC, width)
    return [*lines, []]


@lru_cache(256)
def _reply(piece: MarkdownChunk, dim: bool, palette: Palette, width: int) -> list[Line]:
    lines = markdown.render(piece, palette, width)
    return [list(Segment.apply_style(x, post_style=palette.muted)) for x in lines] if dim else lines


@lru_cache(128)
def _said(text: str, dim: bool, palette: Palette, width: int) -> list[Line]:
    lines = paragraph(text, palette.muted if dim else None, width - 2)
    return [on(palette.raised, [Segment(" "), *line], width) for line in lines]


@lru_cache(32)
def _thought(text: str, palette: Palette, width: int) -> list[Line]:
    bar = Segment("┆ ", palette.muted)
    return hang(bar, bar, paragraph(text, palette.muted + ITALIC, width - 2))
