"""One draft's answers under each strategy, side by side."""

from functools import partial
from typing import ClassVar

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalScroll

from ctxchat.chat.comparison import Attempt, Comparison
from ctxchat.core.display import duration, one_line
from ctxchat.core.errors import CtxchatError
from ctxchat.core.tools import call_text
from ctxchat.ui.dialogs.dialog import Dialog
from ctxchat.ui.text import markdown
from ctxchat.ui.text.lines import Line, paragraph
from ctxchat.ui.text.markdown_chunks import MarkdownSplitter
from ctxchat.ui.text.palette import BOLD, ITALIC, Palette
from ctxchat.ui.widgets.debouncer import start
from ctxchat.ui.widgets.line_view import Draw
from ctxchat.ui.widgets.pager import LinePosition, Pager
from ctxchat.ui.widgets.status import ActivityLine

TICK_S = 0.1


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
        times = [waits if usage.total_s is None else "no answer", ""]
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
        if attempt.answer.state in ("stopped", "length"):
            ending = "stopped" if attempt.answer.state == "stopped" else "ran out of room"
            lines += paragraph(ending, palette.warning + ITALIC, width)
        return [*lines, [Segment("─" * width, palette.faint)]]


class Compare(Dialog[Attempt]):
    """Closes with the answer to keep."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "app.focus_previous", priority=True),
        Binding("right", "app.focus_next", priority=True),
        Binding("enter", "keep"),
    ]

    def __init__(self, comparison: Comparison) -> None:
        hint = "←→ choose · Enter keeps it · Esc stops, then closes"
        super().__init__(f"Compare: {one_line(comparison.draft.text, 60)}", hint)
        self.comparison = comparison
        self.running = True
        self.columns: list[Column] = []
        self._row = HorizontalScroll(can_focus=False)
        self._status = ActivityLine()

    def body(self) -> ComposeResult:
        yield from (self._row, self._status)

    def on_mount(self) -> None:
        start(self, self._run)
        self._ticker = self.set_interval(TICK_S, self._update)

    def on_key(self, event: events.Key) -> None:
        for column in self.columns:
            if event.key == column.key:
                column.focus()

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
        for attempt in self.comparison.attempts[len(self.columns) :]:
            column = Column(len(self.columns) + 1, attempt)
            self.columns.append(column)
            self._row.mount(column)
            if self.comparison.session.settings.strategy in attempt.strategies:
                # Only a column that has been laid out can be scrolled into view.
                self.call_after_refresh(column.focus)

    def _update(self) -> None:
        activity = self.comparison.session.activity if self.running else None
        self._status.set(activity, urgent=self.running)
        for column in self.columns:
            column.go_to(column.top or LinePosition(0))
