"""What each release stored still opens whole, and what it offered to programs still works."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

import ctxchat
from ctxchat.cli.main import ctxchat as root_command
from ctxchat.config.file import load_config
from ctxchat.core.paths import Paths
from tests.driver import running

CHAT = "trip 旅行"
RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/interface.json"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def interface(release):
    return json.loads((release / "interface.json").read_bytes())


@pytest.fixture
def upgraded(release, home):
    """A home as the release left it."""
    home.mkdir()
    shutil.copy(release / "config.toml", home)
    (home / "ctxchat.db").write_bytes(gzip.decompress((release / "ctxchat.db.gz").read_bytes()))


def assert_holds(new, old, *, values, place="the top"):
    """Every field of `old` is in `new`: with its value, or else only with its type."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{key} is gone from {place}"
            assert_holds(new[key], value, values=values, place=f"{place}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old) or not values, place
        for index, pair in enumerate(zip(new, old, strict=False)):
            assert_holds(*pair, values=values, place=f"{place}[{index}]")
    elif values:
        assert new == old, place
    elif old is not None:
        assert isinstance(new, int | float if type(old) in (int, float) else type(old)), place


def test_its_database_opens_whole(release, upgraded, cli, interface):
    exported = json.loads((release / "export.json").read_bytes())
    assert exported["other_messages"] and exported["summaries"] and exported["calls"]
    assert_holds(cli("export", CHAT).json, exported, values=True)
    markdown = cli("export", CHAT, "--format", "markdown").out
    assert markdown == (release / "export.md").read_text("utf-8")
    printed = interface["json"]["search"]["printed"]
    assert_holds(cli("search", "ticket", "--json").json, printed, values=True)


def test_its_chat_goes_on_with_pins_exclusion_and_edited_summary(upgraded, cli, scripted):
    assert cli("ask", "--chat", CHAT, "And then?").status == 0
    sent = "\n".join(message["content"] for message in scripted.last["messages"])
    for kept in ("Sé breve.", "Inés", "T-1001", "我不吃芝麻", "Which bus?"):
        assert kept in sent
    assert "T-1003" not in sent and "Which train?" not in sent


def test_its_chat_is_indexed_for_recall(upgraded, cli):
    flags = ["--chat", CHAT, "--strategy", "recall", "--budget", 700]
    assert "T-1002" in str(cli("preview", "1002", *flags, "--json").json["passages"])


def test_its_export_imports_whole(release, cli):
    assert cli("import", release / "export.json").status == 0
    exported = json.loads((release / "export.json").read_bytes())
    assert_holds(cli("export", CHAT).json, exported, values=True)


def test_its_export_is_recognized_as_the_chat_that_it_came_from(release, upgraded, cli):
    assert "Already here" in cli("import", release / "export.json").err


async def test_its_config_holds_in_the_app(upgraded, scripted, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", scripted.url)
    async with running(load_config(Paths.find()), chat=CHAT) as ui:
        assert (ui.app.theme, ui.draft) == ("forest", "an unsent draft")
        await ui.press("enter")
        assert ui.draft == "an unsent draft\n"
        await ui.press("ctrl+s")
        await ui.answered()
        options = {"num_ctx": 4096, "num_predict": 256, "temperature": 0.3, "seed": 7}
        assert scripted.last["options"] == options
        await ui.press("f10")
        assert "forget" in ui.dialog


def test_its_presets_apply(upgraded, cli):
    printed = cli("preview", "--preset", "review", "--json", "Hi").json
    assert printed["strategy"] == "window"
    assert printed["request"]["messages"][0]["content"] == "You review code. Be brief."


def test_its_commands_and_flags_exist(interface):
    for name, flags in interface["flags"].items():
        command = root_command.get_command(None, name) if name else root_command
        assert set(flags) <= {flag for p in command.params for flag in p.opts + p.secondary_opts}
    assert isinstance(ctxchat.__version__, str)


async def test_its_slash_commands_and_keys_exist(interface, config):
    async with running(config) as ui:
        keymap = ui.app.keymap
        for name, action in interface["actions"].items():
            assert set(filter(None, action["keys"].split(","))) <= set(keymap.keys(name))
            assert {name, *filter(None, action["aliases"].split(","))} <= set(keymap.commands)


def test_its_json_fields_keep_their_names_and_types(upgraded, cli, interface):
    for name, call in interface["json"].items():
        assert_holds(cli(*call["args"], "--json").json, call["printed"], values=False, place=name)


@pytest.mark.parametrize(
    ("args", "status"),
    [
        (["list"], 0),
        (["export", "no such chat"], 1),
        (["ask", "--model", "absent", "Hi"], 1),
        (["ask"], 2),
        (["ask", "--strategy", "none", "Hi"], 2),
        (["preview", "--budget", "0", "Hi"], 2),
        (["ask", "--num-ctx", "128", "word " * 200], 3),
        (["preview", "--chat", CHAT, "--strategy", "FULL", "--num-ctx", "256", "Hi"], 3),
    ],
)
def test_its_exit_statuses_hold(upgraded, cli, args, status):
    assert cli(*args).status == status
