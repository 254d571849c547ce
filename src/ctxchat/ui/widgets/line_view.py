"""A few lines that a function draws. Unlike `Static`, a redraw causes no new layout."""

from collections.abc import Callable

from textual.geometry import Size

from ctxchat.ui.text.lines import Line, paragraph
from ctxchat.ui.text.palette import Palette
from ctxchat.ui.widgets.line_widget import LineWidget

Draw = Callable[[Palette, int], list[Line]]


def prose(text: str) -> Draw:
    return lambda palette, width: paragraph(text, None, width) if text else []


class LineView(LineWidget):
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
