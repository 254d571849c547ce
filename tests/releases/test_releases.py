"""What each release stored still opens whole, and what it offered to programs still works.

These tests use the command, the apps and `ctxchat.*`, so that they hold while the inside changes.
"""

import gzip
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ctxchat
from ctxchat.cli.main import ctxchat as root_command
from ctxchat.config.file import load_config
from ctxchat.core.paths import Paths
from tests.driver import running
from tests.releases.plugins import install_plugin
from tests.scripted import MODEL, Model
from tests.ui.watching import watching

CHAT = "trip 旅行"
RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/interface.json"))

since_90801e5 = pytest.mark.parametrize(
    "release", [each for each in RELEASES if each.name != "1d7b2bc"], ids=lambda each: each.name
)


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def interface(release):
    return json.loads((release / "interface.json").read_bytes())


@pytest.fixture
def upgraded(release, home, scripted):
    """A home as the release left it."""
    home.mkdir()
    shutil.copy(release / "config.toml", home)
    for packed in release.glob("*.db.gz"):
        (home / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    scripted.models[MODEL] = Model(capabilities=("completion", "tools"))


def json_args(call):
    """A recorded call's arguments. `fit` prints JSON without being asked."""
    return call["args"] if call["args"][0] == "fit" else [*call["args"], "--json"]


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


def assert_trims_alike(new, old):
    """The same fields and the same request, but `window` may take its step a turn apart."""
    assert_holds(new, old, values=False)
    now, then = (each.get("request", each)["messages"] for each in (new, old))
    assert abs(len(now) - len(then)) <= 2
    shared = min(len(now), len(then)) - 1
    assert now[-shared:] == then[-shared:]
    if then[0]["role"] == "system":
        assert re.sub(r"\d+ turns", "", now[0]["content"]) == re.sub(
            r"\d+ turns", "", then[0]["content"]
        )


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
        assert ui.dialog.startswith("Why this reply")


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
        printed = cli(*json_args(call), stdin=call.get("stdin", "")).json
        assert_holds(printed, call["printed"], values=False, place=name)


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


@since_90801e5
@pytest.mark.parametrize("chat", ["tools", "manual"])
@pytest.mark.parametrize("imported", [False, True], ids=["stored", "imported"])
def test_its_tool_messages_and_files_stay_whole(release, request, cli, chat, imported):
    file = release / f"export-{chat}.json"
    if imported:
        assert cli("import", file).status == 0
    else:
        request.getfixturevalue("upgraded")
    assert_holds(cli("export", chat).json, json.loads(file.read_bytes()), values=True)
    markdown = cli("export", chat, "--format", "markdown").out
    assert markdown == file.with_suffix(".md").read_text("utf-8")


@since_90801e5
def test_its_chats_go_on_with_their_tools_and_passages(upgraded, cli, scripted):
    assert cli("ask", "--chat", "tools", "And then?").status == 0
    assert [tool["function"]["name"] for tool in scripted.last["tools"]] == ["weather"]
    assert "Oslo" in str(scripted.last) and "-7 °C, snow" in str(scripted.last)
    assert cli("ask", "--chat", "manual", "The hangar opens?").status == 0
    assert "06:40" in str(scripted.last) and "valve 40 " not in str(scripted.last)


@since_90801e5
async def test_its_draft_keeps_its_attachment(upgraded, config, scripted):
    async with running(config, chat="manual") as ui:
        assert ui.draft == "Who works tonight?"
        await ui.see("rota.txt")
        await ui.press("enter")
        await ui.answered()
    assert "Ana has the night shift." in scripted.last["messages"][-1]["content"]


@since_90801e5
def test_its_captures_are_listed_printed_and_deleted(release, upgraded, cli):
    stored = json.loads((release / "captures.json").read_bytes())
    listed = cli("watch", "--list", "--json").json
    for new, old in zip(listed, stored["list"], strict=True):
        assert_holds(new, old | {"started": new["started"]}, values=True)  # It is in local time.
    for capture, calls in stored["calls"].items():
        lines = cli("watch", "--open", capture, "--json").out.splitlines()
        assert_holds([json.loads(line) for line in lines], calls, values=True)
    assert cli("watch", "--delete", "all").status == 0
    assert cli("watch", "--list", "--json").json == []


@since_90801e5
async def test_its_trimmed_call_opens_in_the_app(upgraded, config, interface):
    async with watching(config) as ui:
        for name, action in interface["watch_actions"].items():
            assert set(filter(None, action["keys"].split(","))) <= set(
                ui.watching.keymap.keys(name)
            )
        assert ui.selected == 2
        await ui.see("◇")
        await ui.see("T-1008")
        await ui.press("f")
        await ui.see("T-1008")
        await ui.press("c")
        await ui.see("back to the calls")
        assert "T-1001" in ui.texts[0]


@since_90801e5
def test_its_python_interface_holds(upgraded, interface, scripted):
    python = interface["python"]
    assert set(python["names"]) <= set(ctxchat.__all__)
    assert all(getattr(ctxchat, name) for name in python["names"])
    assert set(python["strategy_fields"]) <= set(inspect.signature(ctxchat.Strategy).parameters)
    assert issubclass(ctxchat.DoesNotFit, ctxchat.CtxchatError)
    assert issubclass(ctxchat.UsageError, ctxchat.CtxchatError)
    unset = dict.fromkeys(python["fit_settings"])
    fitted = ctxchat.fit(**unset | python["fit"]["arguments"] | {"host": scripted.url})
    result = {name: getattr(fitted, name) for name in python["fit"]["result"]}
    assert_trims_alike(json.loads(json.dumps(result)), python["fit"]["result"])


@since_90801e5
@pytest.mark.parametrize("command", ["preview", "fit"])
@pytest.mark.parametrize("strategy", ["sliding", "digest"])
def test_its_plugin_works_unchanged(
    release, upgraded, interface, scripted, tmp_path, command, strategy
):
    install_plugin(release / "plugin.py", site := tmp_path / "site")
    call = interface["plugin"][f"{command} {strategy}"]
    paths = [str(site), *filter(None, [os.environ.get("PYTHONPATH")])]
    done = subprocess.run(
        [sys.executable, "-m", "ctxchat", *json_args(call)],
        input=call["stdin"].encode(),
        env=os.environ | {"OLLAMA_HOST": scripted.url, "PYTHONPATH": os.pathsep.join(paths)},
        capture_output=True,
        check=False,
    )
    assert done.returncode == 0 and b"stands in" not in done.stderr, done.stderr
    if strategy == "sliding":
        assert_holds(json.loads(done.stdout), call["printed"], values=True)
    else:  # It builds on `window`.
        assert_trims_alike(json.loads(done.stdout), call["printed"])
