"""Having the model read files part by part, for a summary of what does not fit one request."""

import time
from collections.abc import Sequence
from dataclasses import replace

from cachetools import LRUCache

from ctxchat.context.documents.reading import (
    joined,
    note_tokens,
    notes_as_parts,
    quoted_notes,
    request_for_notes,
)
from ctxchat.context.input import ContextInput, Part, Reading
from ctxchat.context.recall.quoting import tokens_of
from ctxchat.context.summary.gist import tidy
from ctxchat.core.display import counted, duration
from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Usage
from ctxchat.models.answer import Answer
from ctxchat.models.connection import Model
from ctxchat.models.events import Activity, Phase
from ctxchat.models.job import Job
from ctxchat.planning.measuring import count

NO_NOTES = "(The model wrote no notes on this part.)"

Written = LRUCache[int, str]
"""The model's notes, by the hash of the request that asked for them."""


def reading_seconds(context: ContextInput, reading: Reading, model: Model) -> float | None:
    """Until the last request's first token. `None` until the model's speeds are known."""
    notes = len(reading.parts) * note_tokens(context, reading.room, len(reading.parts))
    condensed = notes if notes > reading.room else 0
    reads = model.speeds.reading_time(reading.tokens + condensed + min(notes, reading.room))
    writes = model.speeds.writing_time(notes + min(condensed, reading.room))
    return reads + writes if reads and writes else None


def announcement(context: ContextInput, reading: Reading, model: Model) -> str:
    seconds = reading_seconds(context, reading, model)
    parts = f"{counted(len(reading.parts), 'part')}, about {reading.tokens:,} tokens"
    wait = f"That takes about {duration(seconds)}" if seconds else "Its speed is not known yet"
    return f"The model first reads {reading.name} in {parts}. {wait}."


class FileReader:
    """Writes the notes for one turn. Those that are already `written` are not asked for again."""

    def __init__(self, context: ContextInput, model: Model, job: Job, written: Written) -> None:
        self._context, self._model, self._job, self._written = context, model, job, written
        self._reporter = job.owner.reporter

    async def notes(self, reading: Reading) -> tuple[Part, ...]:
        """Notes on all the parts, which fit the reading's room."""
        context, room = self._context, reading.room * 9 // 10
        self._reporter.notice(announcement(context, reading, self._model))
        seconds = reading_seconds(context, reading, self._model)
        notes = await self._notes_on(reading.parts, room, "noting", seconds)
        if missing := sum(note.text == NO_NOTES for note in notes):
            text = f"The model wrote no notes on {missing:,} of {counted(len(notes), 'part')}."
            if missing == len(notes):
                raise CtxchatError(text, "Use another model, or ask for the file's outline.")
            self._reporter.notice(text, "warning")
        while (tokens := tokens_of(context, quoted_notes(context, notes))) > room:
            notes = await self._notes_on(notes_as_parts(context, notes), room, "condensing", None)
            if tokens_of(context, quoted_notes(context, notes)) >= tokens:
                problem = f"The notes on {reading.name} do not fit the budget."
                raise CtxchatError(problem, "Raise the budget, or attach a part of it.")
        return tuple(notes)

    async def _notes_on(
        self, parts: Sequence[Part], room: int, phase: Phase, seconds: float | None
    ) -> list[Part]:
        max_reply, notes = note_tokens(self._context, room, len(parts)), []
        progress, read = Activity(phase, total=len(parts), estimate_s=seconds), 0
        for number, part in enumerate(parts, 1):
            progress, known = replace(progress, amount=number), len(self._written)
            notes.append(await self._note(part, max_reply, progress))
            if read := read + (len(self._written) != known):
                spent = time.monotonic() - progress.started
                progress = replace(
                    progress, estimate_s=spent + spent / read * (len(parts) - number)
                )
        return notes

    async def _note(self, part: Part, max_reply: int, progress: Activity) -> Part:
        context, model = self._context, self._model
        request = request_for_notes(context, part, max_reply)
        if not (text := self._written.get(key := hash(request.body))):
            size = await count(request, model, self._job)
            needed = size.tokens + model.counter.margin(size.tokens) + max_reply
            if needed > request.window:
                return await self._note_on_halves(part, max_reply, progress)
            answer = Answer(Usage(size.tokens, not size.why_estimated))
            call = self._job.call(model, context.settings.strategy)
            await call.ask("summary", request, answer, prompt=size.prompt, activity=progress)
            text = self._written[key] = tidy(answer.text, answer.state == "length")
        return part._replace(text=text or NO_NOTES, tokens=model.counter.text(text or NO_NOTES))

    async def _note_on_halves(self, part: Part, max_reply: int, progress: Activity) -> Part:
        """For a part that the server counts as larger than we did, and would trim."""
        middle = len(part.text) // 2
        if middle < max_reply:
            problem = "The context limit is too small to read the file in parts."
            raise CtxchatError(problem, "Raise it with --num-ctx.")
        halves = (part._replace(text=text) for text in (part.text[:middle], part.text[middle:]))
        return joined([await self._note(half, max_reply, progress) for half in halves])
