"""The rules, facts and files in one message of the user's, each with a weight."""

import re
from collections.abc import Iterator, Sequence

from ctxchat.context.recall.corrections import announces_correction
from ctxchat.context.summary.facts.cues import cue
from ctxchat.core.display import counted
from ctxchat.core.records import Attachment, Fact
from ctxchat.core.words import CODE_BLOCK, UNSPACED, searchable, sentence_spans, sentences, terms

RULE, BAN, FILE, LEAST = 12.0, 6.0, 6.0, 0.5
"""Weights. A statement under `LEAST` gets 0, and is kept only as a correction."""
LONGEST = 400
"""Characters. A longer statement is left to recall, since cutting it could change its meaning."""
READ_AT_EACH_END = 1500
"""Characters. What a user says about a paste comes before or after it."""
FILES_NAMED = 8

_WORTH = {
    "speaker": 0.5, "own": 0.3, "is": 0.3, "subject": 0.7, "date": 1.2, "lasting": 2,
    "passing": -1.4, "chatter": -1.5,
}  # fmt: skip
"""Rounded from a logistic regression on the tuning pools of `bench/planted`."""
_QUESTION = re.compile(r"[?？؟]\W{0,4}\Z")
_FINISHED = re.compile(r"[.!?。！？]\Z")
_ITEM = re.compile(r"\s*(?:[-*•]\s|\d+[.)]\s|\d+、)")
_WRAP = re.compile(rf"(?<!\n)\r?\n(?![ \t\r]*\n|{_ITEM.pattern})")
_FIRST_CLAUSE = re.compile(r"([^,:，：]{1,20})[,:，：]\s*(?=\S)")
_NAME = re.compile(r"(?<=[\w,] )[A-ZÁÉÍÓÚ]\w+|(?<=[^\x00-\u2e7f])[A-Za-z]{2}")
_IDENTIFIER = re.compile(r"\d{3}|[a-z]-?\d|\d[.:]\d|\w[@_/]\w")
_COURTESY = re.compile(r"\W*(?:(?:and|also|now|please|y|ahora|por favor)\b\W*|请)*")
_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+")
_SYNTAX = re.compile(r"[{}=<>|\\]|\w\(|^\W*\d[\d:/-]{7}")


def extract_facts(turn: int, text: str) -> list[Fact]:
    """The statements that are worth keeping, or that may correct one."""
    weighed = [(said, weigh(said)) for said in statements(text) if len(said) <= LONGEST]
    return [
        Fact(turn, said, weight if weight >= LEAST else 0)
        for said, weight in weighed
        if weight >= LEAST or announces_correction(said, "user")
    ]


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
            if start < READ_AT_EACH_END or len(prose) - end < READ_AT_EACH_END:
                said = " ".join(prose[start:end].split())
                opening = _FIRST_CLAUSE.match(said)
                idle = opening and cue("lead_in").fullmatch(searchable(opening[1]))
                yield said[opening.end() :] if opening and idle else said


def _leans(sentence: str, before: str) -> bool:
    """Whether it goes on with a list or a pause, refers back, or is an announced correction."""
    if _ITEM.match(sentence):
        return before.partition("\n")[0].rstrip().endswith((":", "："))
    if before.endswith(("...", "…")):
        return True
    if _QUESTION.search(sentence):
        return False
    if cue("follows").match(searchable(sentence[:40])):
        return True
    return len(before) < 50 and announces_correction(before, "user") and len(terms(before)) < 4


def weigh(statement: str) -> float:
    """How likely a statement is to matter later, to a draft that does not ask for it."""
    plain = searchable(statement)
    length, body = len(_WORD.findall(plain)), _COURTESY.sub("", plain, 1)
    if length < 2 or len(_SYNTAX.findall(plain)) > 1:
        return 0
    question = _QUESTION.search(plain) or (cue("asks").search(plain) and not plain.endswith("。"))
    order, ban = cue("order").match(body), cue("ban").match(body)
    # "Could you always cite a source?" is an order, and "Why must it be so?" is none.
    if not cue("once").search(plain) and (not question or cue("polite").search(plain)):
        if cue("standing").search(plain) or cue("lasting_order").match(body):
            return RULE
        if (order or ban) and cue("always").search(plain):
            return RULE
        if ban and not cue("form").search(plain):
            return BAN

    found = {kind: len(cue(kind).findall(plain)) for kind in _WORTH}
    name, figure = bool(_NAME.search(statement)), any(map(str.isdigit, plain))
    weight = 1.5 + 1.2 * name + 0.3 * figure + 2.3 * bool(_IDENTIFIER.search(plain))
    weight += sum(worth * min(found[kind], 2) ** 0.5 for kind, worth in _WORTH.items())
    personal = found["speaker"] or found["own"]
    if question or order or ban:
        # "A gift for my sister Inés?" tells something, and "What is my name?" does not.
        premise = personal and re.search("[,，]", plain) and not cue("form").search(plain)
        tells = premise or (personal and (name or figure or found["lasting"] or found["subject"]))
        return round(weight, 2) if tells and length > 6 else 0
    about_reply = length < 8 and cue("form").search(plain) and not (found["is"] or found["lasting"])
    stray = length < 4 and not (found["lasting"] or (length > 2 and _FINISHED.search(plain)))
    return round(weight, 2) if personal or not (about_reply or stray) else 0


def file_facts(turn: int, files: Sequence[Attachment]) -> list[Fact]:
    """A line for each file, with its name, its size and how it begins."""
    lines = [f"(attached {file.name}: {_described(file)})" for file in files[:FILES_NAMED]]
    if rest := files[FILES_NAMED:]:
        lines.append(f"(attached {counted(len(rest), 'more file')}, up to {rest[-1].name})")
    return [Fact(turn, " ".join(line.split()), FILE) for line in lines]


def _described(file: Attachment) -> str:
    if file.kind == "image":
        return "a picture"
    size = counted(len(file.content.splitlines()), "line")
    title = next((s for s in sentences(file.content[:400]) if terms(s)), "").strip("#/*\"' ")
    return f'{size}, starting "{title}"' if 0 < len(title) <= 100 else f"{size} of text"
