"""Files: attaching them, saving to them, and writing the draft in an editor."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from textual.app import SuspendNotSupported

from ctxchat.core.decoding import decode_text
from ctxchat.core.errors import CtxchatError
from ctxchat.core.limits import check_size
from ctxchat.core.log import tolerated
from ctxchat.ui import shell_text
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.dialogs.dialog import Ask, confirm

MOST_ENTRIES = 5000


def typed_path(text: str) -> Path:
    """As typed, or as a terminal writes a file that is dropped on it: quoted or escaped."""
    path = Path(os.path.expanduser(text))  # noqa: PTH111 (Path's own raises for an unknown user)
    with suppress(ValueError):  # An open quote, which is then part of the name.
        if not os.path.lexists(path) and len(words := shell_text.words(text)) == 1:
            return path if words[0] == text else typed_path(words[0])
    return path


def paths(ui: ChatUI, typed: str) -> Iterator[str]:
    """Completions. A folder that cannot be read has none."""
    folder, start, separator = shell_text.split_path(typed)
    with suppress(OSError, ValueError), os.scandir(typed_path(folder or ".")) as entries:
        for entry in sorted(islice(entries, MOST_ENTRIES), key=lambda entry: entry.name.lower()):
            if entry.name.isprintable() and (start or not entry.name.startswith(".")):
                yield f"{folder}{entry.name}{separator * entry.is_dir()}"


async def attach(ui: ChatUI, argument: str) -> None:
    about = "The path of a text file, a PDF or a picture. After /attach, Tab completes it."
    if name := argument or await ui.ask(Ask("Attach a file", about)):
        await attach_path(ui, typed_path(name))


async def attach_path(ui: ChatUI, path: Path) -> None:
    from ctxchat.transfer.attachments.reader import read_attachment

    session, composer = ui.session, ui.composer
    # A model that cannot be reached is assumed to see. If it does not, it is told of the picture.
    with tolerated("asking about the model", CtxchatError):
        await session.prepare()
    vision = session.model.info.vision or not session.ready
    file = await asyncio.to_thread(read_attachment, path, vision=vision)
    if session is ui.session:
        composer.set_attachments((*(f for f in composer.attachments if f != file), file))
        ui.say(f"{file.name} is attached, and counted in the request. /detach removes it.")


def detach(ui: ChatUI, argument: str) -> None:
    files = ui.composer.attachments
    kept = tuple(file for file in files if argument and file.name != argument)
    if kept == files:
        raise CtxchatError(f"{argument or 'Nothing'} is {'not ' * bool(argument)}attached.")
    ui.composer.set_attachments(kept)


async def save(ui: ChatUI, path: Path, text: str) -> None:
    try:
        if path.exists():
            if path.resolve() == ui.workspace.paths.database.resolve():
                raise CtxchatError(f"{path} is the database itself. Choose another file.")
            if not await ui.ask(confirm("Replace the file?", f"{path} exists.", "Yes, replace it")):
                return
        await asyncio.to_thread(path.write_bytes, text.encode())
    except (OSError, ValueError) as error:
        raise CtxchatError(f"Cannot write {path}: {getattr(error, 'strerror', error)}.") from error
    ui.say(f"Saved {path.absolute()}.")


async def editor(ui: ChatUI, argument: str) -> None:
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
