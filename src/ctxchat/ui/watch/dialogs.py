"""The two dialogs that only `watch` has: a message in full, and the answer to `/why`."""

from functools import partial

from rich.segment import Segment
from textual.app import ComposeResult
from textual.containers import VerticalScroll

from ctxchat.core.display import one_line
from ctxchat.ui.dialogs.dialog import Dialog
from ctxchat.ui.text.lines import Line, fit, paragraph, spread
from ctxchat.ui.text.palette import Palette
from ctxchat.ui.widgets.line_view import LineView
from ctxchat.ui.widgets.text_view import TextView
from ctxchat.watch.analysis.why import CallWhy

MOST_MENTIONS = 200
_HINT = "↑↓ scroll · Esc closes"


class Reader(Dialog[None]):
    def __init__(self, title: str, text: str) -> None:
        super().__init__(title, _HINT)
        self._text = text

    def body(self) -> ComposeResult:
        yield TextView(_plain)

    def on_mount(self) -> None:
        view = self.query_one(TextView)
        view.show(self._text)
        view.action_jump(0)


class CallWhyDialog(Dialog[None]):
    def __init__(self, title: str, answer: CallWhy) -> None:
        super().__init__(title, _HINT)
        self._answer = answer

    def body(self) -> ComposeResult:
        yield VerticalScroll(LineView(partial(_explanation, self._answer)))


def _plain(text: str, palette: Palette) -> Line:
    return [Segment(text)]


def _explanation(answer: CallWhy, palette: Palette, width: int) -> list[Line]:
    lines = paragraph(answer.text, None, width) + [[]] * bool(answer.mentions)
    for mention in answer.mentions[:MOST_MENTIONS]:
        fate = Segment(mention.fate, palette.success if mention.read else palette.error)
        lines.append(spread([Segment(mention.where, palette.primary)], [fate], width))
        lines.append(fit([Segment(f"  {one_line(mention.text, width)}", palette.muted)], width))
    if more := len(answer.mentions[MOST_MENTIONS:]):
        lines.append([Segment(f"and {more:,} more", palette.muted)])
    return lines
