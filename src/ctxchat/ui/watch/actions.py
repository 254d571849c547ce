"""The one table behind the keys, the commands, the palette and the help of `watch`."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from ctxchat.backends.replay import FORMS
from ctxchat.ui.actions import PALETTE, PANEL, THEME
from ctxchat.ui.commands import requests, view
from ctxchat.ui.keys import Action, Keymap
from ctxchat.ui.watch import commands
from ctxchat.ui.watch.watch_ui import WatchUI

_AS_IN_A_CHAT = ("why", "panel", "tab", "request", "theme", "palette", "help", "quit")
"""These take the keys that config.toml gives to the chat's actions of the same names."""

# fmt: off
_GROUPS: dict[str, list[Action[WatchUI]]] = {
    "The selected call": [
        Action("why", "Find out whether the model read a phrase, or what made it say one",
               commands.why, "w", "[PHRASE]"),
        Action("chat", "Open it as a chat, to try it under another strategy", commands.chat, "c"),
        Action("form", "Show it as the program sent it, or as ctxchat forwarded it",
               commands.form, "f"),
        Action("request", "Copy it as JSON, curl or Python", commands.request, "y", "[FORM]",
               lambda ui, typed: FORMS),
    ],
    "Getting around (↑↓ move, and Tab goes to the next part of the screen)": [
        Action("next", "Go to the next call with a finding", partial(commands.next_finding, 1),
               "n"),
        Action("previous", "Go to the previous one", partial(commands.next_finding, -1), "p"),
        Action("inspect", "Go to its messages. Enter on one shows it in full", commands.inspect,
               "enter"),
        Action("back", "Go back to the list of calls", commands.back, "escape"),
        Action("next-tab", "Go to the panel's next tab", partial(requests.step_tab, 1), "right"),
        Action("previous-tab", "Go to its previous tab", partial(requests.step_tab, -1), "left"),
        Action("tab", "Go to the tab named", requests.tab, "f7", "[NAME]",
               lambda ui, typed: ui.panel.tabs),
        PANEL,
    ],
    "Captures": [
        Action("captures", "Open an earlier capture, or this run again", commands.captures,
               "ctrl+r"),
        Action("delete", "Delete a call, a conversation or a capture for good", commands.delete,
               "d,delete"),
    ],
    "The app": [
        Action("command", "Type a command", commands.command, "/"),
        PALETTE,
        THEME,
        Action("help", "Show the keys and commands", commands.help_, "f1,?"),
        Action("quit", "Quit, and stop the proxy", view.quit_, "ctrl+q,ctrl+c", aliases="exit,bye"),
    ],
}
# fmt: on


def watch_keymap(rebound: Mapping[str, str], file: Path) -> Keymap[WatchUI]:
    return Keymap(_GROUPS, {name: rebound[name] for name in _AS_IN_A_CHAT if name in rebound}, file)
