"""A few lines that a function draws. Unlike `Static`, a redraw causes no new layout."""

from collections.abc import Callable

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Size
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from ctxchat.ui.text.ink import Ink, ink_of
from ctxchat.ui.text.lines import Line, paragraph

Draw = Callable[[Ink, int], list[Line]]


class Invoke(Message):
    """Asks for an action, by its name and with its argument after a space."""

    def __init__(self, action: str) -> None:
        super().__init__()
        self.action = action


def strip_of(line: Line, width: int, base: Style) -> Strip:
    line = Segment.adjust_line_length(line, width)
    return Strip(list(Segment.apply_style(line, base)), width)


def invoke_clicked(widget: Widget, event: events.Click) -> bool:
    if action := event.style.meta.get("action"):
        event.stop()
        widget.post_message(Invoke(action))
    return bool(action)


def prose(text: str) -> Draw:
    return lambda ink, width: paragraph(text, None, width) if text else []


class Painted(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Painted { height: auto; }"

    def __init__(
        self, draw: Draw | None = None, *, id: str | None = None, classes: str = ""
    ) -> None:
        super().__init__(id=id, classes=classes)
        self._draw = draw or prose("")
        self._drawn: tuple[Ink, int, list[Line]] | None = None

    @property
    def text(self) -> str:
        """What is shown, on one line."""
        lines = self._lines(self.size.width or 80)
        return " ".join("".join(s.text for s in line).strip() for line in lines)

    def show(self, draw: Draw) -> None:
        before, self._draw, self._drawn = self._drawn, draw, None
        if before is None:
            self.refresh(layout=True)
        elif (lines := self._lines(before[1])) != before[2]:
            self.refresh(layout=len(lines) != len(before[2]))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._lines(width))

    def render_line(self, y: int) -> Strip:
        width = self.size.width
        lines = self._lines(width)
        return strip_of(lines[y] if y < len(lines) else [], width, self.rich_style)

    def on_click(self, event: events.Click) -> None:
        invoke_clicked(self, event)

    def _lines(self, width: int) -> list[Line]:
        ink = ink_of(self.app.current_theme)
        if not self._drawn or self._drawn[:2] != (ink, width):
            self._drawn = ink, width, self._draw(ink, max(width, 8))
        return self._drawn[2]
