"""One line for each thing that the panel lists."""

from collections.abc import Set

from rich.segment import Segment

from ctxchat.chat.view import RequestView
from ctxchat.context.rows import Row, Run
from ctxchat.core.display import duration, one_line, turn_span
from ctxchat.core.records import Call
from ctxchat.ui.text.lines import Line, spread
from ctxchat.ui.text.palette import ITALIC, Palette
from ctxchat.ui.text.words import MARKS, status_style

COLLAPSE_PAST = 6
_ROLES = {"user": "you", "assistant": "model"}


class Listing:
    """The Messages tab: a request's rows, with each long run of unsent messages on one line."""

    def __init__(self, view: RequestView, expanded: Set[int]) -> None:
        self._view = view
        self._entries: list[int | Run] = []
        listed = 0
        for run in view.unsent:
            if run.stop - run.start > COLLAPSE_PAST and run.start not in expanded:
                self._entries += [*range(listed, run.start), run]
                listed = run.stop
        self._entries += range(listed, len(view.rows))

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, index: int) -> Row | Run:
        entry = self._entries[index]
        return entry if isinstance(entry, Run) else self._view.rows[entry]

    def draw(self, index: int, palette: Palette, width: int) -> Line:
        return _row_line(self[index], len(str(self._view.turns)), palette, width)


def _row_line(row: Row | Run, digits: int, palette: Palette, width: int) -> Line:
    """Tokens in brackets are not sent. The others add up to the total."""
    mark = Segment(f"{MARKS[row.status]} ", status_style(row.status, palette))
    if isinstance(row, Run):
        label = Segment(f"{turn_span(row.first_turn, row.last_turn)} {row.status} ▸", palette.muted)
        return spread([mark, label], [Segment(f"({row.tokens:,})", palette.muted)], width)
    style, role = None if row.counts else palette.muted, _ROLES.get(row.label, row.label)
    text = Segment(one_line(row.text, width), style)
    tokens = f"{row.tokens:,} " if row.counts else f"({row.tokens:,})"
    if row.kind == "message" and row.turn is None:
        signs = {"entered": ("+", palette.success), "left": ("−", palette.error)}
        sign, colour = signs.get(row.change or "", (" ", palette.muted))
        left, tokens = [Segment(f"{sign} {role:<7}", colour), text], tokens if row.tokens else ""
    elif row.kind == "message":
        who = f"{row.turn:>{digits}} {role:<5} "
        left = [mark, Segment(who, palette.muted), text]
        if row.status != "sent":
            why = row.status
            left.insert(2, Segment(f"{why}: ", status_style(row.status, palette) + ITALIC))
    elif row.kind == "template":
        left = [Segment("  template and headings", palette.muted)]
    else:
        own = {"summary": Segment("◆ ", palette.accent), "draft": Segment("▶ ", palette.secondary)}
        mark = own.get("draft" if row.kind == "file" else row.kind, mark)
        left = [mark, Segment(f"{row.label:<{digits + 6}} ", mark.style), text]
    return spread(left, [Segment(tokens, style)], width)


def call_line(number: int, call: Call, palette: Palette, width: int) -> Line:
    usage = call.usage
    style = {"reply": palette.primary, "summary": palette.accent}.get(call.kind, palette.muted)
    left = [Segment(f"{number:>3} ", palette.muted), Segment(f"{call.kind:<7} ", style)]
    tokens = "no count" if usage.prompt_tokens is None else f"{usage.prompt_tokens:,} in"
    seconds = "" if usage.total_s is None else duration(usage.total_s)
    right = [Segment(tokens), Segment(f"{seconds:>8}", palette.muted)]
    return spread([*left, Segment(call.strategy, palette.muted)], right, width)
