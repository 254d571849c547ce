"""Finding a request's messages and tools in the prompt that a template made of them."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from ctxchat.core.records import PromptMessage, Tool
from ctxchat.core.tools import call_text, text_with_calls

Span = tuple[int, int]
Gap = tuple[int, int, int]
"""A message's position, and a range of its `text_with_calls`. Tools follow the last message."""

SHORT_TEXT = 8
"""A text with fewer characters is not looked for inside a longer word."""
_THINKING_MARK = re.compile(r"</?think>|/(?:no_)?think\b")
"""Templates act on these, and remove them."""
_JSON_VALUE = re.compile(r'("(?:[^"\\]|\\.)*")(\s*:)?|-?\d[\d.eE+-]*')
_GO_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}
_BOOKKEEPING = {"type", "title", "required", "additionalProperties", "strict", "$schema"}
"""A schema loses nothing of note without these keys and their values."""
_SCHEMA_KEYS = _BOOKKEEPING | {
    *("function", "name", "description", "parameters", "properties"),
    *("items", "enum", "anyOf", "default"),
}
"""Templates write these keys in their own way, so only their values are looked for."""


class _Piece(NamedTuple):
    """A part of a message or tool that a template writes unbroken."""

    span: Span
    text: str


@dataclass(frozen=True)
class Located:
    """Where a prompt has each piece of a request."""

    pieces: Sequence[Mapping[Span, Span | None]]
    """For each message and then each tool: ranges of its text, with their ranges in the prompt."""
    lengths: Sequence[int]

    def missing(self) -> tuple[Gap, ...]:
        """What the prompt lacks."""
        return self._gaps(lambda own, found: None if found else own)

    def within(self, begin: int, end: int) -> tuple[Gap, ...]:
        """What lies in a range of the prompt."""

        def overlap(own: Span, found: Span | None) -> Span | None:
            if not found or max(begin, found[0]) >= min(end, found[1]):
                return None
            # Escapes make a piece longer in the prompt than it is in the request.
            scale = (own[1] - own[0]) / (found[1] - found[0])
            before, after = max(begin - found[0], 0), max(found[1] - end, 0)
            return own[0] + int(before * scale), own[1] - int(after * scale)

        return self._gaps(overlap)

    def _gaps(self, part_of: Callable[[Span, Span | None], Span | None]) -> tuple[Gap, ...]:
        """Neighbouring parts are joined, and one at an edge of its text reaches that edge."""
        gaps = []
        for place, pieces in enumerate(self.pieces):
            spans = sorted(pieces)
            for _, group in groupby((part_of(own, pieces[own]) for own in spans), bool):
                if run := [part for part in group if part]:
                    begin = 0 if run[0][0] == spans[0][0] else run[0][0]
                    end = self.lengths[place] if run[-1][1] == spans[-1][1] else run[-1][1]
                    gaps.append((place, begin, end))
        return tuple(gaps)


def locate(prompt: str, messages: Sequence[PromptMessage], tools: Sequence[Tool] = ()) -> Located:
    """Each stretch of the prompt stands for one piece at most, so a repeat hides no loss."""
    search = _Search(prompt)
    found: list[dict[Span, Span | None]] = [{} for _ in (*messages, *tools)]
    # Long texts go first, since they may hold short ones. Of equal texts, the roles that every
    # template writes go first.
    order = sorted(
        enumerate(messages),
        key=lambda pair: (-len(pair[1].content), pair[1].role not in ("user", "assistant")),
    )
    for place, message in order:
        for whole in _stripped(message.content, 0):
            found[place][whole.span] = search.take_first(whole.text)
    for place, message in order:
        if None in found[place].values():
            text = _THINKING_MARK.sub(lambda mark: "\n" * len(mark[0]), message.content)
            lines = re.finditer(".+", text)
            pieces = [piece for line in lines for piece in _stripped(line[0], line.start())]
            found[place] = search.take_together(pieces, len(prompt))
    for place, tool in enumerate(tools, len(messages)):
        pieces = [piece for piece, matters in _schema_pieces(tool) if matters]
        found[place] = search.take_together(pieces, 2 * len(tool.definition))
    for place, message in enumerate(messages):
        offset = len(message.content) + 1 if message.content else 0
        for call in message.tool_calls:
            values = _json_pieces(call.arguments, offset + len(call.name) + 1)
            pieces = [*_stripped(call.name, offset), *(piece for piece, _ in values)]
            found[place] |= search.take_together(pieces, len(prompt))
            offset += len(call_text(call)) + 1
    return Located(found, list(map(len, texts_of(messages, tools))))


def texts_of(messages: Sequence[PromptMessage], tools: Sequence[Tool]) -> list[str]:
    """The texts that gaps refer to."""
    return [*map(text_with_calls, messages), *(tool.definition for tool in tools)]


