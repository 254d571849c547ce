"""The status line and the tables, on a terminal and in a pipe."""

import asyncio
import sys

import pytest

from ctxchat.cli.common.status import StatusLine
from ctxchat.models.events import Activity, Busy, Notice

NAME = "[bold]x[/bold] :smile: \x1b[31m " + "long " * 18 + "end"


async def stderr_with(capsys, wanted):
    seen = ""
    async with asyncio.timeout(20):
        while wanted not in seen:
            await asyncio.sleep(0.005)
            seen += capsys.readouterr().err
    return seen


@pytest.fixture
def terminal(monkeypatch):
    """Has a captured stream pass for a terminal of 80 columns."""
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")
    return lambda stream: monkeypatch.setattr(stream, "isatty", lambda: True)


async def test_a_log_gets_a_plain_line_for_a_long_wait_and_none_for_a_short_one(capsys):
    status = StatusLine(after_s=0.001)
    status.on_event(Busy("a", Activity("connecting")))
    status.on_event(Busy("a", Activity("loading")))
    seen = await stderr_with(capsys, "\n")
    status.on_event(Notice("a", "[/x] \x1b[2J"))
    status.close()
    assert seen.startswith("ctxchat: loading the model") and "\x1b" not in seen
    assert capsys.readouterr().err == "ctxchat: [/x] ␛[2J\n"


async def test_a_spinner_leaves_stdout_alone_and_gives_the_cursor_back(capsys, terminal):
    terminal(sys.stderr)
    status = StatusLine(after_s=0.001)
    status.on_event(Busy("a", Activity("loading")))
    assert "\x1b[?25l" in await stderr_with(capsys, "loading the model")
    print("the reply")
    status.close()
    out, err = capsys.readouterr()
    assert out == "the reply\n" and "\x1b[?25h" in err


def test_a_table_is_whole_lines_in_a_pipe_and_fits_a_terminal(cli, terminal):
    assert cli("ask", "--chat", NAME, "Hello").status == 0
    for command in (["list"], ["search", "hello"]):
        (line,) = cli(*command).out.splitlines()
        assert NAME.replace("\x1b", "␛") in line
    terminal(sys.stdout)
    heading, *lines = cli("list").out.splitlines()
    assert "last used" in heading and "[bold]x[/bold]" in lines[0] and "end" in lines[-1]
    assert all(len(line) <= 80 for line in lines)
