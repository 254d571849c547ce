"""The app of `ctxchat watch`: the calls, and above them any call that is opened as a chat."""

import asyncio
from dataclasses import replace

from ctxchat.backends.routes import read_request
from ctxchat.chat.workspace import Workspace
from ctxchat.core.errors import CtxchatError
from ctxchat.core.log import tolerated
from ctxchat.core.paths import Paths
from ctxchat.core.records import PromptMessage
from ctxchat.transfer.importing.importer import Imported, import_request
from ctxchat.ui.actions import action_groups
from ctxchat.ui.app import BaseApp
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.keys import Action
from ctxchat.ui.launch import Launch
from ctxchat.ui.watch.call import ShownCall
from ctxchat.ui.watch.screen import WatchScreen
from ctxchat.ui.widgets.debouncer import start
from ctxchat.watch.watcher import Watcher


class WatchApp(BaseApp, inherit_bindings=False):
    """The database of chats is open only while a chat is, so nothing else runs a model."""

    def __init__(self, launch: Launch, watcher: Watcher) -> None:
        back = Action("watch", "Go back to the list of calls", self._leave_chat, "ctrl+y")
        super().__init__(launch, {"Watching": [back], **action_groups()})
        self._calls_screen = WatchScreen(launch, watcher, self.themes, self._open_as_chat)
        self.watching = self._calls_screen.ui
        self._switching = asyncio.Lock()

    async def on_mount(self) -> None:
        with tolerated("reading the theme", CtxchatError):
            async with self.launch.brief_workspace() as workspace:
                await self.use_chosen_theme(workspace)
        await self.push_screen(self._calls_screen)

    async def _open_as_chat(self, call: ShownCall) -> None:
        async with self._switching:
            if self.chat:
                return
            workspace = self.workspace = await Workspace.open(self.launch.paths, self.launch.config)
            try:
                imported = await _store_as_chat(workspace, call)
                session = await workspace.session(imported.chat)
            except Exception:
                await self._forget_chat()
                raise
            chat = await self.show_chat(workspace, session)
        label = self.keymap.label
        steps = f"{label('compare')} answers the last message under every strategy."
        chat.say(" ".join([f"This is call {call.report.id}, as a chat.", *imported.remarks, steps]))

    def _leave_chat(self, ui: ChatUI, argument: str) -> None:
        async def leave() -> None:
            async with self._switching:
                if self.chat is ui:
                    await self.pop_screen()
                    await self._forget_chat()

        # The chat's own workers end with its screen.
        start(self._calls_screen, leave, "leaving the chat")

    async def _forget_chat(self) -> None:
        await self.close_chat()
        self.chat = self.workspace = None


async def _store_as_chat(workspace: Workspace, call: ShownCall) -> Imported:
    """Import a call as the program sent it, with the context limit that the server gave it."""
    exchange, report = call.exchange, call.report
    request = (await asyncio.to_thread(read_request, exchange.route, exchange.body)).request
    request = replace(request, window=report.window or request.window)
    reply = None
    if report.reply or report.tool_calls:
        reply = PromptMessage("assistant", report.reply, tool_calls=report.tool_calls)
    return await import_request(workspace.store, request, reply, thinking=report.thinking)


async def show_calls(watcher: Watcher, paths: Paths) -> None:
    """Run the app until the user quits. The caller starts `watcher` before, and closes it after."""
    app = WatchApp(Launch(paths, watcher.config), watcher)
    await app.run_in_terminal()
    if app.exit_status:
        raise SystemExit(app.exit_status)
