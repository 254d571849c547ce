"""A strategy that is added as one module shows up everywhere, with no other change."""

import json

import pytest

import ctxchat.context.strategies as registry
from harness.chats import small_talk
from tests.driver import running, seed
from tests.scripted import MODEL

MODULE = """
from ctxchat.context.input import Selection
from ctxchat.context.strategy import Strategy


def select(context, room):
    return Selection(max(len(context.history.live) - 1, 0), "only the latest turn is sent")


STRATEGY = Strategy("latest", "Send the latest turn", select, budgeted=False)
"""


@pytest.fixture(autouse=True)
def added(tmp_path, monkeypatch):
    """As if the module had been saved in `context/strategies/`."""
    (folder := tmp_path / "strategies").mkdir()
    (folder / "latest.py").write_text(MODULE)
    monkeypatch.setattr(registry, "__path__", [*registry.__path__, str(folder)])
    registry.strategies.cache_clear()
    yield
    registry.strategies.cache_clear()


def test_the_flag_and_the_config_take_it(cli, home):
    assert "latest" in cli("ask", "--help").out
    printed = cli("preview", "--model", MODEL, "--strategy", "latest", "--json", "Hi").json
    assert printed["trimming"] == "only the latest turn is sent"
    (home / "config.toml").write_text(f'model = "{MODEL}"\nstrategy = "latest"')
    assert cli("ask", "--json", "Hi").json["strategy"] == "latest"


def test_the_experiment_measures_and_draws_it(cli, tmp_path):
    files = ["--plot", tmp_path / "figure.svg", "--csv", tmp_path / "steps.csv"]
    done = cli("compare", "name", "--strategies", "all", "--runs", 1, "--model", MODEL, *files)
    assert done.status == 0 and "latest" in done.out
    assert all("latest" in file.read_text("utf-8") for file in files[1::2])


async def test_the_panel_prices_it_and_its_command_switches_to_it(config, scripted):
    await seed(small_talk(3))
    async with running(config, chat="test") as ui:
        await ui.see("latest")
        await ui.enter("/latest")
        await ui.see("only the latest turn is sent")
        await ui.enter("/why T-1001")
        await ui.see("which latest")
        await ui.press("escape")
        await ui.send("Next")
        assert len(scripted.last["messages"]) == 3


async def test_f8_answers_under_it(config, scripted):
    await seed(small_talk(3))
    async with running(config, chat="test") as ui:
        await ui.enter("/compare Next")
        await ui.see("3 latest")
        await ui.until(lambda: len(scripted.replies) == 3)
        assert [len(json.loads(body)["messages"]) for body in scripted.replies] == [1, 7, 3]
