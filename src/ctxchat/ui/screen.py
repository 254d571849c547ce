"""The main screen. It mounts the chat's widgets, and hands on events, keys and clicks."""

from functools import partial

from textual import events, on
from textual.app import ComposeResult
from textual.containers import Vertical

from ctxchat.chat.session import Session
from ctxchat.chat.workspace import Workspace
from ctxchat.core.records import Call
from ctxchat.models import events as core
from ctxchat.ui import slash
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.commands import (
    dropped,
    files,
    first_run,
    projects,
    requests,
    rescue,
    settings,
    turn,
)
from ctxchat.ui.keys import Keymap, Scope
from ctxchat.ui.launch import Launch
from ctxchat.ui.panel.panel import Panel
from ctxchat.ui.screen_ui import PanelScreen
from ctxchat.ui.themes import Themes
from ctxchat.ui.widgets.debouncer import Debouncer, reported, start

_ROW_ACTIONS = {"summary": "summary", "note": "unpin", "system": "settings", "tool": "tools"}


class ChatScreen(PanelScreen):
    ui: ChatUI
    AUTO_FOCUS = "Composer"

    def __init__(
        self,
        launch: Launch,
        workspace: Workspace,
        session: Session,
        keymap: Keymap[ChatUI],
        themes: Themes,
    ) -> None:
        super().__init__()
        self.ui = ChatUI(self, launch, workspace, session, keymap, themes, _press)
        self._saver = Debouncer(self, self.ui.save_draft, launch.config.delays.save_draft)
        offer = partial(first_run.offer_embedder, self.ui)
        self._embedder_offer = Debouncer(self, offer, 0)

    def compose(self) -> ComposeResult:
        ui = self.ui
        yield ui.top_bar
        below = (ui.approval_box, ui.menu, ui.notice, ui.status, ui.queued, ui.panel.strip)
        yield Vertical(ui.panel, ui.transcript, ui.guide, *below, ui.composer)
        yield ui.hints

    def on_mount(self) -> None:
        self.ui.workspace.listen(self._hear)
        self.ui.workspace.shared.confirm = partial(projects.confirm_sharing, self.ui)
        self.ui.drafts.enter(self.ui.session)
        self.ui.layout.arrange()
        self.ui.sync()
        self.call_after_refresh(start, self, self._begin, "opening the chat")

    def on_unmount(self) -> None:
        self.ui.mentions.close()
        self.ui.terminal_title.restore()

    def on_text_area_changed(self) -> None:
        ui, text = self.ui, self.ui.composer.text
        ui.offer_completions()
        ui.mentions.follow()
        ui.approval_box.typed()
        if text and not text.startswith("/"):
            ui.transcript.select(None)
            ui.show_past(None)
        ui.previewer.wake()
        self._saver.wake()

    def on_transcript_selected(self) -> None:
        self.ui.spawn(requests.follow_selection(self.ui), "the panel")

    def on_panel_picked(self, picked: Panel.Picked) -> None:
        ui, what = self.ui, picked.what
        if isinstance(what, Call):
            ui.spawn(requests.show_call(ui, what.id), "the panel")
        elif what.kind in _ROW_ACTIONS:
            ui.perform_named(_ROW_ACTIONS[what.kind])
        elif what.source.chat:
            visit = projects.visit(ui, what.source.chat, what.source.message_id)
            ui.start_command(visit, "opening the chat")
        elif what.id is not None:
            ui.show_message(what.id)

    def on_row_list_chosen(self) -> None:
        self.ui.composer.complete(self.ui.menu.current)

    @on(ChatUI.Deleted)
    def offer_copy(self) -> None:
        if self.is_active:
            self.ui.spawn(rescue.offer_copy(self.ui), "saving the copy")

    def on_key(self, event: events.Key) -> None:
        if not self.ui.composer.has_focus and _press_elsewhere(self.ui, event):
            event.stop()
            event.prevent_default()

    def on_paste(self, event: events.Paste) -> None:
        with reported(self, "pasting"):
            dropped.paste(self.ui, event.text)

    def on_descendant_focus(self) -> None:
        self.ui.draw_activity()

    async def _begin(self) -> None:
        ui, workspace = self.ui, self.ui.workspace
        ui.start_tools()
        await workspace.focus(ui.session)
        if warnings := [*ui.keymap.warnings, *list(ui.themes.broken.values())[:1]]:
            ui.say(" ".join(warnings), "warning")
        if ui.launch.attach:
            await files.attach_paths(ui, ui.launch.attach, ui.launch.encoding)
        if workspace.background_enabled:
            index = partial(start, self, workspace.store.search.catch_up, "indexing")
            self.set_timer(workspace.config.delays.before_indexing, index)

    def _hear(self, event: core.Event) -> None:
        if not isinstance(event, core.Delta):
            self.call_later(self._show, event)
        elif event.chat_id == self.ui.session.chat.id:
            self.ui.transcript.streamed()

    def _show(self, event: core.Event) -> None:
        ui = self.ui
        with reported(self, "showing the chat"):
            turn.follow_queue(ui)
            if isinstance(event, core.Notice):
                ui.say(event.text, event.severity)
            elif event.chat_id != ui.session.chat.id:
                _tell_of_waiting_chat(ui, event)
            elif isinstance(event, core.Busy):
                ui.draw_activity()
                ui.panel.reload_calls()
                if event.activity is None or ui.session.replying:
                    ui.previewer.wake()
            else:
                ui.sync()
                first_run.follow_problem(ui)
                self._embedder_offer.wake()
                if ui.session.ready and not ui.model_names:
                    ui.model_names = [ui.session.model.info.name]
                    ui.spawn(settings.learn_model_names(ui), "listing the models")
                    ui.spawn(first_run.choose_first_model(ui), "/model")


