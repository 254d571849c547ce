"""The dialogs, given options and comparisons that no command would give them."""

from types import SimpleNamespace

import pytest

from ctxchat.chat.comparison import Attempt
from ctxchat.core.records import Draft, Usage
from ctxchat.models.answer import Answer
from ctxchat.ui.dialogs.compare import Compare
from ctxchat.ui.dialogs.dialog import Choose
from ctxchat.ui.dialogs.picker import Picker, among
from ctxchat.ui.widgets.options import Option
from tests.driver import SMALL, running

OPTIONS = [Option(number, f"[b]option {number}") for number in range(10_000)]


async def opened(ui, dialog):
    """Returns a list that will hold the dialog's result."""
    results = []
    await ui.app.push_screen(dialog, results.append)
    await ui.settle()
    return results


@pytest.mark.parametrize(("keys", "chosen"), [(["enter"], 0), (["down", "enter"], 1), (["3"], 2)])
async def test_a_choice_is_made_by_arrows_or_by_number(config, keys, chosen):
    async with running(config, size=SMALL) as ui:
        results = await opened(ui, Choose("Which?", "", OPTIONS[:3]))
        assert "› 1  [b]option 0" in ui.screen
        await ui.press(*keys)
        assert results == [chosen]


async def test_a_long_list_pages_narrows_and_takes_a_click(config):
    async with running(config, size=SMALL) as ui:
        seen = []
        results = await opened(ui, Picker("Which?", among(OPTIONS), highlighted=seen.append))
        await ui.press("pagedown", "pagedown", "up")
        assert seen[0] == 0 and seen[-1] > 20 and f"› [b]option {seen[-1]} " in ui.screen
        await ui.press("z", "enter", "down", "pagedown")
        assert "Nothing matches." in ui.screen and not results
        await ui.press("backspace", *"999")
        await ui.click("option 2999")
        assert results == [2999]


@pytest.mark.parametrize("count", [1, 14])
async def test_a_comparison_shows_any_number_of_strategies(config, count):
    async with running(config, size=SMALL) as ui:
        names = [*(f"plugin-{number}" for number in range(1, count)), ui.session.settings.strategy]
        attempts = [
            Attempt([name], SimpleNamespace(plan=ui.plan, answer=Answer(Usage()))) for name in names
        ]
        for number, attempt in enumerate(attempts):
            attempt.answer.text, attempt.answer.state = f"Answer {number}.", "complete"

        async def run(changed):
            changed()

        given = SimpleNamespace(draft=Draft("Hi"), attempts=attempts, run=run, session=ui.session)
        results = await opened(ui, Compare(given))
        await ui.see(f"› {names[-1]}")
        for number, name in enumerate(names):
            await ui.press("right")
            await ui.see(f"› {name}")
            await ui.see(f"Answer {number}.")
        await ui.press("1", "enter")
        assert results == attempts[:1]


async def test_a_wrong_setting_is_named_by_its_label(config):
    async with running(config, size=SMALL) as ui:
        await ui.press("f9", "tab", "x")
        assert "context limit must be a whole number" in ui.screen
