"""Keeps an index of passages in step with some messages, without holding up the event loop."""

import asyncio
import threading
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice

from ctxchat.context.recall.index import PassageIndex
from ctxchat.context.recall.terms import indexed_passages
from ctxchat.core.records import Message, PassageId
from ctxchat.models.events import Activity, Reporter
from ctxchat.planning.saved import Saved

STEP_PASSAGES = 500
BRIEF_CHARACTERS = 40_000
"""So little is indexed before anyone could read of it, and a keystroke's preview can wait."""
PERCENT_STEP = 10

Terms = tuple[PassageId, list[str]]


class Indexer:
    """Its work may be cancelled at any point, and then goes on from there."""

    def __init__(self, reporter: Reporter, saved: Saved) -> None:
        self.index = PassageIndex()
        self._reporter, self._saved = reporter, saved
        self._looked_up: set[int] = set()
        self._stepping = threading.Lock()
        self._long_run = asyncio.Lock()
        """Held while progress is shown, so that two callers do not each show their own."""
        self._begun: dict[int, tuple[Iterator[Terms], list[Terms]]] = {}
        """For a message that takes several steps: its passages to come, and those done."""

    async def backlog(self, messages: Sequence[Message]) -> list[Message]:
        """The messages that are not indexed yet."""
        known = self.index.messages
        left = [m for m in messages if m.id not in known and m.state != "streaming"]
        if new := [message.id for message in left if message.id not in self._looked_up]:
            await asyncio.to_thread(self._load, await self._saved.terms(new))
            self._looked_up.update(new)
        return [message for message in left if message.id not in known]

    async def catch_up(self, messages: Sequence[Message]) -> None:
        """Index the backlog. If that takes time, show the progress."""
        backlog = await self.backlog(messages)
        async with self._long_run if characters(backlog) >= BRIEF_CHARACTERS else nullcontext():
            await self._index(deque(await self.backlog(backlog)))

    async def _index(self, left: deque[Message]) -> None:
        total, reporter = characters(left), self._reporter
        activity, done = Activity("indexing"), 0
        try:
            while left:
                if total >= BRIEF_CHARACTERS and self._may_show():
                    percent = 100 * done // total // PERCENT_STEP * PERCENT_STEP
                    reporter.show(replace(activity, amount=min(percent, 100 - PERCENT_STEP)))
                finished, size = await asyncio.to_thread(self._step, left)
                await self._saved.save_terms(finished)
                done += size
        finally:
            if total >= BRIEF_CHARACTERS and self._may_show():
                reporter.show(None)
        if total >= BRIEF_CHARACTERS:
            reporter.changed()

    def _may_show(self) -> bool:
        return self._reporter.activity is None or self._reporter.activity.phase == "indexing"

    def _step(self, left: deque[Message]) -> tuple[dict[int, str], int]:
        """Returns the messages that it finished, as they are saved, and about how much it read."""
        finished, room, size = {}, STEP_PASSAGES, 0
        with self._stepping:
            while left and room:
                message = left[0]
                if message.id not in self.index.messages:
                    coming, done = self._begun.setdefault(
                        message.id, (indexed_passages(message), [])
                    )
                    batch = list(islice(coming, room))
                    done += batch
                    room -= len(batch)
                    size += sum(8 * len(terms) for _, terms in batch)
                    if not room:
                        break
                    self.index.add(message.id, self._begun.pop(message.id)[1])
                    lines = (f"{id_.file} {id_.number} {' '.join(terms)}" for id_, terms in done)
                    finished[message.id] = "\n".join(lines)
                left.popleft()
        return finished, size

    def _load(self, saved: Mapping[int, str]) -> None:
        with self._stepping:
            for id_ in sorted(saved.keys() - self.index.messages.keys()):
                lines = (line.split() for line in saved[id_].split("\n") if line)
                self.index.add(id_, ((PassageId(id_, int(f), int(n)), t) for f, n, *t in lines))


def characters(messages: Sequence[Message]) -> int:
    files = (file for message in messages for file in message.attachments if file.kind == "text")
    return (
        sum(len(each.content) for each in messages)
        + sum(len(file.content) for file in files)
        + len(messages)
    )
