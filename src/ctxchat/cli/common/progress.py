"""Progress on stderr: a bar in a terminal, and a few plain lines in a log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from rich import progress as rich
from rich.console import Console

from ctxchat.cli.common.output import say
from ctxchat.core.display import one_line
from ctxchat.core.progress import OnProgress, Progress


@contextmanager
def terminal_bar(*columns: rich.ProgressColumn, refreshes: int = 10) -> Iterator[rich.Progress]:
    """A bar that vanishes at the end, and is disabled unless stderr is a terminal."""
    bar = rich.Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=refreshes,
        disable=not sys.stderr.isatty(),
    )
    with nullcontext() if bar.disable else bar:
        yield bar


@contextmanager
def show_progress() -> Iterator[OnProgress]:
    """In a log, each new step gets a line, and so does each further quarter of it."""
    with terminal_bar(
        rich.SpinnerColumn(),
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(bar_width=16),
        rich.TextColumn("{task.fields[figures]}", markup=False),
    ) as bar:
        task, last = bar.add_task("", total=None, figures=""), ("", 0)

        def report(step: Progress) -> None:
            nonlocal task, last
            if step.label != last[0]:
                # Rich cannot take a total away again, so each step is a new task.
                bar.remove_task(task)
                task = bar.add_task(one_line(step.label, 36), total=None, figures="")
            figures = ", ".join(step.figures)
            bar.update(task, completed=step.done, total=step.total, figures=figures)
            reached = (step.label, 4 * step.done // step.total if step.total else 0)
            if bar.disable and reached != last:
                say(": ".join(filter(None, [one_line(step.label, 200), figures])))
            last = reached

        yield report
