"""Finding the chats in a file, whatever it is called: JSON, a zip, a folder or a database."""

import re
import sqlite3
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

from ctxchat.backends.dialects.values import as_text, first
from ctxchat.core.display import byte_size, one_line
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.streams import has_piped_input
from ctxchat.transfer.importing.foreign import (
    ForeignChat,
    ParsedChat,
    Skipped,
    UnparsedChat,
    Unreadable,
)
from ctxchat.transfer.importing.formats import (
    chatgpt,
    claude,
    llm_database,
    llm_log,
    lm_studio,
    messages,
    native,
    open_webui,
    oterm,
    request_body,
    sillytavern,
    sqlite,
)
from ctxchat.transfer.importing.formats.values import JsonObject, as_object
from ctxchat.transfer.importing.json_stream import END_OF_LIST, json_items

MAX_UNPACKED_BYTES = 4_000_000_000
MAX_STRAY_ITEMS = 100

_CONVERSATIONS = re.compile(r"(conversations(-\d+)?|[^.].*\.conversation)\.json", re.IGNORECASE)
_ANY_JSON = re.compile(r"[^.].*\.jsonl?", re.IGNORECASE)


class ImportSource:
    """The chats in one file, read one at a time. `done` and `total` count its bytes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.piped = str(path) == "-"
        self.name = "The input" if self.piped else one_line(str(path), 300)
        self.done = self.total = 0
        self._faults: list[CtxchatError] = []
        self.unread: list[str] = []
        """The other files in a zip or a folder."""

    def chats(self) -> Generator[ParsedChat | Skipped, None, None]:
        try:
            with self._as_file() as path:
                yield from map(_read, self._unparsed(path))
            if self._faults:
                raise CtxchatError(" ".join(map(str, self._faults)))
        except FileNotFoundError as error:
            raise CtxchatError(f"There is no file {self.name}. Check the path.") from error
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise CtxchatError(
                f"{self.name} is a zip that cannot be read ({error}). "
                "Download it again, or unpack it and import the folder."
            ) from error
        except sqlite3.Error as error:
            raise CtxchatError(
                f"{self.name} is a database that cannot be read ({error}). "
                "Close the program that owns it, or import a backup."
            ) from error
        except OSError as error:
            raise CtxchatError(f"Cannot read {self.name}: {error.strerror or error}.") from error

    @contextmanager
    def _as_file(self) -> Iterator[Path]:
        """Zips and databases are read out of order, so a pipe is copied to a file first."""
        if not self.piped and (self._path.is_file() or self._path.is_dir()):
            yield self._path
            return
        if self.piped and not has_piped_input():
            raise UsageError("Nothing is piped in. Name a file, or pipe one to `ctxchat import -`.")
        if not self.piped and self._path.stat() and not self._path.is_fifo():
            raise CtxchatError(f"{self.name} is a device, not a file. Name an exported file.")
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "input")
            if self.piped:
                self._copy(sys.stdin.buffer, copy)
            else:
                with self._path.open("rb") as pipe:
                    self._copy(pipe, copy)
            yield copy

    def _copy(self, pipe: IO[bytes], target: Path) -> None:
        with target.open("wb") as file:
            while chunk := pipe.read(1 << 20):
                self._set_total(file.tell() + file.write(chunk))

    def _set_total(self, total: int) -> None:
        """Record how many bytes there are to read, and refuse too many."""
        if total > MAX_UNPACKED_BYTES:
            raise CtxchatError(
                f"{self.name} holds {byte_size(total)} or more unpacked, and the limit is 4 GB. "
                "Import it in parts."
            )
        self.total = total

    def _unparsed(self, path: Path) -> Iterator[UnparsedChat | Skipped]:
        if path.is_dir():
            # LM Studio keeps a file for each chat, in the user's own folders under this one.
            inside = path.rglob("*") if path.resolve().name == "conversations" else path.iterdir()
            every = [p for p in sorted(inside) if p.is_file()]
            files = [p for p in every if _CONVERSATIONS.fullmatch(p.name)]
            if not files:
                raise CtxchatError(
                    f"{self.name} is a folder with no conversations.json in it. Name a file."
                )
            self._set_total(sum(file.stat().st_size for file in files))
            self.unread = _other_names(every, files)
            for file in files:
                with file.open("rb") as stream:
                    yield from self._in_one_of(stream, str(file))
            return
        self._set_total(path.stat().st_size)
        with path.open("rb") as stream:
            start = stream.read(len(sqlite.MAGIC))
            stream.seek(0)
            if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
                yield from self._in_zip(stream)
            elif start != sqlite.MAGIC:
                yield from self._in_json(stream, self.name)
        if start == sqlite.MAGIC:
            yield from self._in_database(path)

    def _in_zip(self, stream: IO[bytes]) -> Iterator[UnparsedChat | Skipped]:
        with zipfile.ZipFile(stream) as archive:
            members = _members(archive, _CONVERSATIONS) or _members(archive, _ANY_JSON)
            if not members:
                raise CtxchatError(f"{self.name} is a zip with no conversations.json in it.")
            if any(member.flag_bits & 1 for member in members):
                raise CtxchatError(f"{self.name} has a password. Unpack it and import the folder.")
            # zipfile stops at the size that a member declares, so these sizes can be trusted.
            self._set_total(sum(member.file_size for member in members))
            self.unread = _other_names(
                (PurePath(each.filename) for each in archive.infolist() if not each.is_dir()),
                (PurePath(each.filename) for each in members),
            )
            for member in members:
                with archive.open(member) as file:
                    name = f"{one_line(member.filename)} in {self.name}"
                    yield from self._in_one_of(file, name)

    def _in_one_of(self, stream: IO[bytes], name: str) -> Iterator[UnparsedChat | Skipped]:
        """The chats in one of several files. If it is damaged, its fault is raised at the end."""
        try:
            yield from self._in_json(stream, name)
        except CtxchatError as error:
            self._faults.append(error)

    def _in_database(self, path: Path) -> Iterator[UnparsedChat]:
        self.total = 0
        with closing(sqlite.ForeignDatabase(path)) as database:
            tables = database.tables()
            if tables >= oterm.TABLES:
                yield from oterm.chats(database)
            elif tables >= llm_database.TABLES:
                yield from llm_database.chats(database)
            else:
                raise CtxchatError(
                    f"{self.name} is a database, but not oterm's store.db or llm's logs.db. "
                    "Export JSON from the program that owns it."
                )

    def _in_json(self, stream: IO[bytes], name: str) -> Iterator[UnparsedChat | Skipped]:
        def read(size: int) -> bytes:
            data = stream.read(size)
            self.done += len(data)
            return data

        return _chats_among(json_items(read, name), name)


def _members(archive: zipfile.ZipFile, pattern: re.Pattern[str]) -> list[zipfile.ZipInfo]:
    members = sorted(archive.infolist(), key=lambda member: member.filename)
    return [member for member in members if pattern.fullmatch(member.filename.split("/")[-1])]


def _other_names(every: Iterable[PurePath], read: Iterable[PurePath]) -> list[str]:
    """The other files' names, without hidden ones. JSON, the likeliest to be chats, is first."""
    others = sorted(set(every) - set(read), key=lambda path: (path.suffix != ".json", path))
    return [path.name for path in others if not path.name.startswith(".")]


