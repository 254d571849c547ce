"""An experiment's progress on stderr: a bar in a terminal, and a line for each run in a log."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as rich
from rich.table import Column

from ctxchat.chat.events import Busy, Event, Notice
from ctxchat.cli.common.output import say
from ctxchat.cli.common.progress import terminal_bar
from ctxchat.compare.experiment import ExperimentProgress
from ctxchat.compare.results import Design

LOG_EVERY = 10


class Bar:
    def __init__(self, bar: rich.Progress, design: Design) -> None:
        self._bar = bar
        self._design = design
        self._task = bar.add_task("getting ready", total=design.size, phase="")
        self._said: set[str] = set()

    def on_progress(self, now: ExperimentProgress) -> None:
        turns = len(self._design.scenario.turns)
        step = f"step {now.step}/{turns}" if now.step else "warm-up"
        label = f"run {now.run}/{self._design.runs} · {now.strategy} · {step}"
        self._bar.update(self._task, completed=now.done, description=label, phase="")
        if self._bar.disable and now.step % LOG_EVERY == 0:
            say(f"[{now.done}/{now.total}] {label}")

    def on_event(self, event: Event) -> None:
        if isinstance(event, Busy):
            self._bar.update(self._task, phase=event.activity.phase if event.activity else "")
        elif isinstance(event, Notice) and event.severity != "information":
            if event.text not in self._said:
                say(f"ctxchat: {event.text}")
            self._said.add(event.text)


@contextmanager
def progress_bar(design: Design) -> Iterator[Bar]:
    with terminal_bar(
        rich.BarColumn(bar_width=18),
        rich.TaskProgressColumn(),
        rich.TimeElapsedColumn(),
        rich.TextColumn("{task.description}", table_column=Column(no_wrap=True)),
        rich.TextColumn("{task.fields[phase]}", style="dim"),
        refreshes=2,  # Drawing takes the processor from the model that is being timed.
    ) as bar:
        yield Bar(bar, design)
