"""Finding the column names of a CSV file, which may follow a title or take two lines."""

import re

SAMPLED_LINES = 20

_QUOTED = re.compile(r'"[^"]*"')
_FIGURE = re.compile(r"\W{0,3}\d[\d\W]*")


def header_lines(opening: str) -> range:
    """The numbers, from 0, of the lines that name the columns."""
    lines = opening.split("\n")[:SAMPLED_LINES]
    lines = [_QUOTED.sub(lambda cell: re.sub("[,;|\t]", "", cell[0]), line) for line in lines]
    # In a file with decimal commas, every line still has a semicolon.
    separator = max("\t;|,", key=lambda mark: sum(mark in line for line in lines))
    cells = ([cell for cell in line.split(separator) if cell.strip('" ')] for line in lines)
    rows = [(number, row) for number, row in enumerate(cells) if len(row) > 1]
    if not rows:
        return range(1)
    width = max(len(row) for _, row in rows)
    first = next(at for at, (_, row) in enumerate(rows) if len(row) > width / 2)
    has_figures = [any(map(_FIGURE.fullmatch, row)) for _, row in rows]
    last = first + 1 if has_figures[first + 1 : first + 3] == [False, True] else first
    # A line with a few cells just above the names groups the columns.
    is_grouped = first > 0 and rows[first - 1][0] == rows[first][0] - 1
    return range(rows[first - 1 if is_grouped else first][0], rows[last][0] + 1)
