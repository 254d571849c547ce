"""The calls on screen, as the commands of `watch` see them."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from rich.segment import Segment
from textual.containers import Vertical
from textual.screen import Screen

from ctxchat.context.view import RequestView
from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Usage
from ctxchat.ui.keys import Keymap
from ctxchat.ui.launch import Launch
from ctxchat.ui.layout import PanelLayout
from ctxchat.ui.panel.chart import Point, Series
from ctxchat.ui.panel.gauge import Gauge
from ctxchat.ui.panel.panel import Panel
from ctxchat.ui.screen_ui import ScreenUI
from ctxchat.ui.text.lines import Line, clickable, spread
from ctxchat.ui.text.palette import BOLD, Palette
from ctxchat.ui.themes import Themes, remember_theme
from ctxchat.ui.watch import details, guide
from ctxchat.ui.watch.call import ShownCall, read_call
from ctxchat.ui.watch.call_list import CallList
from ctxchat.ui.watch.index import IN_FLIGHT, Slot
from ctxchat.ui.watch.listing import CallListing
from ctxchat.ui.widgets.bars import key_hints
from ctxchat.ui.widgets.debouncer import Debouncer
from ctxchat.ui.widgets.fields import Field
from ctxchat.ui.widgets.line_view import LineView
from ctxchat.watch.events import CallBegan, CallReported, WatchEvent
from ctxchat.watch.watcher import Watcher

CHARTED_CALLS = 100
BATCH_S = 0.1
"""Calls that come within this time of each other are drawn together."""

_WAITING = {"help": "help", "captures": "earlier captures", "theme": "colours", "quit": "quit"}
_LISTING = {"help": "help", "inspect": "messages", "why": "why", "chat": "try as a chat"}
_LISTING |= {"next": "next finding", "quit": "quit", "captures": "captures", "delete": "delete"}
_LISTING |= {"next-tab": "tab", "command": "commands"}
_READING = {"back": "calls", "next-tab": "next tab", "why": "why", "chat": "try as a chat"}
_READING |= {"help": "help", "quit": "quit", "request": "copy"}


class WatchUI(ScreenUI):
    keymap: Keymap["WatchUI"]

    def __init__(
        self,
        screen: Screen[None],
        launch: Launch,
        watcher: Watcher,
        keymap: Keymap["WatchUI"],
        themes: Themes,
        open_as_chat: Callable[[ShownCall], Awaitable[None]],
    ) -> None:
        super().__init__(screen, launch, keymap, themes)
        self.open_as_chat = open_as_chat
        self.remember_theme = self._remember_theme
        self.own_watcher = watcher
        """The watcher that the app started with. It goes on while another capture is shown."""
        self.calls, self.details = CallList(watcher), details.Details()
        self.heading, self.guide = LineView(id="heading"), details.Details()
        self.columns = LineView(_columns, id="columns")
        self.main = Vertical(self.columns, self.calls, self.heading, self.details, id="main")
        self.command_line = Field(id="command")
        self.command_line.display = self.command_line.select_on_focus = False
        self.guide.add_class("guide")
        self.panel = Panel(self._series, listing=CallListing, from_top=True)
        self.layout = PanelLayout(self.main, self.panel, self._on_layout)
        self.shown: ShownCall | None = None
        self.shows_forwarded = False
        self.batcher = Debouncer(screen, self._list_new_calls, BATCH_S, "the list of calls")
        self.reader = Debouncer(screen, self._read_selected, 0, "showing a call")
        self._shown_for: tuple[Watcher, Slot] | None = None

    @property
    def watcher(self) -> Watcher:
        """The watcher whose calls are on screen."""
        return self.calls.watcher

    @property
    def call(self) -> ShownCall:
        if self.shown is None:
            raise CtxchatError("There is no call yet.")
        return self.shown

    @property
    def view(self) -> RequestView:
        return (self.shows_forwarded and self.call.forwarded_view) or self.call.view

    async def _remember_theme(self, name: str) -> None:
        async with self.launch.brief_workspace() as workspace:
            await remember_theme(workspace, name)

    async def open(self, watcher: Watcher) -> None:
        before = self.watcher
        try:
            await self.calls.open(watcher)
        finally:
            if before not in (watcher, self.own_watcher):
                await before.close()

    def hear(self, event: WatchEvent) -> None:
        if not isinstance(event, CallBegan | CallReported):
            self.say(event.text, event.severity)
        elif self.watcher is self.own_watcher:
            if isinstance(event, CallBegan):
                self.calls.began(event.exchange.id)
            else:
                self.calls.reported(event.report)
            self.batcher.wake()

    def sync(self) -> None:
        """Show the list's counts and its selection as they are now."""
        self.top_bar.show(partial(guide.title_bar, self.watcher, self.calls.index))
        empty = not self.calls.index
        if empty:
            steps = partial(guide.first_steps, self.watcher, self.keymap.label("captures"))
            self.guide.show([steps])
        if empty != self.screen.has_class("empty"):
            self.screen.set_class(empty, "empty")
            self.layout.arrange()
            self.focus_main()
        self.calls.styles.height = max(len(self.calls.index), 3)
        self.reader.wake()

    def focus_main(self) -> None:
        self.layout.uncover_main()
        self.screen.set_focus(self.calls if self.calls.index else self.guide)

    def draw(self) -> None:
        """Redraw all that follows the focus and the call on show."""
        hints = _READING if self.panel.has_focus_within else _LISTING
        if self.shown and self.shown.forwarded_view:
            hints = dict([*hints.items()][:2]) | {"form": "other form"} | hints
        self.hints.show(partial(key_hints, self.keymap, hints if self.calls.index else _WAITING))
        if call := self.shown:
            self.heading.show(partial(details.heading, call, self.details.has_focus))
            measure = "read by the model" if call.report.read else "sent"
            self.panel.show(Gauge(self.view, self._forms, measure=measure))

    def _forms(self, palette: Palette) -> Line:
        if not (self.shown and self.shown.forwarded_view):
            return []
        line = []
        for forwarded, name in enumerate(("as the program sent it", "as forwarded")):
            here = forwarded == self.shows_forwarded
            style = palette.primary + BOLD + palette.chosen if here else palette.muted
            line.append(Segment(f"[{name}]" if here else f" {name} ", clickable(style, "form")))
        return line

    def _on_layout(self) -> None:
        if not self.calls.index:
            self.main.display = self.panel.display = False
        self.panel.strip.display = self.panel.display and not self.main.display
        focused = self.screen.focused
        if focused and not all(getattr(node, "display", True) for node in focused.ancestors):
            self.screen.set_focus(self.calls if self.main.display else self.panel.page)
        self.draw()

    async def _list_new_calls(self) -> None:
        self.calls.update()

    async def _read_selected(self) -> None:
        watcher, slot = self.watcher, self.calls.selected
        if slot is None:
            self.shown = self._shown_for = None
        elif (watcher, slot) != self._shown_for:
            call = await read_call(watcher, slot.call)
            if watcher is not self.watcher:
                return
            if call is None:
                self.calls.remove_calls([slot])
                return
            self.shown, self._shown_for = call, (watcher, slot)
            self.panel.expanded.clear()
            self.details.show(list(details.sections(call, watcher.settings.get("strategy", ""))))
        self.draw()

    async def _series(self) -> Series:
        """The conversation up to the call on show."""
        index, points = self.calls.index, []
        if self._shown_for and (slot := self._shown_for[1]).conversation != IN_FLIGHT:
            rows = range(
                index.rows_of(slot.conversation).start, index.row_of(slot) + (slot in index)
            )
            for call in [index[row].call for row in rows[-CHARTED_CALLS:]]:
                if report := await self.calls.report(call):
                    usage = report.usage or Usage()
                    usage = replace(usage, prompt_tokens=report.read, full_tokens=report.sent)
                    points.append(Point(call, "", usage))
        budget = self.watcher.settings.get("budget")
        return Series(points, budget, unit="call", part="read", rest="not read")


def _columns(palette: Palette, width: int) -> list[Line]:
    left = [Segment("Calls", palette.accent + BOLD), Segment(" by conversation", palette.muted)]
    return [spread(left, [Segment("tokens sent", palette.muted)], width)]
