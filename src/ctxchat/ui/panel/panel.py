"""The panel: a gauge above tabs, for whichever request it is given."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from rich.segment import Segment
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message
from textual.widget import Widget

from ctxchat.context.view import RequestView
from ctxchat.core.blocks import Block
from ctxchat.core.records import Call, Usage
from ctxchat.ui.panel.calls import ListedCall, call_line
from ctxchat.ui.panel.chart import Series, chart
from ctxchat.ui.panel.gauge import Gauge
from ctxchat.ui.panel.listing import Listing
from ctxchat.ui.text.code import json_segments, prompt_segments
from ctxchat.ui.text.lines import Line, cells, clickable
from ctxchat.ui.text.palette import BOLD, Palette
from ctxchat.ui.text.words import CAUSE_MARK, usage_lines
from ctxchat.ui.widgets.debouncer import Debouncer
from ctxchat.ui.widgets.line_view import LineView, prose
from ctxchat.ui.widgets.pager import Pager
from ctxchat.ui.widgets.row_list import RowList
from ctxchat.ui.widgets.text_view import TextView

TABS = {title.lower(): title for title in ("Messages", "JSON", "Prompt", "Chart", "Calls")}
NO_PROMPT = "The rendered prompt needs this request's model. Switch to it to see it."


class Panel(Vertical):
    class Picked(Message):
        def __init__(self, what: Block | Call) -> None:
            super().__init__()
            self.what = what

    def __init__(
        self,
        series: Callable[[], Awaitable[Series]],
        calls: Callable[[], Awaitable[Sequence[ListedCall]]] | None = None,
        *,
        listing: type[Listing] = Listing,
        from_top: bool = False,
    ) -> None:
        """`series` and `calls` fill the Chart and Calls tabs, and are asked only while in view.

        A request's end is kept in view, unless each is to be shown `from_top`.
        """
        super().__init__()
        self._read_calls, self._series = calls, series
        self.tabs = [tab for tab in TABS if calls or tab != "calls"]
        self.tab = "messages"
        self.view: RequestView | None = None
        self.listing: Listing | None = None
        self.expanded: set[int] = set()
        """The starts of the runs of unsent messages that the user has opened."""
        self.strip = LineView(id="strip")
        """The small gauge. The screen mounts it, and shows it when the large one is hidden."""
        self.gauge, self.chart, self.last = (LineView(id=n) for n in ("gauge", "chart", "last"))
        self.rows, self.calls = RowList(id="messages", log=True), RowList(id="calls", log=True)
        self.json = TextView(json_segments, id="json")
        self.prompt = TextView(prompt_segments, id="prompt")
        self.filler = Debouncer(self, self._fill, 0, "the panel")
        self._tabs = LineView(self._tab_bar, id="tabs")
        self._calls: Sequence[ListedCall] = ()
        self._calls_stale = True
        self._make_listing, self._from_top = listing, from_top
        self._begun: set[str] = set()
        """The tabs that have shown this request from its top."""
        self._last_reply: Usage | None = None
        self._is_cause: Callable[[Block], bool] | None = None

    @property
    def page(self) -> Widget:
        """The widget of the current tab."""
        return self.get_child_by_id(self.tab)

    def compose(self) -> ComposeResult:
        yield from (self.gauge, self._tabs)
        for page in (self.rows, self.json, self.prompt, self.chart, self.calls):
            page.display = page.id == self.tab
            yield page
        yield self.last

    def show(self, gauge: Gauge, last_reply: Usage | None = None) -> None:
        """`last_reply` stands at the foot of a request that has no usage of its own yet."""
        if self.strip.display:
            self.strip.show(gauge.draw_small)
        else:
            self.gauge.show(gauge.draw)
        if (gauge.view, last_reply) != (self.view, self._last_reply):
            self.view, self._last_reply = gauge.view, last_reply
            self._begun.clear()
            self.filler.wake()

    def mark_causes(self, is_cause: Callable[[Block], bool] | None) -> None:
        """Mark the blocks that pass this test, and keep the first of them in view."""
        self._is_cause = is_cause
        if is_cause:
            self.switch("messages")
        self.rows.redraw()

    def switch(self, tab: str) -> None:
        focused, self.page.display = self.page.has_focus, False
        self.tab = tab
        self.page.display = True
        self._tabs.show(self._tab_bar)
        if focused:
            self.page.focus()
        self.filler.wake()

    def reload_calls(self) -> None:
        self._calls_stale = True
        if self.tab == "calls":
            self.filler.wake()

    def on_show(self) -> None:
        self.filler.wake()

    def on_resize(self) -> None:
        self.filler.wake()

    def on_row_list_chosen(self, event: RowList.Chosen) -> None:
        event.stop()
        if event.rows is self.calls:
            self.post_message(self.Picked(self._calls[event.index].call))
        elif self.listing and event.index < len(self.listing):
            row = self.listing[event.index]
            if row.kind == "turns" and row.source.span:
                self.expanded.add(row.source.span[0])
                self.filler.wake()
            else:
                self.post_message(self.Picked(row))

    async def _fill(self) -> None:
        """Only the tab in view is worked out."""
        if not ((view := self.view) and self.display):
            return
        label, usage = ("", view.usage) if view.usage else ("last reply", self._last_reply)
        self.last.show(partial(usage_lines, label, usage) if usage else prose(""))
        tab = self.tab
        if tab == "messages":
            self.listing = self._make_listing(view, self.expanded)
            self.rows.show(len(self.listing), partial(self._row, self.listing))
        elif tab == "json":
            self.json.show((await asyncio.to_thread(view.body)).decode(errors="replace"))
        elif tab == "prompt":
            text = await asyncio.to_thread(view.prompt)
            self.prompt.show(NO_PROMPT if text is None else text)
        elif tab == "chart":
            draw = partial(chart, await self._series(), view.window)
            self.chart.show(lambda *look: draw(self.chart.size.height, *look))
        elif self._calls_stale and self._read_calls:
            self._calls_stale = False
            calls = self._calls = await self._read_calls()
            self.calls.show(len(calls), lambda i, *look: call_line(calls[i], *look))
        page = self.get_child_by_id(tab)
        if self._from_top and view is self.view and tab not in self._begun:
            self._begun.add(tab)
            if isinstance(page, RowList):
                page.action_move(-page.count)
            elif isinstance(page, Pager):
                page.action_jump(0)
        if tab == "messages" and self._is_cause and self.listing and not self.rows.has_focus:
            rows = (n for n in range(len(self.listing)) if self._is_cause(self.listing[n]))
            if (first := next(rows, None)) is not None:
                self.rows.action_move(first - self.rows.cursor)

    def _row(self, listing: Listing, index: int, palette: Palette, width: int) -> Line:
        line = listing.draw(index, palette, width)
        if not (self._is_cause and self._is_cause(listing[index])):
            return line
        *_, rest = Segment.divide(line, [1, cells(line)])
        marked = [Segment(CAUSE_MARK), *rest]
        return list(Segment.apply_style(marked, post_style=palette.error + BOLD))

    def _tab_bar(self, palette: Palette, width: int) -> list[Line]:
        # With Textual's Tabs, a launch measured 1.24 s, against 1.10 s without.
        names, rule = [], []
        for tab in self.tabs:
            here, label = tab == self.tab, f" {TABS[tab]} "
            style = palette.text + BOLD if here else palette.muted
            glyph, colour = ("━", palette.primary) if here else ("─", palette.faint)
            names.append(Segment(label, clickable(style, f"tab {tab}")))
            rule.append(Segment(glyph * len(label), colour))
        return [names, [*rule, Segment("─" * (width - cells(rule)), palette.faint)]]
