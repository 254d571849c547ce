"""A download or an import, with its progress. Esc cancels it."""

from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from rich.segment import Segment
from textual.app import ComposeResult

from ctxchat.core.display import byte_size, duration
from ctxchat.core.errors import CtxchatError
from ctxchat.core.progress import OnProgress, Progress
from ctxchat.ui.debouncer import start
from ctxchat.ui.dialogs.dialog import Dialog
from ctxchat.ui.text.lines import Line, fit, spread
from ctxchat.ui.text.palette import Palette
from ctxchat.ui.widgets.line_view import LineView

T = TypeVar("T")
TICK_S = 0.25


class Download(Dialog[T | CtxchatError], Generic[T]):
    def __init__(self, title: str, work: Callable[[OnProgress], Awaitable[T]]) -> None:
        super().__init__(title, "Esc cancels · a later try goes on from here")
        self._work = work
        self._progress = Progress("Starting")
        self._ticks = 0
        self.bar = LineView(self._lines)

    def body(self) -> ComposeResult:
        yield self.bar

    def on_mount(self) -> None:
        start(self, self._run)
        self.set_interval(TICK_S, self._tick)

    async def _run(self) -> None:
        try:
            self.close(await self._work(self._advance))
        except CtxchatError as error:
            self.close(error)

    def _advance(self, progress: Progress) -> None:
        self._progress = progress
        self.bar.show(self._lines)

    def _tick(self) -> None:
        self._ticks += 1
        self.bar.show(self._lines)

    def _lines(self, palette: Palette, width: int) -> list[Line]:
        now, facts = self._progress, []
        left, length = 2 * self._ticks % width, 8
        if now.total:
            left, length = 0, min(now.done * width // now.total, width)
            facts.append(f"{byte_size(now.done)} of {byte_size(now.total)}")
        if now.speed:
            facts.append(f"{byte_size(now.speed)}/s")
        if now.seconds_left:
            facts.append(f"{duration(now.seconds_left)} left")
        length = min(length, width - left)
        bar = [Segment("─" * left, palette.faint), Segment("━" * length, palette.primary)]
        share = f"{100 * now.done // now.total}%" if now.total else duration(self._ticks * TICK_S)
        return [
            spread([Segment(now.label)], [Segment(share, palette.strong)], width),
            [*bar, Segment("─" * (width - left - length), palette.faint)],
            fit([Segment(" · ".join(facts), palette.muted)], width),
        ]
