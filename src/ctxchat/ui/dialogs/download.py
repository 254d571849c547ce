"""A download or an import, with its progress. Esc cancels it."""

from collections.abc import Awaitable, Callable

from textual.app import ComposeResult

from ctxchat.core.progress import OnProgress, Progress
from ctxchat.ui.dialogs.dialog import T, Working
from ctxchat.ui.text.lines import paragraph
from ctxchat.ui.widgets.line_view import LineView, prose


class Download(Working[T]):
    DEFAULT_CSS = """
    Download ProgressBar, Download Bar { width: 1fr; }
    Download Bar > .bar--bar, Download Bar > .bar--indeterminate {
        color: $primary;
        background: $background;
    }
    """

    def __init__(self, title: str, fetch: Callable[[OnProgress], Awaitable[T]]) -> None:
        from textual.widgets import ProgressBar  # Late, since the first paint does not need it.

        super().__init__(title, "Esc cancels · a later try resumes")
        self._fetch = fetch
        self._step, self._figures = LineView(prose("Starting")), LineView()
        self._bar = ProgressBar(show_eta=False)

    def body(self) -> ComposeResult:
        yield from (self._step, self._bar, self._figures)

    async def work(self) -> T:
        return await self._fetch(self._show)

    def _show(self, now: Progress) -> None:
        text = " · ".join(now.figures)
        self._step.show(prose(now.label))
        self._bar.update(total=now.total or None, progress=now.done)
        self._figures.show(lambda palette, width: paragraph(text, palette.muted, width))
