"""Progress on stderr: a bar in a terminal, and a few plain lines in a log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ctxchat.core.display import byte_size, duration, one_line
from ctxchat.core.progress import OnProgress, Progress


@contextmanager
def show_progress() -> Iterator[OnProgress]:
    if not sys.stderr.isatty():
        yield _Lines()
        return

    from rich import progress as rich
    from rich.console import Console

    with rich.Progress(
        rich.SpinnerColumn(),
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(bar_width=16),
        rich.TextColumn("{task.fields[figures]}", markup=False),
        console=Console(stderr=True),
        transient=True,
    ) as bar:
        task, shown = bar.add_task("", total=None, figures=""), ""

        def report(progress: Progress) -> None:
            nonlocal task, shown
            if progress.label != shown:
                # rich cannot take a total away again, so each step is a new task.
                bar.remove_task(task)
                task = bar.add_task(one_line(progress.label, 36), total=None, figures="")
                shown = progress.label
            bar.update(
                task, completed=progress.done, total=progress.total, figures=_figures(progress)
            )

        yield report


def _figures(progress: Progress) -> str:
    if not progress.total:
        return ""
    parts = [f"{byte_size(progress.done)} of {byte_size(progress.total)}"]
    if progress.speed and progress.seconds_left:
        parts += [f"{byte_size(progress.speed)}/s", f"{duration(progress.seconds_left)} left"]
    return ", ".join(parts)


class _Lines:
    """A line for each new step, and one for each further quarter of it."""

    def __init__(self) -> None:
        self._last: tuple[str, int] | None = None

    def __call__(self, progress: Progress) -> None:
        quarter = 4 * progress.done // progress.total if progress.total else 0
        if (progress.label, quarter) != self._last:
            self._last = (progress.label, quarter)
            line = ": ".join(filter(None, [one_line(progress.label, 200), _figures(progress)]))
            print(line, file=sys.stderr, flush=True)
