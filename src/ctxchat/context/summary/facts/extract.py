"""The statements and files in one message of the user's."""

import re
from collections.abc import Iterator, Sequence

from ctxchat.context.recall.query import only_acknowledges
from ctxchat.context.recall.subjects import is_question
from ctxchat.core.display import counted
from ctxchat.core.records import Attachment, Fact
from ctxchat.core.words import CODE_BLOCK, sentence_spans, sentences, terms

FILE_WEIGHT = 6.0
LONGEST = 400
"""Characters. A longer statement is left to recall, since cutting it could change its meaning."""
SHORT_MESSAGE = 120
"""In bytes. The sentences of such a message stay together, as one often leans on the other."""
READ_AT_EACH_END = 600
"""Characters. What a user says about a paste comes before or after it."""
FILES_NAMED = 8

_ITEM = re.compile(r"\s*(?:[-*•]\s|\d\d?[.)]\s|\d\d?、)")
_WRAP = re.compile(rf"(?<!\n)\r?\n(?![ \t\r]*\n|{_ITEM.pattern})")
_SYNTAX = re.compile(r"[{}=<>|\\]|\w\(|^\W*\d[\d:/-]{7}")


def statements(text: str) -> Iterator[str]:
    """Whole sentences outside code, each on one line with those that lean on it."""
    for part in CODE_BLOCK.split(text):
        prose = _WRAP.sub(" ", part)
        spans: list[tuple[int, int]] = []
        for start, end in sentence_spans(prose):
            if spans and _leans(prose[start:end], prose[slice(*spans[-1])]):
                start = spans.pop()[0]
            spans.append((start, end))
        for start, end in spans:
            said = " ".join(prose[start:end].split())
            is_read = start < READ_AT_EACH_END or len(prose) - end < READ_AT_EACH_END
            is_prose = len(said) <= LONGEST and len(_SYNTAX.findall(said)) < 2
            if is_read and is_prose and not only_acknowledges(said):
                yield said


def _leans(sentence: str, before: str) -> bool:
    """Whether it goes on with a list or a pause, or it or the one before says little alone."""
    if _ITEM.match(sentence):
        return before.partition("\n")[0].rstrip().endswith((":", "："))
    if before.endswith(("...", "…")):
        return True
    if is_question(sentence) or is_question(before) or "\n" in before:
        return False
    is_short = len(f"{before}{sentence}".encode(errors="replace")) <= SHORT_MESSAGE
    return is_short and min(len(terms(before)), len(terms(sentence))) <= 2


def file_facts(turn: int, files: Sequence[Attachment]) -> list[Fact]:
    """A line for each file, with its name, its size and how it begins."""
    lines = [f"(attached {file.name}: {_described(file)})" for file in files[:FILES_NAMED]]
    if rest := files[FILES_NAMED:]:
        lines.append(f"(attached {counted(len(rest), 'more file')}, up to {rest[-1].name})")
    return [Fact(turn, " ".join(line.split()), FILE_WEIGHT) for line in lines]


def _described(file: Attachment) -> str:
    if file.kind == "image":
        return "a picture"
    size = counted(len(file.content.splitlines()), "line")
    title = next((s for s in sentences(file.content[:400]) if terms(s)), "").strip("#/*\"' ")
    return f'{size}, starting "{title}"' if 0 < len(title) <= 100 else f"{size} of text"
