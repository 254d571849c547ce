"""The list that the panel and the menu of commands share."""

from tests.driver import SMALL, running, seed


async def test_the_panels_cursor_stays_in_view_and_the_list_follows_new_rows(config):
    await seed([f"Message {number}." for number in range(80)], strategy="full")
    async with running(config, chat="test") as ui:
        rows = ui.chat.panel.rows
        rows.focus()
        for key in ("up", "pageup", "pageup", "pageup", "home", "pagedown", "end"):
            await ui.press(key)
            (marked,) = [at.item for at, line in rows.frame if line[0].text == "›"]
            assert marked == rows.cursor
        assert rows.cursor == rows.count - 1
        await ui.press("escape")
        await ui.send("One more")
        assert rows.frame[-1][0].item == rows.cursor == rows.count - 1


async def test_the_menu_starts_at_its_top_and_wraps_to_its_end(config):
    async with running(config, size=SMALL) as ui:
        await ui.press("/")
        first, *_, last = ui.chat.menu.completions
        assert f"› {first.label}" in ui.screen
        await ui.press("up")
        assert f"› {last.label}" in ui.screen
