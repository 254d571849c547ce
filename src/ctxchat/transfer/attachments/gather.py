"""Reading everything that the user named, and saying what was left out."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ctxchat.core.display import byte_size, counted, one_line, some_of
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.records import Attachment
from ctxchat.transfer.attachments.conversion import TooMuchText
from ctxchat.transfer.attachments.folders import walk
from ctxchat.transfer.attachments.reader import LoadedFile, Unusable, read_file
from ctxchat.transfer.attachments.secrets import LIKELY_SECRET, holds_secret
from ctxchat.transfer.attachments.sources import STDIN_NAME, STDIN_PATHS, Names, Source

# Limits for each folder or glob.
MAX_FILES = 500
MAX_BYTES = 5_000_000
MAX_ENTRIES = 50_000


@dataclass
class Gathered:
    """The files that were read, and what to tell the user about them."""

    by_name: dict[str, Attachment] = field(default_factory=dict)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """Names, by the reason."""
    encodings: dict[str, list[str]] = field(default_factory=dict)
    """The names of the files that were not read as UTF-8, by their encoding."""
    converted: dict[str, LoadedFile] = field(default_factory=dict)
    """The files of which only the text and code go, by name."""

    @property
    def files(self) -> tuple[Attachment, ...]:
        return tuple(self.by_name.values())

    def add(self, reading: LoadedFile) -> None:
        self.by_name[reading.file.name] = reading.file
        if reading.encoding:
            self.encodings.setdefault(reading.encoding, []).append(reading.file.name)
        if reading.left_out or reading.has_source:
            self.converted[reading.file.name] = reading

    def leave_out(self, name: str, reason: str) -> None:
        self.left_out.setdefault(reason, []).append(name)

    @property
    def remarks(self) -> list[str]:
        """The files left out, what is left out of files, and the encodings that were taken."""
        remarks = []
        if self.left_out:
            groups = (
                f"{', '.join(names) if why == LIKELY_SECRET else some_of(names)} ({why})"
                for why, names in self.left_out.items()
            )
            remarks.append(f"Left out: {'; '.join(groups)}.")
        if LIKELY_SECRET in self.left_out:
            remarks.append("To send a likely secret, attach it by its own name.")
        if self.converted:
            remarks.append(_conversion_remark(list(self.converted.values())))
        if self.encodings:
            groups = (f"{some_of(names)} as {name}" for name, names in self.encodings.items())
            remarks.append(f"Read {'; '.join(groups)}. If that is wrong, give --encoding NAME.")
        return remarks


def _conversion_remark(readings: Sequence[LoadedFile]) -> str:
    files = [
        each.file.name + (f" (without {', '.join(each.left_out)})" if each.left_out else "")
        for each in sorted(readings, key=lambda each: not each.left_out)
    ]
    source = next((each.file.name for each in readings if each.has_source), None)
    if source == STDIN_NAME:
        source = "-"
    way = f" For the source, attach {source}:raw." if source else ""
    return f"Took only the text of {some_of(files)}.{way}"


def gather(
    typed: Sequence[str],
    *,
    vision: bool,
    encoding: str | None = None,
    names: Names | None = None,
    wanted: Callable[[], bool] = lambda: True,
    piped: bytes | None = None,
) -> Gathered:
    """Read the typed paths. Each must give a file. Reading stops once `wanted` returns False.

    `piped` is what the path `-` stands for.
    """
    gathered, names = Gathered(), names or Names()
    sources = [Source.parse(each) for each in typed]
    for each, source in zip(typed, sources, strict=True):
        if not each:
            raise UsageError("The path to attach is empty.")
        if piped is not None and each in STDIN_PATHS:
            reading = read_file(
                Path(), STDIN_NAME, vision=vision, encoding=encoding, raw=source.raw, data=piped
            )
            gathered.add(reading)
            continue
        name = names.of(source, sources)
        if not (source.glob or os.path.isdir(source.path)):  # noqa: PTH112
            # The lines that an editor shows of a web page are those of its source.
            raw = source.raw or (bool(source.lines) and source.path.suffix.lower() != ".ipynb")
            reading = read_file(
                source.path, _display_name(name), vision=vision, encoding=encoding, raw=raw
            )
            gathered.add(_line_range(reading, *source.lines) if source.lines else reading)
            continue
        if source.lines:
            raise UsageError(f"{source.path} is a folder, so it has no lines.")
        try:
            pictures = vision and bool(source.glob)
            count = _add_folder(gathered, source, name, pictures, encoding, wanted)
        except OSError as error:
            raise CtxchatError(f"Cannot read {error.filename}: {error.strerror}.") from error
        if not count:
            problem = f"{each} {'matches' if source.glob else 'holds'} no file to attach."
            raise CtxchatError(problem, " ".join(gathered.remarks) or "Check the path.")
    return gathered


def _add_folder(
    gathered: Gathered,
    source: Source,
    root_name: Path,
    pictures: bool,
    encoding: str | None,
    wanted: Callable[[], bool],
) -> int:
    """Add the files of a folder or a glob, and return how many were added."""
    count = size = entries = 0

    def proceed() -> bool:
        nonlocal entries
        entries += 1
        return entries <= MAX_ENTRIES and wanted()

    for path, reason in walk(source.absolute, source.glob, proceed) if source.exists else ():
        name = _display_name(root_name / path.relative_to(source.absolute))
        if not reason and count == MAX_FILES:
            reason = f"over the limit of {MAX_FILES} files"
        try:
            if not reason:
                room = MAX_BYTES - size
                file_size = path.stat().st_size
                if file_size > room:
                    raise TooMuchText(name)
                loaded = read_file(
                    path,
                    name,
                    vision=pictures,
                    unless_utf8=encoding,
                    raw=source.raw,
                    max_text_bytes=room,
                )
                text = loaded.file.content if loaded.file.kind == "text" else ""
                if holds_secret(text):
                    reason = LIKELY_SECRET
                else:
                    gathered.add(loaded)
                    count += 1
                    size += max(file_size, len(text.encode()))
        except TooMuchText:
            reason = f"over the limit of {byte_size(MAX_BYTES)}"
        except Unusable as error:
            reason = error.kind
        except UsageError:
            raise
        except (CtxchatError, OSError):
            reason = "unreadable"
        if reason:
            gathered.leave_out(f"{name}/" if os.path.isdir(path) else name, reason)  # noqa: PTH112
    if entries > MAX_ENTRIES:
        reason = f"the search ends after {counted(MAX_ENTRIES, 'name')}"
        gathered.leave_out(f"the rest of {_display_name(root_name)}/", reason)
    return count


def _line_range(reading: LoadedFile, first: int, last: int) -> LoadedFile:
    file = reading.file
    if file.kind != "text":
        raise UsageError(f"{file.name} is a picture, so it has no lines.")
    if not 1 <= first <= last:
        raise UsageError(f"{first}-{last} is not a range of lines.", "Write it as in file:10-40.")
    lines = file.content.removesuffix("\n").split("\n")
    if first > len(lines):
        raise CtxchatError(f"{file.name} has only {counted(len(lines), 'line')}.")
    name, text = f"{file.name}:{first}-{min(last, len(lines))}", "\n".join(lines[first - 1 : last])
    if not text.strip():
        raise CtxchatError(f"{name} is empty, so there is nothing to attach.")
    return reading._replace(file=replace(file, name=name, content=text), has_source=False)


def _display_name(name: Path) -> str:
    return one_line(name.as_posix(), 1000)
