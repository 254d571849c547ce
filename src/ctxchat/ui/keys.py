"""What an action is, and which keys it has after the config's own are applied."""

import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Generic, Literal, TypeVar

from textual.keys import Keys, format_key

from ctxchat.core.errors import UsageError

T = TypeVar("T")
"""What a screen hands to its actions."""
Scope = Literal["chat", "draft", "message", "approval"]
"""Where a key works: anywhere, in the composer, among the messages, or at a call that waits."""
_WHILE_WRITING: tuple[Scope, ...] = ("chat", "draft")

_KEY = re.compile(r"((?:(?:alt|ctrl|meta|shift|super)\+)*)(\w+)")
_NAMED = {key.value for key in Keys}


@dataclass(frozen=True)
class Action(Generic[T]):
    name: str
    """Its slash command, and its key in the config."""
    about: str
    run: Callable[[T, str], Awaitable[None] | None]
    keys: str = ""
    argument: str = ""
    """How its argument is written in the help. Empty if it takes none."""
    options: Callable[[T, str], Iterable[str]] | None = None
    """Completions for the argument typed so far."""
    scope: Scope = "chat"
    aliases: str = ""
    """Other names for its command, with commas between them."""
    in_menu: bool = True
    """Whether `/` offers it. One that is only useful as a key is left to the help and palette."""

    @property
    def brief(self) -> str:
        """`about` without a leading "Name: ", for a list that shows the name beside it."""
        rest = self.about.removeprefix(f"{self.name.title()}: ")
        return rest[:1].upper() + rest[1:]


class Keymap(Generic[T]):
    def __init__(
        self, groups: Mapping[str, Sequence[Action[T]]], rebound: Mapping[str, str], file: Path
    ) -> None:
        self.groups = groups
        self.actions = {action.name: action for group in groups.values() for action in group}
        self.commands = self.actions | {
            alias: a for a in self.actions.values() for alias in filter(None, a.aliases.split(","))
        }
        self._bound: dict[tuple[Scope, str], Action[T]] = {}
        own: dict[tuple[Scope, str], Action[T]] = {}
        self.warnings: list[str] = []
        """The config's entries that bind nothing."""
        for name, keys in rebound.items():
            if not (action := self.actions.get(name.replace("_", "-"))):
                self.warnings.append(self._no_such_action(name, file))
                continue
            for written in filter(None, keys.split(",")):
                key = _checked(written, action, file)
                if other := own.get((action.scope, key)):
                    raise UsageError(f"{file}: keys.{name} and keys.{other.name} both use {key}.")
                own[action.scope, key] = action
        names, taken = {name.replace("_", "-") for name in rebound}, {key for _, key in own}
        for action in self.actions.values():
            for key in filter(None, action.keys.split(",")):
                if action.name not in names and key not in taken:
                    self._bound[action.scope, key] = action
        self._bound |= own

    def find(self, scope: Scope, key: str) -> Action[T] | None:
        return self._bound.get((scope, key)) or self._bound.get(("chat", key))

    def keys(self, name: str) -> list[str]:
        return [key for (_, key), action in self._bound.items() if action.name == name]

    def label(self, name: str) -> str:
        """The action's first key, short, or else its command."""
        keys = self.keys(name)
        return key_label(keys[0]).replace("Ctrl+", "^") if keys else f"/{name}"

    def shortcut(self, name: str) -> str:
        """The label of a key that works while writing, if the action has one."""
        has_one = self.keys(name) and self.actions[name].scope in _WHILE_WRITING
        return self.label(name) if has_one else ""

    def _no_such_action(self, name: str, file: Path) -> str:
        """A misspelling is an error. Another name may be that of an uninstalled strategy."""
        problem = f"{file}: keys.{name} is not an action"
        close = get_close_matches(name, self.actions, 1, cutoff=0.8)
        if close and close[0] not in name:
            raise UsageError(f"{problem}. Did you mean {close[0]}?")
        return f"{problem}, so it is ignored. Name a command or an installed strategy."


def key_label(key: str) -> str:
    *held, last = key.split("+")
    if not held and len(last) == 1:
        return last
    names = {"enter": "Enter", "pageup": "PgUp", "pagedown": "PgDn"}
    return "+".join([*map(str.title, held), names.get(last) or format_key(last).title()])


def _checked(written: str, action: Action[T], file: Path) -> str:
    found = _KEY.fullmatch(written.replace("-", "+"))
    held, last = found.groups() if found else ("", "")
    last = {"esc": "escape", "return": "enter"}.get(last, last)
    if not (len(last) == 1 or last in _NAMED):
        raise UsageError(
            f'{file}: keys.{action.name} has {written!r}, which is no key. Write it like "ctrl+y".'
        )
    if not held and (len(last) == 1 or last == "space") and action.scope in _WHILE_WRITING:
        raise UsageError(
            f"{file}: keys.{action.name} has {written!r}, which is needed for typing. "
            f'Add a modifier, as in "ctrl+{last}".'
        )
    return "+".join([*sorted(filter(None, held.split("+"))), last])