def _tell_of_waiting_chat(ui: ChatUI, event: core.Event) -> None:
    for chat in ui.workspace.awaiting_approval:
        if chat.id == event.chat_id and isinstance(event, core.Busy):
            key = ui.keymap.label("chats")
            ui.say(f"In {chat.name}, a tool waits for your approval. {key} lists the chats.")


def _press(ui: ChatUI, key: str) -> bool:
    """Act on a key in the composer, and say whether it was taken."""
    action = ui.keymap.find("draft", key)
    if key in ("up", "down", "tab") or (action and action.name == "send"):
        ui.offer_completions()  # After quick typing, the menu may be a key behind.
        if ui.menu.completions and _press_in_menu(ui, key):
            return True
    if action and action.name == "select" and ui.approval_box.approval:
        ui.approval_box.enter()
        return True
    if action:
        ui.perform(action)
        return True
    if key in ("up", "down"):
        messages = ui.session.conversation.messages
        return ui.composer.browse(
            -1 if key == "up" else 1, lambda: [m.content for m in messages if m.role == "user"]
        )
    return False


def _press_elsewhere(ui: ChatUI, event: events.Key) -> bool:
    """Act on a key outside the composer, and say whether it was taken."""
    on_messages, on_call = ui.transcript.has_focus, ui.approval_box.arguments.has_focus
    scope: Scope = "message" if on_messages else "approval" if on_call else "chat"
    action = ui.keymap.find(scope, event.key)
    if action and (on_messages or not action.name.startswith("page-")):
        ui.perform(action)
    elif event.key == "tab" and on_call:
        ui.perform_named("select")
    elif event.key == "tab":
        to_panel = on_messages and ui.panel.display and ui.panel.page.can_focus
        ui.screen.set_focus(ui.panel.page if to_panel else ui.composer)
    elif event.is_printable and event.character:
        ui.screen.set_focus(ui.composer)
        ui.composer.paste(event.character)
    else:
        return False
    return True


def _press_in_menu(ui: ChatUI, key: str) -> bool:
    if key in ("up", "down"):
        ui.menu.step(-1 if key == "up" else 1)
        return True
    picked, text = ui.menu.moved, ui.menu.current.text
    in_message = ui.menu.in_message
    if key != "tab" and not picked and (in_message or slash.parse(ui.keymap, ui.composer.text)):
        return False
    ui.composer.complete(ui.menu.current)
    # Enter on a row that was picked runs it, unless more has to be typed.
    return key == "tab" or in_message or not picked or text.endswith((" ", "/"))
