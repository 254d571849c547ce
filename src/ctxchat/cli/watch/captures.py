"""Listing, printing and deleting stored captures."""

from dataclasses import asdict

from ctxchat.cli.common.output import print_json, say
from ctxchat.cli.common.table import local_time, print_table
from ctxchat.core.display import counted, one_line
from ctxchat.core.errors import UsageError
from ctxchat.core.paths import Paths
from ctxchat.watch.captures.store import CaptureStore, captures_file
from ctxchat.watch.report import report_json
from ctxchat.watch.watcher import find_capture, list_captures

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


async def show_calls(paths: Paths, which: int | None) -> None:
    """The lines that `--json` printed, or would have, while the capture was made."""
    capture = await find_capture(paths, which)
    async with CaptureStore(captures_file(paths)) as store:
        after = 0
        while page := await store.reports(capture.id, after=after, bare=True):
            for report in page:
                if exchange := await store.exchange(capture.id, report.id):
                    print_json(report_json(exchange, report))
            after = page[-1].id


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
