"""Command lines that parse, but not as they were meant."""

import os
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from ctxchat.core.display import some_of
from ctxchat.core.settings import THINK_LEVELS

_MEANT = {
    **{("--think", level): f"--think-level {level}" for level in THINK_LEVELS},
    **{(f"--{name}", on): f"--{name}" for name in ("think", "recall") for on in ("true", "on")},
    **{
        (f"--{name}", off): f"--no-{name}"
        for name in ("think", "recall")
        for off in ("false", "off")
    },
}
"""A switch with a value after it, and how that is written."""


def slips(arguments: Sequence[str]) -> list[str]:
    """A warning for each. What follows `--` is text, so it is not looked at."""
    words = [
        part
        for word in takewhile(lambda word: word != "--", arguments)
        for part in (
            word.split("=", 1)
            if word.startswith(("--think=", "--recall=", "--attach="))
            else [word]
        )
    ]
    return [*_values_after_switches(words), *_paths_after_attach(words)]


def _values_after_switches(words: Sequence[str]) -> Iterator[str]:
    for flag, word in pairwise(words):
        if meant := _MEANT.get((flag, word.lower())):
            yield f"{flag} takes no value, so {word!r} does not set it. For that, write {meant}."


def _paths_after_attach(words: Sequence[str]) -> Iterator[str]:
    """A shell makes `--attach *.py` one attachment, and other arguments of the rest."""
    attached = [word for flag, word in pairwise(words) if flag == "--attach"]
    for index, word in enumerate(words):
        if word != "--attach":
            continue
        following = takewhile(os.path.lexists, words[index + 2 :])
        if stray := [path for path in following if path not in attached]:
            yield (
                f"{some_of(stray)} {'is' if len(stray) == 1 else 'are'} not attached, but taken as "
                "text: --attach takes one path. Repeat it, or quote the glob."
            )
