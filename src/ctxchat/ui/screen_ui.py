"""What the chat and `watch` share: the widgets that commands use, and the screen around them."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from textual.screen import Screen

from ctxchat.ui.dialogs.dialog import Dialog
from ctxchat.ui.input_queue import input_held, input_released
from ctxchat.ui.keys import Action, Keymap
from ctxchat.ui.launch import Launch
from ctxchat.ui.layout import PanelLayout
from ctxchat.ui.panel.panel import Panel
from ctxchat.ui.themes import Themes
from ctxchat.ui.widgets.debouncer import reported, start
from ctxchat.ui.widgets.line_view import LineView
from ctxchat.ui.widgets.menu import Menu
from ctxchat.ui.widgets.status import NoticeLine, ShowNotice

T = TypeVar("T")


class ScreenUI:
    """What a screen hands to its commands: a panel, and ways to tell and ask the user."""

    panel: Panel
    layout: PanelLayout
    remember_theme: Callable[[str], Awaitable[None]]

    def __init__(
        self, screen: Screen[None], launch: Launch, keymap: Keymap[Any], themes: Themes
    ) -> None:
        self.screen, self.launch, self.keymap, self.themes = screen, launch, keymap, themes
        self.top_bar, self.hints, self.menu = LineView(id="top"), LineView(id="hints"), Menu()
        self.notice = NoticeLine(launch.config.delays.notice)
        self.say = self.notice.say

    async def ask(self, dialog: Dialog[T]) -> T | None:
        """The dialog's result. `None` if it is cancelled, or this screen is closing."""
        app = self.screen.app
        # Textual would have this task wait for the screen's removal, which cancels them both.
        if not (app.is_running and self.screen in app.screen_stack):
            return None
        with input_released():
            return await app.push_screen_wait(dialog)

    def perform(self, action: Action[Any], argument: str = "") -> None:
        self.notice.clear()
        with reported(self.screen, f"/{action.name}"):
            if work := action.run(self, argument):
                self.start_command(work, f"/{action.name}")

    def perform_named(self, name: str, argument: str = "") -> None:
        self.perform(self.keymap.actions[name], argument)

    def start_command(self, work: Awaitable[None], doing: str) -> None:
        """Like `spawn`, but keys that are typed ahead wait for it."""

        async def before_more_input() -> None:
            with input_held():
                await work

        start(self.screen, before_more_input, doing)

    def spawn(self, work: Awaitable[None], doing: str) -> None:
        start(self.screen, lambda: work, doing)


class PanelScreen(Screen[None]):
    """A screen with a panel. It passes clicks, notices and new sizes on to its `ui`."""

    ui: ScreenUI

    def action_clicked(self, action: str) -> None:
        name, _, argument = action.partition(" ")
        self.ui.perform_named(name, argument)

    def on_show_notice(self, notice: ShowNotice) -> None:
        self.ui.say(notice.text, notice.severity)

    def on_resize(self) -> None:
        self.ui.layout.arrange()
