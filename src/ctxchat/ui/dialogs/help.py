"""The help: the ten most needed actions, and a second page with every key and command."""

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
    "sent": "sent word for word",
    "pinned": "sent under every strategy but stateless",
    "shortened": "a tool's result, cut or sent as one line",
    "recalled": "quoted, whole or in part, as relevant to your message",
    "summarized": "the summary is sent in its place",
    "dropped": "stored, but not sent",
    "excluded": "never sent, by your choice",
}
_MOST_NEEDED = (
    *("stop", "stateless", "full", "compact", "panel"),
    *("attach", "why", "new", "chats", "model"),
)
_ABOUT = "The model sees only the request that it is sent. A strategy chooses what goes into it."
_COMPACT_OR_RECALL = (
    "compact is quick: it sends a summary and a few relevant passages. "
    "recall is thorough: it fills the token budget with passages."
)


def _statuses(palette: Palette, width: int) -> list[Line]:
    lines = [[Segment("Statuses", palette.secondary + BOLD)]]
    for status, meaning in _STATUSES.items():
        name = Segment(f"{MARKS[status]} {status:<12}", status_style(status, palette))
        lines.append(fit([name, Segment(meaning)], width))
    return lines


class Help(Page):
    """The first page. It closes with `True` if the user asks for the `Reference`."""

    def __init__(self, keymap: Keymap[Any]) -> None:
        super().__init__(
            "Help", partial(_most_needed, keymap), "f1", "again shows all keys and commands"
        )


class Reference(Page):
    """Every key and command, and what the marks mean."""

    def __init__(self, keymap: Keymap[Any], lead: str = "", glossary: Draw = _statuses) -> None:
        super().__init__("Keys and commands", partial(_lines, keymap, lead, glossary))


def _most_needed(keymap: Keymap[Any], palette: Palette, width: int) -> list[Line]:
    lines = [*paragraph(_ABOUT, palette.muted, width), []]
    for name in _MOST_NEEDED:
        how = next(map(key_label, keymap.keys(name)), f"/{name}")
        key = fit([Segment(how, palette.primary + BOLD)], KEY_CELLS + 2)
        lines.append(fit([*key, Segment(keymap.actions[name].about)], width))
    return [*lines, [], *paragraph(_COMPACT_OR_RECALL, palette.muted, width)]


def _lines(
    keymap: Keymap[Any], lead: str, glossary: Draw, palette: Palette, width: int
) -> list[Line]:
    lines = paragraph(lead, palette.muted, width) if lead else []
    for title, actions in keymap.groups.items():
        lines += [[], [Segment(title, palette.secondary + BOLD)]]
        for action in actions:
            key = next(map(key_label, keymap.keys(action.name)), "")
            command = [Segment(f"/{action.name} "), Segment(action.argument, palette.muted)]
            left = [
                *fit([Segment(key, palette.primary)], KEY_CELLS),
                *fit(command, COMMAND_CELLS),
            ]
            for line in wrap([Segment(action.brief)], width - KEY_CELLS - COMMAND_CELLS - 1):
                lines.append([*left, Segment(" "), *line])
                left = fit([], KEY_CELLS + COMMAND_CELLS)
    return [*lines, [], *glossary(palette, width)]
