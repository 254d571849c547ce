"""The main screen. It wires the core's events to widgets, and keys and clicks to actions."""

from collections.abc import Awaitable
from functools import partial
from typing import TypeVar

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message
from textual.screen import Screen

from ctxchat.chat import events as core
from ctxchat.chat.sent_request import SentRequest
from ctxchat.chat.session import Session
from ctxchat.chat.workspace import Workspace
from ctxchat.core.errors import CtxchatError, StoreError
from ctxchat.core.records import Call, Draft
from ctxchat.core.settings import Settings
from ctxchat.ui import slash
from ctxchat.ui.commands import files, first_run, requests, settings
from ctxchat.ui.debouncer import Debouncer, reported, start
from ctxchat.ui.dialogs.dialog import Dialog
from ctxchat.ui.drafts import Drafts
from ctxchat.ui.keys import Action, Keymap
from ctxchat.ui.launch import Launch
from ctxchat.ui.panel.gauge import gauge, past_gauge, small_gauge, small_past_gauge
from ctxchat.ui.panel.panel import Panel
from ctxchat.ui.preview import Previewer, Subject
from ctxchat.ui.routing import Router
from ctxchat.ui.text.words import last_usage, usage_lines
from ctxchat.ui.themes import Themes
from ctxchat.ui.widgets import bars
from ctxchat.ui.widgets.canvas import Invoke
from ctxchat.ui.widgets.composer import Composer
from ctxchat.ui.widgets.line_view import LineView
from ctxchat.ui.widgets.menu import Menu
from ctxchat.ui.widgets.row_list import RowList
from ctxchat.ui.widgets.status import ActivityLine, NoticeLine, Say, Severity
from ctxchat.ui.widgets.transcript import Transcript

T = TypeVar("T")
SIDE_BY_SIDE = 96
"""In a narrower terminal, the panel takes the transcript's place while it is shown."""


class Happened(Message):
    def __init__(self, event: core.Event) -> None:
        super().__init__()
        self.event = event


