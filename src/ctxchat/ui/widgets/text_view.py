"""A long text, wrapped and highlighted a line at a time."""

from collections.abc import Callable
from functools import lru_cache, partial

from ctxchat.ui.text.lines import Line, chunks, wrap
from ctxchat.ui.text.palette import Palette
from ctxchat.ui.widgets.line_view import Draw
from ctxchat.ui.widgets.pager import Pager

Highlight = Callable[[str, Palette], Line]


class TextView(Pager):
    GUTTER = 1

    def __init__(self, highlight: Highlight, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.text = ""
        self._highlight = highlight
        self._rows: list[str] = []

    def show(self, text: str) -> None:
        if text != self.text:
            self.text, self._rows = text, text.split("\n")
            self.redraw()

    def item_count(self) -> int:
        return len(self._rows)

    def parts_of(self, item: int) -> list[Draw]:
        return _parts(self._rows[item], self._highlight)


@lru_cache(8)
def _parts(row: str, highlight: Highlight) -> list[Draw]:
    return [partial(_highlighted, text, highlight) for text in chunks(row)]


@lru_cache(256)
def _highlighted(text: str, highlight: Highlight, palette: Palette, width: int) -> list[Line]:
    return wrap(highlight(text, palette), width)
