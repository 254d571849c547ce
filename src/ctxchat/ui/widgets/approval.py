"""The box above the composer that asks whether a tool may run.

It never takes the focus by itself, so that nothing typed for the composer can answer it.
"""

import json
import time
from itertools import islice
from typing import Any

from rich.segment import Segment
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.geometry import Size

from ctxchat.chat.tools import Approval, Decision
from ctxchat.core.display import one_line
from ctxchat.core.tools import arguments_of
from ctxchat.ui.keys import Keymap
from ctxchat.ui.text.code import json_segments
from ctxchat.ui.text.lines import Line, paragraph, spread, wrap
from ctxchat.ui.text.palette import BOLD, Palette
from ctxchat.ui.widgets.bars import key_hints
from ctxchat.ui.widgets.line_view import LineView
from ctxchat.ui.widgets.pager import LinePosition
from ctxchat.ui.widgets.text_view import TextView

ANSWERS = {"allow": "once", "always": "always in this chat", "refuse": "no"}
MAY_HAVE_RUN = "! This same call was interrupted before, so it may already have run."


class _Arguments(TextView):
    """As tall as its text, up to a quarter of the terminal."""

    GUTTER = 0
    FOCUS_ON_CLICK = True
    overflows = False

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        most, palette = max(viewport.height // 4, 2), self.palette
        parts = (part for item in range(self.item_count()) for part in self.parts_of(item))
        lines = (line for part in parts for line in part(palette, max(width - 2, 8)))
        height = len(list(islice(lines, most + 1)))
        self.overflows = height > most
        return min(height, most)


class ApprovalBox(Vertical):
    def __init__(self, keymap: Keymap[Any], pause_s: float) -> None:
        """It takes no answer until it has been on screen for `pause_s`."""
        super().__init__()
        self.display = False
        self.approval: Approval | None = None
        self.arguments = _Arguments(json_segments, id="arguments")
        self._heading, self._answers = LineView(), LineView()
        self._keymap, self._pause_s = keymap, pause_s
        self._shown_at = self._typed_at = 0.0

    def compose(self) -> ComposeResult:
        yield from (self._heading, self.arguments, self._answers)

    def show(self, approval: Approval | None) -> None:
        if approval is not self.approval:
            self.approval, self._shown_at = approval, time.monotonic()
            self.display = approval is not None
            if approval:
                self.border_title = Content("Run this tool?")
                self._heading.show(self._heading_lines)
                self.arguments.show(_as_json(arguments_of(approval.call)))
                self.arguments.go_to(LinePosition(0))
                self.arguments.refresh(layout=True)
        if approval:
            self.call_after_refresh(self._answers.show, self._answer_line)

    def typed(self) -> None:
        """Note a change to the draft."""
        self._typed_at = time.monotonic()

    def enter(self) -> None:
        """Take the focus, unless the key that asks for it may be part of the user's typing."""
        if time.monotonic() - max(self._shown_at, self._typed_at) >= self._pause_s:
            self.screen.set_focus(self.arguments)

    def answer(self, decision: Decision) -> None:
        is_seen = time.monotonic() - self._shown_at >= self._pause_s
        if self.approval and is_seen and not self.approval.decision.done():
            self.approval.decision.set_result(decision)

    def _heading_lines(self, palette: Palette, width: int) -> list[Line]:
        if not self.approval:
            return []
        tool = self.approval.tool
        name = Segment(one_line(tool.own_name, 200), palette.accent + BOLD)
        server = Segment(f" on the server {one_line(tool.server, 200)}", palette.muted)
        lines = wrap([name, server], width)
        if self.approval.may_have_run:
            lines += paragraph(MAY_HAVE_RUN, palette.warning + BOLD, width)
        return lines

    def _answer_line(self, palette: Palette, width: int) -> list[Line]:
        line = key_hints(self._keymap, ANSWERS, palette, width)[0]
        if not self.arguments.has_focus:
            key = Segment(self._keymap.label("select"), palette.primary + BOLD)
            line = [key, Segment(", then  ", palette.muted), *line]
        more = "↑↓ there is more" if self.arguments.overflows else ""
        return [spread(line, [Segment(more, palette.warning)], width)]


def _as_json(arguments: dict[str, Any]) -> str:
    """Indented JSON in which every character that would not show is written as its escape."""
    text = json.dumps(arguments, ensure_ascii=False, indent=2)
    return "".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in text)
