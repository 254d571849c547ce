"""Where a phrase stands in a chat, and whether a request holds it there."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from ctxchat.context.plan import Plan
from ctxchat.context.recall.lines import line_at
from ctxchat.core.records import Attachment
from ctxchat.core.tools import text_with_calls
from ctxchat.core.words import content_words, searchable, unspaced

Speaker = Literal[
    "user", "assistant", "tool", "draft", "system", "note", "summary", "model", "schema"
]
"""`model` is the model's own built-in messages, and `schema` a tool's definition."""
WHOLE = ("sent", "pinned")
EXCERPT = 200


@dataclass(frozen=True)
class Place:
    """A message, a line of a file, or a fixed part of the request."""

    speaker: Speaker
    text: str
    """The line that has the phrase. A long one is cut to its surroundings."""
    words: tuple[str, ...]
    """The phrase, or those of its words that stand here, as `searchable` has them."""
    index: int | None = None
    """The stored message's, in the history."""
    file: str = ""
    line: int | None = None
    """`None` if the phrase is in the file's name."""


@dataclass(frozen=True)
class _Text:
    speaker: Speaker
    content: str
    index: int | None = None
    file: str = ""


def find_phrase(phrase: str, plan: Plan) -> list[Place]:
    """Every place, whatever its case, accents and spacing, in the order of the chat."""
    wanted, places = searchable(phrase), []
    for text in _texts(plan):
        if wanted in searchable(text.file):
            places.append(Place(text.speaker, text.file, (wanted,), text.index, text.file))
        if wanted not in searchable(text.content):
            continue
        lines = [(n, line) for n, line in enumerate(text.content.split("\n")) if searchable(line)]
        plain = [searchable(line) for _, line in lines]
        starts = [0, *accumulate(len(line) + 1 for line in plain)]
        hits = re.finditer(re.escape(wanted), " ".join(plain))
        spans = {
            bisect_right(starts, hit.start()) - 1: bisect_right(starts, hit.end() - 1)
            for hit in hits
        }
        for first, stop in list(spans.items())[: None if text.file else 1]:
            held = " ".join(line for _, line in lines[first:stop])
            places.append(_place(text, held, lines[first][0], (wanted,)))
    return places


def find_words(phrase: str, plan: Plan, known: Sequence[Place]) -> list[Place]:
    """The messages and lines, other than the `known`, that have the most of the phrase's words."""
    words = [searchable(word) for word in content_words(phrase)]
    stems = dict.fromkeys(word.removesuffix("s") if len(word) > 4 else word for word in words)
    patterns = {
        s: re.compile(("" if unspaced(s) else r"(?<![^\W_])") + re.escape(s)) for s in stems
    }
    taken, places = {(place.speaker, place.index, place.file) for place in known}, []

    def held(text: str) -> tuple[str, ...]:
        plain = searchable(text)
        return tuple(word for word, pattern in patterns.items() if pattern.search(plain))

    for text in _texts(plan):
        own = text.speaker == "draft" and not text.file
        if own or (text.speaker, text.index, text.file) in taken:
            continue
        if everywhere := held(text.content):
            lines = [(n, line, held(line)) for n, line in enumerate(text.content.split("\n"))]
            if text.file:
                places += [_place(text, line, n, found) for n, line, found in lines if found]
            else:
                number, line, _ = max(lines, key=lambda each: len(each[2]))
                places.append(_place(text, line, number, everywhere))
    most = max((len(place.words) for place in places), default=0)
    return [place for place in places if len(place.words) == most]


def is_sent(place: Place, plan: Plan) -> bool:
    """A message or a file that goes in passages counts only if one of them has the words."""
    index, history = place.index, plan.history
    if index is None and not place.file:
        return place.speaker != "note" or plan.selection.pins
    if index is None:
        own = plan.context.draft_message.content
        quoted = "\n".join(each.sent for each in plan.selection.excerpts)
    else:
        whole = plan.status(index) in WHOLE
        if whole and not place.file:
            return True
        own = history.prompt_message(index).content if whole else ""
        source = history.ids[index], place.file
        quoted = "\n".join(
            q.sent for q in plan.selection.recalled if (q.message_id, q.file) == source
        )
    if place.file and f'<file name="{place.file}">' in own:
        return True
    plain, line = searchable(quoted), searchable(place.text)
    if place.file and place.line is None:
        return place.words[0] in searchable(own) or place.words[0] in plain
    if not all(word in plain for word in place.words):
        return False
    # Another line of the file may have the same words. A passage may hold a part of a long line.
    parts = (searchable(part) for part in quoted.split("\n"))
    partly = (place.words[0] in part and (part in line or _overlap(line, part)) for part in parts)
    return not place.file or line in plain or any(partly)


def _overlap(line: str, part: str) -> bool:
    return len(line) > EXCERPT // 2 and (line[:60] in part or line[-60:] in part)


def _place(text: _Text, line: str, number: int, words: tuple[str, ...]) -> Place:
    line = " ".join(line.split())
    if len(line) > EXCERPT:
        start = max(searchable(line).find(words[0]) - EXCERPT // 2, 0)
        line = line[start : start + EXCERPT]
    at = line_at("", text.file, 0) + number if text.file else None
    return Place(text.speaker, line, words, text.index, text.file, at)


def _texts(plan: Plan) -> Iterator[_Text]:
    context, history = plan.context, plan.history
    yield from (_Text("model", message.content) for message in context.model.messages)
    yield _Text("system", context.system)
    yield from (_Text("schema", tool.definition) for tool in context.tools)
    yield from (_Text("note", note.text) for note in history.notes)
    yield _Text("summary", plan.selection.summary)
    for index, message in enumerate(history.messages):
        yield from _files(message.role, message.attachments, index)
        yield _Text(message.role, text_with_calls(message), index)
    yield from _files("draft", context.draft.attachments, None)
    yield _Text("draft", context.draft.text)


def _files(speaker: Speaker, files: Sequence[Attachment], index: int | None) -> Iterator[_Text]:
    return (_Text(speaker, f.content, index, f.name) for f in files if f.kind == "text")
