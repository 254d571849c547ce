"""Reading a saved request from a file or a pipe."""

import sys
from pathlib import Path

import click

from ctxchat.backends.routes import ROUTES
from ctxchat.core.decoding import decode_text
from ctxchat.core.display import byte_size
from ctxchat.core.errors import UsageError
from ctxchat.core.streams import has_piped_input

MAX_BYTES = 64_000_000

route_option = click.option(
    "--route",
    type=click.Choice(list(ROUTES)),
    metavar="PATH",
    help="Where the request will go, such as /v1/chat/completions. [default: by its shape]",
)


def read_request_file(file: str, verb: str) -> tuple[str, str]:
    """The text, and what errors call it. `verb` is the command, such as "fit"."""
    if file == "-" and not has_piped_input():
        raise UsageError(f"There is nothing to {verb}.", "Name a JSON file, or pipe one in.")
    source = "The piped input" if file == "-" else file
    try:
        if file == "-":
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with Path(file).expanduser().open("rb") as opened:
                data = opened.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise UsageError(f"{source} is over the limit of {byte_size(MAX_BYTES)}.")
    return decode_text(data, source), source
