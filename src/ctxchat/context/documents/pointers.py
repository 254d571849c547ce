"""The passages at a place that a draft names: a line, a page, a slide or a time stamp."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from itertools import islice

from ctxchat.context.forms.names import DATE
from ctxchat.context.recall.lines import divisions, line_span, path_of
from ctxchat.context.recall.query import ends_of
from ctxchat.context.recall.splitting import Span, split
from ctxchat.context.recall.versions import FileId
from ctxchat.core.records import Attachment, Match, PassageId

MAX_PLACES = 6
MAX_PASSAGES = 60

_WORDS = {
    "line": (r"lines?|rows?|l[ií]neas?|filas?", "行"),
    "page": (r"pages?|pp?\.|p[aá]ginas?|p[aá]g\.", "页"),
    "slide": (r"slides?|diapositivas?", "[张页]"),
}
_NUMBERS = r"\d{1,7}(?:(?: ?[-–到至] ?|, | (?:to|through|and|a|y) )\d{1,7}){0,5}(?!\d)"
_PLACES = {
    kind: re.compile(rf"(?<![a-z])(?:{spaced}) ?#?({_NUMBERS})|第 ?({_NUMBERS}) ?{chinese}", re.I)
    for kind, (spaced, chinese) in _WORDS.items()
}
_TIME = re.compile(r"(?<![\d:])0?(\d{1,2}:\d\d)(:\d\d)?(?!\d)")
_CITATION = re.compile(r"\.[a-z]\w{0,5}:\d")


def names_a_place(draft: str) -> bool:
    return any(pattern.search(draft) for pattern in (*_PLACES.values(), _TIME, _CITATION))


def pointed_at(draft: str, files: Mapping[FileId, Attachment]) -> list[Match]:
    """Those of the file that was attached last come first."""
    found: dict[PassageId, Match] = {}
    for id_, file in reversed(list(files.items())):
        for (start, stop), place in islice(_places(ends_of(draft), file), MAX_PLACES):
            passages = split(file.content, file.name)
            first = bisect_right(passages, start, key=lambda passage: passage.stop)
            for number, passage in enumerate(passages[first : first + MAX_PASSAGES], first):
                if passage.start < stop:
                    match = Match(PassageId(*id_, number), 1.0, reason=f"at {place}")
                    found.setdefault(match.passage, match)
    return list(found.values())


def _places(draft: str, file: Attachment) -> Iterator[tuple[Span, str]]:
    text, base = file.content, path_of(file.name).rpartition("/")[2]
    cited = re.findall(rf"{re.escape(base)}:({_NUMBERS})", draft) if f"{base}:" in draft else []
    for first, last in _ranges([*cited, *_numbers("line", draft)]):
        if span := line_span(text, file.name, first, last):
            yield span, f"line {first}"
    for kind in ("page", "slide"):
        for first, last in _ranges(_numbers(kind, draft)):
            parts = [p for p in divisions(text) if p.kind == kind and first <= int(p.name) <= last]
            if parts:
                yield (parts[0].start, parts[-1].stop), f"{kind} {first}"
    for minute, second in _TIME.findall(draft)[:MAX_PLACES]:
        yield from ((span, minute + second) for span in _stamped(text, minute, second, draft))


def _numbers(kind: str, draft: str) -> list[str]:
    return ["".join(groups) for groups in _PLACES[kind].findall(draft)]


def _ranges(lists: list[str]) -> Iterator[tuple[int, int]]:
    """The first and last number of each range, as in "3 and 7-9"."""
    for each in (part for listed in lists for part in re.split(", | and | y ", listed)):
        numbers = list(map(int, re.findall(r"\d+", each)))
        yield numbers[0], max(numbers)


def _stamped(text: str, minute: str, second: str, draft: str) -> list[Span]:
    """Where the time appears, or else its minute. A date in the draft picks among several days."""
    spans = [found.span() for found in re.finditer(minute, text)]
    spans = [
        span
        for span in spans
        if not re.search(r"[1-9]$|(?<![-\d])\d?\d:0?$", text[max(span[0] - 3, 0) : span[0]])
    ]
    spans = [span for span in spans if text.startswith(second, span[1])] or spans
    day = found[0] if (found := DATE.search(draft)) else ""
    return [span for span in spans if day in text[max(span[0] - 20, 0) : span[0]]] or spans
