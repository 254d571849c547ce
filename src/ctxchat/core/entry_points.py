"""Finding what other installed packages add to ctxchat."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


def entry_points(group: str) -> list["EntryPoint"]:
    """`importlib.metadata` adds 32 ms to a launch, so it is asked only if it has an answer."""
    if not any(_may_declare(Path(place), group.encode()) for place in sys.path):
        return []
    from importlib import metadata

    return sorted(metadata.entry_points(group=group), key=lambda entry: entry.name)


def _may_declare(place: Path, group: bytes) -> bool:
    try:
        names = os.listdir(place)  # noqa: PTH208 (a Path for each name would double the time)
    except OSError:
        return os.path.isfile(place)  # noqa: PTH113 (an archive; Path's own may raise)
    for name in names:
        if name.lower().endswith((".dist-info", "egg-info")):
            with suppress(OSError):
                if group in (place / name / "entry_points.txt").read_bytes():
                    return True
    return False
