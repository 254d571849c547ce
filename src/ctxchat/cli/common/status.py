"""What a command is waiting for, on stderr."""

import asyncio
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack

from ctxchat.cli.common.output import say
from ctxchat.core.display import visible
from ctxchat.core.progress import OnProgress, Progress
from ctxchat.models.events import Activity, Busy, Event, Notice


class StatusLine:
    """A spinner on a terminal, or a line in a log, for each wait longer than `after_s`."""

    def __init__(self, after_s: float | None = None, *, shows_bar: bool = False) -> None:
        """With `shows_bar`, embedding gets a progress bar instead."""
        self._after_s = after_s or (0.5 if sys.stderr.isatty() else 5.0)
        self._activity: Activity | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._stop_spinner: Callable[[], None] | None = None
        self._shows_bar, self._bar_closer = shows_bar, ExitStack()
        self._bar: tuple[OnProgress, int] | None = None
        """Where to report, and how many passages there were to embed."""

    def on_event(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.say(event.text)
        elif isinstance(event, Busy):
            if self._shows_bar and event.activity and event.activity.phase == "embedding":
                self._advance_bar(event.activity.amount)
                return
            self.close()
            # A spinner would draw over a question, or over an experiment's own bar.
            draws_own = event.activity and event.activity.phase in ("approval", "experimenting")
            self._activity = None if draws_own else event.activity
            self._show_later()

    def say(self, text: str) -> None:
        self.clear()
        say(f"ctxchat: {text}")

    def clear(self) -> None:
        """Make way for other output. The spinner returns if the wait goes on."""
        if self._stop_spinner:
            self._stop_spinner()
            self._stop_spinner = None
            self._show_later()

    def close(self) -> None:
        self.clear()
        if self._timer:
            self._timer.cancel()
        self._bar_closer.close()
        self._bar = None

    def _advance_bar(self, left: int) -> None:
        from ctxchat.cli.common.progress import show_progress

        if not self._bar or left > self._bar[1]:
            self.close()
            self._bar = self._bar_closer.enter_context(show_progress()), left
        report, total = self._bar
        report(Progress("Embedding", total - left, total, unit="passages"))

    def _show_later(self) -> None:
        # A terminal shows the reply being written, and in a log a line could land in its middle.
        is_reply_unseen = sys.stderr.isatty() and not sys.stdout.isatty()
        if (now := self._activity) and (now.phase != "writing" or is_reply_unseen):
            self._timer = asyncio.get_running_loop().call_later(self._after_s, self._show, now)

    def _show(self, activity: Activity) -> None:
        if not sys.stderr.isatty():
            self.say(activity.describe(time.monotonic()))
            return
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        spinner = Spinner("dots")

        def frame() -> Spinner:
            spinner.update(text=Text(visible(activity.describe(time.monotonic()))))
            return spinner

        # Rich's `Status` is this pair, but it diverts stdout, and so a piped reply, to stderr.
        live = Live(
            console=Console(stderr=True),
            get_renderable=frame,
            transient=True,
            redirect_stdout=False,
        )
        live.start(refresh=True)
        self._stop_spinner = live.stop
