"""Cutting a message or a file into passages: a few sentences, a list, a table or a function."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from ctxchat.core.words import sentence_spans

PROSE_SIZE = 320
"""In UTF-8 bytes, which follow tokens across scripts more closely than characters do."""
LIST_SIZE = 520
CODE_SIZE = 1100

Kind = Literal["prose", "list", "table", "code", "heading"]
Span = tuple[int, int]

_FENCE = re.compile(r"[ \t]*(`{3,}|~{3,})")
_HEADING = re.compile(r"#{1,6} \S|\*\*[^*\n]{1,80}\*\*:?\s*$")
_ITEM = re.compile(r"([ \t]*)(?:[-*+•] |\d{1,3}[.)] |\d{1,3}[、）]|[(（]\d{1,2}[)）])")
_DEFINITION = re.compile(
    r"[ \t]{0,4}(?:@\w|(?:(?:export|default|pub|public|private|protected|static|async) )*"
    r"(?:def|class|function|func|fn|impl|struct|interface|enum)\b)"
)
_SOURCE_FILE = re.compile(
    r"\.(?:py|pyi|[cm]?[jt]sx?|java|kt|go|rs|rb|php|c|h|cc|cpp|hpp|cs|swift|scala|lua|r|jl|sh|bash"
    r"|sql|css|toml|ya?ml|json|ini|cfg|xml|log)(?::[\d-]+)?$",
    re.IGNORECASE,
)


class Passage(NamedTuple):
    """Places in a text. A passage is quoted verbatim, after its `lead` if it has one."""

    start: int
    stop: int
    kind: Kind = "prose"
    lead: Span | None = None
    """What it cannot be read without: a list's lead-in, a table's header, a code's opening."""
    heading: Span | None = None
    """The heading that it stands under, by whose words it can be found too."""


@lru_cache(maxsize=4096)
def split(text: str, file_name: str = "") -> tuple[Passage, ...]:
    """The passages in order. Changing how they are cut needs a new `terms.INDEX_VERSION`."""
    if _size(text, 0, len(text)) <= PROSE_SIZE and "\n" not in text:
        return (Passage(0, len(text)),) if text.strip() else ()
    if _SOURCE_FILE.search(file_name):
        return tuple(_code(text, 0, len(text), None))
    passages: list[Passage] = []
    heading: Span | None = None
    for kind, start, stop in _blocks(text):
        if kind == "heading":
            heading = start, stop
            found = [Passage(start, stop, kind)]
        elif kind == "prose":
            flat = text[start:stop].replace("\n", " ")
            cuts = (start + at for at, _ in sentence_spans(flat))
            found = [Passage(*span) for span in _grouped(text, cuts, stop, PROSE_SIZE)]
        else:
            found = list(_structured(text, kind, start, stop, _lead_in(text, passages)))
        for passage in found:
            _append(text, passages, passage._replace(heading=heading))
    return tuple(passages)


def _append(text: str, passages: list[Passage], new: Passage) -> None:
    """Add a passage, joined to the one before if that is its heading or both are short."""
    if passages and passages[-1].lead is None:
        last = passages[-1]
        whole = _size(text, last.start, new.stop)
        introduces = new.lead is not None and new.lead[1] == last.stop and whole <= LIST_SIZE
        if last.kind == "heading" or introduces or (whole <= PROSE_SIZE and new.kind != "heading"):
            kind = last.kind if new.kind == "prose" and last.kind != "heading" else new.kind
            passages[-1] = new._replace(start=last.start, kind=kind, lead=None)
            return
    passages.append(new)


def _blocks(text: str) -> Iterator[tuple[Kind, int, int]]:
    """Markdown's blocks, read by their lines alone, so that each keeps its place in the text."""
    kind: Kind | None = None
    start = stop = 0
    fence = ""
    for line in re.finditer(r"[^\n]*\S[^\n]*|(?<=\n)[ \t\r]*\n", text):
        if fence:
            stop = line.end() if line[0].strip() else stop
            if line[0].strip().startswith(fence) and not line[0].strip().strip(fence[0]):
                yield "code", start, stop
                kind, fence = None, ""
            continue
        new = _line_kind(line[0], kind)
        if new != kind or new == "heading":
            if kind:
                yield kind, start, stop
            kind, start = new, line.start()
        if line[0].strip():
            stop = line.end()
        if opening := _FENCE.match(line[0]):
            fence = opening[1]
    if kind:
        yield kind, start, stop


