"""The app: it opens the workspace, shows the chat, and closes the workspace."""

import asyncio
import gc
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from textual import events

from ctxchat.chat.session import Session
from ctxchat.chat.workspace import Workspace
from ctxchat.core.errors import CtxchatError
from ctxchat.core.log import explained
from ctxchat.ui.actions import action_groups
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.commands import rescue
from ctxchat.ui.input_queue import InputQueue
from ctxchat.ui.keys import Action, Keymap
from ctxchat.ui.launch import Launch
from ctxchat.ui.screen import ChatScreen
from ctxchat.ui.textual_internals import (
    CleanExitApp,
    bind_with_priority,
    repair_terminal_input,
    use_kitty_keyboard,
)
from ctxchat.ui.themes import DEFAULT, chosen_theme, load_themes
from ctxchat.ui.widgets.debouncer import start


class BaseApp(CleanExitApp, inherit_bindings=False):
    """The themes and keys, and the chat if one is open."""

    TITLE = "ctxchat"
    CSS_PATH = Path(__file__).with_name("app.tcss")
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, launch: Launch, groups: Mapping[str, Sequence[Action[ChatUI]]]) -> None:
        super().__init__()
        self.launch = launch
        self.keymap = Keymap(groups, launch.config.keys, launch.paths.config_file)
        self.themes = load_themes(launch.paths.themes)
        self.failure: CtxchatError | None = None
        self.workspace: Workspace | None = None
        self.chat: ChatUI | None = None
        self._quitting = False
        self.input = InputQueue(self, super().on_event, launch.config.delays.type_ahead)
        if launch.config.theme:
            try:
                self.themes.get(launch.config.theme)
            except CtxchatError as error:
                raise type(error)(f"{launch.paths.config_file}: theme: {error}") from None
        for theme in self.themes.usable.values():
            self.register_theme(theme)
        self.theme = DEFAULT
        # These work over a dialog too.
        for key in self.keymap.keys("quit"):
            bind_with_priority(self, key, "quit")

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.InputEvent | events.Paste) and not event.is_forwarded:
            await self.input.put(event)
        else:
            await super().on_event(event)

    async def on_unmount(self) -> None:
        await self.close_chat()

    async def action_quit(self) -> None:
        """If something cannot be stored, this asks first. A second time, it does not."""
        if self.chat and not self._quitting:
            self._quitting = True
            start(self.chat.screen, partial(self._quit_if_saved, self.chat), "/quit")
        else:
            self.exit()

    async def _quit_if_saved(self, chat: ChatUI) -> None:
        try:
            if await rescue.may_quit(chat):
                self.exit()
        finally:
            self._quitting = False

    async def use_chosen_theme(self, workspace: Workspace) -> None:
        name = (await chosen_theme(workspace)).lower()
        self.theme = name if name in self.themes.usable else DEFAULT

    async def show_chat(self, workspace: Workspace, session: Session) -> ChatUI:
        screen = ChatScreen(self.launch, workspace, session, self.keymap, self.themes)
        await screen.ui.load_earlier_use()
        self.chat = screen.ui
        await self.push_screen(screen)
        return screen.ui

    async def close_chat(self) -> None:
        """Text that cannot be stored is printed once the app has ended."""
        lost = []
        if self.chat:
            try:
                await self.chat.drafts.save()
            except CtxchatError as error:
                explained(error, "saving the draft")
                lost.append(self.chat.drafts.unsent.text)
        if self.workspace:
            await self.workspace.close()
            lost[:0] = [each.unsaved.content for each in self.workspace.unsaved if each.unsaved]
        if text := "\n\n".join(filter(str.strip, lost)):
            self.failure = CtxchatError(f"This could not be saved, so copy it from here.\n\n{text}")

    async def run_in_terminal(self) -> None:
        with suppress(NotImplementedError):  # Windows has no such signal handlers.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit)
        repair_terminal_input()
        use_kitty_keyboard(self.launch.config.kitty_keyboard)
        # Counting runs in threads, and a key must not wait long for one to yield.
        sys.setswitchinterval(0.001)
        gc.freeze()
        await self.run_async()
        if self.failure:
            raise self.failure

    @property
    def exit_status(self) -> int:
        # Textual sets none when its input thread crashes.
        return 1 if self.return_code is None else self.return_code


class CtxchatApp(BaseApp, inherit_bindings=False):
    def __init__(self, launch: Launch) -> None:
        super().__init__(launch, action_groups())

    async def on_mount(self) -> None:
        launch = self.launch
        try:
            workspace = await Workspace.open(
                launch.paths, launch.config, incognito=launch.incognito
            )
            self.workspace = workspace
            await self.use_chosen_theme(workspace)
            session = await launch.first_session(workspace)
        except CtxchatError as error:
            self.failure = error
            self.exit()
            return
        await self.show_chat(workspace, session)


def run_app(launch: Launch) -> None:
    app = CtxchatApp(launch)
    asyncio.run(app.run_in_terminal())
    sys.exit(app.exit_status)
