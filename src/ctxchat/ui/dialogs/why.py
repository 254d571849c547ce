"""The answer to `/why`: a verdict, as many places as the screen has room for, and a choice."""

from collections.abc import Sequence

from rich.segment import Segment
from textual.app import ComposeResult

from ctxchat.context.why import Mention
from ctxchat.core.display import one_line
from ctxchat.core.words import searchable
from ctxchat.ui.dialogs.dialog import Choose, T
from ctxchat.ui.text.lines import Line, fit, paragraph, spread
from ctxchat.ui.text.palette import Palette
from ctxchat.ui.widgets.line_view import LineView
from ctxchat.ui.widgets.options import Option

FRAME_LINES = 6
"""The border, the padding and the gaps between the parts."""
MOST_PLACES = 8


def excerpt(finding: Mention) -> str:
    """The place's text, from shortly before the phrase."""
    text = finding.place.text
    at = searchable(text).find(finding.place.words[0])
    return one_line(text if at < 30 else f"…{text[at - 15 :]}", 200)


class WhyDialog(Choose[T]):
    def __init__(
        self,
        title: str,
        text: str,
        findings: Sequence[Mention],
        focus: Mention | None,
        options: Sequence[Option[T]],
    ) -> None:
        """The `focus` is shown however few places are."""
        super().__init__(title, text, options)
        self._findings, self._focus = findings, focus

    def body(self) -> ComposeResult:
        if self._findings:
            yield LineView(self._places, classes="about")
        yield from super().body()

    def _places(self, palette: Palette, width: int) -> list[Line]:
        taken = FRAME_LINES + len(paragraph(self.about, None, width)) + len(self.options)
        room = min(max((self.app.size.height - taken) // 2, 1), MOST_PLACES)
        findings, lines = self._findings, []
        first = sorted(range(len(findings)), key=lambda i: findings[i] is not self._focus)
        for finding in (findings[i] for i in sorted(first[:room])):
            fine = finding.sent and not finding.reply_is_missing
            fate = Segment(finding.fate, palette.muted if fine else palette.warning)
            lines.append(spread([Segment(one_line(finding.where), palette.primary)], [fate], width))
            lines.append(fit([Segment(f"  {excerpt(finding)}", palette.muted)], width))
        return lines
