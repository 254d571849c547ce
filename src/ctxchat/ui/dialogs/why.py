"""The dialogs of `/why`: the question, and the answer with the places that hold the phrase."""

from collections.abc import Awaitable, Callable, Sequence

from rich.segment import Segment
from textual.app import ComposeResult
from textual.content import Content

from ctxchat.context.mentions import Mention
from ctxchat.context.why import Why
from ctxchat.core.display import one_line
from ctxchat.core.words import searchable
from ctxchat.ui.dialogs.dialog import Ask, Choose, T
from ctxchat.ui.text.lines import Line, fit, hang, paragraph, spread
from ctxchat.ui.text.palette import BOLD, Palette
from ctxchat.ui.widgets.line_view import LineView
from ctxchat.ui.widgets.options import Option

FRAME_LINES = 6
"""The border, the padding and the gaps between the parts."""
MAX_PLACES = 8
Choice = Option[Callable[[], Awaitable[None]] | None]
"""An option, with what it does."""


def ask_phrase() -> Ask:
    return Ask("Why did it forget?", "A word or phrase that it missed:")


def excerpt(mention: Mention) -> str:
    """The place's text, from shortly before the phrase."""
    text = mention.place.text
    at = searchable(text).find(mention.place.words[0])
    return one_line(text if at < 30 else f"…{text[at - 15 :]}", 200)


class WhyDialog(Choose[T]):
    """A verdict, as many places as the screen has room for, and a choice of remedies."""

    def __init__(self, title: str, answer: Why, options: Sequence[Option[T]], hint: str) -> None:
        super().__init__(title, "" if answer.checks else answer.text, options)
        self.answer = answer
        if hint:
            self.box.border_subtitle = Content(f"{hint} · Esc closes")

    def body(self) -> ComposeResult:
        if self.answer.checks:
            yield LineView(self._checks, classes="about")
        if self.answer.findings:
            yield LineView(self._places, classes="about")
        yield from super().body()

    def _checks(self, palette: Palette, width: int) -> list[Line]:
        checks = self.answer.checks or {}
        indent, lines = max(map(len, checks), default=0) + 2, []
        for heading, text in checks.items():
            first = Segment(heading.ljust(indent), palette.secondary + BOLD)
            lines += hang(first, Segment(" " * indent), paragraph(text, None, width - indent))
        return lines

    def _places(self, palette: Palette, width: int) -> list[Line]:
        """If there is room for only one place, it is the answer's focus."""
        above = self._checks(palette, width) or paragraph(self.about, None, width)
        taken = FRAME_LINES + len(above) + len(self.options)
        room = min(
            max((self.app.size.height - taken) // 2, 0 if self.answer.checks else 1), MAX_PLACES
        )
        mentions, lines = self.answer.findings, []
        first = sorted(range(len(mentions)), key=lambda i: mentions[i] is not self.answer.focus)
        for mention in (mentions[i] for i in sorted(first[:room])):
            fate = Segment(mention.fate, palette.warning if mention.is_missing else palette.muted)
            lines += place_lines(mention.where, fate, excerpt(mention), palette, width)
        return lines


def place_lines(where: str, fate: Segment, text: str, palette: Palette, width: int) -> list[Line]:
    return [
        spread([Segment(one_line(where), palette.primary)], [fate], width),
        fit([Segment(f"  {text}", palette.muted)], width),
    ]
