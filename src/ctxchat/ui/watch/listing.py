"""The Messages tab of a watched call. What the model never read stands out."""

from collections.abc import Set

from rich.segment import Segment

from ctxchat.chat.view import RequestView
from ctxchat.context.rows import Row
from ctxchat.core.display import one_line
from ctxchat.ui.panel.listing import Listing
from ctxchat.ui.text.lines import Line, spread
from ctxchat.ui.text.palette import BOLD, Palette
from ctxchat.watch.analysis.view import CUT, DROPPED, GONE, LEFT_OUT

ROLE_CELLS = 9


class CallListing(Listing):
    """A message has its index in the request, as findings name it, and `+` if it is new."""

    def __init__(self, view: RequestView, expanded: Set[int]) -> None:
        super().__init__(view, expanded)
        self._digits = len(str(len(view.rows)))

    def draw(self, index: int, palette: Palette, width: int) -> Line:
        row = self[index]
        if not isinstance(row, Row) or row.kind != "message":
            return super().draw(index, palette, width)
        mark, fate, style = {
            DROPPED: ("×", "never read: ", palette.error),
            CUT: ("◐", "cut: ", palette.error),
            LEFT_OUT: ("◇", "trimmed: ", palette.accent),
            GONE: ("−", "not sent again: ", palette.muted),
        }.get(
            row.why,
            ("+", "", palette.success) if row.change == "entered" else ("●", "", palette.primary),
        )
        number = "" if row.id is None else row.id
        who = f"{number:>{self._digits}} {one_line(row.label, ROLE_CELLS):<{ROLE_CELLS}} "
        words = style if row.why == DROPPED else None if row.counts else palette.muted
        left = [
            Segment(f"{mark} ", style),
            Segment(who, palette.muted),
            Segment(fate, style + BOLD),
            Segment(one_line(row.text, width), words),
        ]
        tokens = f"{row.tokens:,} " if row.counts else f"({row.tokens:,})"
        return spread(left, [Segment(tokens, words)], width)
