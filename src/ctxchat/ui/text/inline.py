"""Markup within a line: code, emphasis and links.

CommonMark's inline rules take the stars out of `2*3*4`, the backslashes out of paths and formulas,
and the brackets out of `handlers[0](event)`, and leave them in `**注意：**先`. These rules remove a
mark only where it can be nothing else. No backslash, underscore, entity or HTML tag is removed.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style

from ctxchat.core.display import without_direction_marks
from ctxchat.ui.text.links import ADDRESS, link_style, trimmed
from ctxchat.ui.text.palette import BOLD, ITALIC, Palette

# A span has a space at both of its ends or at neither, so that quotes like `this' are not code.
# Nor is a backtick that stands for an apostrophe.
CODE = (
    r"(?<![`\\])(?<![A-Za-z](?=`(?:s|t|m|d|re|ve|ll) ))(?P<ticks>`++)(?P<padded>(?= ))?+"
    r"(?P<code>(?:[^`\n]++|(?!(?P=ticks)(?!`))`++)++)(?(padded)(?<= )|(?<! ))(?P=ticks)"
)
FORMULA = (
    r"\\\((?:(?!\\\()[^`\n])*?\\\)|\\\[(?:(?!\\\[)[^`\n])*?\\\]|\$\$[^`$\n]+\$\$"
    r"|(?<![0-9A-Za-z\\])\$(?! )(?:(?!\*\*)[^`$\n])+(?<! )\$(?!\d)"
)
"""Single dollar signs with `**` between them are prices or variables, as in **$A** or **$B**."""
_LINK = (
    r"(?<![0-9A-Za-z_\])!\\])\[(?P<label>[^\[\]\n]+)\]"
    r"\((?P<target>(?i:https?://|mailto:)(?:[^\s()]|\([^\s()]*\))++)(?P<title> +\"[^\"\n]*\")?\)"
)
_TOKEN = re.compile(
    rf"{CODE}|(?P<formula>{FORMULA})|{_LINK}|(?P<address>{ADDRESS})"
    r"|(?P<underscored>(?<![^\s(])_[^\W_][^_*`\[$\n]*(?<! )_(?![^\s.,;:!?)]))"
    r"|(?P<mark>\*++|~~++)|(?P<br>(?i:<br ?/?>))"
)
_UNSPACED = "[\u0e00-\u0eff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef]"
"""Scripts in which emphasis has no space around it."""
_BEFORE_OPENING = "([\"'“‘«„¿¡—–（「『，。：；！？、"
_AFTER_CLOSING = re.compile(r"$|[\s)\]\"'<]|[^\w\x00-\x7f]|[.,;:!?]+(?![\w*/\\])")
"""Past ASCII, that is any script's punctuation, an arrow or an emoji."""
_BEFORE_GLOB = re.compile(
    r"(?:\b(?:ls|rm|cp|mv|del|dir|grep|glob|wildcard|pattern|matching):?|\s--?\w+|=) $"
)
_NOT_BOLD = re.compile(r"\*\*|^/.*\*|^[A-Za-z_]{2}\w*\)")
"""Another pair of stars, a glob, or the end of a call's last argument."""
_NAME = re.compile(r"\w[\w./-]*")
_STYLES = {"*": ITALIC, "**": BOLD, "***": BOLD + ITALIC, "~~": Style(strike=True)}


class _Piece(NamedTuple):
    text: str
    style: Style | None = None


class _Opener(NamedTuple):
    piece: int
    start: int
    end: int


def inline_segments(
    line: str, palette: Palette, style: Style, *, in_cell: bool = False
) -> list[Segment]:
    """One line's text. In a table's cell, `<br>` starts another."""
    pieces = _pieces(line, palette, in_cell)
    return [Segment(text, style + own) for text, own in pieces if text]


def _pieces(line: str, palette: Palette, in_cell: bool) -> list[_Piece]:
    pieces: list[_Piece] = []
    openers: dict[str, _Opener] = {}
    at = 0
    while found := _TOKEN.search(line, at):
        pieces.append(_Piece(without_direction_marks(line[at : found.start()])))
        at = found.end()
        if found["mark"]:
            _pair(found, pieces, openers)
        elif found["address"]:
            address = trimmed(found[0])
            pieces.append(_Piece(address, link_style(address)))
            at = found.start() + len(address)
        elif found["br"] and in_cell and _breaks_line(found):
            pieces.append(_Piece("\n"))
        else:
            pieces += _span(found, palette)
    return [*pieces, _Piece(without_direction_marks(line[at:]))]


