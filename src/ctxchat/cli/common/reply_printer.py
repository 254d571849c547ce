"""Printing a reply as it streams, without the thinking that may turn out to be its start."""

import asyncio
import shutil
import sys
from contextlib import suppress

from ctxchat.cli.common.output import for_stdout
from ctxchat.cli.common.status import StatusLine
from ctxchat.core.display import without_direction_marks

PIPE_WAIT_S = 1.0
"""What went to a pipe or a file cannot be taken back, so a reply's start waits this long.

That holds for every model, since a server may list no thinking for one that thinks."""


class ReplyPrinter:
    """Text without an opening tag is known to be thinking only when its closing tag comes."""

    def __init__(self, status: StatusLine, *, expects_thinking: bool) -> None:
        self._status = status
        self._terminal = sys.stdout.isatty()
        self._expects_thinking = expects_thinking
        self._holding = expects_thinking or not self._terminal
        self._timer: asyncio.TimerHandle | None = None
        self._text = self._printed = ""

    def show(self, text: str, *, may_be_thinking: bool) -> None:
        """`text` is the whole reply so far. It is held back only if it `may_be_thinking`."""
        self._text = text
        if not text.startswith(self._printed):
            self._take_back()
        if not (may_be_thinking and self._holding):
            self._print()
        elif text and not (self._timer or self._expects_thinking):
            self._timer = asyncio.get_running_loop().call_later(PIPE_WAIT_S, self._stop_holding)

    def close(self) -> None:
        """Print what is held, and end the line. Another reply may follow."""
        if self._timer:
            self._timer.cancel()
        self._print()
        if self._printed and not self._printed.endswith("\n"):
            print(flush=True)
        self._holding = self._expects_thinking or not self._terminal
        self._timer = None
        self._text = self._printed = ""

    def _stop_holding(self) -> None:
        self._holding = False
        with suppress(OSError):  # The next piece meets the same fault, and ends the turn.
            self._print()

    def _print(self) -> None:
        if new := self._text[len(self._printed) :]:
            self._status.clear()
            print(self._shown(new), end="", flush=True)
            self._printed = self._text

    def _shown(self, text: str) -> str:
        return for_stdout(without_direction_marks(text) if self._terminal else text)

    def _take_back(self) -> None:
        from rich.cells import cell_len

        columns, height = shutil.get_terminal_size()
        lines = self._shown(self._printed).expandtabs().split("\n")
        rows = sum(max(cell_len(line) - 1, 0) // columns + 1 for line in lines)
        self._printed = ""
        if self._terminal and rows <= height:
            print("\r" + "\x1b[A" * (rows - 1) + "\x1b[J", end="", flush=True)
        else:
            print(flush=True)
            self._status.say("The text so far was the model's thinking. Its answer follows.")
