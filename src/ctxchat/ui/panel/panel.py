"""The panel's tabs, filled from the next request or from a past one."""

import asyncio
from functools import partial

from rich.segment import Segment
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message
from textual.widget import Widget

from ctxchat.chat.sent_request import SentRequest
from ctxchat.context.rows import Row
from ctxchat.core.errors import StoreError
from ctxchat.core.records import Call
from ctxchat.store.calls import Calls
from ctxchat.ui.debouncer import Debouncer
from ctxchat.ui.panel.chart import chart, points_of
from ctxchat.ui.panel.listing import call_line, change_line, row_line
from ctxchat.ui.panel.outline import Run
from ctxchat.ui.preview import Preview
from ctxchat.ui.text.code import json_segments, prompt_segments
from ctxchat.ui.text.lines import Line, cells, clickable
from ctxchat.ui.text.palette import BOLD, Palette
from ctxchat.ui.text.words import last_usage, usage_lines
from ctxchat.ui.widgets.line_view import LineView, prose
from ctxchat.ui.widgets.row_list import RowList
from ctxchat.ui.widgets.text_view import TextView

TABS = {
    "messages": "Messages",
    "json": "JSON",
    "prompt": "Prompt",
    "chart": "Chart",
    "calls": "Calls",
}
CHARTED = 400
NO_PROMPT = "The rendered prompt needs this request's model. Switch to it to see it."


class Panel(Vertical):
    class Picked(Message):
        def __init__(self, what: Row | Call) -> None:
            super().__init__()
            self.what = what

    def __init__(self, call_log: Calls) -> None:
        super().__init__()
        self._call_log = call_log
        self.tab = "messages"
        self.preview: Preview | None = None
        self.past: SentRequest | None = None
        self.gauge = LineView(id="gauge")
        self.rows = RowList(id="messages", log=True)
        self.json = TextView(json_segments, id="json")
        self.prompt = TextView(prompt_segments, id="prompt")
        self.calls = RowList(id="calls", log=True)
        self.chart = LineView(id="chart")
        self.last = LineView(id="last")
        self.filler = Debouncer(self, self._fill, 0, "the panel")
        self._tabs = LineView(self._tab_bar, id="tabs")
        self._entries: list[int | Run] = []
        self._opened: set[int] = set()
        self._calls: list[Call] = []
        self._calls_for: object = None

    @property
    def view(self) -> Widget:
        return self.get_child_by_id(self.tab)

    def compose(self) -> ComposeResult:
        yield from (self.gauge, self._tabs, self.rows)
        for view in (self.json, self.prompt, self.chart, self.calls):
            view.display = False
            yield view
        yield self.last

    def switch(self, tab: str) -> None:
        focused = self.view.has_focus
        self.view.display = False
        self.tab, self.view.display = tab, True
        if focused:
            self.view.focus()
        self._tabs.show(self._tab_bar)
        self.filler.wake()

    def set_preview(self, preview: Preview) -> None:
        old, self.preview = self.preview, preview
        if old and old.session is not preview.session:
            self._opened.clear()
        if not old or old.plan is not preview.plan:
            self.filler.wake()

    def set_past(self, past: SentRequest | None) -> None:
        self.past = past
        self.filler.wake()

    def on_show(self) -> None:
        self.filler.wake()

    def on_resize(self) -> None:
        self.filler.wake()

    def on_row_list_chosen(self, event: RowList.Chosen) -> None:
        event.stop()
        if event.rows is self.calls:
            self.post_message(self.Picked(self._calls[event.index]))
        elif self.preview and not self.past and event.index < len(self._entries):
            row = self.preview.outline.resolve(self._entries[event.index])
            if isinstance(row, Run):
                self._opened.add(row.start)
                self.filler.wake()
            else:
                self.post_message(self.Picked(row))

    async def _fill(self) -> None:
        """Only the tab in view is worked out."""
        preview, past = self.preview, self.past
        if not (preview and self.display):
            return
        plan, messages = preview.plan, preview.session.conversation.messages
        usage = None if past else last_usage(messages)
        self.last.show(partial(usage_lines, "last reply", usage) if usage else prose(""))
        if self.tab == "messages":
            self._list(preview, past)
        elif self.tab == "json":
            body = past.body if past else await asyncio.to_thread(lambda: plan.request.body)
            self.json.show(body.decode(errors="replace"))
        elif self.tab == "prompt":
            text = past.prompt if past else await asyncio.to_thread(lambda: plan.prompt)
            self.prompt.show(NO_PROMPT if text is None else text)
        elif self.tab == "chart":
            history, chart_view = plan.history, self.chart
            recent = range(len(history.messages))[-CHARTED:]
            turns = [history.turn_at(index).number for index in recent]
            points, window = points_of(history.messages[-CHARTED:], turns), plan.limits.window
            chart_view.show(lambda *look: chart(points, window, chart_view.size.height, *look))
        else:
            await self._list_calls(preview)

    def _list(self, preview: Preview, past: SentRequest | None) -> None:
        if past:
            changes = past.changes
            self.rows.show(
                len(changes), lambda i, palette, width: change_line(changes[i], palette, width)
            )
            return
        outline, digits = preview.outline, len(str(len(preview.plan.history.turns)))
        entries = self._entries = outline.entries(self._opened)
        self.rows.show(
            len(entries), lambda i, *look: row_line(outline.resolve(entries[i]), digits, *look)
        )

    async def _list_calls(self, preview: Preview) -> None:
        session = preview.session
        calls = self._call_log
        try:
            state = session, await calls.newest(), session.activity
            if state != self._calls_for:
                self._calls, self._calls_for = await calls.of_chat(session.chat.id), state
        except StoreError:
            self._calls = []
        made = self._calls
        self.calls.show(
            len(made), lambda i, palette, width: call_line(i + 1, made[i], palette, width)
        )

    def _tab_bar(self, palette: Palette, width: int) -> list[Line]:
        names, rule = [], []
        for tab, title in TABS.items():
            here = tab == self.tab
            names.append(
                Segment(
                    f" {title} ",
                    clickable(palette.text + BOLD if here else palette.muted, f"tab {tab}"),
                )
            )
            rule.append(
                Segment(
                    ("━" if here else "─") * (len(title) + 2),
                    palette.primary if here else palette.faint,
                )
            )
        return [names, [*rule, Segment("─" * (width - cells(rule)), palette.faint)]]
