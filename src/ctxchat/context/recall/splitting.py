"""Cutting a message or a file into passages: a few sentences, a list, a table or a function."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from ctxchat.context.recall.lines import SHEET_HEADING, divisions, line_at, path_of
from ctxchat.context.recall.tables import header_lines
from ctxchat.core.words import sentence_spans

PROSE_SIZE = 320
"""In UTF-8 bytes, which follow tokens across scripts more closely than characters do."""
LIST_SIZE = 520
CODE_SIZE = 1100
LEAD_SIZE = 400
"""The most characters of a header or a first line that go with each of its passages."""
COLUMN_NAMES_SIZE = 2000
"""The same for a CSV file or a sheet, whose rows mean nothing without their header."""

Kind = Literal["prose", "list", "table", "code", "heading"]
Span = tuple[int, int]

_FENCE = re.compile(r"[ \t]*(`{3,}|~{3,})")
_HEADING = re.compile(r"(#{1,6}) \S.{0,200}$|\*\*[^*\n]{1,80}\*\*:?\s*$")
_UNDERLINED = re.compile(
    r"(?:(?P<over>[=~^*#+-])(?P=over){2,200}\n *)?(?P<title>[^\s=~^*#+|>-].{0,120})\n"
    r"(?P<rule>[=~^*#+-])(?P=rule){2,200}[ \t]*$",
    re.MULTILINE,
)
_NUMBERED = re.compile(
    r"(?:(?P<number>\d{1,2}(?:\.\d{1,2}){1,3})\.? +[^\W\da-z]|\d{1,2} +[A-Z](?=\S*+(?: \S++){0,5}$)"
    r"|(?:Chapter|Appendix|Part|Capítulo|CHAPTER) [\dIVXA-Z]+\b|[A-Z][A-Z ]{5,50}$"
    r"|第[一二三四五六七八九十百\d]+[章节回篇]|[一二三四五六七八九十]+、).{0,60}(?<![.,;:。，；])$"
)
"""The headings of plain text, such as a PDF's."""
_INDENT_NEXT = re.compile(r"\n\n[ \t]")
_COMMENT = ("@", "#", "//", "/*", "*", "--", "```")
_ITEM = re.compile(r"([ \t]*)(?:[-*+•] |\d{1,3}[.)] |\d{1,3}[、）]|[(（]\d{1,2}[)）])")
_DEFINITION = re.compile(
    r"(?P<indent>[ \t]{0,4})(?:(?:(?:export|default|pub|pub\(crate\)|public|private|protected"
    r"|static|async|abstract|final) ){0,4}(?:def|class|function|func|fun|fn|impl|struct|interface"
    r"|enum|trait) +[\w(<]|(?:export )?const \w{1,60} = (?:async )?\(.{0,200}=>"
    r"|(?!(?:if|else|for|while|switch|catch|return|do|try)\b)\w[\w<>\[\]*&:, ]{0,120}"
    r"\([^;\n]{0,200}\)[\w<>\[\]:, ]{0,60}\s{0,6}\{[ \t]*$)",
    re.MULTILINE,
)
_TABLE_FILE = re.compile(r"\.[ct]sv$", re.IGNORECASE)
_SOURCE_FILE = re.compile(
    r"\.(?:py|pyi|[cm]?[jt]sx?|java|kt|go|rs|rb|php|c|h|cc|cpp|hpp|cs|swift|scala|lua|r|jl|sh|bash"
    r"|sql|css|toml|ya?ml|json|ini|cfg|xml|log)$",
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
    if _SOURCE_FILE.search(path_of(file_name)):
        return tuple(_code(text, 0, len(text), None))
    if _TABLE_FILE.search(path_of(file_name)):
        return tuple(_rows(text, 0, len(text), has_header=line_at(text, file_name, 0) == 1))
    if file_name and text.startswith(SHEET_HEADING):
        return tuple(row for each in divisions(text) for row in _rows(text, each.start, each.stop))
    passages: list[Passage] = []
    heading: Span | None = None
    term: Span | None = None
    for kind, start, stop in _blocks(text, in_file=bool(file_name)):
        indented = bool(file_name) and text[start] in " \t"
        if kind == "heading":
            heading = start, stop
            found = [Passage(start, stop, kind)]
        elif kind == "prose":
            flat = text[start:stop].replace("\n", " ")
            cuts = (start + at for at, _ in sentence_spans(flat))
            spans = _grouped(text, cuts, stop, PROSE_SIZE)
            found = [Passage(*span, lead=term if indented else None) for span in spans]
        else:
            found = list(_structured(text, kind, start, stop, _lead_in(text, passages)))
        if not indented:
            # In a manual, a line with indented text below it is the name of what that describes.
            is_term = kind == "prose" and stop - start <= 120 and "\n" not in text[start:stop]
            term = (start, stop) if is_term else None
        opens = bool(file_name and term and not indented and _INDENT_NEXT.match(text, stop))
        for passage in found:
            if opens and passages and passages[-1].kind != "heading":
                passages.append(passage._replace(heading=heading))
            else:
                _append(text, passages, passage._replace(heading=heading))
    return tuple(passages)


def landmarks(text: str, file_name: str) -> Iterator[tuple[int, int, int]]:
    """A file's headings or definitions: the depth of each, from 0, and its place."""
    if _SOURCE_FILE.search(path_of(file_name)):
        for at in _line_starts(text, 0, len(text)):
            if found := _DEFINITION.match(text, at):
                yield bool(found["indent"]), *_line(text, at)
        return
    if _TABLE_FILE.search(path_of(file_name)):
        return
    rules: dict[tuple[str, ...], int] = {}
    for kind, start, stop in _blocks(text, in_file=True):
        if kind != "heading":
            continue
        if found := _UNDERLINED.match(text, start):
            yield rules.setdefault(found.group("over", "rule"), len(rules)), *found.span("title")
        elif found := _HEADING.match(text[start:stop]):
            yield len(found[1] or "######") - 1, start, stop
        elif found := _NUMBERED.match(text[start:stop]):
            yield (found["number"] or "").count("."), start, stop


def title_of(text: str, span: Span) -> str:
    """A heading without its marks, or a definition's first line without its parameters."""
    line = text[slice(*span)]
    if found := _UNDERLINED.match(line):
        return found["title"]
    if _DEFINITION.match(text, span[0]):
        return re.split(r"(?<=\w)[(:]| [={]", line)[0].strip()
    return line.strip("#*: ")


def _append(text: str, passages: list[Passage], new: Passage) -> None:
    """Add a passage, joined to the one before if that is its heading or both are short."""
    last = passages[-1] if passages else None
    if last and (last.lead is None or (last.lead == new.lead and last.kind == new.kind == "prose")):
        whole = _size(text, last.start, new.stop)
        introduces = new.lead is not None and new.lead[1] == last.stop and whole <= LIST_SIZE
        titles = last.kind == "heading" and (new.kind != "heading" or whole <= PROSE_SIZE)
        if titles or introduces or (whole <= PROSE_SIZE and new.kind != "heading"):
            kind = last.kind if new.kind == "prose" and last.kind != "heading" else new.kind
            passages[-1] = new._replace(start=last.start, kind=kind, lead=last.lead)
            return
    passages.append(new)


def _blocks(text: str, *, in_file: bool) -> Iterator[tuple[Kind, int, int]]:
    """Markdown's blocks, read by their lines alone, so that each keeps its place in the text.

    A file may also have the headings of reStructuredText or plain text, and hard-wrapped lists.
    """
    kind: Kind | None = None
    start = stop = 0
    fence = ""
    for line in re.finditer(r"^.*", text, re.MULTILINE):
        if line.start() < stop:
            continue
        if fence:
            stop = line.end() if line[0].strip() else stop
            if line[0].strip().startswith(fence) and not line[0].strip().strip(fence[0]):
                yield "code", start, stop
                kind, fence = None, ""
            continue
        title = _UNDERLINED.match(text, line.start()) if in_file and kind != "table" else None
        new = "heading" if title else _line_kind(line[0], kind)
        if in_file and new in ("prose", "list") and len(line[0]) < 80 and _NUMBERED.match(line[0]):
            new = "heading"
        elif in_file and (kind, new) == ("list", "prose") and line.start() == stop + 1:
            new = "list" if line[0][0].islower() else new
        if new != kind or new == "heading":
            if kind:
                yield kind, start, stop
            kind, start = new, line.start()
        if line[0].strip():
            stop = (title or line).end()
        if not title and (opening := _FENCE.match(line[0])):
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
    last = max((at for at, _ in sentence_spans(text[start:stop].rstrip("*: "))), default=0)
    last = 0 if before[-1].kind == "heading" and _UNDERLINED.match(text, start) else last
    introduces = before[-1].kind == "heading" or text[start:stop].rstrip("* ").endswith((":", "："))
    return _trimmed(text, start + last, stop) if introduces else None


def _structured(
    text: str, kind: Kind, start: int, stop: int, lead: Span | None
) -> Iterator[Passage]:
    if kind == "code":
        yield from _code(text, start, stop, lead)
        return
    if kind == "table":
        yield from _table(text, start, stop, lead)
        return
    lines = _line_starts(text, start, stop)
    items = [(at, len(item[1])) for at in lines if (item := _ITEM.match(text, at))]
    outer = [at for at, indent in items if indent <= items[0][1]]
    for first, last in _grouped(text, outer, stop, LIST_SIZE):
        yield Passage(first, last, kind, lead)


def _table(text: str, start: int, stop: int, lead: Span | None) -> Iterator[Passage]:
    """A Markdown table, whose first two lines are its header."""
    lines = _line_starts(text, start, stop)
    header = (start, min(lines[2] - 1, start + LEAD_SIZE)) if len(lines) > 2 else None
    for first, last in _grouped(text, [start, *lines[3:]], stop, LIST_SIZE):
        yield Passage(first, last, "table", lead if first == start else header)


def _rows(text: str, start: int, stop: int, *, has_header: bool = True) -> Iterator[Passage]:
    """The rows of a CSV file or a sheet, each group of them led by the column names."""
    lines, header = _line_starts(text, start, stop), None
    names = header_lines(text[start : min(stop, start + 20_000)]) if has_header else range(0)
    if 0 < names.stop < len(lines):
        at = lines[names.start]
        header = at, min(lines[names.stop] - 1, at + COLUMN_NAMES_SIZE)
    cuts = [start, *lines[names.stop :]]
    # Long column names leave room for few rows, so each row of a wide table stands alone.
    is_wide = header and header[1] - header[0] > LEAD_SIZE
    groups = (([at], end) for at, end in pairwise([*cuts, stop])) if is_wide else [(cuts, stop)]
    for first, last in (span for group in groups for span in _grouped(text, *group, LIST_SIZE)):
        yield Passage(first, last, "table", header if header and first >= header[1] else None)


def _code(text: str, start: int, stop: int, lead: Span | None) -> Iterator[Passage]:
    """A passage for each definition. Each part of a long one comes with its first line.

    A method stands under its class's first line, as prose does under a heading.
    """
    lines = _line_starts(text, start, stop)
    opens: dict[int, tuple[Span | None, Span | None]] = {start: (None, None)}
    """Where each definition starts, with its comments: its first line, and its class's."""
    outer: Span | None = None
    comments_from, after_blank = None, False
    for at, following in pairwise([*lines, stop]):
        line = text[at:following]
        if line.lstrip().startswith(_COMMENT):
            comments_from = at if comments_from is None else comments_from
            continue
        first = at if comments_from is None else comments_from
        if found := _DEFINITION.match(text, at):
            opens[first] = _line(text, at), outer if found["indent"] else None
            outer = outer if found["indent"] else _line(text, at)
        elif after_blank and line[:1].isalpha():
            opens[first], outer = (None, None), None
        comments_from, after_blank = None, not line.strip()
    starts = list(opens)
    for first, last in _grouped(text, starts, stop, PROSE_SIZE, chop=False):
        opening, heading = opens[starts[bisect_right(starts, first) - 1]]
        if _size(text, first, last) <= CODE_SIZE:
            yield Passage(first, last, "code", lead if first == start else None, heading)
            continue
        for span in _grouped(text, _statement_starts(text, first, last), last, LIST_SIZE):
            later = opening and span[0] >= opening[1]
            yield Passage(*span, "code", opening if later else None, heading)


def _statement_starts(text: str, start: int, stop: int) -> Iterator[int]:
    """Where to cut long code: after blank lines, and at any line of a long stretch without one."""
    blocks = [start, *(start + found.end() for found in re.finditer("\n\n+", text[start:stop]))]
    for first, last in pairwise([*blocks, stop]):
        yield from _line_starts(text, first, last) if last - first > LIST_SIZE else [first]


def _grouped(
    text: str, cuts: Iterable[int], stop: int, most: int, *, chop: bool = True
) -> Iterator[Span]:
    """Join the parts that start at `cuts` while they stay within `most`."""
    starts = list(cuts)
    first = starts[0] if starts else stop
    for at, following in pairwise([*starts, stop]):
        if at > first and _size(text, first, following) > most:
            if text[first:at].strip():
                yield _trimmed(text, first, at)
            first = at
        while chop and _size(text, first, following) > 2 * most:
            end = _break_within(text, first, most)
            if text[first:end].strip():
                yield _trimmed(text, first, end)
            first = end
    if text[first:stop].strip():
        yield _trimmed(text, first, stop)


def _break_within(text: str, start: int, most: int) -> int:
    """The best place to cut a sentence or a line that is too long, as minified code is."""
    length = len(text[start : start + most].encode(errors="replace")[:most].decode(errors="ignore"))
    for marks in ("\n", ";}；", ",，、", " "):
        if end := max(text.rfind(mark, start + length // 2, start + length) for mark in marks) + 1:
            return end
    return start + length


def _line(text: str, start: int) -> Span:
    return start, start + len(text[start : start + LEAD_SIZE].partition("\n")[0])


def _line_starts(text: str, start: int, stop: int) -> list[int]:
    return [start, *(start + found.end() for found in re.finditer("\n", text[start : stop - 1]))]


def _trimmed(text: str, start: int, stop: int) -> Span:
    """Without the blanks around it, though a line keeps its indent."""
    part = text[start:stop]
    blank = part[: len(part) - len(part.lstrip())]
    at_line_start = "\n" in blank or text[start - 1 : start] in ("", "\n")
    skipped = blank.rfind("\n") + 1 if at_line_start else len(blank)
    return start + skipped, start + len(part.rstrip())


def _size(text: str, start: int, stop: int) -> int:
    return len(text[start : min(stop, start + 4 * CODE_SIZE)].encode(errors="replace"))
