"""An outline of files: their headings or definitions, each with its line."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ctxchat.context.recall.lines import line_at
from ctxchat.context.recall.splitting import landmarks
from ctxchat.core.display import counted, one_line
from ctxchat.core.records import Attachment

LONGEST_ENTRY = 70


class _Entry(NamedTuple):
    depth: int
    text: str


def outline(files: Sequence[Attachment], room: int, count: Callable[[str], int]) -> str:
    """As many levels as fit in `room` tokens, and an even sample of the next one."""
    entries = [entry for file in files for entry in _entries(file)]
    chosen: list[int] = []

    def text(indexes: list[int]) -> str:
        left_out = len(entries) - len(indexes)
        lines = [entries[index].text for index in sorted(indexes)]
        if left_out:
            lines.append(f"({left_out:,} more entries are left out)")
        return "\n".join(lines)

    for depth in sorted({entry.depth for entry in entries}):
        level = [index for index, entry in enumerate(entries) if entry.depth == depth]
        size = min(len(level), room // 4)
        while size and (tokens := count(text(chosen + _sample(level, size)))) > room:
            size = min(size * room // tokens, size - 1)
        chosen += _sample(level, size)
        if size < len(level):
            break
    return text(chosen) if chosen else ""


def _sample(items: list[int], size: int) -> list[int]:
    return [items[n * len(items) // size] for n in range(size)]


@lru_cache(maxsize=1024)
def _entries(file: Attachment) -> tuple[_Entry, ...]:
    text, name = file.content, file.name
    lines = counted(text.rstrip("\n").count("\n") + 1, "line")
    marks = (
        _Entry(depth, f"{line_at(text, name, start)}: {one_line(text[start:stop], LONGEST_ENTRY)}")
        for depth, start, stop in landmarks(text, name)
    )
    return (_Entry(-1, f"{name}, {lines}"), *marks)
