"""Reading a safetensors file. The library's loader has no bfloat16, and reads whole tables."""

import json
import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
_TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


class Weights:
    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")
        size = int.from_bytes(self._file.read(8), "little")
        header = json.loads(self._file.read(min(size, path.stat().st_size)))
        self._start = 8 + size
        self._tensors = {
            name.removeprefix("roberta.").removeprefix("bert."): entry
            for name, entry in header.items()
        }

    def tensor(self, name: str) -> Array:
        shape = self._tensors[name]["shape"]
        return self._read(name, 0, math.prod(shape)).reshape(shape)

    def rows(self, name: str, numbers: Iterable[int]) -> Array:
        """Some rows of a table. The tokens' table is most of the file, and stays on disk."""
        width = self._tensors[name]["shape"][1]
        return np.stack([self._read(name, number * width, width) for number in numbers])

    def _read(self, name: str, first: int, count: int) -> Array:
        entry = self._tensors[name]
        stored = np.dtype(_TYPES[entry["dtype"]])
        self._file.seek(self._start + entry["data_offsets"][0] + first * stored.itemsize)
        values = np.frombuffer(self._file.read(count * stored.itemsize), stored, count)
        if entry["dtype"] == "BF16":
            return (values.astype(np.uint32) << 16).view(np.float32)
        return values.astype(np.float32)
