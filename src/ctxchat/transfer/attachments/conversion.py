"""The result and the size error that all document converters share."""

from collections import Counter
from typing import NamedTuple

from ctxchat.core.errors import CtxchatError

PICTURE_DATA = r"data:image/[\w.+-]+;base64,[\w+/=]+"
"""The pattern of a picture that is embedded in text."""


class TooMuchText(CtxchatError):
    """A document's text passes the size limit."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} holds too much text.", "Attach a part of it.")


class Converted(NamedTuple):
    """A document's text, and a count of what the conversion left out."""

    text: str
    """As Markdown."""
    left_out: Counter[str]
    """How many of each thing are not in the text, by a singular noun such as "picture"."""


def picture_mark(description: str = "") -> str:
    """The placeholder that tells the model where a picture was."""
    words = " ".join(description.split())
    return f"[picture: {words}]" if words else "[picture]"
