"""The order of the list of calls, in a few bytes for each. The reports stay in the capture."""

from array import array
from bisect import bisect_left, bisect_right
from typing import NamedTuple

IN_FLIGHT = 2**30
"""The group of the calls that are not reported yet. It comes after every conversation."""
_SPAN = 2**32


class Slot(NamedTuple):
    """One row of the list."""

    conversation: int
    call: int = 0
    """0 for the conversation's heading."""

    @property
    def key(self) -> int:
        return self.conversation * _SPAN + self.call


class CallIndex:
    def __init__(self) -> None:
        self._rows, self._flagged = array("q"), array("q")
        self.calls = 0

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, row: int) -> Slot:
        return Slot(*divmod(self._rows[row], _SPAN))

    def __contains__(self, slot: Slot) -> bool:
        return _holds(self._rows, slot.key)

    @property
    def flagged(self) -> int:
        """How many calls have a finding."""
        return len(self._flagged)

    def row_of(self, slot: Slot) -> int:
        return bisect_left(self._rows, slot.key)

    def rows_of(self, conversation: int) -> range:
        """The rows of a conversation's calls."""
        return range(self.row_of(Slot(conversation, 1)), self.row_of(Slot(conversation + 1)))

    def add(self, slot: Slot, *, flagged: bool = False) -> None:
        self.calls += _add(self._rows, slot.key)
        _add(self._rows, Slot(slot.conversation).key)
        if flagged:
            _add(self._flagged, slot.key)

    def remove(self, slot: Slot) -> None:
        self.calls -= _remove(self._rows, slot.key)
        _remove(self._flagged, slot.key)
        if not self.rows_of(slot.conversation):
            _remove(self._rows, Slot(slot.conversation).key)

    def next_flagged(self, slot: Slot, by: int) -> Slot | None:
        """The nearest call with a finding, below (1) or above (-1), going round at the ends."""
        keys = self._flagged
        at = bisect_right(keys, slot.key) if by > 0 else bisect_left(keys, slot.key) - 1
        return Slot(*divmod(keys[at % len(keys)], _SPAN)) if keys else None


def _holds(keys: "array[int]", key: int) -> bool:
    at = bisect_left(keys, key)
    return at < len(keys) and keys[at] == key


def _add(keys: "array[int]", key: int) -> bool:
    if is_new := not _holds(keys, key):
        keys.insert(bisect_left(keys, key), key)
    return is_new


def _remove(keys: "array[int]", key: int) -> bool:
    if was_there := _holds(keys, key):
        del keys[bisect_left(keys, key)]
    return was_there