class ChatScreen(Screen[None]):
    AUTO_FOCUS = "Composer"

    def __init__(
        self, launch: Launch, workspace: Workspace, session: Session, keymap: Keymap, themes: Themes
    ) -> None:
        super().__init__()
        self.launch, self.session, self.keymap, self.themes = launch, session, keymap, themes
        self.workspace, delays = workspace, workspace.config.delays
        self.router = Router(self)
        self.transcript = Transcript(session, partial(bars.welcome, keymap))
        self.composer = Composer(self.router.press)
        self.panel, self.menu, self.notice, self.status = (
            Panel(workspace.store.calls),
            Menu(),
            NoticeLine(delays.notice),
            ActivityLine(),
        )
        self.top_bar, self.strip, self.hints = (LineView(id=n) for n in ("top", "strip", "hints"))
        self.drafts = Drafts(self.composer, keymap, session)
        self.previewer = Previewer(self, self._subject, delays)
        self.saver = Debouncer(self, self._save_draft, delays.save_draft)
        self.tried: Settings | None = None
        """Settings that the panel shows while their dialog is open."""
        self.doubted = ""
        """A draft that looked like a mistyped command, and goes as typed the second time."""
        self.model_names: list[str] = []
        self.setting_up = False
        self.offered: set[type[CtxchatError]] = set()
        """The kinds of problem that setting up was offered for, so as not to nag."""
        self._wanted = {"wide": True, "narrow": False}

    @property
    def busy(self) -> bool:
        return self.session.replying or self.session in self.drafts.pending

    def compose(self) -> ComposeResult:
        yield self.top_bar
        yield Vertical(
            *(self.panel, self.transcript, self.menu, self.notice),
            *(self.status, self.strip, self.composer),
        )
        yield self.hints

    async def on_mount(self) -> None:
        self.workspace.listen(self._hear)
        self.drafts.enter(self.session)
        self._arrange()
        self.sync()
        self.call_after_refresh(lambda: self.spawn(self._begin()))

    async def open(self, session: Session) -> None:
        if session is not self.session:
            await self._save_draft()
            self.session = session
            self.drafts.enter(session)
            self.transcript.open(session)
            self.show_past(None)
            self.sync()
            await self.workspace.focus(session)
        self.composer.focus()

    def perform(self, action: Action, argument: str = "") -> None:
        self.notice.clear()
        with reported(self, f"/{action.name}"):
            if work := action.run(self, argument):
                self.spawn(work, f"/{action.name}")

    def spawn(self, work: Awaitable[None], doing: str = "a task") -> None:
        start(self, lambda: work, doing)

    async def ask(self, dialog: Dialog[T]) -> T | None:
        return await self.app.push_screen_wait(dialog)

    def say(self, text: str, severity: Severity = "information") -> None:
        self.notice.say(text, severity)

    def show_panel(self, on: bool) -> None:
        self._wanted[self._shape] = on
        self._arrange()

    def uncover_transcript(self) -> None:
        if self._shape == "narrow":
            self.show_panel(False)

    def show_past(self, past: SentRequest | None) -> None:
        if past is not self.panel.past:
            self.panel.set_past(past)
            self._draw_activity()

    def sync(self) -> None:
        """Show the chat as it is now."""
        session, problem = self.session, self.session.problem
        self.transcript.sync(self.drafts.unstored(session))
        self.top_bar.show(partial(bars.title_bar, session, self.workspace.incognito))
        self.notice.set_problem(first_run.explained(problem) if problem else "")
        self._draw_activity()
        self.previewer.wake()
        if session.ready and not self.model_names:
            self.model_names = [session.model.info.name]
            self.spawn(settings.learn_model_names(self))
        if problem and self.is_active and type(problem) not in self.offered:
            self.offered.add(type(problem))
            self.spawn(first_run.offer(self, problem))

    def on_happened(self, happened: Happened) -> None:
        event = happened.event
        if isinstance(event, core.Notice):
            self.say(event.text, event.severity)
        elif event.chat_id != self.session.chat.id:
            return
        elif isinstance(event, core.Busy):
            self._draw_activity()
            if event.activity is None:
                self.previewer.wake()
        else:
            self.sync()

    def on_previewer_ready(self, ready: Previewer.Ready) -> None:
        if isinstance(ready.preview, CtxchatError):
            self.say(str(ready.preview), "error")
        elif ready.preview.session is self.session:
            self.panel.set_preview(ready.preview)
            self.transcript.set_plan(ready.preview.plan)
            self._draw_gauges()

    def on_text_area_changed(self) -> None:
        composer = self.composer
        text = composer.text
        self.menu.offer([] if composer.browsing else slash.completions(self, text))
        if text and not text.startswith("/"):
            self.transcript.select(None)
            self.show_past(None)
        self.previewer.wake()
        self.saver.wake()

    def on_transcript_selected(self) -> None:
        selected = self.transcript.selected
        message = next((m for m in self.session.conversation.messages if m.id == selected), None)
        if message and message.call_id is not None:
            self.spawn(requests.show_reply(self, message))
        else:
            self.show_past(None)

    def on_panel_picked(self, picked: Panel.Picked) -> None:
        what = picked.what
        if isinstance(what, Call):
            self.spawn(requests.show_call(self, what.id))
        elif what.kind == "message":
            self.uncover_transcript()
            self.transcript.select(what.id)
        elif name := {"summary": "summary", "note": "unpin", "system": "settings"}.get(what.kind):
            self.perform(self.keymap.actions[name])

    def on_row_list_chosen(self, chosen: RowList.Chosen) -> None:
        self.composer.set_value(self.menu.current.text)

    def on_invoke(self, invoke: Invoke) -> None:
        name, _, argument = invoke.action.partition(" ")
        self.perform(self.keymap.actions[name], argument)

    def on_say(self, said: Say) -> None:
        self.say(said.text, said.severity)

    def on_key(self, event: events.Key) -> None:
        if not self.composer.has_focus and self.router.press_elsewhere(event):
            event.stop()
            event.prevent_default()

    def on_paste(self, event: events.Paste) -> None:
        self.composer.focus()
        self.composer.paste(event.text)

    def on_resize(self) -> None:
        self._arrange()

    def on_descendant_focus(self) -> None:
        self._draw_activity()

    @property
    def _shape(self) -> str:
        return "wide" if self.app.size.width >= SIDE_BY_SIDE else "narrow"

    def _hear(self, event: core.Event) -> None:
        if not isinstance(event, core.Delta):
            self.post_message(Happened(event))
        elif event.chat_id == self.session.chat.id:
            self.transcript.streamed()

    async def _begin(self) -> None:
        await self.workspace.focus(self.session)
        if self.themes.broken:
            self.say(next(iter(self.themes.broken.values())), "warning")
        for path in self.launch.attach:
            await files.attach_path(self, path)
        if self.workspace.background_enabled:
            self.set_timer(
                self.workspace.config.delays.before_indexing,
                partial(start, self, self.workspace.store.search.catch_up),
            )

    async def _save_draft(self) -> None:
        try:
            await self.drafts.save()
        except StoreError as error:
            self.say(f"The draft is not saved. {error}", "error")

    def _subject(self) -> Subject:
        session, draft = self.session, self.composer.draft
        if command := slash.parse(self.keymap, draft.text):
            draft = Draft(command[1] if command[0].name == "compare" else "", draft.attachments)
        elif self.menu.completions:
            draft = Draft("", draft.attachments)
        if draft != session.draft:
            session.typed(draft)
        editing = self.composer.editing
        on_branch = editing is not None and any(
            m.id == editing for m in session.conversation.messages
        )
        return Subject(
            session, draft, editing if on_branch else None, self.tried or session.settings
        )

    def _arrange(self) -> None:
        narrow, shown = self._shape == "narrow", self._wanted[self._shape]
        self.set_class(narrow, "narrow")
        self.panel.display = shown
        self.transcript.display = not (narrow and shown)
        self.strip.display = narrow or not shown
        if self.focused and not (self.focused.display and self.focused.is_on_screen and shown):
            self.composer.focus()
        self._draw_activity()

    def _draw_gauges(self) -> None:
        session, past, preview = self.session, self.panel.past, self.panel.preview
        preview = preview if preview and preview.session is session else None
        if self.strip.display:
            self.strip.show(
                partial(small_past_gauge, past) if past else partial(small_gauge, session, preview)
            )
        else:
            self.panel.gauge.show(
                partial(past_gauge, past) if past else partial(gauge, session, preview)
            )

    def _draw_activity(self) -> None:
        stops = f"{self.keymap.label('stop')} stops"
        usage = self.strip.display and last_usage(self.session.conversation.messages)
        idle = partial(usage_lines, "", usage) if usage and not self.panel.past else None
        self.status.set(self.session.activity, urgent=self.busy, hint=stops, idle=idle)
        self.hints.show(partial(bars.key_hints, self.keymap, self.router.hints))
        self._draw_gauges()
