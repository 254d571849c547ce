"""Finds the passages that bear on a draft in its own files, which are not stored yet."""

import asyncio
from dataclasses import replace

from ctxchat.chat.events import Activity, Reporter
from ctxchat.context.documents.index import FileIndex, draft_history, postings
from ctxchat.context.history import History
from ctxchat.context.input import ContextInput
from ctxchat.context.recall.query import query_of
from ctxchat.context.recall.ranking import rank
from ctxchat.core.records import Attachment, Match

SHOWN_FROM = 50_000
"""In characters. Fewer are indexed before anyone could read of it."""
PERCENT_STEP = 10


class DraftFiles:
    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._indexes: dict[Attachment, FileIndex] = {}
        self._indexing = asyncio.Lock()
        self._shown: Activity | None = None
        self._last: tuple[History, str, tuple[Match, ...]] | None = None
        """The last draft's matches, since each strategy is priced for the same draft."""

    async def with_matches(self, context: ContextInput) -> ContextInput:
        files, text = context.draft.passage_files, context.draft.text
        # Shielded, so that a plan that is given up does not take the work with it.
        indexes = await asyncio.shield(self._index(files))
        counter, history = context.history.counter, self._last[0] if self._last else None
        if not history or (history.counter, history.messages[0].attachments) != (counter, files):
            history = await asyncio.to_thread(draft_history, files, counter)

        def match() -> tuple[Match, ...]:
            query = query_of(text, history)
            return rank(text, history, query, postings(indexes, (t.term for t in query)), {})

        if self._last is None or self._last[:2] != (history, text):
            matches = await asyncio.to_thread(match)
            self._last = history, text, matches
        return replace(context, draft_history=history, draft_matches=self._last[2])

    async def _index(self, files: tuple[Attachment, ...]) -> list[FileIndex]:
        async with self._indexing:
            self._indexes = {file: self._indexes[file] for file in files if file in self._indexes}
            new = [file for file in dict.fromkeys(files) if file not in self._indexes]
            done, total = 0, sum(len(file.content) for file in new)
            try:
                for file in new:
                    index = FileIndex(file)
                    while index.share_done < 1:
                        if total >= SHOWN_FROM:
                            self._show((done + index.share_done * len(file.content)) / total)
                        await asyncio.to_thread(index.advance)
                    self._indexes[file] = index
                    done += len(file.content)
            finally:
                if self._shown and self._reporter.activity is self._shown:
                    self._reporter.show(None)
                self._shown = None
            return [self._indexes[file] for file in files]

    def _show(self, share: float) -> None:
        percent, shown = int(share * 100) // PERCENT_STEP * PERCENT_STEP, self._shown
        if self._reporter.activity in (None, shown) and not (shown and shown.amount == percent):
            self._shown = replace(shown or Activity("indexing files"), amount=percent)
            self._reporter.show(self._shown)
