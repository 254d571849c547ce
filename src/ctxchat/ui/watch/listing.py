"""The Messages tab of a watched call. What the model never read stands out."""

from collections.abc import Set
from dataclasses import replace
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style

from ctxchat.context.view import RequestView
from ctxchat.core.display import one_line
from ctxchat.ui.panel.listing import Listing
from ctxchat.ui.text.lines import Line, fit, spread
from ctxchat.ui.text.palette import BOLD, Palette

ROLE_CELLS = 9
_NEW = "new"


class _Look(NamedTuple):
    mark: str
    fate: str
    style: Style
    meaning: str


class CallListing(Listing):
    """A message has its index in the request, as findings name it, and `+` if it is new."""

    def __init__(self, view: RequestView, expanded: Set[int]) -> None:
        super().__init__(view, expanded)
        self._digits = len(str(len(view.blocks)))

    def draw(self, index: int, palette: Palette, width: int) -> Line:
        row = self[index]
        if row.kind == "tool":
            # Drawn in the columns of the messages.
            row = replace(row, kind="message", label="offers", text=row.label)
        if row.kind != "message":
            return super().draw(index, palette, width)
        looks, new = _looks(palette), (row.status, row.change) == ("sent", "entered")
        mark, fate, style, _ = looks.get(_NEW if new else row.status, looks["dropped"])
        number = "" if row.source.message is None else row.source.message
        who = f"{number:>{self._digits}} {one_line(row.label, ROLE_CELLS):<{ROLE_CELLS}} "
        words = None if row.counts else palette.muted
        if row.status in ("dropped by the server", "not rendered"):
            words = style
        left = [
            Segment(f"{mark} ", style),
            Segment(who, palette.muted),
            Segment(fate, style + BOLD),
            Segment(one_line(row.text, width), words),
        ]
        tokens = f"{row.tokens:,} " if row.counts else f"({row.tokens:,})"
        return spread(left, [Segment(tokens, words)], width)


def glossary(palette: Palette, width: int) -> list[Line]:
    lines = [[Segment("Messages", palette.secondary + BOLD)]]
    for look in _looks(palette).values():
        lines.append(fit([Segment(f"{look.mark} ", look.style), Segment(look.meaning)], width))
    return lines


def _looks(palette: Palette) -> dict[str, _Look]:
    """By a message's status."""
    return {
        "sent": _Look("●", "", palette.primary, "the model read it"),
        _NEW: _Look("+", "", palette.success, "the model read it, and it is new in this call"),
        "dropped by the server": _Look("×", "never read: ", palette.error, "the server dropped it"),
        "cut by the server": _Look("◐", "cut: ", palette.error, "the server cut a part of it"),
        "not rendered": _Look("⊘", "not rendered: ", palette.error, "the template left it out"),
        "partly rendered": _Look("◑", "in part: ", palette.error, "the template left out a part"),
        "shortened": _Look("◒", "shortened: ", palette.accent, "--strategy forwarded a part of it"),
        "dropped": _Look("◇", "trimmed: ", palette.accent, "--strategy left it out"),
        "not sent again": _Look(
            "−", "not sent again: ", palette.muted, "only the call before held it"
        ),
    }
