"""Parsing a typed path, and choosing the name that its attachment gets."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

STDIN_PATHS = ("-", "-:raw")
STDIN_NAME = "(stdin)"

_RANGE = re.compile(r"(.+):(\d{1,9})(?:[-–](\d{1,9}))?", re.DOTALL)
_WILDCARD = re.compile(r"[*?]|\[.+\]")


@dataclass(frozen=True)
class Source:
    """What a typed path stands for: a file, some of its lines, a folder or a glob."""

    path: Path
    """For a glob, the folder before its first wildcard."""
    lines: tuple[int, int] | None = None
    glob: tuple[str, ...] = ()
    raw: bool = False
    """Notebooks and web pages are wanted as their source."""

    @classmethod
    def parse(cls, typed: str) -> "Source":
        """Parse a typed path. One that exists is taken literally, even with `*` or `:` in it."""
        if typed.startswith("file://"):
            from urllib.request import url2pathname

            typed = url2pathname(typed.removeprefix("file://").removeprefix("localhost"))
        path = Path(os.path.expanduser(typed))  # noqa: PTH111 (Path's own raises for an unknown user)
        if os.path.lexists(path):
            return cls(path)
        if (plain := typed.removesuffix(":raw")) not in ("", typed):
            return replace(cls.parse(plain), raw=True)
        if (found := _RANGE.fullmatch(str(path))) and not _is_glob(Path(found[1])):
            return cls(Path(found[1]), (int(found[2]), int(found[3] or found[2])))
        for depth in range(len(path.parts)):
            if _is_glob(Path(*path.parts[: depth + 1])):
                return cls(Path(*path.parts[:depth]), glob=path.parts[depth:])
        return cls(path)

    @property
    def exists(self) -> bool:
        return os.path.lexists(self.path)

    @property
    def absolute(self) -> Path:
        return Path(os.path.abspath(self.path))  # noqa: PTH100 (`resolve` would rename a link)


def _is_glob(path: Path) -> bool:
    return bool(_WILDCARD.search(path.name)) and not os.path.lexists(path)


class Names:
    """Names files and folders so that no two share one, and each keeps the one that it got."""

    def __init__(self) -> None:
        self._outside: dict[Path, Path] = {}

    def of(self, source: Source, others: Collection[Source]) -> Path:
        """The path from the working folder. Outside it, as much of its end as tells it apart."""
        path, here = source.absolute, Path.cwd()
        if path.is_relative_to(here):
            return path.relative_to(here)
        if path not in self._outside:
            rivals = {other.absolute for other in others} - {path}
            ends = (path.parts[-size:] for size in range(1, len(path.parts)))
            free = (
                Path(*end)
                for end in ends
                if not any(rival.parts[-len(end) :] == end for rival in rivals)
                and Path(*end) not in self._outside.values()
                and not os.path.lexists(Path(*end))
            )
            self._outside[path] = next(free, path)
        return self._outside[path]
