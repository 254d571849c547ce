"""Short chats of our own, whose real counts show how a server tokenizes. The model reads each."""

from collections.abc import Sequence

from ctxchat.core.records import PromptMessage

Probe = tuple[PromptMessage, ...]

_OPENING = "It's 12345:"


def lone(text: str = "") -> Probe:
    return (PromptMessage("user", _OPENING + text),)


ALWAYS = (
    lone("\n\n\n\n\n        f(x)\t\t\t你好 ñ🙂 unbelievably"),
    # A space after each control token adds up with the turns, where a second BOS counts once.
    (
        PromptMessage("system", " 1\n"),
        PromptMessage("user", "\n2 "),
        PromptMessage("assistant", "3"),
        *lone(),
    ),
)


def tie_breakers(named: Sequence[str]) -> list[Probe]:
    """For readings that agree on `ALWAYS`. Each of these turns on one difference between them."""
    return [
        lone("\n\n\n\n\n\n\na" * 3),
        lone("<bos><0x41><bos>"),
        lone("\n1" * 4),
        lone(f" {' '.join(named)}." * 3),
    ]
