"""The list of calls, by conversation. It holds only the reports of rows lately in view."""

from collections.abc import Sequence
from dataclasses import replace

from cachetools import LRUCache
from rich.segment import Segment
from textual.message import Message

from ctxchat.core.display import counted, one_line
from ctxchat.ui.text.lines import Line, cells, fit, joined, spread
from ctxchat.ui.text.palette import BOLD, Palette
from ctxchat.ui.text.words import short_model
from ctxchat.ui.watch.findings import kind_of
from ctxchat.ui.watch.index import IN_FLIGHT, CallIndex, Slot
from ctxchat.ui.widgets.debouncer import Debouncer
from ctxchat.ui.widgets.pager import LinePosition
from ctxchat.ui.widgets.row_list import RowList
from ctxchat.watch.report import Report
from ctxchat.watch.watcher import Watcher

HELD_REPORTS = 400
PAGE = 200
TOKEN_CELLS = 8


class CallList(RowList):
    FOCUS_ON_CLICK = True

    class Changed(Message):
        """The calls or the selection have changed."""

    def __init__(self, watcher: Watcher) -> None:
        super().__init__()
        self.watcher, self.index = watcher, CallIndex()
        self.selected: Slot | None = None
        self.following = True
        """Each new call is selected, until the user selects an older one."""
        self.reader = Debouncer(self, self._read_missing, 0, "the list of calls")
        self._newest: Slot | None = None
        self._held: LRUCache[int, Report] = LRUCache(HELD_REPORTS)
        self._missing: set[Slot] = set()

    async def open(self, watcher: Watcher) -> None:
        """List a watcher's calls, the newest first so that they show at once."""
        index = self.index = CallIndex()
        self.watcher, self.selected, self._newest, self.following = watcher, None, None, True
        self._held.clear()
        self._missing.clear()
        for exchange in watcher.pending():
            self.began(exchange.id)
        before = None
        while (page := await watcher.reports(before=before, limit=PAGE)) and index is self.index:
            for report in page:
                self._add(report)
            before = page[0].id
            self.update()
        self.update()

    def began(self, call: int) -> None:
        self.index.add(Slot(IN_FLIGHT, call))

    def reported(self, report: Report) -> None:
        self._add(report)
        self._hold(report)

    def remove_calls(self, slots: Sequence[Slot]) -> None:
        for slot in slots:
            self.index.remove(slot)
            self._held.pop(slot.call, None)
        self.update()

    def update(self) -> None:
        """Show what has come and gone since the last time."""
        newest = self._newest
        # Nothing has the focus while the user is in another terminal.
        reading = self.screen.focused not in (self, None)
        if self.following and not reading and newest and newest in self.index:
            in_flight = self.selected and self.selected.conversation == IN_FLIGHT
            self.selected = self.selected if in_flight else newest
        if self.index:
            self._select_row(self.index.row_of(self.selected or newest or Slot(IN_FLIGHT)), 1)
        else:
            self.selected = None
            self.show(0, self._row)
        self.post_message(self.Changed())

    def select(self, slot: Slot) -> None:
        self.action_move(self.index.row_of(slot) - self.cursor)

    def action_move(self, by: int) -> None:
        if self.index:
            self._select_row(self.cursor + by, 1 if by >= 0 else -1)
            selected, newest = self.selected, self._newest
            self.following = not (selected and newest) or selected.call >= newest.call
            self.post_message(self.Changed())

    def clicked(self, position: LinePosition) -> None:
        self.action_move(position.item - self.cursor)

    async def report(self, call: int) -> Report | None:
        """A call's report, which may lack the reply."""
        return self._held.get(call) or await self.watcher.report(call)

    def _add(self, report: Report) -> None:
        slot, pending = Slot(report.conversation, report.id), Slot(IN_FLIGHT, report.id)
        self.index.remove(pending)
        self.index.add(slot, flagged=bool(report.findings))
        if self.selected == pending:
            self.selected = slot
        if not self._newest or self._newest not in self.index or self._newest.call < report.id:
            self._newest = slot

    def _hold(self, report: Report) -> None:
        self._held[report.id] = replace(report, reply="", thinking="", tool_calls=())

    def _select_row(self, row: int, direction: int) -> None:
        """A heading is passed over in that `direction`, and shown with its first call."""
        index = self.index
        row = max(min(row, len(index) - 1), 1)
        row += 0 if index[row].call else direction
        self.selected = index[row]
        if row == self.cursor and self.count == len(index):
            self.show(len(index), self._row)
            return
        below = len(index) - 1 if self.following and len(index) - row <= 3 else row
        for cursor in (row if index[row - 1].call else row - 1, below, row):
            self.show(len(index), self._row, cursor)

    def _row(self, row: int, palette: Palette, width: int) -> Line:
        if row >= len(self.index):
            return []
        slot = self.index[row]
        if slot.call:
            report = self._report_if_held(slot)
            digits = len(str(self._newest.call if self._newest else 0))
            return _call_line(slot, report, digits, palette, width)
        rows = self.index.rows_of(slot.conversation)
        if slot.conversation == IN_FLIGHT:
            return _heading(
                [Segment("In flight", palette.accent + BOLD)], len(rows), palette, width
            )
        first = self._report_if_held(self.index[rows[0]])
        name = Segment(short_model(first.model) if first else "", palette.primary + BOLD)
        route = Segment(one_line(first.route) if first else "…", palette.muted)
        return _heading(joined([name, route], palette.muted), len(rows), palette, width)

    def _report_if_held(self, slot: Slot) -> Report | None:
        if slot.call not in self._held and slot not in self._missing:
            self._missing.add(slot)
            self.reader.wake()
        return self._held.get(slot.call)

    async def _read_missing(self) -> None:
        index, watcher, gone = self.index, self.watcher, []
        for slot in sorted(self._missing):
            report = None
            if slot.conversation != IN_FLIGHT:
                report = await watcher.report(slot.call)
            elif exchange := await watcher.exchange(slot.call):
                report = await watcher.analyst.outline(exchange)
            if index is not self.index:
                return
            self._missing.discard(slot)
            if report is None:
                gone.append(slot)
            elif slot in index:
                self._hold(report)
        self.redraw()
        if gone:
            self.remove_calls(gone)


