"""`@path`, `/attach` and `/detach`, as the user meets them."""

from pathlib import Path

import pytest

from ctxchat.ui.mentions import mentions
from tests.driver import SMALL, running, said


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a/utils.py", "b/utils.py", "b/my notes.txt"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(f"first of {name}\nsecond of {name}\n")


def attached(ui):
    return [file.name for file in ui.plan.context.draft.attachments]


async def type_keys(ui, text):
    """Press each `@`, and paste what lies between, which is quicker."""
    first, *others = text.split("@")
    await ui.type(first)
    for other in others:
        await ui.press("@")
        await ui.type(other)


async def test_a_pasted_mention_stays_text_until_it_is_typed(config, scripted):
    Path(".env").write_text("KEY=telltale")
    async with running(config, chat="c") as ui:
        await ui.type("curl --data-binary @.env")
        await ui.press(",", "enter")
        await ui.answered()
        assert said(scripted.replies[-1]) == "curl --data-binary @.env,"
        await ui.press("up")
        assert "@.env" in ui.draft and attached(ui) == []
        await ui.press("!")
        await ui.chat.drafts.save()
    async with running(config, chat="c") as ui:
        assert "@.env" in ui.draft and attached(ui) == []
        ui.chat.composer.set_value("")
        await type_keys(ui, "See @.env")
        assert attached(ui) == [".env"]


def test_addresses_and_code_are_not_mentions():
    text = 'me@a.org `@b` @ @. ```\n@c\n```\n@cache\n@d.e(1)\ndef f(): (@g) 看@h，@"i j"'
    assert mentions(text) == ["g)", "h", "i j"]


async def test_a_mention_is_completed_counted_and_sent_as_shown(config, scripted):
    async with running(config) as ui:
        await type_keys(ui, "Is @nobody in @a/utils.py:2, or in @b/m")
        await ui.press("tab")
        assert ui.draft.endswith('@"b/my notes.txt" ')
        assert attached(ui) == ["a/utils.py:2-2", "b/my notes.txt"]
        shown = ui.request
        Path("b/my notes.txt").write_text("changed")
        await ui.press("enter")
        await ui.answered()
        assert said(scripted.replies[-1]) == shown and not ui.chat.composer.draft.attachments


async def test_enter_sends_past_the_menu_and_the_file_goes_with_its_word(config, scripted):
    async with running(config) as ui:
        await type_keys(ui, "See @a/utils.py")
        assert attached(ui) == ["a/utils.py"]
        await ui.press("backspace")
        assert attached(ui) == [] and ui.chat.menu.completions and "See" in ui.request
        await ui.press("enter")
        await ui.answered()
        assert said(scripted.replies[-1]) == "See @a/utils.p"


async def test_enter_waits_for_a_file_that_is_not_read_yet(config, scripted):
    async with running(config) as ui:
        ui.chat.composer.set_value("See @a/utils.py")
        ui.chat.perform(ui.chat.keymap.actions["send"])
        await ui.settle()
        assert "Nothing was sent" in ui.notice and not ui.messages
        assert attached(ui) == ["a/utils.py"]


async def test_a_draft_that_comes_back_still_loses_the_file_with_its_word(config):
    Path("big").write_text("word after word\n" * 9000)
    async with running(config, settings={"strategy": "full"}) as ui:
        await type_keys(ui, "See @big")
        await ui.press("enter")
        await ui.until(lambda: ui.draft and not ui.chat.busy)
        await ui.press("escape")
        assert attached(ui) == ["big"]
        await ui.press("backspace")
        assert attached(ui) == []


async def test_attach_takes_several_paths_a_url_and_an_encoding(config):
    Path("ru").write_bytes("Привет".encode("cp1251"))
    async with running(config) as ui:
        await ui.enter(f"/attach a/utils.py {Path('b/my notes.txt').absolute().as_uri()}")
        await ui.enter("/attach b/my notes.txt:1-1")
        await ui.enter("/attach ru --encoding cp1251")
        assert attached(ui) == ["a/utils.py", "b/my notes.txt", "b/my notes.txt:1-1", "ru"]
        assert "Привет" in ui.request and "ru as cp1251" in ui.notice


async def test_hundreds_of_files(config):
    for number in range(200):
        Path(f"a/{number}").write_text("x")
    async with running(config, SMALL, attach=("a", "b"), settings={"strategy": "full"}) as ui:
        await ui.see("+ 203 files")
        await ui.enter("/detach b")
        await ui.enter("/detach *.py")
        assert len(attached(ui)) == 200
        await ui.send("Read them")
        await ui.see("197 more files")