def is_written(text: str, prompt: str) -> bool:
    """Whether the prompt has all of a text."""
    return not locate(prompt, [PromptMessage("user", text)]).missing()


def omitted_keywords(prompt: str, tools: Sequence[Tool]) -> tuple[str, ...]:
    """The words of schemas that `locate` passes over, and that are nowhere in the prompt."""
    words = {piece.text for tool in tools for piece, matters in _schema_pieces(tool) if not matters}
    return tuple(sorted(word for word in words if word not in prompt))


class _Search:
    """A prompt, and which of its characters already stand for a piece."""

    def __init__(self, prompt: str) -> None:
        self._prompt, self._taken = prompt, bytearray(len(prompt))
        self._searched: dict[str, int] = {}

    def take_first(self, text: str) -> Span | None:
        for spelling in _spellings(text):
            start = self._searched.get(spelling, 0)
            span = next(self._free(spelling, start, len(self._prompt)), None)
            self._searched[spelling] = span[1] if span else len(self._prompt)
            if span:
                return self._take(span)
        return None

    def take_together(self, pieces: Sequence[_Piece], reach: int) -> dict[Span, Span | None]:
        """Find the longest piece, and the others at most `reach` from where that puts them."""
        found: dict[Span, Span | None] = {}
        shift = None
        for span, text in sorted(pieces, key=lambda piece: -len(piece.text)):
            if shift is not None:
                found[span] = self._take_near(text, span[0] + shift, reach)
                continue
            found[span] = anchor = self.take_first(text)
            shift = anchor[0] - span[0] if anchor else None
        return found

    def _take_near(self, text: str, expected: int, reach: int) -> Span | None:
        distance = 64
        while True:
            start, stop = max(expected - distance, 0), max(expected + distance + 2 * len(text), 0)
            spans = [span for each in _spellings(text) for span in self._free(each, start, stop)]
            if spans:
                return self._take(min(spans, key=lambda span: abs(span[0] - expected)))
            if distance >= reach:
                return None
            distance = min(distance * 8, reach)

    def _free(self, text: str, start: int, stop: int) -> Iterator[Span]:
        while (begin := self._prompt.find(text, start, stop)) >= 0:
            end = begin + len(text)
            last_taken = self._taken.rfind(1, begin, end)
            in_word = self._joins(begin - 1, begin) or self._joins(end, end - 1)
            if last_taken < 0 and not (in_word and len(text) < SHORT_TEXT):
                yield begin, end
            start = max(begin, last_taken) + 1

    def _joins(self, outer: int, inner: int) -> bool:
        """Whether two neighbouring characters are of one word of the template's."""
        if not 0 <= outer < len(self._prompt) or self._taken[outer]:
            return False
        pair = self._prompt[outer] + self._prompt[inner]
        return pair.isascii() and pair.isalnum()

    def _take(self, span: Span) -> Span:
        self._taken[slice(*span)] = b"\1" * (span[1] - span[0])
        return span


def _spellings(text: str) -> Iterator[str]:
    """A text as it is, then as Python and Go write it in JSON. A number has other forms."""
    yield text
    escaped = json.dumps(text, ensure_ascii=False)[1:-1]
    others = [escaped, escaped.translate(_GO_ESCAPES), json.dumps(text)[1:-1]]
    if re.fullmatch(r"-?\d+(\.\d+)?([eE][+-]?\d+)?", text):
        mantissa, _, exponent = f"{float(text):.14e}".partition("e")
        others = [f"{float(text):.15g}", f"{mantissa.rstrip('0').rstrip('.')}e{exponent}"]
    yield from (each for each in dict.fromkeys(others) if each != text)


def _stripped(text: str, offset: int) -> list[_Piece]:
    """The text without its outer blanks, unless it has nothing else."""
    core = text.strip()
    begin = offset + len(text) - len(text.lstrip())
    return [_Piece((begin, begin + len(core)), core)] if core else []


def _json_pieces(source: str, offset: int) -> Iterator[tuple[_Piece, bool]]:
    """The strings and numbers of some JSON, each with whether it is a key."""
    for match in _JSON_VALUE.finditer(source):
        begin, end = match.span(1 if match[1] else 0)
        try:
            text = json.loads(match[1]).strip() if match[1] else match[0]
        except ValueError:
            continue
        if text:
            yield _Piece((offset + begin, offset + end), text), bool(match[2])


def _schema_pieces(tool: Tool) -> Iterator[tuple[_Piece, bool]]:
    """A tool's pieces, each with whether the model is told less without it."""
    key = ""
    for piece, is_key in _json_pieces(tool.definition, 0):
        key = piece.text if is_key else key
        yield piece, key not in (_SCHEMA_KEYS if is_key else _BOOKKEEPING)
