"""Listing, opening, exporting and deleting stored captures."""

from collections.abc import AsyncIterator
from dataclasses import asdict
from pathlib import Path

from ctxchat.cli.common.output import print_json, say
from ctxchat.cli.common.table import local_time, print_table
from ctxchat.config.file import Config
from ctxchat.core.display import byte_size, counted, one_line
from ctxchat.core.errors import UsageError
from ctxchat.core.paths import Paths
from ctxchat.core.writing import write_file
from ctxchat.watch.captures.store import (
    MAX_BYTES,
    CaptureStore,
    captures_file,
    find_capture,
    list_captures,
)
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.export.calls import OpenedExport, export_of
from ctxchat.watch.export.lines import from_lines, read_export, to_lines
from ctxchat.watch.export.masking import mask_secrets
from ctxchat.watch.report import Report
from ctxchat.watch.watcher import Watcher

NEWEST = "newest"


def capture_id(typed: str) -> int | None:
    if typed == NEWEST:
        return None
    if not (typed.isdecimal() and len(typed) < 19):
        raise UsageError(
            f"{one_line(typed)!r} is not a capture's id.",
            "`ctxchat watch --list` shows those kept.",
        )
    return int(typed)


async def show_list(paths: Paths, as_json: bool) -> None:
    captures = (await list_captures(paths))[::-1]
    if as_json:
        print_json([asdict(each) | {"started": local_time(each.started)} for each in captures])
    elif not captures:
        say("There are no captures yet. Run `ctxchat watch` to start one.")
    else:
        rows = [
            [
                str(capture.id),
                local_time(capture.started)[:16].replace("T", " "),
                counted(capture.calls, "call"),
                counted(capture.findings, "finding"),
                capture.server,
                capture.program,
            ]
            for capture in captures
        ]
        print_table(["id", "started", "length", "found", "server", "program"], rows)


def _names_file(typed: str) -> bool:
    return typed != NEWEST and not typed.isdecimal()


async def opened(paths: Paths, config: Config, typed: str) -> Watcher:
    """The stored capture with this id, or the exported one in this file."""
    if _names_file(typed):
        return await OpenedExport.open(paths, config, read_export(Path(typed).expanduser()))
    return await Watcher.reopen(paths, config, capture_id(typed))


async def calls_of(paths: Paths, typed: str) -> AsyncIterator[tuple[Exchange, Report]]:
    """The calls of a stored or exported capture, oldest first. No server is asked."""
    if _names_file(typed):
        for call in read_export(Path(typed).expanduser()).calls:
            yield call.exchange, call.report
        return
    capture = await find_capture(paths, capture_id(typed))
    async with CaptureStore(captures_file(paths)) as store:
        after = 0
        while page := await store.reports(capture.id, after=after, bare=True):
            for report in page:
                if exchange := await store.exchange(capture.id, report.id):
                    yield exchange, report
            after = page[-1].id


async def export(paths: Paths, config: Config, typed: str, file: str, *, mask: bool) -> None:
    path = Path(file).expanduser()
    if (suffix := path.suffix.lower()) not in (".html", ".jsonl"):
        advice = "End its name with .html to read it, or with .jsonl for `watch --open FILE`."
        raise UsageError(f"The format of {file} is not known.", advice)
    watcher = await opened(paths, config, typed)
    try:
        lines = to_lines(await export_of(watcher))
    finally:
        await watcher.close()
    lines, secrets = mask_secrets(lines) if mask else (lines, None)
    if suffix == ".html":
        from ctxchat.cli.watch.page import page_of

        data = page_of(from_lines(lines, "the capture"), secrets).encode()
    elif len(data := b"\n".join([*lines, b""])) > MAX_BYTES:
        problem = f"The file would be over {byte_size(MAX_BYTES)}, the most that --open reads."
        raise UsageError(problem, "Delete some of the calls in the app, or export a page.")
    write_file(path, data)
    masking = "Secrets are not masked."
    if secrets is not None:
        masking = f"Masked {counted(secrets, 'likely secret')}. Read it before you share it."
    say(f"Wrote {counted(len(lines) - 1, 'call')} to {file}. {masking}")


async def delete(paths: Paths, typed: str) -> None:
    if typed == "all":
        captures = await list_captures(paths)
    else:
        captures = [await find_capture(paths, capture_id(typed))]
    async with CaptureStore(captures_file(paths)) as store:
        for capture in captures:
            await store.delete(capture.id)
    calls = counted(sum(capture.calls for capture in captures), "call")
    say(f"Deleted {counted(len(captures), 'capture')}, with {calls}.")
