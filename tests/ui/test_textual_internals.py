"""The repairs to Textual's input parser, and that no other module uses its private names."""

import ast
import asyncio
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from textual import constants, events

from ctxchat.config.file import load_config
from ctxchat.core.paths import Paths
from ctxchat.ui import textual_internals
from ctxchat.ui.dialogs.dialog import Choose
from ctxchat.ui.textual_internals import InputParser, use_kitty_keyboard
from ctxchat.ui.widgets.options import Option
from tests.driver import running

START, END = "\x1b[200~", "\x1b[201~"
CODES = ["\x1b", "\x1b[31m", "\x1b[A", "\x1b[I", "\x1b[201", START, "\x1b[48;9;9;9;9t", "\r", "a"]


def parsed(text, read_size):
    parser = InputParser()
    reads = (text[at : at + read_size] for at in range(0, len(text), read_size))
    return [event for data in reads for event in parser.feed(data)]


def described(event):
    return ("paste", event.text) if isinstance(event, events.Paste) else event.key


@settings(max_examples=150, derandomize=True)
@given(st.lists(st.sampled_from(CODES)).map("".join), st.integers(1, 40))
def test_a_paste_is_one_event_whatever_it_holds_and_however_it_arrives(text, read_size):
    found = parsed(f"x{START}{text}{END}\x1b[A{START}again{END}\r", read_size)
    assert [*map(described, found)] == ["x", ("paste", text), "up", ("paste", "again"), "enter"]


@pytest.mark.parametrize("read_size", [1, 7, 4096])
@pytest.mark.parametrize("text", ["我", "我今天想去", "我今天想去北京" * 100])
def test_an_input_methods_text_arrives_at_any_length(text, read_size):
    report = f"\x1b[32;;{':'.join(str(ord(character)) for character in text)}u"
    found = parsed(report + "1:2", read_size)
    assert "".join(event.character for event in found) == text + "1:2"


@pytest.mark.parametrize("character", "\u3000\u00a0\u200c\u200d\uf8ff")
def test_an_invisible_character_is_text_with_or_without_the_kitty_protocol(character):
    found = parsed(f"{character} \x1b[32;;{ord(character)}u\t", 4096)
    assert [*map(described, found)] == [("paste", character), "space", ("paste", character), "tab"]


@pytest.mark.parametrize("key", ["13;", "13;2", "9;", "0;"])
def test_text_that_enter_or_tab_commits_is_text_and_not_that_key(key):
    found = parsed(f"\x1b[{key};25105:97u\x1b[13u\x1b[13;;13u", 4096)
    assert [event.key for event in found] == ["我", "a", "enter", "enter"]
    assert [event.character for event in found[:2]] == ["我", "a"]


@pytest.mark.parametrize("report", ["32;;55296", "32;;1114112", "99999999999999"])
def test_a_code_point_that_is_no_character_becomes_a_replacement_mark(report):
    assert [event.character for event in parsed(f"\x1b[{report}ua", 4096)] == ["\ufffd", "a"]


@pytest.mark.parametrize(
    ("codes", "key"), [("\x1b\r", "alt+enter"), ("\x1b[27;2;13~", "shift+enter")]
)
def test_a_modified_enter_is_not_enter_without_the_kitty_protocol(codes, key):
    assert [*map(described, parsed(f"{codes}\x1b[A\r", 4096))] == [key, "up", "enter"]


def test_other_reports_are_left_to_textual():
    resize, click, key = parsed("\x1b[48;24;80:1;480;800t\x1b[<0;1;1M\x1b[13;2u", 1)
    assert resize.size == (80, 24) and isinstance(click, events.MouseDown)
    assert key.key == "shift+enter"


@pytest.mark.parametrize(
    ("terminal", "line", "used"),
    [
        ("", "", True),
        ("", "kitty_keyboard = false", False),
        ("iTerm2", "", False),
        ("iTerm2", "kitty_keyboard = true", True),
    ],
)
def test_the_config_overrides_the_choice_of_protocol(monkeypatch, home, terminal, line, used):
    monkeypatch.setattr(constants, "DISABLE_KITTY_KEY", False)
    monkeypatch.delenv("TERM_PROGRAM", raising=False)
    monkeypatch.setenv("LC_TERMINAL", terminal)
    home.mkdir()
    (home / "config.toml").write_text(line)
    use_kitty_keyboard(load_config(Paths.find()).kitty_keyboard)
    assert constants.DISABLE_KITTY_KEY is not used


def test_no_other_module_imports_from_textuals_private_modules():
    own = Path(textual_internals.__file__)
    importers = {
        file
        for file in own.parent.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("textual")
        if "._" in node.module or any(alias.name.startswith("_") for alias in node.names)
    }
    assert importers == {own}


async def test_the_app_may_end_while_a_dialog_is_opening(config):
    async with running(config) as ui:
        opened = ui.app.push_screen(Choose("Sure?", "", [Option(True, "Yes")]))
        ui.app.exit()
        await opened
    assert ui.app.exit_status == 0


async def test_a_command_may_ask_just_as_the_app_ends(config):
    answers = []

    async def ask_at_the_end():
        while ui.app.is_running:
            await asyncio.sleep(0)
        answers.append(await ui.app.chat.ask(Choose("Sure?", "", [Option(True, "Yes")])))

    async with running(config) as ui:
        ui.app.chat.screen.run_worker(ask_at_the_end())
        await asyncio.sleep(0.01)
    assert answers == [None]
