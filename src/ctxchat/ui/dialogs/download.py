"""A download or an import, with its progress. Esc cancels it."""

from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from textual.app import ComposeResult

from ctxchat.core.errors import CtxchatError
from ctxchat.core.progress import OnProgress, Progress
from ctxchat.ui.dialogs.dialog import Dialog
from ctxchat.ui.text.lines import paragraph
from ctxchat.ui.widgets.debouncer import start
from ctxchat.ui.widgets.line_view import LineView, prose

T = TypeVar("T")


class Download(Dialog[T | CtxchatError], Generic[T]):
    DEFAULT_CSS = """
    Download ProgressBar, Download Bar { width: 1fr; }
    Download Bar > .bar--bar, Download Bar > .bar--indeterminate {
        color: $primary;
        background: $background;
    }
    """

    def __init__(self, title: str, work: Callable[[OnProgress], Awaitable[T]]) -> None:
        from textual.widgets import ProgressBar  # Late, since the first paint does not need it.

        super().__init__(title, "Esc cancels · a later try resumes")
        self._work = work
        self._step, self._figures = LineView(prose("Starting")), LineView()
        self._bar = ProgressBar(show_eta=False)

    def body(self) -> ComposeResult:
        yield from (self._step, self._bar, self._figures)

    def on_mount(self) -> None:
        start(self, self._run)

    async def _run(self) -> None:
        try:
            self.close(await self._work(self._show))
        except CtxchatError as error:
            self.close(error)

    def _show(self, now: Progress) -> None:
        text = " · ".join(now.figures)
        self._step.show(prose(now.label))
        self._bar.update(total=now.total or None, progress=now.done)
        self._figures.show(lambda palette, width: paragraph(text, palette.muted, width))
