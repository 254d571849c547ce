"""Which action a key means, given where the focus is."""

from typing import TYPE_CHECKING

from textual import events

from ctxchat.ui import slash

if TYPE_CHECKING:
    from ctxchat.ui.screen import ChatScreen

_WRITING = {"help": "help", "strategy": "strategy", "panel": "panel", "new": "new"}
_WRITING |= {"chats": "chats", "quit": "quit", "select": "messages", "compare": "compare"}
_WRITING |= {"palette": "commands", "model": "model", "settings": "settings"}
_SELECTING = {"stop": "back", "pin": "pin", "exclude": "exclude", "edit": "edit"}
_SELECTING |= {"regenerate": "again", "copy": "copy", "code": "code", "inspect": "request"}
_SELECTING |= {"fork": "fork", "next-version": "version", "expand": "expand", "help": "help"}


class Router:
    def __init__(self, screen: "ChatScreen") -> None:
        self._screen = screen

    @property
    def hints(self) -> list[tuple[str, str]]:
        return list((_SELECTING if self._screen.transcript.has_focus else _WRITING).items())

    def press(self, key: str) -> bool:
        """A key in the composer. Says whether it was taken."""
        screen, composer = self._screen, self._screen.composer
        action = screen.keymap.find("draft", key)
        if key in ("up", "down", "tab") or (action and action.name == "send"):
            # The menu may be a message behind quick typing.
            screen.menu.offer([] if composer.browsing else slash.completions(screen, composer.text))
            if screen.menu.completions and self._in_menu(key):
                return True
        if action:
            screen.perform(action)
            return True
        if key in ("up", "down"):
            messages = screen.session.conversation.messages
            return composer.browse(
                -1 if key == "up" else 1, lambda: [m.content for m in messages if m.role == "user"]
            )
        return False

    def press_elsewhere(self, event: events.Key) -> bool:
        screen = self._screen
        on_messages = screen.transcript.has_focus
        action = screen.keymap.find("message" if on_messages else "chat", event.key)
        if action and (on_messages or not action.name.startswith("page-")):
            screen.perform(action)
        elif event.key == "tab":
            view = screen.panel.view
            to_panel = on_messages and screen.panel.display and view.can_focus
            screen.set_focus(view if to_panel else screen.composer)
        elif event.is_printable and event.character:
            screen.set_focus(screen.composer)
            screen.composer.paste(event.character)
        else:
            return False
        return True

    def _in_menu(self, key: str) -> bool:
        screen, menu, composer = self._screen, self._screen.menu, self._screen.composer
        if key in ("up", "down"):
            menu.step(-1 if key == "up" else 1)
            return True
        if key != "tab" and not menu.moved and slash.parse(screen.keymap, composer.text):
            return False
        picked, text = menu.moved, menu.current.text
        composer.set_value(text)
        # Enter on a row that was picked runs it, unless more has to be typed.
        return key == "tab" or not picked or text.endswith((" ", "/"))
