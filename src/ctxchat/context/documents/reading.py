"""Summarizing files that do not fit: their parts, and the requests for notes on those.

The model writes notes on each part. Notes that are too long together are parts in their turn.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from ctxchat.context.counter import TokenCounter
from ctxchat.context.input import NOTES_REASON, ContextInput, Part, Quotation, Reading
from ctxchat.context.recall.index import DRAFT_ID
from ctxchat.context.recall.lines import citation
from ctxchat.context.recall.splitting import Passage, split
from ctxchat.core.display import counted
from ctxchat.core.records import Attachment, PromptMessage
from ctxchat.core.request import Request

MIN_NOTES_ROOM = 150
"""With less room for notes, the request has an outline instead."""
MIN_NOTE_TOKENS, MAX_NOTE_TOKENS = 100, 300
LABEL_TOKENS = 20

_ASK = (
    "{text}\n\nThe text above is one part of something longer. "
    "The user asks of the whole: {draft}\n"
    "Write notes on this part alone, in at most {words} words: its main points, with their names "
    "and figures. Write only the notes."
)


@dataclass(frozen=True)
class _Piece:
    file: Attachment
    passage: Passage
    tokens: int


def reading_of(context: ContextInput, files: Sequence[Attachment], room: int) -> Reading | None:
    """How the files are read for notes of `room` tokens. `None` if they fit, or notes would not."""
    # In steps, so that typing seldom works it out again.
    history, size = context.history, _part_tokens(context) // 64 * 64
    if not files or min(room, size) < MIN_NOTES_ROOM:
        return None
    parts = history.memo(("parts", tuple(files), size), _parts, files, history.counter, size)
    name = files[0].name if len(files) == 1 else counted(len(files), "file")
    reading = Reading(name, parts, room)
    return reading if reading.tokens > room else None


def note_tokens(context: ContextInput, room: int, count: int) -> int:
    """The reply limit for each of `count` notes, so that they fit together if they can."""
    share = min(max(room // count - 2 * LABEL_TOKENS, MIN_NOTE_TOKENS), MAX_NOTE_TOKENS)
    return min(share, _part_tokens(context) // 3)


def request_for_notes(context: ContextInput, part: Part, max_reply: int) -> Request:
    text = _ASK.format(text=part.text, draft=context.draft.text, words=max_reply * 6 // 10)
    message = PromptMessage("user", context.history.counter.escape_control_tokens(text))
    return context.summary_request([message], max_reply).with_options(temperature=0)


def quoted_notes(context: ContextInput, notes: Iterable[Part]) -> tuple[Quotation, ...]:
    counter, quoted = context.history.counter, []
    for note in notes:
        source = f"notes on {note.place}"
        sent = counter.escape_control_tokens(f"[{source}]\n{note.text}")
        quotation = Quotation(
            message_id=DRAFT_ID,
            file="",
            source=source,
            text=note.text,
            sent=sent,
            tokens=counter.text(sent),
            words=(),
            reason=NOTES_REASON,
        )
        quoted.append(quotation)
    return tuple(quoted)


def notes_as_parts(context: ContextInput, notes: Sequence[Part]) -> list[Part]:
    """Neighbouring notes joined, for the model to condense."""
    runs = (notes[run] for run in _runs([note.tokens + 2 for note in notes], _part_tokens(context)))
    return list(map(joined, runs))


def joined(parts: Sequence[Part]) -> Part:
    text = "\n\n".join(part.text for part in parts)
    return Part(parts[0].first, parts[-1].last, text, sum(part.tokens for part in parts))


def _part_tokens(context: ContextInput) -> int:
    """The most text in one request for notes. Those keep to the budget too."""
    limits, counter = context.limits, context.history.counter
    most = min(limits.budget, limits.window - min(MAX_NOTE_TOKENS, limits.window // 4))
    asking = counter.prompt([PromptMessage("user", _ASK + context.draft.text)])
    return (most - counter.margin(most) - asking) * 19 // 20


def _parts(files: Sequence[Attachment], counter: TokenCounter, size: int) -> tuple[Part, ...]:
    pieces = [piece for file in files for piece in _pieces(file, counter)]
    runs = (pieces[run] for run in _runs([piece.tokens for piece in pieces], size))
    by_file = (groupby(run, key=lambda piece: piece.file) for run in runs)
    return tuple(joined([_section(list(own)) for _, own in run]) for run in by_file)


def _pieces(file: Attachment, counter: TokenCounter) -> Iterator[_Piece]:
    for number, passage in enumerate(split(file.content, file.name)):
        tokens = counter.text(file.content[passage.start : passage.stop]) + 2
        yield _Piece(file, passage, tokens if number else tokens + LABEL_TOKENS)


def _section(pieces: Sequence[_Piece]) -> Part:
    """Neighbouring passages of one file, under their place and with a table's header."""
    text, name, first = pieces[0].file.content, pieces[0].file.name, pieces[0].passage
    place = citation(text, name, first.start, pieces[-1].passage.stop)
    lead = [text[slice(*first.lead)]] if first.lead else []
    lines = [f"[{place}]", *lead, text[first.start : pieces[-1].passage.stop]]
    return Part(place, place, "\n".join(lines), sum(piece.tokens for piece in pieces))


def _runs(sizes: Sequence[int], most: int) -> list[slice]:
    """Cut a list into runs whose sizes add up to `most` at most."""
    starts, total = [0], 0
    for index, size in enumerate(sizes):
        if total and total + size > most:
            starts.append(index)
            total = 0
        total += size
    return [slice(*run) for run in pairwise([*starts, len(sizes)])] if sizes else []
