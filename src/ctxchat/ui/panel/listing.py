"""One line for each thing that the panel lists."""

from collections.abc import Set
from dataclasses import replace

from rich.segment import Segment

from ctxchat.chat.view import RequestView
from ctxchat.context.rows import Row, Rows, Run
from ctxchat.core.display import one_line, without_direction_marks
from ctxchat.ui.text.lines import Line, fit, spread
from ctxchat.ui.text.palette import ITALIC, Palette
from ctxchat.ui.text.words import MARKS, quoted, status_style

COLLAPSE_PAST = 6
_QUOTED = ("passage", "excerpt")
_ROLES = {"user": "you", "assistant": "model"}


class Listing:
    """The Messages tab: a request's rows, with each long run of unsent messages on one line."""

    def __init__(self, view: RequestView, expanded: Set[int]) -> None:
        self._view = view
        self._entries: list[int | Run] = []
        self._texts: set[int] = set()
        """A passage has two entries. These are the second ones, with its text and no tokens."""
        listed = 0
        for run in view.unsent:
            if run.stop - run.start > COLLAPSE_PAST and run.start not in expanded:
                self._entries += [*range(listed, run.start), run]
                listed = run.stop
        tail = len(view.rows) - len(view.rows.tail) if isinstance(view.rows, Rows) else listed
        self._entries += range(listed, tail)
        for position in range(tail, len(view.rows)):
            self._entries.append(position)
            if view.rows[position].kind in _QUOTED:
                self._texts.add(len(self._entries))
                self._entries.append(position)

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, index: int) -> Row | Run:
        entry = self._entries[index]
        if isinstance(entry, Run):
            return entry
        row = self._view.rows[entry]
        return replace(row, tokens=0) if index in self._texts else row

    def draw(self, index: int, palette: Palette, width: int) -> Line:
        row = self[index]
        if isinstance(row, Row) and row.kind in _QUOTED:
            return (_passage_text if index in self._texts else _passage_head)(row, palette, width)
        return _row_line(row, len(str(self._view.turns)), palette, width)


def _passage_head(row: Row, palette: Palette, width: int) -> Line:
    """Where a passage is from, why it was chosen, and its tokens."""
    style = status_style("recalled", palette)
    source = Segment(f"{MARKS['recalled']} {one_line(row.label, width // 2)} ", style)
    reason = f"matches {quoted(row.words[:4])}" if row.words else row.why
    why = Segment(one_line(reason, width), palette.muted + ITALIC)
    return spread([source, why], [Segment(f"{row.tokens:,} ")], width)


def _passage_text(row: Row, palette: Palette, width: int) -> Line:
    return fit([Segment("  ┆ ", palette.muted), Segment(_start_of(row.text, width))], width - 1)


def _row_line(row: Row | Run, digits: int, palette: Palette, width: int) -> Line:
    """Tokens in brackets are not sent. The others add up to the total."""
    mark = Segment(f"{MARKS[row.status]} ", status_style(row.status, palette))
    if isinstance(row, Run):
        label = Segment(f"{row.label} {row.status} ▸", palette.muted)
        return spread([mark, label], [Segment(f"({row.tokens:,})", palette.muted)], width)
    style, role = None if row.counts else palette.muted, _ROLES.get(row.label, row.label)
    text = Segment(_start_of(row.text, width), style)
    tokens = f"{row.tokens:,} " if row.counts else f"({row.tokens:,})"
    if row.kind == "message" and row.turn is None:
        signs = {"entered": ("+", palette.success), "left": ("−", palette.error)}
        sign, colour = signs.get(row.change or "", (" ", palette.muted))
        left, tokens = [Segment(f"{sign} {role:<7}", colour), text], tokens if row.tokens else ""
    elif row.kind == "message":
        who = f"{row.turn:>{digits}} {role:<5} "
        left = [mark, Segment(who, palette.muted), text]
        if row.status != "sent":
            why = "quoted below" if row.status == "recalled" else row.status
            left.insert(2, Segment(f"{why}: ", status_style(row.status, palette) + ITALIC))
    elif row.kind == "tool":
        left = [mark, Segment(f"{'offers':<{digits + 6}} ", mark.style), text]
    elif row.kind == "template":
        # Parts that are counted one by one can add up to more than they take together.
        what = (
            "counted above, but not in the prompt"
            if row.tokens < 0
            else "formatting around the messages"
        )
        left = [Segment(f"  {what}", palette.muted)]
    else:
        own = {"summary": Segment("◆ ", palette.accent), "draft": Segment("▶ ", palette.secondary)}
        mark = own.get("draft" if row.kind == "file" else row.kind, mark)
        left = [mark, Segment(f"{row.label:<{digits + 6}} ", mark.style), text]
    return spread(left, [Segment(tokens, style)], width)


def _start_of(text: str, width: int) -> str:
    return one_line(without_direction_marks(text.lstrip()[: width * 4]), width)
