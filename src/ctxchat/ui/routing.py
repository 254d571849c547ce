"""Which action a key means, given where the focus is. Each function says if it took the key."""

from textual import events

from ctxchat.ui import slash
from ctxchat.ui.chat_ui import ChatUI


def press(ui: ChatUI, key: str) -> bool:
    """A key in the composer."""
    action = ui.keymap.find("draft", key)
    if key in ("up", "down", "tab") or (action and action.name == "send"):
        ui.offer_completions()  # After quick typing, the menu may be a key behind.
        if ui.menu.completions and _press_in_menu(ui, key):
            return True
    if action:
        ui.perform(action)
        return True
    if key in ("up", "down"):
        messages = ui.session.conversation.messages
        return ui.composer.browse(
            -1 if key == "up" else 1, lambda: [m.content for m in messages if m.role == "user"]
        )
    return False


def press_elsewhere(ui: ChatUI, event: events.Key) -> bool:
    """A key in the transcript or the panel."""
    on_messages = ui.transcript.has_focus
    action = ui.keymap.find("message" if on_messages else "chat", event.key)
    if action and (on_messages or not action.name.startswith("page-")):
        ui.perform(action)
    elif event.key == "tab":
        to_panel = on_messages and ui.panel.display and ui.panel.page.can_focus
        ui.screen.set_focus(ui.panel.page if to_panel else ui.composer)
    elif event.is_printable and event.character:
        ui.screen.set_focus(ui.composer)
        ui.composer.paste(event.character)
    else:
        return False
    return True


def _press_in_menu(ui: ChatUI, key: str) -> bool:
    if key in ("up", "down"):
        ui.menu.step(-1 if key == "up" else 1)
        return True
    picked, text = ui.menu.moved, ui.menu.current.text
    if key != "tab" and not picked and slash.parse(ui.keymap, ui.composer.text):
        return False
    ui.composer.set_value(text)
    # Enter on a row that was picked runs it, unless more has to be typed.
    return key == "tab" or not picked or text.endswith((" ", "/"))
