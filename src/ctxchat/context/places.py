"""Where a phrase appears among a request's blocks, and whether it is sent there."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

from ctxchat.context.recall.lines import line_at
from ctxchat.context.recall.splitting import landmarks, split, title_of
from ctxchat.core.blocks import QUOTED, Block
from ctxchat.core.words import UNSPACED, content_words, searchable, unspaced

EXCERPT = 200
_LETTER = rf"[^\W_{UNSPACED}]"


@dataclass(frozen=True)
class Place:
    """A block that has the phrase, or a line of one of its files."""

    block: Block
    text: str
    """The line that has the phrase. A long one is cut to its surroundings."""
    words: tuple[str, ...]
    """The phrase, or those of its words that appear here, as `searchable` has them."""
    file: str = ""
    line: int | None = None
    """`None` if the phrase is in the file's name."""
    span: tuple[int, int] = (0, 0)
    """The line's characters in its file."""
    inside_word: bool = False
    """The phrase is only a part of a longer word here, as "MIT" is of "Commit"."""

    @property
    def speaker(self) -> str:
        """A message's role, or else the kind of block."""
        kind = self.block.kind
        return {"message": self.block.label, "tool": "schema", "file": "draft"}.get(kind, kind)

    @property
    def index(self) -> int | None:
        """The position of its message, if it is in one."""
        return self.block.source.message if self.block.kind == "message" else None


class Definition(NamedTuple):
    """A function or a class in a source file."""

    title: str
    line: int
    text: str


class _Text(NamedTuple):
    block: Block
    content: str
    file: str = ""


def find_phrase(phrase: str, blocks: Sequence[Block]) -> list[Place]:
    """Every place, whatever its case, accents and spacing. Whole words come first."""
    wanted, places = searchable(phrase), []
    whole = re.compile(f"(?<!{_LETTER}){re.escape(wanted)}s?(?!{_LETTER})")
    for text in _texts(blocks):
        if wanted in (name := searchable(text.file)):
            place = Place(text.block, text.file, (wanted,), text.file)
            places.append(replace(place, inside_word=not whole.search(name)))
        if wanted not in searchable(text.content):
            continue
        lines = [line for line in _lines(text) if searchable(line[1][0])]
        plain = [searchable(line[0]) for _, line in lines]
        starts = [0, *accumulate(len(line) + 1 for line in plain)]
        joined = " ".join(plain)
        hits = [(hit.start(), False) for hit in whole.finditer(joined)]
        hits += [(hit.start(), True) for hit in re.finditer(re.escape(wanted), joined)]
        by_line: dict[int, tuple[int, bool]] = {}
        for at, inside_word in hits:
            stop = bisect_right(starts, at + len(wanted) - 1)
            by_line.setdefault(bisect_right(starts, at) - 1, (stop, inside_word))
        for first, (stop, inside_word) in list(by_line.items())[: None if text.file else 1]:
            span = lines[first][1].start(), lines[stop - 1][1].end()
            place = _place(text, span, lines[first][0], (wanted,))
            places.append(replace(place, inside_word=inside_word))
    return sorted(places, key=lambda place: place.inside_word)


def definition_around(place: Place) -> Definition | None:
    """The innermost function or class that holds a line of code. Its indent says where it ends."""
    code = next((file.content for file in place.block.files if file.name == place.file), "")
    if not place.line or any(passage.kind != "code" for passage in split(code, place.file)):
        return None
    above = [span for _, *span in landmarks(code, place.file) if span[0] <= place.span[0]]
    for start, stop in reversed(above):
        indent = re.escape(code[start:stop].removesuffix(code[start:stop].lstrip()))
        # The body is indented further, but a line that opens or closes a bracket need not be.
        end = re.compile(rf"\n(?!{indent}[ \t)\]{{}}]|[ \t\r]*$)", re.MULTILINE).search(code, stop)
        text = code[start : end.start() if end else None].rstrip()
        if place.span[0] < start + len(text):
            return Definition(title_of(code, (start, stop)), line_at(code, place.file, start), text)
    return None


def find_words(phrase: str, blocks: Sequence[Block], known: Sequence[Place]) -> list[Place]:
    """The messages and lines, other than the `known`, that have the most of the phrase's words."""
    words = [searchable(word) for word in content_words(phrase)]
    stems = dict.fromkeys(word.removesuffix("s") if len(word) > 4 else word for word in words)
    patterns = {stem: _word_starting(stem) for stem in stems}
    taken, places = {(place.block, place.file) for place in known}, []

    def held(text: str) -> tuple[str, ...]:
        plain = searchable(text)
        return tuple(word for word, pattern in patterns.items() if pattern.search(plain))

    for text in _texts(blocks):
        everywhere = held(text.content)
        if not everywhere or text.block.kind == "draft" or (text.block, text.file) in taken:
            continue
        lines = [(number, line.span(), held(line[0])) for number, line in _lines(text)]
        if text.file:
            places += [_place(text, span, number, found) for number, span, found in lines if found]
        else:
            number, span, _ = max(lines, key=lambda each: len(each[2]))
            places.append(_place(text, span, number, everywhere))
    most = max((len(place.words) for place in places), default=0)
    return [place for place in places if len(place.words) == most]


def is_sent(place: Place, block: Block, quoted: Sequence[Block] = ()) -> bool:
    """Whether a request holds the place. `block` is the place's in that request.

    What is not sent whole counts only if its short form, or a `quoted` passage, has the words.
    """
    by_passages = place.line and any(f.as_passages for f in block.files if f.name == place.file)
    if block.status in ("sent", "pinned") and not by_passages:
        return True
    if not place.file and _has_words(block.sent, place):
        return True
    for passage in quoted:
        source = passage.source
        origin = source.message, source.file, source.message_id
        if origin != (place.index, place.file, place.block.source.message_id):
            continue
        # Another line of the file may have the same words.
        start, stop = source.span or (0, 0)
        here = start < place.span[1] and place.span[0] < stop
        here = here or not place.line or searchable(place.text) in searchable(passage.sent)
        is_quotable = place.file or place.block.kind == "message"
        if here and is_quotable and _has_words(passage.sent, place):
            return True
    return False


def _word_starting(stem: str) -> re.Pattern[str]:
    """A number must be whole, since 2 is no form of 20."""
    before, after = "" if unspaced(stem) else r"(?<![^\W_])", r"(?!\d)" if stem.isdigit() else ""
    return re.compile(before + re.escape(stem) + after)


def _has_words(text: str, place: Place) -> bool:
    plain = searchable(text)
    return all(word in plain for word in place.words)


def _place(text: _Text, span: tuple[int, int], number: int, words: tuple[str, ...]) -> Place:
    line = " ".join(text.content[slice(*span)].split())
    if len(line) > EXCERPT:
        start = max(searchable(line).find(words[0]) - EXCERPT // 2, 0)
        line = line[start : start + EXCERPT]
    at = line_at("", text.file, 0) + number if text.file else None
    return Place(text.block, line, words, text.file, at, span)


def _lines(text: _Text) -> Iterator[tuple[int, re.Match[str]]]:
    return enumerate(re.finditer(r"(?m)^.*", text.content))


def _texts(blocks: Sequence[Block]) -> Iterator[_Text]:
    """Passages are passed over: each is a part of a message or a file, which is searched whole."""
    for block in blocks:
        yield from (_Text(block, f.content, f.name) for f in block.files if f.kind == "text")
        if block.kind not in (*QUOTED, "file"):
            yield _Text(block, block.text)
