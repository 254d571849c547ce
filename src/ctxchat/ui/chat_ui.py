"""The chat on screen, as its commands see it: the session and the widgets."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from textual.message import Message
from textual.screen import Screen

from ctxchat.chat.continuation import draft_for_rest, unfinished_reply
from ctxchat.chat.session import Session
from ctxchat.chat.workspace import Workspace
from ctxchat.context.view import RequestView
from ctxchat.core.blocks import Block
from ctxchat.core.display import one_line
from ctxchat.core.errors import ChatDeleted, CtxchatError, StoreError
from ctxchat.core.log import tolerated
from ctxchat.core.model import limits_for
from ctxchat.core.records import Draft
from ctxchat.core.settings import Settings
from ctxchat.ui import mentions, shell_text, slash
from ctxchat.ui.drafts import Drafts
from ctxchat.ui.keys import Keymap
from ctxchat.ui.launch import Launch
from ctxchat.ui.layout import PanelLayout
from ctxchat.ui.lesson import RETIRED_MEMO, Lesson
from ctxchat.ui.panel.calls import ListedCall, by_turn
from ctxchat.ui.panel.gauge import Gauge, back_hints, wait_line
from ctxchat.ui.panel.panel import Panel
from ctxchat.ui.preview import Previewer, Subject
from ctxchat.ui.screen_ui import ScreenUI
from ctxchat.ui.terminal_title import TerminalTitle
from ctxchat.ui.text.words import last_usage, usage_lines
from ctxchat.ui.themes import Themes, remember_theme
from ctxchat.ui.widgets import bars, lesson_text
from ctxchat.ui.widgets.approval import ApprovalBox
from ctxchat.ui.widgets.composer import Composer
from ctxchat.ui.widgets.debouncer import reported
from ctxchat.ui.widgets.line_view import LineView, prose
from ctxchat.ui.widgets.status import ActivityLine
from ctxchat.ui.widgets.transcript import Transcript


class ChatUI(ScreenUI):
    keymap: Keymap["ChatUI"]

    class Deleted(Message):
        """A command has found that another process deleted the chat on screen."""

    def __init__(
        self,
        screen: Screen[None],
        launch: Launch,
        workspace: Workspace,
        session: Session,
        keymap: Keymap["ChatUI"],
        themes: Themes,
        press: Callable[["ChatUI", str], bool],
    ) -> None:
        """`press` gets each key typed in the composer, and says whether it took it."""
        super().__init__(screen, launch, keymap, themes)
        self.workspace, self.session = workspace, session
        self.remember_theme = partial(remember_theme, workspace)
        self.status, self.queued = ActivityLine(), LineView(id="queued")
        self.approval_box = ApprovalBox(keymap, launch.config.delays.before_approval)
        self.transcript = Transcript(
            session, lambda *look: lesson_text.welcome(keymap, self.lesson, *look)
        )
        self.lesson, self.guide = Lesson(session), LineView(id="guide")
        self.terminal_title = TerminalTitle(screen.app)
        self.composer = Composer(partial(press, self), passages=launch.passages)
        self.drafts = Drafts(self.composer, keymap, session)
        self.mentions = mentions.Mentions(
            self.composer, self._message, self.vision, self.say, launch.config.delays.before_reading
        )
        self.previewer = Previewer(screen, self.subject, self._on_preview, launch.config.delays)
        self.panel = Panel(self.previewer.series, self._calls)
        self.layout = PanelLayout(self.transcript, self.panel, self._on_layout)
        self.past: RequestView | None = None
        """A sent request that the panel shows in place of the next one."""
        self.tried_settings: Settings | None = None
        """What the panel previews while the settings dialog is open."""
        self.doubted_text = ""
        """A draft that looked like a mistyped command or a dropped file, and now goes as typed."""
        self.model_names: list[str] = []
        self.setting_up = False
        self.setup_offered: set[type[CtxchatError]] = set()
        """The kinds of problem that setup was offered for. Each is offered once."""
        self.embedder_considered = False
        self.has_used_a_model = True
        self._refusal_told = False

    async def load_earlier_use(self) -> None:
        """Read whether the user has finished the lesson, and has used a model before."""
        store = self.workspace.store
        self.lesson = Lesson(self.session, retired=bool(await store.memo(RETIRED_MEMO)))
        self.has_used_a_model = bool(await store.memo("model"))

    async def retire_lesson(self) -> None:
        self.lesson.retired = True
        with tolerated("ending the lesson", StoreError):
            await self.workspace.store.set_memo(RETIRED_MEMO, "yes")

    @property
    def busy(self) -> bool:
        return self.session.replying or self.session in self.drafts.pending

    @property
    def selected_text(self) -> str:
        return self.screen.get_selected_text() or self.composer.selected_text

    async def open(self, session: Session) -> None:
        if session is not self.session:
            await self.save_draft()
            self.session, self.past = session, None
            self.lesson = Lesson(session, retired=self.lesson.retired)
            self.drafts.enter(session)
            self.transcript.open(session)
            self.panel.expanded.clear()
            self.mark_causes()
            self.notice.set_problem("")
            self.sync()
            self.start_tools()
            await self.workspace.focus(session)
        self.composer.focus()

    def start_tools(self) -> None:
        """Start the MCP servers in the background, and take on this chat's approvals."""
        self.session.tools.can_ask = True
        if self.workspace.toolbox.servers:
            self.spawn(self.session.tools.start(), "starting the MCP servers")

    async def save_draft(self) -> None:
        """Replies that could not be stored are tried again first."""
        with tolerated("storing a reply again", StoreError):
            await self.workspace.flush()
        try:
            await self.drafts.save()
        except ChatDeleted as error:
            self.say(f"{error} Enter or /export offers to save the copy on screen.", "error")
        except StoreError as error:
            what = "reply and the draft are" if self.workspace.unsaved else "draft is"
            self.say(f"The {what} not saved. {error}", "error")

    def start_command(self, work: Awaitable[None], doing: str) -> None:
        super().start_command(self._noticing_deletion(work), doing)

    def spawn(self, work: Awaitable[None], doing: str) -> None:
        super().spawn(self._noticing_deletion(work) if doing.startswith("/") else work, doing)

    async def _noticing_deletion(self, command: Awaitable[None]) -> None:
        """Whatever a command fails at, the chat's being gone is the thing to say."""
        session = self.session
        try:
            await command
        except Exception as error:
            if not (session is self.session and await session.conversation.was_deleted()):
                raise
            self.screen.post_message(self.Deleted())
            raise ChatDeleted from error

    def offer_completions(self) -> None:
        with reported(self.screen, "completion"):
            text = "" if self.composer.browsing else self.composer.text
            found = slash.completions(self.keymap, self, text)
            if "@" in text and self._message():
                found = mentions.completions(self.composer.before_cursor, shell_text.paths)
            self.menu.offer(found)

    async def vision(self) -> bool:
        """A model that cannot be reached is assumed to see. If not, it is told of each picture."""
        session = self.session
        with tolerated("asking about the model", CtxchatError):
            await session.prepare()
        return session.model.info.vision or not session.ready

    def show_message(self, message_id: int | None) -> None:
        """Select a message, so that the keys act on it."""
        self.layout.uncover_main()
        self.transcript.select(message_id)
        if self.transcript.selected is not None:
            self.transcript.focus()

    def mark_causes(self, blocks: Sequence[Block] = (), message_ids: Sequence[int] = ()) -> None:
        """Mark these in the panel and the transcript, in place of any earlier ones."""
        marked = {(block.kind, block.source, block.text) for block in blocks}

        def is_cause(block: Block) -> bool:
            return block.change != "left" and (block.kind, block.source, block.text) in marked

        self.panel.mark_causes(is_cause if marked else None)
        self.transcript.causes = frozenset(message_ids)
        self.transcript.redraw()

    @contextmanager
    def telling_refusal(self) -> Iterator[None]:
        """While a dialog says why a request does not fit, the panel does not say it too."""
        self._refusal_told = True
        self._draw_panel()
        try:
            yield
        finally:
            self._refusal_told = False
            self._draw_panel()

    def show_past(self, past: RequestView | None) -> None:
        if past is not self.past:
            self.past = past
            self.draw_activity()

    def sync(self) -> None:
        """Show the chat as it is now."""
        session, settings, model = self.session, self.session.settings, self.session.model.info
        self.transcript.sync(self.drafts.unstored(session))
        title = bars.TitleBar(
            chat=session.chat.name,
            model=model.name,
            window=limits_for(settings, model).window,
            thinking=settings.think and model.thinks,
            remote=session.leaves_machine,
            incognito=self.workspace.incognito,
            project=session.chat.project,
            withheld=session.sharing.is_withheld,
        )
        self.top_bar.show(title.draw)
        self.terminal_title.show("ctxchat" if title.incognito else f"{title.chat} · ctxchat")
        self.lesson.follow()
        if self.lesson.step and self.lesson.step.stage == "done" and not self.lesson.retired:
            self.spawn(self.retire_lesson(), "ending the lesson")
        step = None if self.busy else self.lesson.step
        self.guide.show(partial(lesson_text.guide, self.keymap, step) if step else prose(""))
        self.panel.reload_calls()
        self.draw_activity()
        self.previewer.wake()

    def draw_activity(self) -> None:
        """Redraw all that follows the focus and the work under way."""
        usage = None if self.past else last_usage(self.session.conversation.messages)
        idle = partial(usage_lines, "", usage) if usage and self.panel.strip.display else None
        queued, label = self.drafts.queued.get(self.session), self.keymap.label
        text = queued and f"queued: {one_line(queued.text or 'files', 30)}"
        self.queued.show(prose(f"{text} · {label('stop')} takes it back" if text else ""))
        stops = f"{label('interrupt' if queued else 'stop')} stops"
        self.status.set(self.session.activity, urgent=self.busy, hint=stops, idle=idle)
        hints = bars.SELECTING if self.transcript.has_focus else bars.WRITING
        box, waiting = self.approval_box, self.session.tools.waiting
        if box.arguments.has_focus and waiting is box.approval:
            hints = bars.APPROVING
        elif box.arguments.has_focus:
            self.screen.set_focus(self.composer)
        box.show(waiting)
        self.hints.show(partial(bars.key_hints, self.keymap, hints))
        self._draw_panel()

    def _draw_panel(self) -> None:
        session, preview = self.session, self.previewer.preview_for(self.session)
        if self.past:
            gauge = Gauge(self.past, back_hints)
        elif preview:
            is_answering = preview.in_flight and not preview.plan.unread
            wait = partial(wait_line, is_answering, preview.forecast)
            strategy, told = session.settings.strategy, self._refusal_told
            gauge = Gauge(preview.view, wait, strategy, preview.costs, refusal_told=told)
        else:
            gauge = Gauge(None, strategy=session.settings.strategy)
        self.panel.show(gauge, last_usage(session.conversation.messages))

    def _on_preview(self) -> None:
        if preview := self.previewer.preview_for(self.session):
            self.transcript.set_plan(preview.plan)
            self._draw_panel()

    def _on_layout(self) -> None:
        focused = self.screen.focused
        if focused and not (focused.display and focused.is_on_screen and self.panel.display):
            self.composer.focus()
        self.draw_activity()

    async def _calls(self) -> list[ListedCall]:
        conversation = self.session.conversation
        await conversation.load()
        calls = await self.workspace.store.calls.of_chat(conversation.chat.id, blocks=False)
        return by_turn(calls, conversation.messages)

    def _message(self) -> str:
        """The composer's text, unless it is a command. A large paste is only its stand-in."""
        return "" if slash.parse(self.keymap, self.composer.text) else self.composer.text

    def subject(self) -> Subject:
        """What Enter would send now."""
        session, draft, editing = self.session, self.composer.draft, self.composer.editing
        if command := slash.parse(self.keymap, draft.text):
            draft = Draft(command[1] if command[0].name == "compare" else "", draft.attachments)
        elif self.menu.completions and not self.menu.in_message:
            draft = Draft("", draft.attachments)
        if draft != session.draft:
            session.typed(draft)
        if command and command[0].name == "continue":
            if reply := unfinished_reply(session.conversation):
                draft, editing = draft_for_rest(reply), None
        elif editing is None and (again := self.lesson.asking_again(draft)):
            draft, editing = again
        if editing is not None and not session.conversation.on_branch(editing):
            editing = None
        return Subject(session, draft, editing, self.tried_settings or session.settings)