def _chats_among(items: Iterable[Any], name: str) -> Iterator[UnparsedChat | Skipped]:
    """The chats among JSON values. Single messages, and llm's exchanges, are grouped into chats."""
    loose: list[Any] = []
    exchanges: list[JsonObject] = []
    number = strays = 0
    for value in items:
        if value is END_OF_LIST:
            yield from _loose_chat(loose)
            loose = []
            continue
        number += 1
        item = as_object(value)
        if read := _reader_for(item):
            label = as_text(first(item, "title", "name")) or f"chat {number:,}"
            yield UnparsedChat(label, partial(read, item))
        elif llm_log.is_exchange(item):
            exchanges.append(item)
        elif sillytavern.is_header(item):
            yield from _loose_chat(loose)
            loose = [value]
        elif loose or messages.is_message(item) or sillytavern.is_message(item):
            loose.append(value)
        elif isinstance(value, list):
            yield UnparsedChat(f"chat {number:,}", partial(messages.read_list, value))
        elif isinstance(inner := first(item, "conversations", "chats", "data"), list):
            yield from _chats_among(inner, name)
            if not inner:
                yield Skipped(f"item {number:,}", "it is empty")
        elif (strays := strays + 1) == number == MAX_STRAY_ITEMS:
            raise CtxchatError(f"{name} is JSON, but not a chat. See `ctxchat import --help`.")
        else:
            yield Skipped(f"item {number:,}", 'it is not a chat, and has no "role" or "content"')
    yield from _loose_chat(loose)
    yield from llm_log.chats(exchanges)


def _loose_chat(items: list[Any]) -> Iterator[UnparsedChat]:
    if items:
        read = sillytavern.read if sillytavern.matches(items) else messages.read_list
        yield UnparsedChat("the list of messages", partial(read, items))


def _reader_for(item: JsonObject) -> Callable[[JsonObject], ForeignChat | ParsedChat] | None:
    if native.matches(item):
        return native.read
    if "mapping" in item:
        return chatgpt.read
    if open_webui.matches(item):
        return open_webui.read
    if "chat_messages" in item:
        return claude.read
    if lm_studio.matches(item):
        return lm_studio.read
    return request_body.read if request_body.matches(item) else None


def _read(unparsed: UnparsedChat | Skipped) -> ParsedChat | Skipped:
    if isinstance(unparsed, Skipped):
        return unparsed
    try:
        chat = unparsed.read()
        return chat.finish() if isinstance(chat, ForeignChat) else chat
    except Unreadable as error:
        why = str(error)
    except RecursionError:
        why = "it is nested too deeply"
    except KeyError as error:
        why = f"it has no {error}"
    except ValueError as error:
        why = f"a value in it is damaged ({error})"
    return Skipped(one_line(unparsed.label), why)
