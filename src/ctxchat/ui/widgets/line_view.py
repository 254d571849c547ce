"""Widgets that draw their own lines."""

from collections.abc import Callable

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from ctxchat.ui.text.lines import Line, paragraph
from ctxchat.ui.text.palette import Palette, palette_of
from ctxchat.ui.textual_internals import forget_rendered_lines

Draw = Callable[[Palette, int], list[Line]]


class LineWidget(Widget):
    """A widget that draws its own lines, and repaints only those that changed."""

    auto_links = False  # Text that can be clicked keeps its own style.
    _in_view: list[Line] | None = None
    _drawn_for: tuple[Palette, Style, int, int] | None = None
    _stale = False

    @property
    def palette(self) -> Palette:
        return palette_of(self.app.current_theme)

    def rows_in_view(self, palette: Palette) -> list[Line]:
        raise NotImplementedError

    def redraw(self) -> None:
        self._stale = True
        self.check_idle()

    def on_focus(self) -> None:
        self.redraw()

    def on_blur(self) -> None:
        self.redraw()

    def on_idle(self) -> None:
        old = self._in_view
        if self._stale and old is not None and self.size:
            new = self._in_view = self.rows_in_view(self.palette)
            self._stale = False
            rows = range(max(len(old), len(new)))
            changed = [y for y in rows if old[y : y + 1] != new[y : y + 1]]
            if changed:
                self.refresh(*(Region(0, y, self.size.width, 1) for y in changed))

    def render_lines(self, crop: Region) -> list[Strip]:
        # Each of these is slow to look up, so not once for every line.
        drawn_for = (self.palette, self.rich_style, *self.size)
        if drawn_for == self._drawn_for:
            # Textual may render rows that it does not paint, so a change still asks for a repaint.
            self.on_idle()
        if drawn_for != self._drawn_for or self._stale:
            rows = self.rows_in_view(drawn_for[0])
            if drawn_for != self._drawn_for or rows != self._in_view:
                forget_rendered_lines(self)
                if crop.size != self.outer_size:
                    self.refresh()
            self._in_view, self._drawn_for, self._stale = rows, drawn_for, False
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        if self._in_view is None or self._drawn_for is None:
            return Strip.blank(self.size.width)
        _, base, width, _ = self._drawn_for
        line = Segment.adjust_line_length(self._in_view[y] if y < len(self._in_view) else [], width)
        return Strip([Segment(s.text, base + s.style) for s in line], width)


def prose(text: str) -> Draw:
    return lambda palette, width: paragraph(text, None, width) if text else []


class LineView(LineWidget):
    """A few lines that a function draws. Unlike `Static`, a redraw causes no new layout."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "LineView { height: auto; }"

    def __init__(
        self, draw: Draw | None = None, *, id: str | None = None, classes: str = ""
    ) -> None:
        super().__init__(id=id, classes=classes)
        self._draw = draw or prose("")
        self._drawn: tuple[Palette, int, list[Line]] | None = None

    @property
    def text(self) -> str:
        """What is shown, on one line."""
        lines = self._lines(self.size.width or 80)
        return " ".join("".join(s.text for s in line).strip() for line in lines)

    def show(self, draw: Draw) -> None:
        before, self._draw, self._drawn = self._drawn, draw, None
        if before is None or len(self._lines(before[1])) != len(before[2]):
            self.refresh(layout=True)
        self.redraw()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._lines(width))

    def rows_in_view(self, palette: Palette) -> list[Line]:
        return self._lines(self.size.width)

    def _lines(self, width: int) -> list[Line]:
        palette = self.palette
        if not self._drawn or self._drawn[:2] != (palette, width):
            self._drawn = palette, width, self._draw(palette, max(width, 8))
        return self._drawn[2]
