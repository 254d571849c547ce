"""A long text, wrapped and highlighted a line at a time."""

from collections.abc import Callable
from functools import lru_cache

from ctxchat.ui.text.lines import Line, chunks, wrap
from ctxchat.ui.text.palette import Palette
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

    def part_count(self, item: int) -> int:
        return len(_parts(self._rows[item]))

    def draw(self, item: int, part: int, palette: Palette, width: int) -> list[Line]:
        return _drawn(_parts(self._rows[item])[part], self._highlight, palette, width)


_parts = lru_cache(8)(chunks)


@lru_cache(256)
def _drawn(text: str, highlight: Highlight, palette: Palette, width: int) -> list[Line]:
    return wrap(highlight(text, palette), width)
