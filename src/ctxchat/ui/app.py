"""The app: it opens the workspace, shows the chat, and closes the workspace."""

import asyncio
import gc
import signal
import sys
from contextlib import suppress

from textual.app import App

from ctxchat.chat.workspace import Workspace
from ctxchat.core.errors import CtxchatError
from ctxchat.core.log import tolerated
from ctxchat.ui.actions import action_groups
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.keys import Keymap
from ctxchat.ui.launch import Launch
from ctxchat.ui.screen import ChatScreen
from ctxchat.ui.textual_internals import bind_with_priority, repair_terminal_input
from ctxchat.ui.themes import DEFAULT, chosen_theme, load_themes


class CtxchatApp(App[None], inherit_bindings=False):
    TITLE = "ctxchat"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, launch: Launch) -> None:
        super().__init__()
        self.launch = launch
        self.keymap = Keymap(action_groups(), launch.config.keys, launch.paths.config_file)
        self.themes = load_themes(launch.paths.themes)
        self.failure: CtxchatError | None = None
        self.workspace: Workspace | None = None
        self.chat: ChatUI | None = None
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

    async def on_mount(self) -> None:
        launch = self.launch
        try:
            workspace = await Workspace.open(
                launch.paths, launch.config, incognito=launch.incognito
            )
            self.workspace = workspace
            name = (await chosen_theme(workspace)).lower()
            session = await launch.first_session(workspace)
        except CtxchatError as error:
            self.failure = error
            self.exit()
            return
        self.theme = name if name in self.themes.usable else DEFAULT
        screen = ChatScreen(launch, workspace, session, self.keymap, self.themes)
        self.chat = screen.ui
        await self.push_screen(screen)

    async def on_unmount(self) -> None:
        if self.chat:
            with tolerated("saving the draft", CtxchatError):
                await self.chat.drafts.save()
        if self.workspace:
            await self.workspace.close()


def run_app(launch: Launch) -> None:
    app = CtxchatApp(launch)

    async def run() -> None:
        with suppress(NotImplementedError):  # Windows has no such signal handlers.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, app.exit)
        await app.run_async()

    repair_terminal_input()
    # Counting runs in threads, and a key must not wait long for one to yield.
    sys.setswitchinterval(0.001)
    gc.freeze()
    asyncio.run(run())
    if app.failure:
        raise app.failure
    # Textual sets no status when its input thread crashes.
    sys.exit(1 if app.return_code is None else app.return_code)
