"""What `watch` prints in place of the app: JSON lines, or the findings at a program's end."""

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from ctxchat.cli.common.output import json_line, say
from ctxchat.cli.watch.outlet import Outlet
from ctxchat.core.display import counted, one_line, visible
from ctxchat.watch.analysis.blocks import blocks_of
from ctxchat.watch.analysis.findings import message_list
from ctxchat.watch.analysis.forms import name_of, read_forms
from ctxchat.watch.events import CallBegan, CallReported, WatchEvent, WatchNotice
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.printing import report_text
from ctxchat.watch.report import Report, report_json

SHOWN_OF_A_KIND = 3


class JsonLines:
    """A line on stdout for each call. Without a program, notices go to stderr as they come."""

    def __init__(self, on_failure: Callable[[], None] = lambda: None, *, notices: bool) -> None:
        self.stdout = Outlet(sys.stdout, on_failure)
        self._stderr = Outlet(sys.stderr)
        self._notices = notices

    def on_event(self, event: WatchEvent) -> None:
        if isinstance(event, CallReported):
            self.stdout.print(json_line(report_json(event.exchange, event.report)))
        elif isinstance(event, WatchNotice) and self._notices:
            self._stderr.print(visible(f"ctxchat: {event.text}"))

    async def close(self, wait_s: float | None = None) -> None:
        if await self.stdout.close(wait_s):
            self._stderr.print(
                "ctxchat: Some lines were not read in time. "
                "`ctxchat watch --open --json` prints them all."
            )
        await self._stderr.close(wait_s=1)


class ClosingReport:
    """A run's notices and findings, held until `show` since the terminal is the program's."""

    def __init__(self) -> None:
        self._began = self._reported = self._inexact = 0
        self._notices: Counter[str] = Counter()
        self._codes: Counter[str] = Counter()
        self._lines: list[str] = []
        self._trimmed = 0
        self._last_trimmed: tuple[Exchange, Report] | None = None

    def on_event(self, event: WatchEvent) -> None:
        match event:
            case WatchNotice(text):
                self._notices[text] += 1
            case CallBegan():
                self._began += 1
            case CallReported(exchange, report):
                if report.left_out:
                    self._trimmed += 1
                    self._last_trimmed = exchange, report
                self._add(report)

    def _add(self, report: Report) -> None:
        self._reported += 1
        self._inexact += not report.exact and bool(report.title)
        self._codes.update(finding.code for finding in report.findings)
        new = tuple(each for each in report.findings if self._codes[each.code] <= SHOWN_OF_A_KIND)
        if new:
            self._lines.append(report_text(replace(report, findings=new)))

    def show(self, url: str, capture_id: int) -> None:
        for text, times in self._notices.items():
            say(f"ctxchat: {text}" + (f" ({times:,} times)" if times > 1 else ""))
        if not self._began:
            say(
                "ctxchat: No call to a model came through the proxy. If the program does not read "
                f"OLLAMA_HOST, OPENAI_BASE_URL or the like, give it the address {url}."
            )
            return
        found = counted(self._codes.total(), "finding") if self._codes else "no findings"
        skipped = self._began - self._reported
        doubts = f", {self._inexact:,} not counted exactly" if self._inexact else ""
        doubts += f", {skipped:,} not analysed" if skipped else ""
        say(f"ctxchat: {counted(self._began, 'call')}, {found}{doubts}.")
        for line in self._lines:
            say(line)
        for code, times in self._codes.items():
            if times > SHOWN_OF_A_KIND:
                say(f"{code}: in {counted(times - SHOWN_OF_A_KIND, 'more call')}")
        if self._last_trimmed:
            say(f"--strategy trimmed {counted(self._trimmed, 'call')}.")
            say(_left_out(*self._last_trimmed))
        if capture_id:
            say(f"To see each call: ctxchat watch --open {capture_id}")


def _left_out(exchange: Exchange, report: Report) -> str:
    """What our strategy did not forward whole, with the start of the first few messages."""
    blocks = blocks_of(read_forms(exchange, as_ollama=report.as_ollama), report)
    lost = [b for b in blocks if b.kind == "message" and b.source.message in report.left_out]
    lines = [f"In call {report.id}, it left out or shortened {message_list(report.left_out)}:"]
    for block in lost[:SHOWN_OF_A_KIND]:
        name = name_of(block.source.message, block.label)
        lines.append(f"  {name}, {block.status}: {one_line(block.text, 60)}")
    if len(lost) > SHOWN_OF_A_KIND:
        lines.append(f"  and {len(lost) - SHOWN_OF_A_KIND:,} more")
    return "\n".join(lines)
