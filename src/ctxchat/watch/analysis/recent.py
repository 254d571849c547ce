"""A mapping that forgets its oldest entries, so that a long watch takes no more memory."""

from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Recent(Generic[K, V]):
    """The newest entry stays, however large it is."""

    def __init__(self, most: int, total_size: int = 0) -> None:
        self._most, self._total_size = most, total_size
        self._entries: dict[K, tuple[V, int]] = {}
        self._size = 0

    def get(self, key: K) -> V | None:
        return self._entries[key][0] if key in self._entries else None

    def put(self, key: K, value: V, size: int = 0) -> None:
        self.forget(key)
        self._entries[key] = value, size
        self._size += size
        while len(self._entries) > 1 and (
            len(self._entries) > self._most or self._size > self._total_size
        ):
            self.forget(next(iter(self._entries)))

    def forget(self, key: K) -> None:
        if key in self._entries:
            self._size -= self._entries.pop(key)[1]

    def newest_first(self) -> Iterator[V]:
        return (value for value, _ in reversed(self._entries.values()))
