"""A chat's embeddings in memory. Imports numpy, so import this late."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

_STORED = "<f2"


def packed(vector: Sequence[float]) -> bytes:
    return _unit(vector).astype(_STORED).tobytes()


@dataclass(frozen=True, eq=False)
class Vectors:
    chat_id: str
    model: str
    serial: int = 0
    """The store's number for the newest vector held."""
    ids: tuple[int, ...] = ()
    matrix: NDArray[np.float32] = field(default_factory=lambda: np.zeros((0, 0), np.float32))

    def extended(self, rows: Sequence[tuple[int, int, bytes]]) -> "Vectors":
        """With the store's newer rows. Those of another width than the newest are left out."""
        serial, _, newest = rows[-1]
        rows = [row for row in rows if len(row[2]) == len(newest)]
        ids = tuple(row[1] for row in rows)
        stored = np.frombuffer(b"".join(row[2] for row in rows), _STORED)
        matrix = stored.reshape(len(rows), -1).astype(np.float32)
        if matrix.shape[1] == self.width:
            ids, matrix = self.ids + ids, np.concatenate([self.matrix, matrix])
        return Vectors(self.chat_id, self.model, serial, ids, matrix)

    @property
    def width(self) -> int:
        return int(self.matrix.shape[1])

    def nearest(self, vector: Sequence[float], limit: int) -> dict[int, float]:
        """How far each of the closest messages stands out, in standard deviations.

        Models differ in how alike they find any two texts, so a raw cosine means little.
        """
        # einsum stays on one thread, where `@` would compete with the model for every core.
        alike = np.einsum("ij,j->i", self.matrix, _unit(vector))
        above = (alike - alike.mean()) / (alike.std() or 1.0)
        return {self.ids[i]: float(above[i]) for i in np.argsort(-above)[:limit] if above[i] > 0}


def _unit(vector: Sequence[float]) -> NDArray[np.float32]:
    array = np.nan_to_num(np.asarray(vector, np.float32))
    return array / np.float32(np.linalg.norm(array) or 1.0)
