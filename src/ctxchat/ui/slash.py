"""Telling a slash command from a message, and completing it."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice

from ctxchat.config.options import option_name
from ctxchat.core.settings import SETTING_NAMES
from ctxchat.ui.keys import Action, Keymap, T

_COMMAND = re.compile(r"/([A-Za-z][A-Za-z0-9-]*)(?:\s+|$)")
_FIRST = frozenset({"help", "new", "chats", "attach", "why", "model"})
"""The commands that lead the menu. The strategies are in the panel already."""


@dataclass(frozen=True)
class Completion:
    text: str
    """The whole draft, once this is accepted."""
    label: str
    about: str = ""
    key: str = ""
    in_message: bool = False
    """It completes a word of a message, and `text` is only what stands before the cursor."""


def parse(keymap: Keymap[T], text: str) -> tuple[Action[T], str] | None:
    """Only a command's name makes a command. Anything else is a message."""
    found = _COMMAND.match(text)
    action = found and keymap.commands.get(found[1].lower())
    return (action, text[found.end() :].strip()) if found and action else None


def suggestion(keymap: Keymap[T], text: str) -> str | None:
    """The command that an opening `/word` was probably meant to be."""
    found = _COMMAND.match(text)
    if not found:
        return None
    if "set" in keymap.commands and option_name(found[1]) in SETTING_NAMES:
        return f"set {found[1].lower()}"
    # More words make a message likelier, as in "/tmp is full", so the name must be closer.
    cutoff = 0.75 if text[found.end() :] else 0.65
    close = get_close_matches(found[1].lower(), keymap.commands, 1, cutoff)
    return close[0] if close else None


def completions(keymap: Keymap[T], target: T, text: str) -> list[Completion]:
    if not text.startswith("/") or "\n" in text or len(text) > 1000:
        return []
    name, spaced, typed = text[1:].partition(" ")
    if not spaced:
        offered = (action for action in keymap.actions.values() if action.in_menu)
        matching = [action for action in offered if action.name.startswith(name.lower())]
        matching.sort(key=lambda action: (action.name != name.lower(), action.name not in _FIRST))
        return [_command(keymap, action) for action in matching]
    action = keymap.commands.get(name.lower())
    if not (action and action.options):
        return []
    options = (o for o in action.options(target, typed) if o.lower().startswith(typed.lower()))
    return [Completion(f"/{action.name} {option}", option) for option in islice(options, 200)]


def _command(keymap: Keymap[T], action: Action[T]) -> Completion:
    text = f"/{action.name}{' ' if action.argument else ''}"
    return Completion(text, text + action.argument, action.brief, keymap.shortcut(action.name))