def _span(found: re.Match[str], palette: Palette) -> Iterator[_Piece]:
    if code := found["code"]:
        padded = code[0] == code[-1] == " " and "`" in code
        yield _Piece(code[1:-1] if padded else code, palette.secondary + palette.raised)
    elif target := found["target"]:
        link = link_style(target)
        for text, style in _pieces(found["label"], palette, in_cell=False):
            yield _Piece(text, link + style)
        yield _Piece(" (", palette.muted)
        yield _Piece(target, palette.muted + link)
        yield _Piece(f"{found['title'] or ''})", palette.muted)
    elif found["underscored"]:
        # It may as well be a name, so the underscores stay.
        yield _Piece(without_direction_marks(found[0]), ITALIC)
    else:
        yield _Piece(found[0])


def _breaks_line(tag: re.Match[str]) -> bool:
    """Whether a `<br>` stands between two texts, and is not itself the subject."""
    after = tag.string[tag.end() : tag.end() + 8]
    return bool(tag.start() and after) and not after.startswith((" tag", " element"))


def _pair(run: re.Match[str], pieces: list[_Piece], openers: dict[str, _Opener]) -> None:
    """Add a run of stars or tildes. If it closes emphasis, both of its marks are removed."""
    line, mark, (start, end) = run.string, run[0], run.span()
    pieces.append(_Piece(mark))
    if mark not in _STYLES:
        return
    # Three stars may close two spans, as in **bold and *italic***.
    both = mark == "***" and mark not in openers and {"*", "**"} <= openers.keys()
    marks = ["*", "**"] if both else [mark]
    if all(m in openers and _closes(line, openers[m], start, end) for m in marks):
        pieces.pop()
        for each in marks:
            first, style = openers.pop(each).piece, _STYLES[each]
            inside = (_Piece(text, style + own) for text, own in pieces[first + 1 :])
            pieces[first:] = [_Piece(""), *inside]
    elif mark in openers and _are_powers(line, openers[mark], start, end):
        del openers[mark]
    elif _opens(line, start, end):
        openers[mark] = _Opener(len(pieces) - 1, start, end)
    elif mark == "*":
        openers.pop(mark, None)  # Italics hold no other star.


def _opens(line: str, start: int, end: int) -> bool:
    before, after = line[start - 1 : start] or " ", line[end : end + 1] or " "
    if after.isspace() or after in ",;)]}" or before == "\\":
        return False
    apart = before.isspace() or before in _BEFORE_OPENING or line.endswith("<br>", 0, start)
    if end - start == 1:
        glob = _BEFORE_GLOB.search(line, max(start - 20, 0), start)
        return apart and not glob and (after.isalnum() or after in "\"'“‘«¿¡([`")
    if apart or re.search(_UNSPACED, before + after):
        return True
    # After a colon, another mark, an emoji, or the sign between two words as in **A**/**B**.
    joins = before in ":~*" or not before.isascii() or line.endswith("**", 0, start - 1)
    return after.isalpha() and joins and not before.isalnum()


def _closes(line: str, opener: _Opener, start: int, end: int) -> bool:
    before, after, text = line[start - 1], line[end : end + 1], line[opener.end : start]
    # One word or name is bold whatever follows, as in **C**reate or **src/**, except a power.
    if opener.end - opener.start > 1 and _NAME.fullmatch(text) and not after.isdigit():
        return True
    if before.isspace() or before in "\\^_([{" or (before == "/" and "://" not in text):
        return False
    apart = bool(_AFTER_CLOSING.match(line, end))
    if opener.end - opener.start == 1:
        quoted_glob = after in ("'", '"') and line[opener.start - 1] == after and " " not in text
        return apart and not quoted_glob and _is_prose(text)
    if apart:
        return True
    if _are_powers(line, opener, start, end) or _NOT_BOLD.search(text):
        return False
    if re.search(_UNSPACED, before + after):
        return True
    return before == ":" or after in "~*" or (after in "-/" and text[0].isalpha())


def _are_powers(line: str, opener: _Opener, start: int, end: int) -> bool:
    """As in 长**2 + 宽**2."""
    return line[opener.end].isdigit() and line[start - 1] != " " and line[end : end + 1].isdigit()


def _is_prose(text: str) -> bool:
    """Whether what stands between two single stars is words, not arithmetic or a pattern."""
    return (
        any(map(str.isalpha, text))
        and text.count("(") == text.count(")")
        and text.find("(") <= text.find(")")
        and not re.search(r"[=\\^+|]|\w_\w| [.]$|\]$", text)
    )
