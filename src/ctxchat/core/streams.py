"""What the standard streams are connected to. Any of them is `None` if it was closed."""

import sys
from typing import TextIO


def on_terminal(*streams: TextIO | None) -> bool:
    return all(stream and stream.isatty() for stream in streams)


def has_piped_input() -> bool:
    return sys.stdin is not None and not sys.stdin.isatty()
