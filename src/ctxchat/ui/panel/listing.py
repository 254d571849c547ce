"""One line for each thing that the panel lists."""

from rich.segment import Segment

from ctxchat.chat.sent_request import Change
from ctxchat.context.rows import Row
from ctxchat.core.display import duration, one_line, turn_span
from ctxchat.core.records import Call
from ctxchat.ui.panel.outline import Run
from ctxchat.ui.text.lines import Line, spread
from ctxchat.ui.text.palette import ITALIC, Palette
from ctxchat.ui.text.words import MARKS, status_style

_ROLES = {"user": "you", "assistant": "model"}


def row_line(row: Row | Run, digits: int, palette: Palette, width: int) -> Line:
    """Tokens in brackets are not sent. The others add up to the total."""
    mark = Segment(f"{MARKS[row.status]} ", status_style(row.status, palette))
    if isinstance(row, Run):
        label = f"{turn_span(row.first_turn, row.last_turn)} {row.status} ▸"
        return spread(
            [mark, Segment(label, palette.muted)],
            [Segment(f"({row.tokens:,})", palette.muted)],
            width,
        )
    style = None if row.counts else palette.muted
    text = Segment(one_line(row.text, width), style)
    if row.kind == "message":
        who = f"{row.turn:>{digits}} {_ROLES[row.label]:<5} "
        left = [mark, Segment(who, palette.muted), text]
        if row.status != "sent":
            why = ", ".join(row.words[:4]) or row.status
            left.insert(2, Segment(f"{why}: ", status_style(row.status, palette) + ITALIC))
    elif row.kind == "template":
        left = [Segment("  template and headings", palette.muted)]
    else:
        own = {"summary": Segment("◆ ", palette.accent), "draft": Segment("▶ ", palette.secondary)}
        mark = own.get("draft" if row.kind == "file" else row.kind, mark)
        left = [mark, Segment(f"{row.label:<{digits + 6}} ", mark.style), text]
    tokens = f"{row.tokens:,} " if row.counts else f"({row.tokens:,})"
    return spread(left, [Segment(tokens, style)], width)


def change_line(change: Change, palette: Palette, width: int) -> Line:
    marks = {
        "kept": ("  ", palette.muted),
        "entered": ("+ ", palette.success),
        "left": ("− ", palette.error),
    }
    mark, style = marks[change.how]
    gone, role = change.how == "left", _ROLES.get(change.wire.role, change.wire.role)
    text = Segment(one_line(change.wire.content, width), palette.muted if gone else None)
    tokens = (
        "" if change.tokens is None else f"({change.tokens:,})" if gone else f"{change.tokens:,} "
    )
    return spread([Segment(f"{mark}{role:<7}", style), text], [Segment(tokens, text.style)], width)


def call_line(number: int, call: Call, palette: Palette, width: int) -> Line:
    usage = call.usage
    style = {"reply": palette.primary, "summary": palette.accent}.get(call.kind, palette.muted)
    left = [Segment(f"{number:>3} ", palette.muted), Segment(f"{call.kind:<8}", style)]
    tokens = "no count" if usage.prompt_tokens is None else f"{usage.prompt_tokens:,} in"
    seconds = "" if usage.total_s is None else duration(usage.total_s)
    right = [Segment(tokens), Segment(f"{seconds:>8}", palette.muted)]
    return spread([*left, Segment(call.strategy, palette.muted)], right, width)
