"""Printing text that came from a user, a model or a file."""

import json
import re
import sys

from ctxchat.core.display import visible

# json leaves these raw, but terminals obey C1 codes and direction marks, line readers split at
# U+2028, and UTF-8 has no bytes for half of a surrogate pair.
_RAW_CONTROLS = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def say(text: str) -> None:
    """Write to stderr, with control codes made harmless."""
    print(visible(text), file=sys.stderr, flush=True)


def for_stdout(text: str) -> str:
    """Text unchanged for a pipe, and with control codes made harmless for a terminal."""
    return visible(text) if sys.stdout.isatty() else text


def safe_json(text: str) -> str:
    """JSON that parses to the same values, with nothing in it that a terminal would obey."""
    return _RAW_CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def json_line(value: object) -> str:
    return safe_json(json.dumps(value, ensure_ascii=False))


def print_json(value: object) -> None:
    print(json_line(value), flush=True)
