"""Printing text that came from a user, a model or a file."""

import json
import re
import sys

from ctxchat.core.display import visible

_RAW_CONTROLS = re.compile("[\x7f-\x9f\u2028\u2029]")


def say(text: str) -> None:
    """Write to stderr, with control codes made harmless."""
    print(visible(text), file=sys.stderr, flush=True)


def for_stdout(text: str) -> str:
    """Text unchanged for a pipe, and with control codes made harmless for a terminal."""
    return visible(text) if sys.stdout.isatty() else text


def print_json(value: object) -> None:
    # json leaves these raw, but terminals obey C1 codes and line readers split at U+2028.
    text = json.dumps(value, ensure_ascii=False)
    print(_RAW_CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text), flush=True)
