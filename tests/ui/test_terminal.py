"""The real command in a pseudo-terminal: what it writes there, and what outlives it."""

import json
import re
import signal
import sys
import time
from pathlib import Path

import pytest

from harness.chats import COMMAND, run
from tests.scripted import MODEL

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
INPUT = Path(__file__).with_name("input")
INVISIBLE = (INPUT / "keys-invisible.bin").read_bytes()


@pytest.fixture
def terminal(scripted):
    from harness.terminal import Terminal

    command = [*COMMAND, "--chat", "t", "--model", MODEL, "--host", scripted.url]
    with Terminal(command, {}) as started:
        started.when("tokens, exact")
        yield started


def stored():
    return json.loads(run("export", "t", "--format", "json").stdout)


@pytest.mark.parametrize("name", ["SIGKILL", "SIGHUP", "SIGTERM"])
def test_the_message_the_reply_and_the_draft_outlive_the_process(terminal, scripted, name):
    scripted.hold("So far, so good")
    terminal.type("Hello\r")
    terminal.when("So far,")
    terminal.type("next thought")
    terminal.when("│ next thought")
    end = time.monotonic() + 30
    while "next thought" not in (text := json.dumps(stored())) or "So far," not in text:
        assert time.monotonic() < end
    terminal.process.send_signal(getattr(signal, name))
    terminal.process.wait(30)
    chat = stored()
    assert [message["content"] for message in chat["messages"]] == ["Hello", "So far, "]
    assert "next thought" in json.dumps(chat)


def test_the_app_ends_when_its_terminal_goes_without_a_hang_up_signal(terminal):
    terminal.vanish()
    assert terminal.process.wait(30) == 128 + signal.SIGHUP


def test_a_replys_codes_never_reach_the_terminal_and_quitting_is_clean(terminal, scripted):
    scripted.say("\x1b]0;retitled\x07 \x1b[2J `\x1b[31m` the end")
    terminal.type("Hello\r")
    terminal.when("␛]0;retitled␇ ␛[2J ␛[31m the end")
    terminal.type("\x11")
    assert terminal.process.wait(30) == 0
    terminal.quiet(0.1)
    assert "Traceback" not in terminal.text


@pytest.mark.parametrize(
    ("keys", "draft"),
    [
        (
            b"\x1b[200~Why?\r\x1b[31mFAILED\x1b[0m a.py\rThanks\x1b[201~",
            "Why?\n\x1b[31mFAILED\x1b[0m a.py\nThanks",
        ),
        (b"caf\xe9 \x1b[200~th\xe9\x1b[201~ \xff", "caf\ufffd th\ufffd \ufffd"),
        ((INPUT / "keys-ime-five.bin").read_bytes(), "我今天想去"),
        (INVISIBLE, INVISIBLE.decode()),
    ],
    ids=["codes in a paste", "not UTF-8", "input method", "invisible characters"],
)
def test_input_becomes_one_draft_that_only_enter_sends(terminal, scripted, keys, draft):
    terminal.type(keys + b" over\r")
    terminal.when("Noted.")
    (request,) = scripted.replies
    assert json.loads(request)["messages"][-1]["content"] == draft + " over"
    terminal.type("\x11")
    assert terminal.process.wait(30) == 0


def test_keys_in_one_burst_act_as_when_typed_slowly(terminal):
    terminal.type("Hex\x7fllo\r")
    terminal.when("Noted.", "tokens/s")
    terminal.type("\t\x1b[Ap")
    terminal.when("Pinned: Hello")


def test_iterm2_is_not_asked_for_the_kitty_protocol(scripted):
    from harness.terminal import Terminal

    command, output = [*COMMAND, "--model", MODEL, "--host", scripted.url], b""
    with Terminal(command, {"TERM_PROGRAM": "iTerm.app"}) as terminal:
        while b"Write a message" not in output:
            output += terminal.chunks.get(timeout=60)[1]
    assert not re.search(rb"\x1b\[>\d+u", output)


def test_a_crash_while_reading_input_exits_with_status_1(scripted):
    from harness.terminal import Terminal

    program = (
        "from ctxchat.cli.main import main; from ctxchat.ui.textual_internals import InputParser;"
        "InputParser.feed = lambda self, data: 1 / 0; main()"
    )
    command = [sys.executable, "-c", program, "--model", MODEL, "--host", scripted.url]
    with Terminal(command, {}) as terminal:
        terminal.when("tokens, exact")
        terminal.type("x")
        assert terminal.process.wait(30) == 1
