"""A chat's embeddings in memory. Imports numpy, so import this late."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

_STORED = "<f2"


class Vectors:
    def __init__(self, packed: dict[int, bytes]) -> None:
        self.packed = packed
        """By message id, as they are stored."""
        self._matrix: tuple[list[int], NDArray[np.float32]] | None = None

    def add(self, vectors: Mapping[int, Sequence[float]]) -> dict[int, bytes]:
        """Returns them as they are stored."""
        added = {id_: _unit(vector).astype(_STORED).tobytes() for id_, vector in vectors.items()}
        self.packed, self._matrix = self.packed | added, None
        return added

    def nearest(self, vector: Sequence[float], limit: int) -> dict[int, float]:
        """How far each of the closest messages stands out, in standard deviations.

        Models differ in how alike they find any two texts, so a raw cosine means little.
        """
        if self._matrix is None or self._matrix[1].shape[1] != len(vector):
            # Vectors of another width are those of another model that had this name.
            self.packed = {i: v for i, v in self.packed.items() if len(v) == 2 * len(vector)}
            stored = np.frombuffer(b"".join(self.packed.values()), _STORED)
            self._matrix = list(self.packed), stored.reshape(-1, len(vector)).astype(np.float32)
        ids, matrix = self._matrix
        if not ids:
            return {}
        # einsum stays on one thread, where `@` would compete with the model for every core.
        alike = np.einsum("ij,j->i", matrix, _unit(vector))
        above = (alike - alike.mean()) / (alike.std() or 1.0)
        return {ids[i]: float(above[i]) for i in np.argsort(-above)[:limit] if above[i] > 0}


def _unit(vector: Sequence[float]) -> NDArray[np.float32]:
    array = np.nan_to_num(np.asarray(vector, np.float32))
    return array / np.float32(np.linalg.norm(array) or 1.0)
