"""Means, spreads, and whether a difference stands out from the noise."""

import statistics
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from math import sqrt

_DEGREES = (1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 10, 15, 20, 30, 60)
_T95 = (12.71, 6.02, 4.3, 3.57, 3.18, 2.94, 2.78, 2.57, 2.45, 2.36, 2.31, 2.23, 2.13, 2.09, 2.04, 2)
"""Student's t, two-sided at 95%, for each of `_DEGREES`."""


@dataclass(frozen=True)
class Spread:
    """The mean and standard deviation of one figure over several runs."""

    mean: float
    sd: float | None
    """The sample standard deviation. One run has none."""
    runs: int

    def per(self, steps: int) -> "Spread":
        """The same figure for one step, if this one is a sum over `steps`."""
        return Spread(self.mean / steps, self.sd and self.sd / steps, self.runs)


def spread(values: Iterable[float | None]) -> Spread | None:
    """The mean and deviation of the values that were measured, if any were."""
    known = [value for value in values if value is not None]
    if not known:
        return None
    sd = statistics.stdev(known) if len(known) > 1 else None
    return Spread(statistics.fmean(known), sd, len(known))


def noise(one: Spread, other: Spread) -> float | None:
    """Half the width of Welch's 95% interval for the difference of two means."""
    if one.sd is None or other.sd is None:
        return None
    a, b = one.sd**2 / one.runs, other.sd**2 / other.runs
    if not a + b:
        return 0.0
    degrees = (a + b) ** 2 / (a**2 / (one.runs - 1) + b**2 / (other.runs - 1))
    # Rounding the degrees down errs towards calling a difference noise.
    return _T95[max(bisect_right(_DEGREES, degrees + 1e-9) - 1, 0)] * sqrt(a + b)


def out_of(count: Spread | None, total: int, word: str = "/") -> str:
    """A mean count and the most that it could be, as in `2.5/3`."""
    return f"{round(count.mean, 1):g}{word}{total}" if count else "-"


def percent_difference(own: float, other: float) -> int:
    """The gap as a percentage of `other`, rounded down so that no saving is overstated."""
    return int(abs(own - other) * 100 / (other or 1))
