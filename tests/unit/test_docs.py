"""The manual keeps up with the product."""

import re
from pathlib import Path

import pytest

from ctxchat.config.file import load_config
from ctxchat.core.paths import Paths
from ctxchat.ui.actions import action_groups
from ctxchat.ui.keys import Keymap

ROOT = Path(__file__).parents[2]


def read(name):
    return (ROOT / name).read_text("utf-8")


def test_every_action_is_in_the_manual():
    named = set(re.findall(r"`/([a-z-]+)", read("docs/using.md")))
    assert not {action.name for group in action_groups().values() for action in group} - named


def test_the_example_config_loads(home):
    home.mkdir()
    file = home / "config.toml"
    file.write_text(re.search(r"```toml\n(.*?)```", read("docs/commands.md"), re.DOTALL)[1])
    config = load_config(Paths.find())
    assert config.preset("review")["strategy"] == "window"
    assert Keymap(action_groups(), config.keys, file).keys("newline") == ["enter", "ctrl+j"]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
