"""How far a download or an import has come."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from ctxchat.core.display import byte_size, duration

SPEED_SPAN_S = 5.0
REPORT_EVERY_S = 0.05


@dataclass(frozen=True)
class Progress:
    label: str
    done: int = 0
    total: int | None = None
    """In bytes, like `done`. `None` for a step whose length is unknown."""
    speed: float | None = None
    """Bytes a second, over the last few seconds."""
    unit: str = ""
    """What `done` and `total` count, if not bytes."""

    @property
    def figures(self) -> list[str]:
        """The amount, the speed and the time left, as far as they are known."""
        if self.unit == "%":
            return [f"{self.done}%"]
        if self.unit:
            return [f"{self.done:,} of {self.total:,} {self.unit}"]
        figures = [f"{byte_size(self.done)} of {byte_size(self.total)}"] if self.total else []
        if self.speed and self.seconds_left:
            figures += [f"{byte_size(self.speed)}/s", f"{duration(self.seconds_left)} left"]
        return figures

    @property
    def seconds_left(self) -> float | None:
        return max(self.total - self.done, 0) / self.speed if self.total and self.speed else None


OnProgress = Callable[[Progress], None]
"""Always called on the event loop."""


class Tracker:
    """Reports one step's progress and speed: each `REPORT_EVERY_S`, or sooner if it gains 1%."""

    def __init__(
        self, label: str, report: OnProgress, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._label, self._report, self._clock = label, report, clock
        self._samples: deque[tuple[float, int]] = deque()
        self._total: int | None = None

    def update(self, done: int, total: int | None) -> None:
        now, samples = self._clock(), self._samples
        if total != self._total:
            # A new layer may arrive half done from an earlier try, which is no burst of speed.
            self._total = total
            samples.clear()
        if samples and done != total:
            then, before = samples[-1]
            if now - then < REPORT_EVERY_S and not (total and done - before >= total / 100):
                return
        samples.append((now, done))
        while len(samples) > 2 and now - samples[0][0] > SPEED_SPAN_S:
            samples.popleft()
        then, before = samples[0]
        speed = max(done - before, 0) / (now - then) if now - then >= 0.2 else None
        self._report(Progress(self._label, done, total, speed))
