"""Keys that arrive in a burst, and files that are dropped on the terminal."""

import shlex
from dataclasses import replace

import pytest

from ctxchat.ui.commands.dropped import paths_in
from ctxchat.ui.textual_internals import InputParser
from harness.chats import small_talk
from tests.driver import PATIENCE, SMALL, running, said, seed

UP, PAGE_UP, LEFT, BACKSPACE = "\x1b[A", "\x1b[5~", "\x1b[D", "\x7f"
ESC = "\x1b[27u"
CTRL_N, CTRL_O, CTRL_P, CTRL_R = "\x0e", "\x0f", "\x10", "\x12"


@pytest.fixture
def config(config):
    return replace(config, delays=replace(config.delays, type_ahead=PATIENCE * 2))


async def burst(ui, text):
    for event in InputParser().feed(text):
        ui.app.post_message(event)
    await ui.settle()


async def test_keys_in_a_burst_act_as_when_typed_slowly(config):
    await seed(small_talk(3), "other")
    await seed(small_talk(2))
    async with running(config, SMALL, chat="test") as ui:
        await burst(ui, f"{CTRL_O}\t{UP}p{ESC}abx{BACKSPACE}d{LEFT}c")
        assert [m.pinned for m in ui.messages] == [False, False, True, False]
        assert ui.draft == "abcd"
        await burst(ui, f"{CTRL_R}other\r\te!")
        assert ui.session.chat.name == "other" and ui.draft == ui.texts[-2] + "!"
        await burst(ui, f"{CTRL_N}{CTRL_P}rename\rFresh\rhello")
        assert (ui.session.chat.name, ui.draft, ui.dialog) == ("Fresh", "hello", None)
        await burst(ui, f"{CTRL_R}{PAGE_UP}nothing like it{PAGE_UP}{ESC}!")
        assert ui.draft == "hello!"


async def test_keys_do_not_wait_for_a_model(config, scripted):
    await seed(small_talk(1))
    held = scripted.hold("So far, so good")
    async with running(config, chat="test") as ui:
        await burst(ui, "\trmeanwhile")
        assert ui.draft == "meanwhile" and ui.session.replying
        held.set()


@pytest.fixture
def files(tmp_path):
    found = [tmp_path / "my notes.txt", tmp_path / "it's 会议.md"]
    for file in found:
        file.write_text(f"Inside {file.name}", "utf-8")
    return found


def test_each_terminals_way_of_writing_dropped_files(files):
    first, second = paths = list(map(str, files))
    urls = [file.as_uri() for file in files]
    assert paths_in(f"{second} ") == [second] and paths_in(f'"{first}"') == [first]
    assert paths_in(shlex.join(paths)) == paths_in("\n".join(paths)) == paths
    assert paths_in(" ".join(urls)) == paths_in("\r\n".join(urls) + "\r\n") == urls


def test_other_text_is_no_dropped_file(files, monkeypatch):
    monkeypatch.chdir(folder := files[0].parent)
    texts = ["", "/", "/usr", "my notes.txt", f"see {files[0]}", f"{folder}/*", f"{folder}/none"]
    assert not any(map(paths_in, [*texts, "file://", "/a/\0", "/a/" + "b" * 5000, "/a/b'"]))


async def test_a_dropped_file_is_offered(config, scripted, files):
    async with running(config) as ui:
        await burst(ui, f"Read \x1b[200~{files[0].as_uri()}\x1b[201~\rthis\r")
        await ui.answered()
        assert "Inside my notes.txt" in said(scripted.replies[-1]) and ui.texts[0] == "Read this"

        await burst(ui, f"\x1b[200~{files[0]}\x1b[201~{ESC}\r")
        await ui.answered()
        assert ui.texts[2] == str(files[0]) and not ui.messages[2].attachments

        await burst(ui, f"/attach \x1b[200~{files[0].as_uri()}\x1b[201~\r")
        await burst(ui, f'"{files[1]}"\r')
        assert ui.dialog == "Attach this?"
        await burst(ui, "a")
        assert len(ui.chat.composer.attachments) == 2 and ui.draft == ""


async def test_undoing_a_paste_that_made_the_composer_scroll(config):
    async with running(config, SMALL) as ui:
        await ui.type("line\n" * 30)
        await ui.press("ctrl+z")
        assert ui.draft == ""
        await ui.press("ctrl+y")
        assert ui.draft == "line\n" * 30


async def test_an_address_is_copied_if_no_browser_can_be_started(config, monkeypatch, clipboard):
    monkeypatch.setattr("sys.executable", "/no/such/python")
    async with running(config, SMALL) as ui:
        await ui.enter("/open https://example.org/a")
        assert clipboard == ["https://example.org/a"]
