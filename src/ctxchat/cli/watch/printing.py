"""What `watch` prints in place of the app: JSON lines, or the findings at a program's end."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from ctxchat.cli.common.output import print_json, say
from ctxchat.core.display import counted
from ctxchat.watch.events import CallBegan, CallReported, WatchEvent, WatchNotice
from ctxchat.watch.printing import report_text
from ctxchat.watch.report import Report, report_json

SHOWN_OF_A_KIND = 3


def say_notice(event: WatchEvent) -> None:
    if isinstance(event, WatchNotice):
        say(f"ctxchat: {event.text}")


class JsonLines:
    def __init__(self, on_failure: Callable[[], None]) -> None:
        self.failure: OSError | None = None
        """Why stdout took no more, such as a closed pipe."""
        self._on_failure = on_failure

    def on_event(self, event: WatchEvent) -> None:
        if isinstance(event, CallReported) and not self.failure:
            try:
                print_json(report_json(event.exchange, event.report))
            except OSError as error:
                self.failure = error
                self._on_failure()


class Summary:
    """It keeps quiet until `show`, since the terminal is the program's."""

    def __init__(self) -> None:
        self._began = self._reported = self._inexact = 0
        self._notices: Counter[str] = Counter()
        self._codes: Counter[str] = Counter()
        self._lines: list[str] = []

    def on_event(self, event: WatchEvent) -> None:
        match event:
            case WatchNotice(text):
                self._notices[text] += 1
            case CallBegan():
                self._began += 1
            case CallReported(_, report):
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
                "ctxchat: No call to a model came through the proxy. If the program reads neither "
                f"OLLAMA_HOST nor OPENAI_BASE_URL, give it the address {url}."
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
        if capture_id:
            say(f"To see each call: ctxchat watch --open {capture_id}")
