"""No size of terminal crashes a screen or a dialog. The random run tries more of the chat's."""

import pytest

from harness.chats import small_talk
from tests.driver import running, seed
from tests.ui.watching import capture, forgetting, watching

SIZES = [(40, 12), (7, 30), (1, 1)]


async def squeeze(ui, *keys):
    """Open what each key opens, and take it through every size."""
    for key in keys:
        await ui.press(key)
        for size in SIZES:
            await ui.pilot.resize_terminal(*size)
            await ui.until(lambda rows=size[1]: len(ui.lines) == rows)
        if ui.dialog:
            await ui.press("pagedown", "escape")


@pytest.fixture(autouse=True)
def no_bug_is_logged(caplog, monkeypatch):
    monkeypatch.setattr("ctxchat.core.log.log.propagate", True)
    yield
    assert not [record for record in caplog.get_records("call") if record.levelname == "ERROR"]


async def test_the_chat(config):
    await seed(small_talk(2))
    async with running(config, (40, 12), chat="test") as ui:
        await squeeze(ui, "f9", "f8", "ctrl+r", "ctrl+o")


async def test_the_app_of_watch(config):
    await capture(config, forgetting()[-1:])
    async with watching(config, (40, 12)) as ui:
        await squeeze(ui, "d", "enter", "enter", "/")
