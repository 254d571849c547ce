"""The screen of `watch`. It mounts the widgets, and hands on events, keys and clicks."""

from collections.abc import Awaitable, Callable
from functools import partial

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical

from ctxchat.core.blocks import Block
from ctxchat.core.display import counted
from ctxchat.ui import slash
from ctxchat.ui.dialogs.reading import Reader
from ctxchat.ui.launch import Launch
from ctxchat.ui.panel.panel import Panel
from ctxchat.ui.screen_ui import PanelScreen
from ctxchat.ui.themes import Themes
from ctxchat.ui.watch.actions import watch_keymap
from ctxchat.ui.watch.call import ShownCall
from ctxchat.ui.watch.watch_ui import WatchUI
from ctxchat.ui.widgets.debouncer import start
from ctxchat.watch.watcher import Watcher


class WatchScreen(PanelScreen):
    ui: WatchUI
    AUTO_FOCUS = ""

    def __init__(
        self,
        launch: Launch,
        watcher: Watcher,
        themes: Themes,
        open_as_chat: Callable[[ShownCall], Awaitable[None]],
    ) -> None:
        super().__init__()
        keymap = watch_keymap(launch.config.keys, launch.paths.config_file)
        self.ui = WatchUI(self, launch, watcher, keymap, themes, open_as_chat)

    def compose(self) -> ComposeResult:
        ui = self.ui
        yield ui.top_bar
        yield Vertical(ui.panel, ui.panel.strip, ui.main, ui.guide, id="body")
        yield from (ui.menu, ui.notice, ui.command_line, ui.hints)

    def on_mount(self) -> None:
        ui = self.ui
        ui.sync()
        ui.own_watcher.listen(ui.hear)
        start(self, partial(ui.open, ui.own_watcher), "reading the capture")
        if ui.themes.broken:
            ui.say(next(iter(ui.themes.broken.values())), "warning")

    async def on_unmount(self) -> None:
        if self.ui.watcher is not self.ui.own_watcher:
            await self.ui.watcher.close()

    def on_call_list_changed(self) -> None:
        self.ui.sync()

    def on_panel_picked(self, picked: Panel.Picked) -> None:
        if isinstance(row := picked.what, Block) and row.text:
            title = f"{row.label} · {row.status} · {counted(row.tokens, 'token')}"
            self.app.push_screen(Reader(title, row.text))

    def on_row_list_chosen(self) -> None:
        self._complete()

    def on_input_changed(self) -> None:
        ui, text = self.ui, self.ui.command_line.value
        ui.menu.offer(slash.completions(ui.keymap, ui, text))
        if not text and ui.command_line.display:
            self._close_command_line()

    def on_key(self, event: events.Key) -> None:
        ui = self.ui
        if ui.command_line.display:
            taken = self._press_in_command_line(event)
        else:
            action = ui.keymap.find("chat", (event.is_printable and event.character) or event.key)
            # Enter in the panel opens the row under its cursor.
            if action and action.name == "inspect" and ui.panel.has_focus_within:
                return
            if taken := action is not None:
                ui.perform(action)
        if taken:
            event.stop()
            event.prevent_default()

    def on_paste(self, event: events.Paste) -> None:
        if event.text.startswith("/"):
            self.ui.perform_named("command")
            self.ui.command_line.insert_text_at_cursor(event.text[1:])

    def on_descendant_focus(self) -> None:
        self.ui.draw()

    def _press_in_command_line(self, event: events.Key) -> bool:
        ui = self.ui
        if event.is_printable and event.character:
            ui.command_line.insert_text_at_cursor(event.character)  # A click moved the focus.
        elif event.key in ("escape", "ctrl+c"):
            self._close_command_line()
        elif event.key == "enter":
            self._run_command()
        elif event.key in ("up", "down") and ui.menu.completions:
            ui.menu.step(-1 if event.key == "up" else 1)
        elif event.key == "tab":
            self._complete()
        else:
            return False
        return True

    def _complete(self) -> None:
        field = self.ui.command_line
        self.on_input_changed()
        if self.ui.menu.completions:
            field.value = self.ui.menu.current.text
            field.cursor_position = len(field.value)

    def _run_command(self) -> None:
        ui = self.ui
        if ui.menu.moved or not slash.parse(ui.keymap, ui.command_line.value):
            self._complete()
        text = ui.command_line.value
        self._close_command_line()
        if command := slash.parse(ui.keymap, text):
            ui.perform(*command)
        else:
            close = slash.suggestion(ui.keymap, text)
            hint = f"Did you mean /{close}?" if close else f"{ui.keymap.label('help')} lists them."
            ui.say(f"{text} is not a command. {hint}", "warning")

    def _close_command_line(self) -> None:
        ui = self.ui
        ui.command_line.display, ui.command_line.value = False, ""
        ui.menu.offer([])
        if ui.panel.display and not ui.main.display:
            self.set_focus(ui.panel.page)
        else:
            ui.focus_main()
