"""A theme's colours as the styles that lines are drawn with."""

from dataclasses import dataclass

from rich.style import Style
from textual.color import Color
from textual.theme import Theme

BOLD = Style(bold=True)
ITALIC = Style(italic=True)


@dataclass(frozen=True, eq=False)
class Ink:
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
    """This and the next are backgrounds."""
    chosen: Style


_inks: dict[str, tuple[Theme, Ink]] = {}


def ink_of(theme: Theme) -> Ink:
    """The same object for the same theme, so that it can key a cache."""
    if theme.name not in _inks or _inks[theme.name][0] is not theme:
        _inks[theme.name] = theme, _mix(theme)
    return _inks[theme.name][1]


def _mix(theme: Theme) -> Ink:
    chosen = Color.parse(theme.surface or "black").blend(Color.parse(theme.primary), 0.2)
    return Ink(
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
