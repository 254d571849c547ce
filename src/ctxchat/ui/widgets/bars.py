"""The title bar and the key hints."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rich.segment import Segment

from ctxchat.ui.keys import Keymap
from ctxchat.ui.text.lines import Line, cells, clickable, joined, spread
from ctxchat.ui.text.palette import BOLD, Palette
from ctxchat.ui.text.words import short_model

WRITING = {"watch": "back to the calls", "help": "help"}
WRITING |= {name: name for name in ("stateless", "full", "compact", "new", "chats", "quit")}
WRITING |= {"panel": "panel", "select": "messages", "model": "model", "palette": "commands"}
SELECTING = {"stop": "back", "pin": "pin", "exclude": "exclude", "edit": "edit"}
SELECTING |= {"regenerate": "again", "copy": "copy", "code": "code", "inspect": "request"}
SELECTING |= {"fork": "fork", "next-version": "version", "expand": "expand", "help": "help"}
APPROVING = {"stop": "stop the turn", "chats": "chats", "panel": "panel", "help": "help"}


@dataclass(frozen=True)
class TitleBar:
    chat: str
    model: str
    window: int
    thinking: bool
    remote: bool
    incognito: bool
    project: str
    withheld: bool
    """Other chats and remembered notes are not approved for where the model runs."""

    def draw(self, palette: Palette, width: int) -> list[Line]:
        left = [
            Segment("ctxchat  ", palette.primary + BOLD),
            Segment("incognito  " if self.incognito else "", palette.accent + BOLD),
            Segment(
                f"{self.project} ▸ " if self.project else "", clickable(palette.accent, "project")
            ),
            Segment(self.chat, clickable(palette.text, "chats")),
        ]
        right = [
            Segment("this chat only" if self.withheld else "", palette.warning),
            Segment("↗ leaves this machine" if self.remote else "", palette.warning + BOLD),
            Segment(short_model(self.model) or "no model", clickable(palette.text, "model")),
            Segment("thinking" if self.thinking else "", palette.accent),
            Segment(f"context limit {self.window:,}", clickable(palette.muted, "settings")),
        ]
        return [spread(left, [Segment(" "), *joined(right, palette.muted)], width)]


def key_hints(
    keymap: Keymap[Any], hints: Mapping[str, str], palette: Palette, width: int
) -> list[Line]:
    """`hints` are actions and their labels. Those that do not fit are left out, the last first."""
    # Textual's Footer rebuilds a widget for each hint whenever the focus moves. With these eleven,
    # that measured 110 ms more CPU for each move, and 160 ms more at launch.
    line: Line = []
    for action, label in hints.items():
        if action not in keymap.actions:
            continue
        hint = [
            Segment(keymap.label(action), clickable(palette.primary + BOLD, action)),
            Segment(f" {label}", clickable(palette.muted, action)),
        ]
        if cells([*line, *hint]) <= width:
            line += [*hint, Segment("  ")]
    return [line]
