"""The completions for a slash command or an `@path`, shown above the composer."""

from rich.segment import Segment

from ctxchat.ui.slash import Completion
from ctxchat.ui.text.lines import Line, cells, fit, spread
from ctxchat.ui.text.palette import Palette
from ctxchat.ui.widgets.row_list import RowList

MAX_ROWS = 7


class Menu(RowList, can_focus=False):
    # With Textual's OptionList, typing "/" measured 75 ms of CPU, against 34 ms with this.
    def __init__(self) -> None:
        super().__init__()
        self.completions: list[Completion] = []
        self.moved = False
        """The user has picked a row with the arrow keys."""
        self.display = False

    @property
    def current(self) -> Completion:
        return self.completions[self.cursor]

    @property
    def in_message(self) -> bool:
        return bool(self.completions) and self.current.in_message

    def offer(self, completions: list[Completion]) -> None:
        if completions != self.completions:
            self.completions, self.moved = completions, False
            self.display = bool(completions)
            self.styles.height = min(len(completions), MAX_ROWS)
            self.show(len(completions), self._row, cursor=0)

    def step(self, by: int) -> None:
        self.moved = True
        self.action_move((self.cursor + by) % self.count - self.cursor)

    def _row(self, index: int, palette: Palette, width: int) -> Line:
        completion = self.completions[index]
        label = [Segment(completion.label, palette.primary)]
        left = [*fit(label, max(cells(label) + 2, 24)), Segment(completion.about, palette.muted)]
        return spread(left, [Segment(completion.key, palette.muted)], width)
