"""When a chat is folded, and by what right: because it is due, or because the user asks."""

import asyncio
import random
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from ctxchat.chat.fold import Fold
from ctxchat.context.assemble import assemble
from ctxchat.context.input import ContextInput
from ctxchat.context.strategies.compact import current_summary, fold_due
from ctxchat.context.summary.text import editable
from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Draft, Summary

if TYPE_CHECKING:
    from ctxchat.chat.session import Session

PATIENCE = 2
"""Each summary call that a send cuts short has spoiled the cache for nothing."""


class Compactor:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self.allowed = False
        """Opening a chat starts no fold: that takes a send, or a switch to `compact`."""
        self._interrupted = 0
        self._shown: Summary | None = None

    async def fold_if_due(self, context: ContextInput, *, gently: bool = False) -> bool:
        """Write and keep the summary that this scene is waiting for, if any."""
        session = self._session
        if context.settings.strategy != "compact":
            return False
        if not (target := await asyncio.to_thread(fold_due, context)):
            return False
        why = ""
        if gently and not session.workspace.background.enabled:
            why = "background work is off"
        elif gently and self._interrupted >= PATIENCE:
            why = "new messages kept interrupting the model"
        try:
            summary = await Fold(context, target, session.caller(context), gently=gently).write(why)
        except asyncio.CancelledError:
            # A sliding-window model loses its whole cache to the call, so it gets one try.
            if session.replying:
                self._interrupted += PATIENCE if context.model.attention_window else 1
            raise
        self._interrupted = min(self._interrupted, PATIENCE - 1) if why else 0
        await self._keep(summary)
        return True

    async def fold_now(self, *, read_all: bool = False) -> None:
        """Switch to `compact` and fold all but the latest turn, if that makes the request smaller.

        `read_all` starts over from the user's last edit, with the model reading every turn.
        """
        await self._session.change(strategy="compact")
        await self._session.when_idle(lambda: self._now(read_all))

    async def redo(self) -> None:
        """Have the model write the last fold again. Reverting brings the old one back."""
        await self._session.when_idle(self._redo)

    async def text(self) -> str:
        """The summary as it is sent, to read or to edit."""
        context = await self._session.context(Draft())
        self._shown = context.history.summary
        return editable((await asyncio.to_thread(current_summary, context))[0])

    async def edit(self, text: str) -> None:
        if not text.strip():
            raise CtxchatError("A summary cannot be empty. /unfold takes it back instead.")
        async with self._no_fold():
            await self._session.conversation.edit_summary(text, self._shown)
        self._shown = None

    async def revert(self) -> None:
        self.allowed = False
        async with self._no_fold():
            await self._session.conversation.revert_summary()

    async def unfold(self) -> None:
        self.allowed = False
        async with self._no_fold():
            await self._session.conversation.unfold()

    @asynccontextmanager
    async def _no_fold(self) -> AsyncIterator[None]:
        """A fold under way extends the summary as it was, and would bury the user's change."""
        background = self._session.workspace.background
        await background.give_way()
        try:
            yield
        finally:
            background.restart()

    async def _now(self, read_all: bool) -> None:
        session = self._session
        context = before = (await session.context(Draft())).under("compact")
        history = context.history
        # The latest turn goes too if it is more than the budget can carry.
        target = max(min(len(history.live) - 1, history.answered), fold_due(context) or 0)
        if read_all and history.summary:
            target = max(target, history.covered)
            context = await self._from(context, await session.conversation.edited_summary())
        if target <= context.history.covered:
            session.notice("There is nothing to fold: only the latest turn is sent verbatim.")
            return
        fold = Fold(context, target, session.caller(context), read_all, gently=True)
        summary = await fold.write()
        after = await asyncio.to_thread(assemble, await self._from(context, summary))
        old = await asyncio.to_thread(assemble, before)
        smaller = after.tokens < old.tokens or old.selection.start > old.selection.covered
        if after.selection.summary and (smaller or read_all):
            await self._keep(summary)
        else:
            session.notice("A summary would not make this request smaller, so nothing was folded.")

    async def _redo(self) -> None:
        session = self._session
        context = await session.context(Draft())
        if not (current := context.history.summary):
            raise CtxchatError("This chat has no summary yet. /compact writes one.")
        target = context.history.covered
        context = await self._from(
            context, await session.conversation.summary_before(current.last_id)
        )
        fold = Fold(
            context, target, session.caller(context), gently=True, seed=random.getrandbits(31)
        )
        await self._keep(await fold.write())

    async def _from(self, context: ContextInput, summary: Summary | None) -> ContextInput:
        return replace(
            context, history=await asyncio.to_thread(context.history.with_summary, summary)
        )

    async def _keep(self, summary: Summary) -> None:
        await self._session.conversation.add_summary(summary)
        if summary.source == "extracts" and self._session.workspace.background.enabled:
            self._session.notice(
                f"The summary is made of extracts, because {summary.remark}. "
                "`/summary redo` asks the model again."
            )
