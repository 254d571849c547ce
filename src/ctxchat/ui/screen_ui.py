"""What the chat and `watch` both hand to their commands: a panel, and ways to tell and ask."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable
from typing import Any, TypeVar

from textual.screen import Screen

from ctxchat.ui.dialogs.dialog import Dialog
from ctxchat.ui.input_queue import input_held, input_released
from ctxchat.ui.keys import Action, Keymap
from ctxchat.ui.layout import PanelLayout
from ctxchat.ui.panel.panel import Panel
from ctxchat.ui.themes import Themes
from ctxchat.ui.widgets.debouncer import reported, start
from ctxchat.ui.widgets.line_view import LineView
from ctxchat.ui.widgets.menu import Menu
from ctxchat.ui.widgets.status import NoticeLine

T = TypeVar("T")


class ScreenUI(ABC):
    panel: Panel
    layout: PanelLayout

    def __init__(
        self, screen: Screen[None], keymap: Keymap[Any], themes: Themes, notice_s: float
    ) -> None:
        self.screen, self.keymap, self.themes = screen, keymap, themes
        self.top_bar, self.hints, self.menu = LineView(id="top"), LineView(id="hints"), Menu()
        self.notice = NoticeLine(notice_s)
        self.say = self.notice.say

    @abstractmethod
    async def remember_theme(self, name: str) -> None: ...

    async def ask(self, dialog: Dialog[T]) -> T | None:
        with input_released():
            return await self.screen.app.push_screen_wait(dialog)

    def perform(self, action: Action[Any], argument: str = "") -> None:
        self.notice.clear()
        with reported(self.screen, f"/{action.name}"):
            if work := action.run(self, argument):
                self.start_command(work, f"/{action.name}")

    def start_command(self, work: Awaitable[None], doing: str) -> None:
        """Like `spawn`, but keys that are typed ahead wait for it."""

        async def before_more_input() -> None:
            with input_held():
                await work

        start(self.screen, before_more_input, doing)

    def spawn(self, work: Awaitable[None], doing: str) -> None:
        start(self.screen, lambda: work, doing)
