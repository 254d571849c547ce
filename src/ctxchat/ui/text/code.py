"""Highlighting: blocks of code, a request's JSON and a rendered prompt."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from rich.segment import Segment
from rich.style import Style

from ctxchat.ui.text.lines import Line, paragraph, shaded, wrap
from ctxchat.ui.text.palette import ITALIC, Palette

if TYPE_CHECKING:
    from pygments.lexer import Lexer

_JSON_LINE = re.compile(r'( *)("\w+"(?=: ))?(: )?(.*)', re.DOTALL)
_CONTROL_TOKEN = re.compile(r"(<\|[\w▁]+\|?>|<\w+\|>|<(?:bos|eos|start_of_\w+|end_of_\w+)>)")


def code_lines(code: str, language: str, label: str, palette: Palette, width: int) -> list[Line]:
    lines = wrap(_highlighted(code.removesuffix("\n"), language, palette), width - 2)
    if label:
        lines[:0] = paragraph(label, palette.muted + ITALIC, width - 2)
    return [shaded(palette.raised, [Segment(" "), *line], width) for line in lines]


def json_segments(line: str, palette: Palette) -> Line:
    """Highlight one line of indented JSON, or a later part of a very long line."""
    found = _JSON_LINE.fullmatch(line)
    assert found
    indent, key, colon, value = found.groups("")
    plain = palette.muted if value.strip("[]{},") == "" else None
    style = palette.accent if key and value[:1] not in '"[{' else plain
    return [
        Segment(indent + key, palette.primary),
        Segment(colon, palette.muted),
        Segment(value, style),
    ]


def prompt_segments(line: str, palette: Palette) -> Line:
    parts = _CONTROL_TOKEN.split(line)
    return [Segment(part, palette.accent if n % 2 else None) for n, part in enumerate(parts)]


def _highlighted(code: str, language: str, palette: Palette) -> Iterator[Segment]:
    lexer = lexer_for(language.lower()) if language else None
    # Lexers expect a closing newline, and some rewrite what they are given.
    tokens = list(lexer.get_tokens(code + "\n")) if lexer else []
    if "".join(text for _, text in tokens) != code + "\n":
        yield Segment(code)
        return
    styles, left = _styles(palette), len(code)
    for kind, text in tokens:
        yield Segment(text[: max(left, 0)], styles.get(kind[:2]) or styles.get(kind[:1]))
        left -= len(text)


@lru_cache(64)
def lexer_for(language: str) -> "Lexer | None":
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


@lru_cache(4)
def _styles(palette: Palette) -> dict[tuple[str, ...], Style]:
    return {
        ("Comment",): palette.muted + ITALIC,
        ("Keyword",): palette.accent,
        ("Operator", "Word"): palette.accent,
        ("Literal", "String"): palette.success,
        ("Literal",): palette.warning,
        ("Name", "Function"): palette.primary,
        ("Name", "Class"): palette.primary,
        ("Name", "Tag"): palette.primary,
        ("Name", "Builtin"): palette.secondary,
        ("Name", "Decorator"): palette.secondary,
        ("Name", "Variable"): palette.secondary,
        ("Generic", "Inserted"): palette.success,
        ("Generic", "Deleted"): palette.error,
    }
