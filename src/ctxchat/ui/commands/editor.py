"""Writing the draft in the user's own editor."""

import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from textual.app import SuspendNotSupported

from ctxchat.core.decoding import decode_text
from ctxchat.core.errors import CtxchatError
from ctxchat.core.limits import check_size
from ctxchat.core.log import tolerated
from ctxchat.ui import shell_text
from ctxchat.ui.chat_ui import ChatUI


async def edit_draft(ui: ChatUI, argument: str) -> None:
    named = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    named = named or next(filter(shutil.which, ("nano", "vi", "notepad")), None)
    if not named:
        raise CtxchatError("There is no editor. Set the EDITOR variable to one.")
    try:
        with tempfile.TemporaryDirectory(prefix="ctxchat-") as folder:
            file = Path(folder, "draft.md")
            file.write_bytes(ui.composer.value.encode())
            status = _run_editor(ui, [*editor_command(named), str(file)])
            data = file.read_bytes()
    except (OSError, ValueError) as error:
        raise CtxchatError(f"Cannot run the editor {named}: {error}. Check EDITOR.") from error
    if status:
        raise CtxchatError(f"{named} ended with status {status}, so the draft is unchanged.")
    text = decode_text(data, "The edited draft")
    check_size(text)
    ui.composer.set_value(text.replace("\r\n", "\n").removesuffix("\n"))


def editor_command(named: str) -> list[str]:
    """With the program's full path, without which Windows finds no `.cmd`, such as `code`."""
    words = [named] if shutil.which(named) else shell_text.words(named)
    # Checked here, because an error while the app is suspended would leave it so.
    if not (words and (program := shutil.which(words[0]))):
        raise ValueError("there is no such program")
    return [program, *words[1:]]


def _run_editor(ui: ChatUI, command: list[str]) -> int:
    try:
        with ui.screen.app.suspend(), tolerated("editing", OSError), suppress(KeyboardInterrupt):
            return subprocess.call(command)
    except SuspendNotSupported:
        return subprocess.call(command, stdin=subprocess.DEVNULL)
    return 1
