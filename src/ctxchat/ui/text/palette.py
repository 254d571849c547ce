"""A theme's colours as the styles that lines are drawn with."""

from dataclasses import dataclass

from rich.style import Style
from textual.color import Color
from textual.theme import Theme

BOLD = Style(bold=True)
ITALIC = Style(italic=True)


@dataclass(frozen=True, eq=False)
class Palette:
    text: Style
    strong: Style
    muted: Style
    faint: Style
    primary: Style
    secondary: Style
    accent: Style
    success: Style
    warning: Style
    error: Style
    raised: Style
    """The background of code and of the user's messages."""
    chosen: Style
    """The background of the row under a list's cursor."""


_palettes: dict[str, tuple[Theme, Palette]] = {}


def palette_of(theme: Theme) -> Palette:
    """A theme's palette. It is the same object each time, so that it can key a cache."""
    if theme.name not in _palettes or _palettes[theme.name][0] is not theme:
        _palettes[theme.name] = theme, _mix(theme)
    return _palettes[theme.name][1]


def _mix(theme: Theme) -> Palette:
    chosen = Color.parse(theme.surface or "black").blend(Color.parse(theme.primary), 0.2)
    return Palette(
        text=Style(color=theme.foreground),
        strong=Style(color=theme.foreground, bold=True),
        muted=Style(color=theme.variables.get("muted")),
        faint=Style(color=theme.variables.get("line")),
        primary=Style(color=theme.primary),
        secondary=Style(color=theme.secondary),
        accent=Style(color=theme.accent),
        success=Style(color=theme.success),
        warning=Style(color=theme.warning),
        error=Style(color=theme.error),
        raised=Style(bgcolor=theme.surface),
        chosen=Style(bgcolor=chosen.hex6),
    )