def _heading(names: Line, calls: int, palette: Palette, width: int) -> Line:
    count = Segment(f" · {counted(calls, 'call')} ", palette.muted)
    rule = Segment("─" * (width - cells([*names, count])), palette.faint)
    return fit([*names, count, rule], width)


def _call_line(
    slot: Slot, report: Report | None, digits: int, palette: Palette, width: int
) -> Line:
    number = Segment(f"{slot.call:>{digits}}  ", palette.muted)
    title = Segment(one_line(report.title, width) if report else "…")
    if report is None or slot.conversation == IN_FLIGHT:
        state = Segment("waiting…" if report else "", palette.accent)
        return spread([Segment("◌ ", palette.accent), number, title], [state], width)
    kinds = sorted(map(kind_of, report.findings), key=lambda kind: not kind.grave)
    mark, tags = Segment("✓ ", palette.success) if report.read else Segment("· "), []
    if kinds:
        mark = Segment(f"{kinds[0].mark} ", kinds[0].style(palette) + BOLD)
        tags = joined((Segment(kind.tag, kind.style(palette)) for kind in kinds), palette.muted)
        if len(kinds) > 1 and cells(tags) > width * 2 // 5:
            tags = [tags[0], Segment(f" +{len(kinds) - 1}", palette.muted)]
    elif report.left_out:
        tags = [Segment(f"{len(report.left_out):,} trimmed", palette.accent)]
    tokens = "?" if report.sent is None else f"{'' if report.exact else '~'}{report.sent:,}"
    sent = Segment(f"{tokens:>{TOKEN_CELLS}}", palette.muted)
    return spread([mark, number, title], [*tags, sent], width)
