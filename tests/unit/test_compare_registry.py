"""The flags and `compare` take their strategies from the registry."""

import sys

import pytest

from ctxchat.compare.scenario import every_strategy
from ctxchat.context import strategies as registry

NAMES = [f"extra{letter}" for letter in "abcdefg"]
MODULE = """
from dataclasses import replace
from ctxchat.context.strategies import window
STRATEGY = replace(window.STRATEGY, name=__name__.rpartition(".")[2], position=100, key="")
"""


@pytest.fixture
def added(tmp_path, monkeypatch):
    """More strategies than there are colours, added after the command was imported."""
    for name in NAMES:
        (tmp_path / f"{name}.py").write_text(MODULE)
    monkeypatch.setattr(registry, "__path__", [*registry.__path__, str(tmp_path)])
    registry.strategies.cache_clear()
    yield
    registry.strategies.cache_clear()
    for name in NAMES:
        del sys.modules[f"{registry.__name__}.{name}"]


def test_added_strategies_are_offered_measured_and_drawn(added, cli, tmp_path):
    assert every_strategy() == ("full", "compact", "window", "recall", *NAMES, "stateless")
    assert NAMES[0] in cli("ask", "--help").out
    assert cli("preview", "Hi", "--strategy", "EXTRAA", "--json").json["strategy"] == "extraa"
    done = cli("compare", "name", "--runs", 1, "--plot", tmp_path / "plot.svg")
    assert done.status == 0, done.err
    drawn = (tmp_path / "plot.svg").read_text("utf-8")
    assert all(name in done.out and name in drawn for name in NAMES)