def _line_kind(line: str, before: Kind | None) -> Kind | None:
    if not line.strip():
        return "list" if before == "list" else None
    if _FENCE.match(line):
        return "code"
    if _HEADING.match(line):
        return "heading"
    if _ITEM.match(line) or (before == "list" and line[0] in " \t"):
        return "list"
    return "table" if line.lstrip().startswith("|") else "prose"


def _lead_in(text: str, before: list[Passage]) -> Span | None:
    """The heading or the sentence that introduces a list, a table or code."""
    if not before or before[-1].kind not in ("prose", "heading"):
        return None
    start, stop = before[-1][:2]
    *_, (last, _) = sentence_spans(text[start:stop].rstrip("*: "))
    introduces = before[-1].kind == "heading" or text[start:stop].rstrip("* ").endswith((":", "："))
    return _trimmed(text, start + last, stop) if introduces else None


def _structured(
    text: str, kind: Kind, start: int, stop: int, lead: Span | None
) -> Iterator[Passage]:
    if kind == "code":
        yield from _code(text, start, stop, lead)
        return
    lines = _line_starts(text, start, stop)
    if kind == "table":
        header = (start, lines[2] - 1) if len(lines) > 2 else None
        for first, last in _grouped(text, [start, *lines[3:]], stop, LIST_SIZE):
            yield Passage(first, last, kind, lead if first == start else header)
        return
    items = [(at, len(item[1])) for at in lines if (item := _ITEM.match(text, at))]
    outer = [at for at, indent in items if indent <= items[0][1]]
    for first, last in _grouped(text, outer, stop, LIST_SIZE):
        yield Passage(first, last, kind, lead)


def _code(text: str, start: int, stop: int, lead: Span | None) -> Iterator[Passage]:
    """A passage for each definition. Each part of a long one comes with its first line."""
    lines = _line_starts(text, start, stop)
    opens = [
        at
        for before, at in pairwise(lines)
        if _DEFINITION.match(text, at) and not text[before:at].lstrip().startswith(("@", "```"))
    ]
    for first, last in _grouped(text, [start, *opens], stop, PROSE_SIZE, chop=False):
        if _size(text, first, last) <= CODE_SIZE:
            yield Passage(first, last, "code", lead if first == start else None)
            continue
        own = _line_starts(text, first, last)
        opening = (first, own[1] - 1) if own[1:] and _DEFINITION.match(text, first) else None
        for span in _grouped(text, own, last, LIST_SIZE):
            yield Passage(*span, "code", opening if span[0] > first else None)


def _grouped(
    text: str, cuts: Iterable[int], stop: int, most: int, *, chop: bool = True
) -> Iterator[Span]:
    """Join the parts that start at `cuts` while they stay within `most`."""
    starts = list(cuts)
    first = starts[0] if starts else stop
    for at, following in pairwise([*starts, stop]):
        if at > first and _size(text, first, following) > most:
            yield _trimmed(text, first, at)
            first = at
        while chop and following - first > 2 * most:
            line = text.rfind("\n", first + most // 2, first + most)
            end = max(line, 0) or max(text.rfind(" ", first + most // 2, first + most), 0)
            yield _trimmed(text, first, end or first + most)
            first = end or first + most
    if text[first:stop].strip():
        yield _trimmed(text, first, stop)


def _line_starts(text: str, start: int, stop: int) -> list[int]:
    return [start, *(start + found.end() for found in re.finditer("\n", text[start : stop - 1]))]


def _trimmed(text: str, start: int, stop: int) -> Span:
    """Without the blanks around it, though a line keeps its indent."""
    part = text[start:stop]
    blank = part[: len(part) - len(part.lstrip())]
    at_line_start = "\n" in blank or text[start - 1 : start] in ("", "\n")
    return start + (blank.rfind("\n") + 1 if at_line_start else len(blank)), start + len(
        part.rstrip()
    )


def _size(text: str, start: int, stop: int) -> int:
    return len(text[start : min(stop, start + 4 * CODE_SIZE)].encode(errors="replace"))
