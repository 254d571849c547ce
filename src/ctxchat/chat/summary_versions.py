"""A chat's stored summaries: which one is in force, and adding or taking back a version."""

from collections.abc import Sequence
from dataclasses import replace

from ctxchat.context.history import summary_in_force
from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Fact, Message, Summary
from ctxchat.store.store import Store


class SummaryVersions:
    """Changes go through the `Conversation`, which makes them one at a time."""

    def __init__(self, store: Store) -> None:
        self.current: Summary | None = None
        self.scope: str | None = None
        """Names the one-off settings in force. New summaries then hold for those settings only."""
        self._stored = store.summaries
        self._outlines: list[Summary] = []
        """Every summary that may hold on some branch, without its text."""

    def required(self) -> Summary:
        if self.current is None:
            raise CtxchatError("This chat has no summary yet.", "/compact writes one.")
        return self.current

    async def in_force(self, branch: Sequence[Message]) -> Summary | None:
        outline = summary_in_force(branch, self._outlines)
        return outline and await self._stored.get(outline.id)

    async def extended_by(self, summary: Summary, branch: Sequence[Message]) -> Summary | None:
        """The summary that a fold extended to make this one."""
        return await self.in_force([m for m in branch if m.id < summary.last_id])

    async def users_own(self, branch: Sequence[Message]) -> Summary | None:
        """The user's own version, from which the current summary descends, if it does."""
        summary = self.current
        while summary and summary.edit and summary.source != "user":
            summary = await self.extended_by(summary, branch)
        return summary if summary and summary.edit else None

    async def would_lose_edit(self, branch: Sequence[Message]) -> bool:
        """Whether this branch would go back to a summary without the user's latest edit."""
        if not (edit := self.current and self.current.edit):
            return False
        after = await self.in_force(branch)
        return after is None or after.edit != edit

    def edited(self, text: str, shown: Summary | None) -> Summary:
        """A new version with the user's text. Facts folded in since `shown` stay beside it."""
        current = self.required()
        unseen: tuple[Fact, ...] = ()
        if shown and shown.last_id < current.last_id:
            unseen = tuple(fact for fact in current.facts if fact not in shown.facts)
        return replace(current, gist="", facts=unseen, edit=text.strip(), source="user", remark="")

    def ids_of_fold(self, last_id: int) -> set[int]:
        """Every version of the fold that ends at this message."""
        return {each.id for each in self._outlines if each.last_id == last_id}

    async def load(self, chat_id: str, branch: Sequence[Message]) -> None:
        self._outlines = await self._stored.marks(chat_id, self.scope)
        await self.choose(branch)

    async def choose(self, branch: Sequence[Message]) -> None:
        """Call it after the branch or its exclusions have changed."""
        self.current = await self.in_force(branch)

    async def add(self, chat_id: str, summary: Summary, branch: Sequence[Message]) -> None:
        if self.scope is None:
            await self._stored.drop_scoped(chat_id)
        summary = await self._stored.add(chat_id, summary, self.scope)
        self._outlines.append(Summary(summary.id, summary.last_id, without=summary.without))
        await self.choose(branch)

    async def retire(self, chat_id: str, ids: set[int], branch: Sequence[Message]) -> None:
        await self._stored.drop_scoped(chat_id)
        await self._stored.retire(ids)
        self._outlines = [each for each in self._outlines if each.id not in ids]
        await self.choose(branch)
