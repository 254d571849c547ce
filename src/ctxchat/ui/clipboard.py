"""Copying text, and telling the user whether it arrived."""

import asyncio

from ctxchat.ui.screen_ui import ScreenUI

MAX_OSC_52_CHARACTERS = 1_000_000


async def copy(ui: ScreenUI, text: str, what: str) -> None:
    """A terminal never says whether it took the text, so only the system's clipboard counts."""
    tried = "That is too large"
    if len(text) <= MAX_OSC_52_CHARACTERS:
        ui.screen.app.copy_to_clipboard(text)
        tried = f"Sent {what} to the terminal, which may ignore it"
    if await asyncio.to_thread(_to_system, text):
        ui.say(f"Copied {what}.")
    else:
        advice = "On Linux, install wl-clipboard or xclip."
        ui.say(f"{tried}: there is no system clipboard. {advice}", "warning")


def _to_system(text: str) -> bool:
    import pyperclip

    try:
        pyperclip.copy(text)
        # A tool such as xclip can fail without a word.
        return bool(pyperclip.paste().split() == text.split())
    except (pyperclip.PyperclipException, OSError, ValueError):
        return False
