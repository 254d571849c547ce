"""The lines above the composer: what was just said to the user, and what is being waited for."""

import time

from rich.segment import Segment
from textual.message import Message
from textual.timer import Timer

from ctxchat.models.events import Activity, Severity
from ctxchat.ui.text.lines import Line, hang, paragraph, spread
from ctxchat.ui.text.palette import Palette
from ctxchat.ui.widgets.line_view import Draw, LineView, prose

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
TICK_S = 0.2
MAX_LINES = 6


class ShowNotice(Message):
    def __init__(self, text: str, severity: Severity = "information") -> None:
        super().__init__()
        self.text, self.severity = text, severity


class NoticeLine(LineView):
    """A remark fades. An error stays until it is dismissed, and a problem until it is solved."""

    def __init__(self, fade_s: float) -> None:
        super().__init__()
        self._said: tuple[str, Severity] | None = None
        self._problem, self._fade_s = "", fade_s
        self._fading: Timer | None = None

    def say(self, text: str, severity: Severity = "information") -> None:
        self.clear()
        self._said = text, severity
        if severity == "information":
            self._fading = self.set_timer(self._fade_s + len(text) / 20, self.clear)
        self.show(self._lines_for)

    def clear(self) -> None:
        self._said = None
        if self._fading:
            self._fading.stop()
        self.show(self._lines_for)

    def set_problem(self, text: str) -> None:
        if text != self._problem:
            self._problem = text
            self.show(self._lines_for)

    def _lines_for(self, palette: Palette, width: int) -> list[Line]:
        text, severity = self._said or (self._problem, "error")
        if not text:
            return []
        mark, style = {
            "information": ("› ", palette.secondary),
            "warning": ("! ", palette.warning),
            "error": ("× ", palette.error),
        }[severity]
        lines = paragraph(text[:2000], style, width - 2)[:MAX_LINES]
        return hang(Segment(mark, style), Segment("  "), lines)


class ActivityLine(LineView):
    """What is being waited for, with the time so far and an estimate."""

    def __init__(self) -> None:
        super().__init__()
        self._activity: Activity | None = None
        self._urgent = False
        self._hint = ""
        self._idle = prose("")

    def on_mount(self) -> None:
        self._ticker = self.set_interval(TICK_S, lambda: self.show(self._line), pause=True)

    def set(
        self, activity: Activity | None, *, urgent: bool, hint: str = "", idle: Draw | None = None
    ) -> None:
        """An `urgent` wait is the user's own, and any other is background work."""
        self._activity, self._urgent, self._hint = activity, urgent, hint
        self._idle = idle or prose("")
        (self._ticker.resume if activity or urgent else self._ticker.pause)()
        self.show(self._line)

    def _line(self, palette: Palette, width: int) -> list[Line]:
        if not (self._activity or self._urgent):
            return self._idle(palette, width)[:1] or [[]]
        now, style = time.monotonic(), palette.primary if self._urgent else palette.muted
        doing = self._activity.describe(now) if self._activity else "preparing the request"
        text = f"{SPINNER[int(now / TICK_S) % len(SPINNER)]} {doing}"
        return [spread([Segment(text, style)], [Segment(self._hint, palette.muted)], width)]
