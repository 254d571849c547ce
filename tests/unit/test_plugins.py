"""Strategies that other packages add by entry point."""

import importlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ctxchat.context.strategies import strategies
from tests.scripted import MODEL

START = "from ctxchat import Selection, Strategy\n"
LATEST = "lambda context, room: Selection(max(len(context.history.live) - 1, 0), 'the latest')"


def plugin(select=LATEST, more=""):
    return f"{START}STRATEGY = Strategy('latest', 'Send the latest turn', {select}, {more})"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a package with this source, or uninstalls it for `None`."""
    (site := tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(site)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    about = site / "a_plugin-1.0.dist-info"

    def install(source):
        shutil.rmtree(about, ignore_errors=True)
        if source is not None:
            about.mkdir()
            (about / "METADATA").write_text("Name: a-plugin\nVersion: 1.0\n")
            (about / "entry_points.txt").write_text(
                "[ctxchat.strategies]\nlatest = a_plugin:STRATEGY\n"
            )
            (site / "a_plugin.py").write_text(source)
        sys.modules.pop("a_plugin", None)
        importlib.invalidate_caches()
        strategies.cache_clear()

    yield install
    install(None)


@pytest.fixture
def ask(cli):
    return lambda *flags: cli("ask", "--chat", "c", "--model", MODEL, "--json", *flags)


def test_a_plugin_is_a_strategy_like_any_other(install, ask, scripted):
    install(plugin())
    for text in ("One", "Two", "Three"):
        done = ask("--strategy", "latest", text)
    assert (done.json["trimming"], done.err) == ("the latest", "")
    assert [m["content"] for m in scripted.last["messages"]] == ["Two", "Noted.", "Three"]


def test_the_manuals_example_works(install, cli):
    manual = (Path(__file__).parents[2] / "docs/api.md").read_text("utf-8")
    install(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[-1])
    messages = [{"role": role, "content": "x" * 60} for role in ("user", "assistant") * 5][:-1]
    flags = ["--model", MODEL, "--strategy", "sliding", "--budget", 400]
    done = cli("fit", *flags, stdin=json.dumps(messages))
    assert len(done.json["messages"]) == 5 and "sliding: 2 turns are dropped" in done.err


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("import no_such_module", "ModuleNotFoundError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("STRATEGY = 7", "not a ctxchat.Strategy"),
        (plugin().replace("'latest'", "'window'"), "the name window is taken"),
        (plugin().replace("'latest'", "'My Own'"), "not one lower-case word"),
        (plugin(more="position='first'"), "its position"),
    ],
    ids=range(6),
)
def test_a_broken_plugin_is_a_notice(install, ask, source, said):
    install(source)
    done = ask("Hi")
    assert done.json["reply"] == "Noted." and said in done.err and "a_plugin:STRATEGY" in done.err
    refused = ask("--strategy", "latest", "Hi")
    assert refused.status == 2 and said in refused.err


@pytest.mark.parametrize(
    ("select", "said"),
    [
        ("lambda context, room: 1 / 0", "raised ZeroDivisionError"),
        ("lambda context, room: None", "gave no Selection"),
        ("lambda context, room: Selection(99, '')", "chose turn 99"),
        ("lambda context, room: Selection(0, '', summary='x' * 900)", "did not keep within"),
    ],
    ids=range(4),
)
def test_window_stands_in_for_a_plugin_that_fails(install, ask, select, said):
    install(plugin(select, "fold_due=lambda context: 1 / 0, needs_matches=None"))
    done = ask("--strategy", "latest", "--budget", 200, "Hi")
    assert done.json["trimming"].startswith("latest failed, so window stands in")
    assert done.err.count(said) == 1


def test_a_chat_and_a_config_outlive_their_plugin(install, ask, cli, home):
    install(plugin())
    ask("--strategy", "latest", "Hi")
    (home / "config.toml").write_text('strategy = "latest"\n[presets.p]\nStrategy = "latest"')
    install(None)
    done = ask("--preset", "p", "Again")
    assert done.json["strategy"] == "compact"
    for source in ("This chat", "The config", "The preset p"):
        assert f"{source} names the strategy 'latest', which is not installed" in done.err
    assert "not installed" in cli("doctor", "--model", MODEL).out
    install(plugin())
    assert ask("And again").json["strategy"] == "latest"


def test_importing_the_package_loads_nothing():
    code = (
        "import sys, ctxchat\n"
        "assert not [m for m in sys.modules if m.startswith(('ctxchat.', 'asyncio'))]\n"
        "from ctxchat.context.strategies import strategies\n"
        "assert strategies()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
