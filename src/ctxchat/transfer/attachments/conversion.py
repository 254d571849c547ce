"""What the readers of notebooks, web pages and Word documents give."""

from collections import Counter
from typing import NamedTuple

PICTURE_DATA = r"data:image/[\w.+-]+;base64,[\w+/=]+"
"""The pattern of a picture that is embedded in text."""


class Converted(NamedTuple):
    text: str
    """As Markdown."""
    left_out: Counter[str]
    """How many of each thing are not in the text, by a singular noun such as "picture"."""


def picture_mark(description: str = "") -> str:
    """What stands for a picture, so that the model knows that there was one."""
    words = " ".join(description.split())
    return f"[picture: {words}]" if words else "[picture]"
