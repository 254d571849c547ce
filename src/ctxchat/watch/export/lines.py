"""The JSON lines of an exported capture: a header, and then a line for each call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import msgspec

from ctxchat.core.blocks import Block
from ctxchat.core.decoding import decode_text
from ctxchat.core.display import byte_size, counted, one_line
from ctxchat.core.errors import UsageError
from ctxchat.watch.captures.store import MAX_BYTES, Capture
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.report import Report

FORMAT, VERSION = "ctxchat capture", 1
MAX_CALL_ID = 1 << 62
_EXPORT_AGAIN = "Export it again, with `ctxchat watch --export ID FILE.jsonl`."


class _Format(msgspec.Struct):
    format: str
    version: int


class Header(_Format):
    started: Annotated[float, msgspec.Meta(ge=0, le=1e10)]
    server: str
    program: str
    calls: Annotated[int, msgspec.Meta(ge=1)]


class ExportedCall(msgspec.Struct):
    """One call. The answer's bytes are left out, since a stream splits a secret into pieces."""

    facts: Exchange
    """Without its bodies."""
    request: str
    forwarded: str | None
    report: Report
    blocks: Sequence[Block]
    forwarded_blocks: Sequence[Block]

    @property
    def exchange(self) -> Exchange:
        forwarded = self.forwarded.encode() if self.forwarded else None
        return replace(self.facts, body=self.request.encode(), forwarded=forwarded)


@dataclass(frozen=True)
class Export:
    """A capture with all that is needed to show it."""

    capture: Capture
    calls: Sequence[ExportedCall]


def to_lines(export: Export) -> list[bytes]:
    capture, calls = export.capture, export.calls
    header = Header(FORMAT, VERSION, capture.started, capture.server, capture.program, len(calls))
    return [msgspec.json.encode(each) for each in (header, *calls)]


def from_lines(lines: Sequence[bytes], name: str) -> Export:
    """Errors call the lines `name`."""
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    try:
        stated = msgspec.json.decode(numbered[0][1], type=_Format)
    except (IndexError, msgspec.DecodeError, RecursionError):
        stated = None
    if not stated or stated.format != FORMAT:
        raise UsageError(f"{name} is not an exported capture.", _EXPORT_AGAIN)
    if stated.version != VERSION:
        problem = f"{name} has format {stated.version}, and this ctxchat reads format {VERSION}."
        raise UsageError(problem, "Upgrade ctxchat.")
    calls: list[ExportedCall] = []
    number, line = numbered[0]
    try:
        header = msgspec.json.decode(line, type=Header)
        for number, line in numbered[1:]:  # noqa: B007 (the error names the number)
            call = msgspec.json.decode(line, type=ExportedCall)
            last = calls[-1].report.id if calls else 0
            if not last < call.report.id == call.facts.id < MAX_CALL_ID:
                raise msgspec.ValidationError("its call is out of order")
            calls.append(call)
    except (msgspec.DecodeError, RecursionError) as error:
        problem = f"Line {number:,} of {name} is damaged: {one_line(str(error), 200)}."
        raise UsageError(problem, _EXPORT_AGAIN) from None
    if len(calls) != header.calls:
        problem = f"{name} should have {counted(header.calls, 'call')}, but has {len(calls):,}."
        raise UsageError(problem, _EXPORT_AGAIN)
    return Export(Capture(0, header.started, header.server, header.program), calls)


def read_export(path: Path) -> Export:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        advice = "Name an exported .jsonl file, or a capture's id from `ctxchat watch --list`."
        raise UsageError(f"Cannot read {path}: {error.strerror}.", advice) from None
    if len(data) > MAX_BYTES:
        raise UsageError(f"{path} is over the limit of {byte_size(MAX_BYTES)}.")
    return from_lines(decode_text(data, str(path)).encode().splitlines(), str(path))
