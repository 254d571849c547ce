"""Getting around: help, the palette, themes, scrolling and leaving."""

from collections.abc import Awaitable
from typing import TYPE_CHECKING

from ctxchat.ui.commands import messages, turn
from ctxchat.ui.dialogs.help import Help
from ctxchat.ui.dialogs.picker import Item, Picker, among
from ctxchat.ui.themes import remember_theme
from ctxchat.ui.widgets.pager import Pager

if TYPE_CHECKING:
    from ctxchat.ui.screen import ChatScreen


async def help_(screen: "ChatScreen", argument: str) -> None:
    await screen.ask(Help(screen.keymap))


async def palette(screen: "ChatScreen", argument: str) -> None:
    keymap = screen.keymap
    items = [
        Item(action, action.name, action.about, keymap.label(name) if keyed else "")
        for name, action in keymap.actions.items()
        for keyed in [keymap.keys(name) and action.scope != "message"]
    ]
    if action := await screen.ask(Picker("Commands", among(items))):
        screen.perform(action)


async def theme(screen: "ChatScreen", argument: str) -> None:
    app, themes = screen.app, screen.themes
    before = app.theme

    def show(name: str) -> None:
        app.theme = name if name in themes.usable else before

    if not argument:
        names = sorted(themes.usable, key=lambda name: name != before)
        items = [Item(n, n, aside="dark" if themes.usable[n].dark else "light") for n in names]
        items += [Item(name, name, aside="! has a fault", warns=True) for name in themes.broken]
        argument = await screen.ask(Picker("Themes", among(items), highlighted=show)) or ""
    if not argument:
        show(before)
        return
    show(themes.get(argument).name)
    await remember_theme(screen.workspace, app.theme)


def newline(screen: "ChatScreen", argument: str) -> None:
    screen.composer.paste("\n")


def page_up(screen: "ChatScreen", argument: str) -> None:
    _page(screen, -1)


def page_down(screen: "ChatScreen", argument: str) -> None:
    _page(screen, 1)


def _page(screen: "ChatScreen", by: int) -> None:
    view = screen.transcript if screen.transcript.display else screen.panel.view
    if isinstance(view, Pager):
        view.action_page(by)
    else:
        view.scroll_relative(y=by * view.size.height, animate=False)


def interrupt(screen: "ChatScreen", argument: str) -> Awaitable[None] | None:
    """Ctrl+C, which people press to stop, to copy and to leave."""
    if not screen.session.replying and (
        screen.get_selected_text() or screen.composer.selected_text
    ):
        return messages.copy(screen, "")
    if screen.session.replying or screen.session.activity:
        turn.stop(screen, "")
    else:
        screen.say(f"{screen.keymap.label('quit')} quits.")
    return None


def quit_(screen: "ChatScreen", argument: str) -> None:
    screen.app.exit()
