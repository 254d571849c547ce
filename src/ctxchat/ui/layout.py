"""Where the panel goes: beside a screen's main widget, or in its place in a narrow terminal."""

from collections.abc import Callable

from textual.widget import Widget

from ctxchat.ui.panel.panel import Panel

SIDE_BY_SIDE_COLUMNS = 96


class PanelLayout:
    def __init__(self, main: Widget, panel: Panel, changed: Callable[[], None]) -> None:
        self._main, self._panel, self._changed = main, panel, changed
        self._wanted = {"wide": True, "narrow": False}

    @property
    def _shape(self) -> str:
        return "wide" if self._main.app.size.width >= SIDE_BY_SIDE_COLUMNS else "narrow"

    def show_panel(self, on: bool) -> None:
        self._wanted[self._shape] = on
        self.arrange()

    def uncover_main(self) -> None:
        """Also in a wide terminal, so that narrowing it does not hide what has the focus."""
        if self._wanted["narrow"]:
            self._wanted["narrow"] = False
            self.arrange()

    def arrange(self) -> None:
        narrow, shown = self._shape == "narrow", self._wanted[self._shape]
        self._main.screen.set_class(narrow, "narrow")
        self._main.display = not (narrow and shown)
        self._panel.display, self._panel.strip.display = shown, narrow or not shown
        self._changed()
