"""Passages' vectors in memory, at a byte for each number. Imports numpy, so import this late."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ctxchat.core.records import PassageId

Array = NDArray[np.float32]
Mask = NDArray[np.bool_]
STANDS_OUT = 3
CHUNK = 512
"""So many rows are widened to floats at a time, which keeps them in the processor's cache."""
SAMPLE = 2000
MIN_PASSAGES = 8
"""Among fewer, nothing stands out, and cosines are taken to spread as they usually do."""
USUAL_SPREAD = 0.04


def packed(vector: ArrayLike) -> bytes:
    array = np.nan_to_num(np.asarray(vector, np.float32))
    array *= 127 / (np.abs(array).max() or 1)
    return bytes(np.rint(array).astype(np.int8).data)


def unpacked(vectors: Iterable[bytes]) -> Array:
    """As rows of length 1."""
    rows = np.stack([np.frombuffer(vector, np.int8) for vector in vectors]).astype(np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9
    return rows


def standing_out(vector: bytes, others: Sequence[bytes]) -> list[float]:
    """How far each of the others' likeness to a vector stands out, in standard deviations."""
    cosines = unpacked(others) @ unpacked([vector])[0]
    return list(map(float, (cosines - cosines.mean()) / (cosines.std() or 1)))


def nearest_earlier(vectors: Sequence[bytes]) -> Iterator[tuple[int, float]]:
    """For each vector, the place of the nearest before it and their cosine, around their mean."""
    rows = unpacked(vectors)
    rows -= rows.mean(axis=0)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9
    for cosines in np.tril(rows @ rows.T, -1):
        yield int(cosines.argmax()), float(cosines.max())


class Likeness:
    """How far each passage's likeness to one text stands out, in standard deviations.

    Models differ in how alike they find any two texts, so a raw cosine means little.
    """

    def __init__(
        self, ids: list[PassageId], rows: Mapping[PassageId, int], values: Array, close: Mask | None
    ) -> None:
        self._ids, self._rows = ids, rows
        self._values = values
        self._close = self._values >= STANDS_OUT if close is None else close

    def is_close(self, id_: PassageId) -> bool:
        """Whether the two are on one subject, and not just nearer than the others."""
        row = self._rows.get(id_, len(self._close))
        return row < len(self._close) and bool(self._close[row])

    def of(self, id_: PassageId) -> float:
        """A passage without a vector counts as average."""
        row = self._rows.get(id_, len(self._values))
        return float(self._values[row]) if row < len(self._values) else 0

    def nearest(self, limit: int) -> list[PassageId]:
        limit = min(limit, len(self._values))
        return [self._ids[row] for row in np.argpartition(self._values, -limit)[-limit:]]


class PassageVectors:
    """It only grows, so one thread may read it while another adds to it."""

    def __init__(self, close_cosine: float | None = None) -> None:
        """`close_cosine` is the least for two texts on one subject, if known for the model."""
        self._close_cosine = close_cosine
        self._ids: list[PassageId] = []
        self._rows: dict[PassageId, int] = {}
        self._matrix = np.zeros((0, 0), np.int8)
        self._lengths: Array = np.zeros(0, np.float32)
        self._typical: Array = np.zeros(0, np.float32)

    def __len__(self) -> int:
        return len(self._ids)

    def __contains__(self, id_: PassageId) -> bool:
        return id_ in self._rows

    def add(self, vectors: Mapping[PassageId, bytes]) -> None:
        new = {id_: vector for id_, vector in vectors.items() if id_ not in self._rows}
        if not new:
            return
        rows = np.frombuffer(b"".join(new.values()), np.int8).reshape(len(new), -1)
        start, stop = len(self), len(self) + len(new)
        if stop > len(self._matrix):
            self._matrix = np.resize(self._matrix, (stop + start // 4, rows.shape[1]))
            self._lengths = np.resize(self._lengths, len(self._matrix))
        self._matrix[start:stop] = rows
        self._lengths[start:stop] = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float32)) + 1
        self._rows.update(zip(new, range(start, stop), strict=True))
        self._ids += new

    def likeness_to(self, id_: PassageId) -> Likeness | None:
        """To one of the passages. In a short chat, nothing could stand out beside that itself."""
        row = self._rows.get(id_)
        return None if row is None else self.likeness(self._matrix[row].tobytes(), row)

    def likeness(self, vector: bytes | None, own_row: int | None = None) -> Likeness | None:
        count = len(self)
        if not vector or len(vector) != self._matrix.shape[1]:
            return None
        values = self._cosines(unpacked([vector])[0], count)
        if count < MIN_PASSAGES:
            return self._by_usual_spread(values)
        if own_row is not None and own_row < count:
            values[own_row] = values.mean()
        close = values >= self._close_cosine if self._close_cosine else None
        if len(self._typical) != count:
            sample = self._matrix[: count : count // SAMPLE + 1].astype(np.float32)
            self._typical = self._cosines(sample.mean(axis=0), count)
        # Some passages are a little like any text. Only what that does not explain counts.
        typical = self._typical[:count] - self._typical[:count].mean()
        values -= typical * ((values * typical).sum() / ((typical * typical).sum() or 1))
        values = (values - values.mean()) / (values.std() or 1)
        return Likeness(self._ids, self._rows, values, close)

    def _by_usual_spread(self, cosines: Array) -> Likeness | None:
        if not self._close_cosine:
            return None
        values = STANDS_OUT + (cosines - self._close_cosine) / USUAL_SPREAD
        return Likeness(self._ids, self._rows, values, None)

    def _cosines(self, query: Array, count: int) -> Array:
        matrix = self._matrix[:count]
        # einsum stays on one thread, where `@` would compete with the model for every core.
        products = [
            np.einsum("ij,j->i", matrix[start : start + CHUNK].astype(np.float32), query)
            for start in range(0, count, CHUNK)
        ]
        cosines: Array = np.concatenate(products) / self._lengths[:count]
        return cosines
