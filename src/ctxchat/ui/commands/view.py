"""Getting around: help, the palette, themes, scrolling and leaving."""

from collections.abc import Awaitable

from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.commands import messages, turn
from ctxchat.ui.dialogs.help import Help, Reference
from ctxchat.ui.dialogs.picker import Picker, among
from ctxchat.ui.screen_ui import ScreenUI
from ctxchat.ui.widgets.options import Option
from ctxchat.ui.widgets.pager import Pager


async def help_(ui: ChatUI, argument: str) -> None:
    if await ui.ask(Help(ui.keymap)):
        await ui.ask(Reference(ui.keymap))


async def palette(ui: ScreenUI, argument: str) -> None:
    # Textual's CommandPalette measured 248 ms of CPU to open, against 109 ms for a Picker.
    items = [
        Option(a, a.name, a.brief, aside=ui.keymap.shortcut(a.name))
        for a in ui.keymap.actions.values()
    ]
    if action := await ui.ask(Picker("Commands", among(items))):
        ui.perform(action)


async def theme(ui: ScreenUI, argument: str) -> None:
    app, themes = ui.screen.app, ui.themes
    before = app.theme

    def show(name: str) -> None:
        app.theme = name if name in themes.usable else before

    if not argument:
        names = sorted(themes.usable, key=lambda name: name != before)
        items = [Option(n, n, aside="dark" if themes.usable[n].dark else "light") for n in names]
        items += [Option(name, name, aside="! has a fault", warns=True) for name in themes.broken]
        argument = await ui.ask(Picker("Themes", among(items), highlighted=show)) or ""
    if not argument:
        show(before)
        return
    show(themes.get(argument).name)
    await ui.remember_theme(app.theme)


def newline(ui: ChatUI, argument: str) -> None:
    ui.composer.paste("\n")


def page(by: int, ui: ChatUI, argument: str) -> None:
    view = ui.transcript if ui.transcript.display else ui.panel.page
    if isinstance(view, Pager):
        view.action_page(by)
    else:
        view.scroll_relative(y=by * view.size.height, animate=False)


def interrupt(ui: ChatUI, argument: str) -> Awaitable[None] | None:
    """Ctrl+C, which people press to stop, to copy and to leave."""
    if ui.selected_text and not ui.session.replying:
        return messages.copy(ui, "")
    if ui.session.replying or ui.session.activity:
        ui.drafts.unqueue(ui.session)
        turn.stop(ui, "")
    else:
        ui.say(f"{ui.keymap.label('quit')} quits.")
    return None


async def quit_(ui: ScreenUI, argument: str) -> None:
    await ui.screen.app.action_quit()
