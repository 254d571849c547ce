"""Addresses in a reply: which of them can be opened, and how they look."""

import re
from urllib.parse import quote

from rich.style import Style

from ctxchat.ui.text.lines import clickable

ADDRESS = (
    r"(?<![0-9A-Za-z])(?i:https?://|mailto:)(?=[\w\[])"
    r"(?:(?!\]\()[^\s<>\"`\x00-\x1f\x7f-\x9f\u200b-\u200f\u202a-\u202e\u2066-\u2069\ud800-\udfff"
    r"，。、；：！？（）【】「」《》“”])++"
)
"""Other schemes, such as `file:` and those of installed programs, can start a program."""
LONGEST_ADDRESS = 2000
"""Terminals ignore a link that is much longer."""

_OPENING_BRACKETS = {")": "(", "]": "[", "}": "{"}


def addresses(text: str) -> list[str]:
    """Each address in a text, once."""
    return list(dict.fromkeys(trimmed(found[0]) for found in re.finditer(ADDRESS, text)))


def trimmed(address: str) -> str:
    """An address without the punctuation of the sentence around it."""
    spare = {c: address.count(c) - address.count(o) for c, o in _OPENING_BRACKETS.items()}
    end = len(address)
    while (last := address[end - 1]) in ".,;:!?'*~" or spare.get(last, 0) > 0:
        spare[last] = spare.get(last, 0) - 1
        end -= 1
    return address[:end]


def safe_address(address: str) -> str | None:
    """The address in printable ASCII, for a terminal or a browser. `None` if it must not open."""
    if len(address) > LONGEST_ADDRESS or not re.fullmatch(ADDRESS, address):
        return None
    return quote(address, safe="%/:?#[]@!$&'()*+,;=")


def link_style(address: str) -> Style:
    """Every part of a wrapped address opens all of it, by our click or by the terminal's own."""
    if safe := safe_address(address):
        return clickable(Style(underline=True, link=safe), f"open {safe}")
    return Style.null()
