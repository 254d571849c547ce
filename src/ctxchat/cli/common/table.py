"""Printing a list of things."""

import sys
from datetime import datetime

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from ctxchat.core.display import one_line


def local_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat("T", "seconds")


def print_table(headings: list[str], rows: list[list[str]]) -> None:
    """A table that fits a terminal. A pipe gets one whole line for each row, and no headings."""
    cells = [[one_line(cell, 1000) for cell in row] for row in rows]
    if not sys.stdout.isatty():
        print(*map("  ".join, cells), sep="\n")
        return
    table = Table(*(Column(name, overflow="fold") for name in headings), box=None, pad_edge=False)
    for row in cells:
        table.add_row(*map(Text, row))
    Console().print(table)
