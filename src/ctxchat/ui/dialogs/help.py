"""Every key and command, from the table of actions."""

from functools import partial
from typing import Any

from rich.segment import Segment

from ctxchat.core.records import Status
from ctxchat.ui.dialogs.reading import Page
from ctxchat.ui.keys import Keymap, key_label
from ctxchat.ui.text.lines import Line, fit, paragraph, wrap
from ctxchat.ui.text.palette import BOLD, Palette
from ctxchat.ui.text.words import MARKS, status_style
from ctxchat.ui.widgets.line_view import Draw

KEY_CELLS = 9
COMMAND_CELLS = 24
_STATUSES: dict[Status, str] = {
    "sent": "goes word for word",
    "pinned": "goes under every strategy but stateless",
    "shortened": "a tool's result that is sent as one line, or cut",
    "recalled": "is quoted, whole or in part, for the draft",
    "summarized": "the summary stands for it",
    "dropped": "stored, but not sent",
    "excluded": "never sent, by your choice",
}


_ABOUT = (
    "The model sees only the request in the panel. A strategy decides what goes into it, "
    "and never changes what is stored."
)


def _statuses(palette: Palette, width: int) -> list[Line]:
    lines = [[Segment("Statuses", palette.secondary + BOLD)]]
    for status, meaning in _STATUSES.items():
        name = Segment(f"{MARKS[status]} {status:<12}", status_style(status, palette))
        lines.append(fit([name, Segment(meaning)], width))
    return lines


class Help(Page):
    def __init__(self, keymap: Keymap[Any], lead: str = _ABOUT, glossary: Draw = _statuses) -> None:
        super().__init__("Help", partial(_lines, keymap, lead, glossary))


def _lines(
    keymap: Keymap[Any], lead: str, glossary: Draw, palette: Palette, width: int
) -> list[Line]:
    lines = paragraph(lead, palette.muted, width)
    for title, actions in keymap.groups.items():
        lines += [[], [Segment(title, palette.secondary + BOLD)]]
        for action in actions:
            key = next(map(key_label, keymap.keys(action.name)), "")
            command = [Segment(f"/{action.name} "), Segment(action.argument, palette.muted)]
            left = [
                *fit([Segment(key, palette.primary)], KEY_CELLS),
                *fit(command, COMMAND_CELLS),
            ]
            for line in wrap([Segment(action.about)], width - KEY_CELLS - COMMAND_CELLS - 1):
                lines.append([*left, Segment(" "), *line])
                left = fit([], KEY_CELLS + COMMAND_CELLS)
    return [*lines, [], *glossary(palette, width)]
