"""The base of the widgets that draw their own lines. It repaints only the rows that changed."""

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from ctxchat.ui.text.lines import Line
from ctxchat.ui.text.palette import Palette, palette_of
from ctxchat.ui.textual_internals import forget_rendered_lines


class LineWidget(Widget):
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
