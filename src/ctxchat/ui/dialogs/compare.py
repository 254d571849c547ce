"""One draft's answers under each strategy, side by side."""

from functools import partial
from typing import ClassVar

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from ctxchat.chat.comparison import Attempt, Comparison
from ctxchat.core.display import duration, one_line
from ctxchat.core.errors import CtxchatError
from ctxchat.core.tools import call_text
from ctxchat.ui.dialogs.dialog import Dialog
from ctxchat.ui.text import markdown
from ctxchat.ui.text.lines import Line, joined, paragraph, wrap
from ctxchat.ui.text.markdown_chunks import MarkdownSplitter
from ctxchat.ui.text.palette import BOLD, ITALIC, Palette
from ctxchat.ui.widgets.debouncer import start
from ctxchat.ui.widgets.line_view import Draw, LineView
from ctxchat.ui.widgets.pager import LinePosition, Pager
from ctxchat.ui.widgets.status import ActivityLine

TICK_S = 0.1
NARROWEST_COLUMN = 25


class Column(Pager):
    """One attempt's figures and answer."""

    FOCUS_ON_CLICK = True

    def __init__(self, number: int, attempt: Attempt) -> None:
        super().__init__()
        self.attempt = attempt
        self.key = str(number) if number < 10 else " "
        """The digit that focuses it. The arrow keys reach those that have none."""
        self._splitter = MarkdownSplitter()

    def item_count(self) -> int:
        return 1

    def parts_of(self, item: int) -> list[Draw]:
        chunks = self._splitter.split(self.attempt.answer.text)
        return [self._heading, *(partial(markdown.render, chunk) for chunk in chunks), self._calls]

    def _calls(self, palette: Palette, width: int) -> list[Line]:
        texts = (f"→ {call_text(call)}" for call in self.attempt.answer.tool_calls)
        return [line for text in texts for line in paragraph(text, palette.accent, width)]

    def _heading(self, palette: Palette, width: int) -> list[Line]:
        attempt, usage = self.attempt, self.attempt.answer.usage
        name = f"{'›' if self.has_focus else self.key} {' = '.join(attempt.strategies)}"
        tokens = usage.prompt_tokens or attempt.plan.tokens
        counts = f"{tokens:,} in" + (f" · {usage.reply_tokens:,} out" if usage.reply_tokens else "")
        waits = "not asked yet" if attempt.answer.call_id is None else "reading"
        times = [waits if usage.total_s is None and not attempt.skipped else "no answer", ""]
        if usage.first_token_s is not None:
            cached = f" · ~{attempt.cached:,} cached" if attempt.cached > tokens / 4 else ""
            total = "writing" if usage.total_s is None else f"total {duration(usage.total_s)}"
            times = [f"first token {duration(usage.first_token_s)}", total + cached]
        lines = paragraph(name, (palette.primary if self.has_focus else palette.text) + BOLD, width)
        lines += paragraph(counts, palette.secondary, width)
        if attempt.failure:
            lines += paragraph(attempt.failure, palette.error, width)
        else:
            lines += paragraph("\n".join(times), palette.muted, width)
        endings = {"stopped": "stopped", "length": f"ran out of room: {usage.limit_reached}"}
        if ending := "skipped" if attempt.skipped else endings.get(attempt.answer.state):
            lines += paragraph(ending, palette.warning + ITALIC, width)
        return [*lines, [Segment("─" * width, palette.faint)]]


class Compare(Dialog[Attempt]):
    """Closes with the answer to keep."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "step(-1)", priority=True),
        Binding("right", "step(1)", priority=True),
        Binding("shift+tab", "step(-1)", priority=True),
        Binding("tab", "step(1)", priority=True),
        Binding("s", "skip"),
        Binding("enter", "keep"),
    ]

    def __init__(self, comparison: Comparison) -> None:
        hint = "←→ choose · Enter keeps it · s skips a slow one · Esc stops, then closes"
        super().__init__(f"Compare: {one_line(comparison.draft.text, 60)}", hint)
        self.comparison = comparison
        self.running = True
        self.columns: list[Column] = []
        self._first = 0
        """The leftmost column in view."""
        self._overview, self._row = LineView(id="overview"), Horizontal()
        self._status = ActivityLine()

    def body(self) -> ComposeResult:
        yield from (self._overview, self._row, self._status)

    def on_mount(self) -> None:
        start(self, self._run)
        self._ticker = self.set_interval(TICK_S, self._update)

    def on_key(self, event: events.Key) -> None:
        for column in self.columns:
            if event.key == column.key:
                self._select(column)

    def on_resize(self) -> None:
        self._arrange()

    def on_descendant_focus(self) -> None:
        self._arrange()

    def action_step(self, by: int) -> None:
        if self.columns:
            self._select(self.columns[(self._selected + by) % len(self.columns)])

    def action_skip(self) -> None:
        self.comparison.skip()

    def action_keep(self) -> None:
        if isinstance(column := self.focused, Column):
            if column.attempt.keepable:
                self.close(column.attempt)
            else:
                self.show_error("That strategy has no finished answer to keep.")

    def action_close(self) -> None:
        if self.running and any(attempt.answer.text for attempt in self.comparison.attempts):
            self.comparison.session.stop()
        else:
            self.close()

    async def _run(self) -> None:
        try:
            await self.comparison.run(self._add_columns)
        except CtxchatError as error:
            self.show_error(str(error))
        self.running = False
        self._ticker.stop()
        self._update()

    def _add_columns(self) -> None:
        attempts = self.comparison.attempts
        if self.columns and self.columns[0].attempt is not attempts[0]:  # It has started over.
            self._row.remove_children()
            self.columns.clear()
        for attempt in attempts[len(self.columns) :]:
            column = Column(len(self.columns) + 1, attempt)
            self.columns.append(column)
            self._row.mount(column)
            if self.comparison.session.settings.strategy in attempt.strategies:
                self.call_after_refresh(self._select, column)

    @property
    def _selected(self) -> int:
        return next((i for i, column in enumerate(self.columns) if column is self.focused), 0)

    def _select(self, column: Column) -> None:
        self.show_error("")
        column.display = True
        self.set_focus(column, scroll_visible=False)
        self._arrange()

    def _arrange(self) -> None:
        """Show as many whole columns as fit, the selected one among them."""
        room, at = max((self.app.size.width - 2) // NARROWEST_COLUMN, 1), self._selected
        self._first = max(min(self._first, at, len(self.columns) - room), at - room + 1, 0)
        for index, column in enumerate(self.columns):
            column.display = self._first <= index < self._first + room
        self._overview.display = len(self.columns) > room
        self._overview.show(self._names)

    def _names(self, palette: Palette, width: int) -> list[Line]:
        """Every strategy with its key, for when some columns are out of view."""
        names = []
        for column in self.columns:
            style = palette.text if column.display else palette.muted
            if column is self.focused:
                style = palette.primary + BOLD
            name = f"{column.key} {' = '.join(column.attempt.strategies)}"
            names.append(Segment(name.replace(" ", "\u00a0"), style))
        return wrap(joined(names, palette.muted), width)

    def _update(self) -> None:
        activity = self.comparison.session.activity if self.running else None
        name = self.comparison.working_on
        self._status.set(activity, urgent=self.running, hint=name and f"s skips {name}")
        for column in self.columns:
            column.go_to(column.top or LinePosition(0))
