"""The app learns of strategies from the registry alone."""

import pytest

import ctxchat.context.strategies as registry
from harness.chats import small_talk
from tests.driver import SMALL, WIDE, running, seed

LONG = "anexceedinglylongstrategyname"
MODULE = """
from ctxchat.context.strategies import window
from ctxchat.context.strategy import Strategy

STRATEGY = Strategy({name!r}, "Send some turns", window.select, key={key!r})
"""


@pytest.fixture
def add(tmp_path, monkeypatch):
    """Adds strategies by name and key, each as a module of its own."""

    def added(**keys):
        for name, key in keys.items():
            (tmp_path / f"{name}_on_{key}.py").write_text(MODULE.format(name=name, key=key))
        monkeypatch.setattr(registry, "__path__", [*registry.__path__, str(tmp_path)])
        registry.strategies.cache_clear()

    yield added
    registry.strategies.cache_clear()


@pytest.mark.parametrize("size", [WIDE, (96, 30), SMALL, (50, 24)])
async def test_seven_strategies_all_show_and_switch(config, add, size):
    add(newest="f10", **{LONG: ""})
    async with running(config, size=size) as ui:
        await ui.press("f10")
        assert ui.plan.strategy == "newest" and "[newest" in ui.screen
        await ui.click(LONG[:15])
        assert ui.plan.strategy == LONG
        assert all(name[:15] in ui.screen for name in registry.strategies())
        await ui.type("/newe")
        await ui.press("tab", "enter")
        assert ui.plan.strategy == "newest"


async def test_a_strategy_takes_no_name_or_key_that_is_in_use(config, add):
    add(help="f12", clash="f1", letter="x", second="f2")
    async with running(config) as ui:
        for open_help in (ui.press("f1"), ui.enter("/help")):
            await open_help
            assert ui.dialog == "Help"
            await ui.press("escape")
        await ui.enter("/strategy help")
        assert ui.plan.strategy == "help"
        await ui.enter("/clash")
        assert ui.plan.strategy == "clash"
        await ui.press("f2", "x")
        assert ui.plan.strategy == "stateless" and ui.draft == "x"


@pytest.mark.parametrize(("key", "name"), [("c", "compact"), ("w", "window"), ("4", "newest")])
async def test_each_budgeted_strategy_is_offered_when_nothing_fits(config, add, key, name):
    add(newest="f10")
    await seed(small_talk(20), strategy="full", num_ctx=768)
    async with running(config, chat="test") as ui:
        await ui.send("One more")
        assert "Switch to recall" in ui.screen and "Switch to stateless" not in ui.screen
        await ui.press(key)
        assert ui.plan.strategy == name and ui.draft == "One more"
