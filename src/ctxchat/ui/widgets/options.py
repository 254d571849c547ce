"""The list of options in a dialog: Textual's `OptionList`, with each row laid out in columns."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Generic, TypeVar

from rich.cells import cell_len
from rich.segment import Segment
from textual.css.styles import RulesMap
from textual.strip import Strip
from textual.style import Style
from textual.visual import RenderOptions, Visual
from textual.widgets import OptionList

from ctxchat.ui.text.lines import Line, fit, spread
from ctxchat.ui.text.palette import BOLD, palette_of

T = TypeVar("T")


@dataclass(frozen=True)
class Option(Generic[T]):
    value: T
    label: str
    about: str = ""
    key: str = ""
    """The key that chooses it at once."""
    _: KW_ONLY
    aside: str = ""
    """Shown at the right edge, as a warning if `warns`."""
    warns: bool = False


class _Row(Visual):
    """Drawn only when in view. Rows of `Content` are all measured: 149 ms for 10,000, not 36."""

    def __init__(self, draw: Callable[[int], Line]) -> None:
        self._draw = draw

    def render_strips(
        self, width: int, height: int | None, style: Style, options: RenderOptions
    ) -> list[Strip]:
        return [Strip(Segment.apply_style(self._draw(width), style.rich_style))]

    def get_optimal_width(self, rules: RulesMap, container_width: int) -> int:
        return container_width

    def get_height(self, rules: RulesMap, width: int) -> int:
        return 1


class Options(OptionList, Generic[T]):
    def __init__(self) -> None:
        super().__init__(compact=True)
        self.items: Sequence[Option[T]] = ()

    def show(self, items: Sequence[Option[T]]) -> None:
        self.items = items
        described = [item for item in items if item.about]
        self._label_cells = max((cell_len(item.label) for item in described), default=0)
        self._other_cells = max((cell_len(i.about + i.aside) for i in described), default=0)
        self.set_options(_Row(partial(self._line, index)) for index in range(len(items)))
        self.action_first()

    def action_page_up(self) -> None:
        self._page(-1)

    def action_page_down(self) -> None:
        self._page(1)

    def _page(self, by: int) -> None:
        # Textual's own paging raises in a list that has not been laid out, or has no room.
        if self.highlighted is not None:
            self.highlighted = max(self.highlighted + by * max(self.size.height, 1), 0)

    def _line(self, index: int, width: int) -> Line:
        item, palette = self.items[index], palette_of(self.app.current_theme)
        cursor = Segment("› " if index == self.highlighted else "  ", palette.primary)
        key = Segment(item.key and f"{item.key}  ", palette.primary + BOLD)
        text = [Segment(item.label)]
        if item.about:
            column = min(self._label_cells, max(width // 3, width - self._other_cells - 7))
            text = [*fit(text, column), Segment(f"  {item.about}", palette.muted)]
        aside = Segment(item.aside, palette.warning if item.warns else palette.muted)
        return spread([cursor, key, *text], [aside], width - 1)
