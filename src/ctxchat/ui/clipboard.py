"""Copying text, and telling the user whether it arrived."""

import asyncio

from textual.app import App

from ctxchat.ui.widgets.status import Severity

OSC_52_MOST = 1_000_000


async def copy(app: App[None], text: str, what: str) -> tuple[str, Severity]:
    """A terminal never says whether it took the text, so only the system's clipboard counts."""
    asked = len(text) <= OSC_52_MOST
    if asked:
        app.copy_to_clipboard(text)
    if await asyncio.to_thread(_to_system, text):
        return f"Copied {what}.", "information"
    tried = f"Sent {what} to the terminal, which may ignore it" if asked else "That is too large"
    return (
        f"{tried}: there is no system clipboard. On Linux, install wl-clipboard or xclip.",
        "warning",
    )


def _to_system(text: str) -> bool:
    import pyperclip

    try:
        pyperclip.copy(text)
        # A tool such as xclip can fail without a word.
        return bool(pyperclip.paste().split() == text.split())
    except (pyperclip.PyperclipException, OSError, ValueError):
        return False
