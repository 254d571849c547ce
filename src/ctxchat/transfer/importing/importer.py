"""Importing a file: each chat whole or not at all, and none of them twice."""

import asyncio
import hashlib
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from dataclasses import dataclass, replace
from pathlib import Path

from ctxchat.core.display import one_line
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.records import Chat, PromptMessage
from ctxchat.core.request import Request
from ctxchat.core.title import title_for
from ctxchat.store.archive import NameTaken, dump_chat, load_chat, name_by_origin
from ctxchat.store.chats import MAX_NAME, UNTITLED, checked_name
from ctxchat.store.store import Store
from ctxchat.store.whole_chat import Archive
from ctxchat.transfer.exporting import native
from ctxchat.transfer.importing.foreign import ParsedChat, Skipped, Unreadable
from ctxchat.transfer.importing.formats import sent_request
from ctxchat.transfer.importing.sources import ImportSource


@dataclass(frozen=True)
class ImportProgress:
    chats: int
    done: int
    total: int
    """Bytes to read, or zero for a database."""


@dataclass(frozen=True)
class Imported:
    chat: Chat
    messages: int
    remarks: tuple[str, ...] = ()
    """What was left out of it, or changed."""


@dataclass(frozen=True)
class ImportReport:
    imported: tuple[Imported, ...] = ()
    duplicates: tuple[str, ...] = ()
    """The names of the chats that were here already."""
    skipped: tuple[Skipped, ...] = ()
    fault: str | None = None
    """Why the file could not be read to its end. The chats before that point are kept."""
    unread: tuple[str, ...] = ()
    """The other files in a zip or a folder."""


async def import_file(
    store: Store,
    path: Path,
    name: str | None = None,
    progress: Callable[[ImportProgress], None] | None = None,
    project: str | None = None,
) -> ImportReport:
    """Import every chat in a file, or in stdin for `-`. Raises if it yields no chat at all.

    With a `name`, the file must hold one chat, which is created even if it is a duplicate.
    The new chats join `project`. Without that, an export's chat stays in its own.
    """
    source = ImportSource(path)
    if name is not None:
        return await _import_as(store, source, checked_name(name), project)
    imported: list[Imported] = []
    duplicates: list[str] = []
    skipped: list[Skipped] = []
    fault = None
    try:
        async with aclosing(_chats(source)) as chats:
            async for found in chats:
                if isinstance(found, Skipped):
                    skipped.append(found)
                    continue
                origin = _fingerprint(found.archive)
                if existing := await _existing_copy(store, found.archive, origin):
                    duplicates.append(existing)
                else:
                    chat = await load_chat(
                        store, _titled(_moved(found.archive, project)), origin=origin
                    )
                    imported.append(Imported(chat, len(found.archive.messages), found.remarks))
                if progress:
                    count = len(imported) + len(duplicates)
                    progress(ImportProgress(count, source.done, source.total))
    except CtxchatError as error:
        if not imported:
            raise
        fault = str(error)
    if not imported and not duplicates:
        raise _no_chat_error(source, skipped)
    unread = tuple(source.unread)
    return ImportReport(tuple(imported), tuple(duplicates), tuple(skipped), fault, unread)


async def import_request(
    store: Store, request: Request, reply: PromptMessage | None = None, *, thinking: str = ""
) -> Imported:
    """Store a request and its `reply` as a new chat, with the request's settings and tools.

    `thinking` is the reply's.
    """
    try:
        parsed = await asyncio.to_thread(
            lambda: sent_request.read(request, reply, thinking).finish()
        )
    except Unreadable as error:
        raise CtxchatError(f"This request cannot become a chat: {error}.") from None
    chat = replace(parsed.archive.chat, name="", named=False)
    stored = await load_chat(store, _titled(replace(parsed.archive, chat=chat)))
    return Imported(stored, len(parsed.archive.messages), parsed.remarks)


async def _import_as(
    store: Store, source: ImportSource, name: str, project: str | None
) -> ImportReport:
    if await store.chats.find(name):
        raise NameTaken(name)
    only, skipped = None, []
    async with aclosing(_chats(source)) as chats:
        async for found in chats:
            if isinstance(found, Skipped):
                skipped.append(found)
            elif only:
                raise UsageError(
                    f"{source.name} holds several chats, which cannot share one name. "
                    "Import it without --chat."
                )
            else:
                only = found
    if not only:
        raise _no_chat_error(source, skipped)
    archive = replace(only.archive, chat=replace(only.archive.chat, name=name, named=True))
    chat = await load_chat(
        store, _moved(archive, project), origin=_fingerprint(only.archive), exact_name=True
    )
    imported = Imported(chat, len(archive.messages), only.remarks)
    return ImportReport((imported,), skipped=tuple(skipped), unread=tuple(source.unread))


async def _chats(source: ImportSource) -> AsyncGenerator[ParsedChat | Skipped, None]:
    """The source's chats, read on one worker thread, as a SQLite connection demands."""
    chats, loop = source.chats(), asyncio.get_running_loop()
    reader = ThreadPoolExecutor(1)
    try:
        while found := await loop.run_in_executor(reader, next, chats, None):
            yield found
    finally:
        closed = loop.run_in_executor(reader, chats.close)
        reader.shutdown(wait=False)
        await closed


def _fingerprint(archive: Archive) -> str:
    """A hash that recognizes a chat, whatever its file's name and encoding. It is stored."""
    chat = archive.chat
    if chat.id:
        return hashlib.sha256(native.write(_moved(archive, "")).encode()).hexdigest()
    digest = hashlib.sha256(ascii((chat.name, chat.created, chat.settings.get("system"))).encode())
    for message in archive.messages:
        for part in (message.content, *(file.content for file in message.attachments)):
            digest.update(f"{message.parent_id} {message.role} {len(part)} {part}".encode())
        for call in message.tool_calls:
            digest.update(ascii((call.name, call.arguments)).encode())
    digest.update(chat.settings.get("tools", "").encode())
    return digest.hexdigest()


async def _existing_copy(store: Store, archive: Archive, origin: str) -> str | None:
    """The name of the chat that this one was imported as, or exported from unchanged."""
    if name := await name_by_origin(store, origin):
        return name
    own = await store.chats.find(archive.chat.id) if archive.chat.id else None
    if not own:
        return None
    stored = await dump_chat(store, own.id)
    # An export from an earlier release lacks the draft's files.
    forms = (stored, replace(stored, draft_attachments=()))
    return own.name if any(_fingerprint(form) == origin for form in forms) else None


def _moved(archive: Archive, project: str | None) -> Archive:
    if project is None:
        return archive
    return replace(archive, chat=replace(archive.chat, project=project))


def _titled(archive: Archive) -> Archive:
    """The archive with a name that can be stored. A chat without one gets an automatic title."""
    chat = archive.chat
    name = chat.name.strip()[:MAX_NAME] if chat.id else one_line(chat.name, MAX_NAME)
    titles = (title_for(m) for m in archive.messages if m.role != "tool" and m.content.strip())
    return replace(archive, chat=replace(chat, name=name or next(titles, UNTITLED)))


def _no_chat_error(source: ImportSource, skipped: list[Skipped]) -> CtxchatError:
    causes = [f"{each.what}: {each.why}" for each in skipped[:3]]
    if len(skipped) > 3:
        causes.append(f"and {len(skipped) - 3:,} more")
    return CtxchatError(
        f"{source.name} holds no chat that can be imported ({'; '.join(causes) or 'it is empty'}). "
        "See `ctxchat import --help` for the formats."
    )
