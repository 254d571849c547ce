"""Files: attaching them, and saving to them."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from ctxchat.core.errors import CtxchatError
from ctxchat.core.writing import write_file
from ctxchat.transfer.attachments.sources import Source
from ctxchat.ui import shell_text
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.dialogs.dialog import Ask, confirm

_ENCODING = re.compile(r"(?:^|\s)--encoding[= ]\s*(\S+)")


def paths(ui: ChatUI, typed: str) -> Iterator[str]:
    return shell_text.paths(typed)


async def attach(ui: ChatUI, argument: str) -> None:
    about = "A file, file:10-40, a folder or a glob. After /attach, Tab completes a path."
    if typed := argument or await ui.ask(Ask("Attach files", about)):
        option = _ENCODING.search(typed)
        rest = _ENCODING.sub("", typed).strip()
        await attach_paths(ui, _typed_paths(rest), option[1] if option else None)


def _typed_paths(text: str) -> list[str]:
    """One path with spaces in it, or else several, quoted as for a shell."""
    whole = Source.parse(text)
    with suppress(ValueError):  # An open quote, which is then part of the name.
        words = shell_text.words(text)
        if not whole.exists or whole.glob:
            several = words and Source.parse(words[0]).exists
            return words if several or len(words) == 1 else [text]
    return [text]


async def attach_paths(ui: ChatUI, typed: Sequence[str], encoding: str | None) -> None:
    from ctxchat.transfer.attachments.gather import gather

    session, composer = ui.session, ui.composer
    gathered = await asyncio.to_thread(
        gather, typed, vision=await ui.vision(), encoding=encoding, names=ui.mentions.names
    )
    if session is ui.session:
        files = gathered.files
        kept = (file for file in composer.attachments if file.name not in gathered.by_name)
        composer.set_attachments((*kept, *files))
        what, them = (f"{len(files):,} files are", "them")
        if len(files) == 1:
            what, them = f"{files[0].name} is", "it"
        done = f"{what} attached, and counted in the request. /detach removes {them}."
        ui.say(
            " ".join([done, *gathered.remarks]), "warning" if gathered.remarks else "information"
        )


def attached(ui: ChatUI, typed: str) -> list[str]:
    """Completions for `/detach`, a folder at a time."""
    depth = typed.count("/") + 1
    parts = (file.name.split("/") for file in ui.composer.attachments)
    return list(dict.fromkeys("/".join(p[:depth]) + ("/" if p[depth:] else "") for p in parts))


def detach(ui: ChatUI, argument: str) -> None:
    """The argument is a name, a folder or a glob."""
    files, inside = ui.composer.attachments, (f"{argument.rstrip('/')}/", f"{argument}:")
    gone = {file.name for file in files if file.name == argument} or {
        file.name
        for file in files
        if file.name.startswith(inside) or fnmatchcase(file.name, argument or "*")
    }
    if not gone:
        raise CtxchatError(f"{argument} is not attached." if argument else "Nothing is attached.")
    ui.composer.set_attachments(tuple(file for file in files if file.name not in gone))
    if len(gone) > 1:
        ui.say(f"{len(gone):,} files are detached.")


async def save(ui: ChatUI, path: Path, text: str, warning: str = "") -> None:
    try:
        if path.exists():
            if path.resolve() == ui.workspace.paths.database.resolve():
                raise CtxchatError(f"{path} is the database itself. Choose another file.")
            if not await ui.ask(confirm("Replace the file?", f"{path} exists.", "Yes, replace it")):
                return
        await asyncio.to_thread(write_file, path, text.encode())
    except (OSError, ValueError) as error:
        raise CtxchatError(f"Cannot write {path}: {getattr(error, 'strerror', error)}.") from error
    ui.say(f"Saved {path.absolute()}. {warning}".strip(), "warning" if warning else "information")
