"""One chat's stored state, in memory, and every change to it."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import replace
from typing import Any, Literal, TypeVar

from ctxchat.chat.summary_versions import SummaryVersions
from ctxchat.context.history import TurnSpan, split_turns
from ctxchat.core.errors import ChatDeleted, CtxchatError, StoreError
from ctxchat.core.log import tolerated
from ctxchat.core.records import Attachment, Call, Chat, Draft, Message, Note, State, Summary, Usage
from ctxchat.core.settings import overlaid
from ctxchat.core.title import title_for
from ctxchat.models.events import Emit, Reporter
from ctxchat.models.owner import Owner
from ctxchat.store.drafts import SavedDraft
from ctxchat.store.store import Store
from ctxchat.store.whole_chat import Archive, ArchivedSummary, renumbered

FIRST_PAGE = 40

T = TypeVar("T")


class ReplyNotSaved(StoreError):
    """A reply came, and is in memory alone."""


class Conversation(Owner):
    def __init__(self, store: Store, chat: Chat, emit: Emit, *, stored: bool) -> None:
        super().__init__(Reporter(chat.id, emit))
        self.store = store
        self.chat = chat
        self.stored = stored
        """A new chat is not stored until it holds something."""
        self.messages: tuple[Message, ...] = ()
        """The current branch. Until `load` has run, only its newest messages."""
        self.loaded = not stored
        self.notes: tuple[Note, ...] = ()
        self.summary_versions = SummaryVersions(store)
        self._forks: dict[int | None, tuple[int, ...]] = {}
        self.unsaved: Message | None = None
        """A finished reply that could not be stored. If not even its beginning was, its id is 0
        and it is not among `messages`."""
        self._draft = SavedDraft()
        self._lock = asyncio.Lock()

    @property
    def empty(self) -> bool:
        """It holds nothing of the user's, a draft aside."""
        chat = self.chat
        return not (chat.head_id or chat.named or self.notes or chat.settings.get("system"))

    @property
    def summary(self) -> Summary | None:
        """The summary in force on this branch."""
        return self.summary_versions.current

    @property
    def draft(self) -> Draft:
        """The unsent draft, as it was last stored."""
        return self._draft.draft

    @property
    def draft_is_joined(self) -> bool:
        """Several processes each left a draft, and `draft` holds them all."""
        return len(self._draft.rows) > 1

    async def record(self, call: Call, body: bytes) -> int | None:
        return (await self.store.calls.add(self.chat.id, call, body)).id if self.stored else None

    async def record_usage(self, call_id: int, usage: Usage) -> None:
        await self.store.calls.set_usage(call_id, usage)

    async def was_deleted(self) -> bool:
        """Whether another process has deleted the chat since it was opened."""
        return self.stored and not await self.store.chats.exists(self.chat.id)

    async def check_exists(self) -> None:
        if await self.was_deleted():
            raise ChatDeleted

    def copy(self) -> Archive:
        """What is in memory, for when the database has lost it or cannot take it."""
        messages = self.messages
        if self.unsaved and not self.unsaved.id:
            messages = (*messages[: self._kept_before(self.unsaved)], self.unsaved)
        archive = Archive(
            replace(self.chat, head_id=messages[-1].id if messages else None),
            tuple(replace(message, usage=None) for message in messages),
            tuple(note.text for note in self.notes),
            (ArchivedSummary(self.summary),) if self.summary else (),
            draft_attachments=self.draft.attachments,
        )
        return renumbered(archive)

    async def peek(self) -> None:
        """Read just enough for the first screen."""
        if not self.loaded:
            page = await self.store.messages.page(self.chat.head_id, FIRST_PAGE)
            self.messages = tuple(map(_closed, page))
            self._draft = await self.store.drafts.of_chat(self.chat.id)

    async def load(self) -> None:
        async with self._lock:
            if not self.loaded:
                await self._read(self.chat.head_id)

    async def ensure_saved(self) -> None:
        """Store the chat, if it is not stored yet."""
        if not self.stored:
            await self._locked(self._save_chat)

    def index(self, message_id: int) -> int:
        for index in reversed(range(len(self.messages))):
            if self.messages[index].id == message_id:
                return index
        raise CtxchatError("That message is not on this branch.")

    def on_branch(self, message_id: int) -> bool:
        return any(message.id == message_id for message in self.messages)

    async def question_for(self, message_id: int | None) -> Message | None:
        """The user's last message up to this one, or up to the end of the branch."""
        await self.load()
        stop = None if message_id is None else self.index(message_id) + 1
        return next((m for m in reversed(self.messages[:stop]) if m.role == "user"), None)

    def draft_of(self, question: Message, upto: int | None = None) -> Draft:
        """What asks for the reply `upto` again, or for the turn's last: results before it stay."""
        start, stop = self.index(question.id) + 1, self.turn_of(question.id).stop
        if upto is not None and upto != question.id:
            stop = self.index(upto) + 1
            while (
                stop < len(self.messages)
                and self.messages[stop - 1].role == self.messages[stop].role == "tool"
            ):
                stop += 1
        while stop > start and self.messages[stop - 1].role != "tool":
            stop -= 1
        steps = () if upto == question.id else self.messages[start:stop]
        return replace(question.as_draft, steps=steps)

    def turn_of(self, message_id: int) -> TurnSpan:
        index = self.index(message_id)
        return next(turn for turn in split_turns(self.messages) if index < turn.stop)

    def versions(self, message: Message) -> tuple[int, ...]:
        """The message and its siblings, oldest first."""
        return self._forks.get(message.parent_id, (message.id,))

    async def append(self, message: Message) -> Message:
        """Add a message below its parent, and make it the end of the current branch."""
        await self.ensure_saved()
        await self.flush()
        return await self._locked(lambda: self._append(message))

    async def finish(self, reply: Message) -> None:
        """Put a finished reply in place of its beginning. With an id of 0, it has none."""
        self.messages = tuple(
            replace(reply, pinned=m.pinned, excluded=m.excluded) if m.id == reply.id else m
            for m in self.messages
        )
        self.unsaved = reply
        try:
            await self.flush()
        except ChatDeleted:
            raise
        except StoreError as error:
            raise ReplyNotSaved(f"The reply is not saved. {error}") from None
        finally:
            self.reporter.changed(next_request=True)

    async def withdraw(self, question: Message, on: bool) -> None:
        """Mark a message that got no reply as one that the next replaces, or take that back."""
        state: State = "stopped" if on else "complete"
        self.messages = tuple(
            replace(m, state=state) if m.id == question.id else m for m in self.messages
        )
        self.reporter.changed(next_request=True)
        with tolerated("marking a message that got no reply", StoreError):
            await self.store.messages.update(replace(question, state=state))

    async def flush(self) -> None:
        """Store the finished reply. If the disk is full, the next call tries again."""
        if self.unsaved:
            await self._locked(self._flush)

    async def reveal(self, message_id: int) -> None:
        """Move to a branch that holds this message: the newest, unless the current one does."""

        async def move() -> None:
            if not self.loaded:
                await self._read(self.chat.head_id)
            if not self.on_branch(message_id):
                await self._flush()
                head = await self.store.messages.newest_below(message_id)
                await self.store.chats.set_head(self.chat.id, head)
                await self._read(head)

        await self._locked(move)
        self.reporter.changed(next_request=True)

    async def rename(self, name: str) -> None:
        await self.ensure_saved()
        await self.check_exists()
        name = await self.store.chats.rename(self.chat.id, name)
        self.chat = replace(self.chat, name=name, named=True)
        self.reporter.changed()

    async def set_project(self, project: str) -> None:
        """Join a project. The empty name leaves it."""
        if self.stored:
            await self._locked(lambda: self.store.projects.move(self.chat.id, project))
        self.chat = replace(self.chat, project=project)
        self.reporter.changed(next_request=True)

    async def reread_project(self) -> None:
        """Another process may have moved the chat."""
        stored = await self.store.chats.find(self.chat.id) if self.stored else None
        if stored and stored.project != self.chat.project:
            self.chat = replace(self.chat, project=stored.project)
            self.reporter.changed()

    async def quoted_warning(self, message_id: int) -> str:
        """Names the other chats whose recorded requests quote the message's turn, if any do."""
        ids = sorted(self._turn_ids(message_id))
        return await self.store.projects.quoted_warning(self.chat.id, ids)

    async def set_settings(self, changes: Mapping[str, Any]) -> None:
        merged = overlaid(self.chat.settings, changes)
        if options := merged.get("options"):
            merged["options"] = {k: v for k, v in options.items() if v is not None}
        kept = {k: v for k, v in merged.items() if v is not None or k not in changes}
        self.chat = replace(self.chat, settings=kept)
        self.reporter.changed(next_request=True)
        if changes.get("system"):
            await self.ensure_saved()
        if self.stored:
            await self.check_exists()
            await self.store.chats.change_settings(self.chat.id, changes)

    async def set_draft(self, text: str, attachments: tuple[Attachment, ...] = ()) -> None:
        draft = Draft(text, attachments)

        async def save() -> None:
            await self._save_chat()
            self._draft = await self.store.drafts.save(self.chat.id, draft, self._draft)
            self.chat = replace(self.chat, draft=text)

        if not draft.blank or (self.stored and draft != self.draft):
            await self._locked(save)

    async def pin(self, message_id: int, on: bool) -> None:
        await self.load()
        await self._locked(lambda: self._flag({message_id}, "pinned", on))

    async def exclude(self, message_id: int, on: bool) -> None:
        """Exclude the message's whole turn, or let it back in."""
        await self.load()
        await self._locked(lambda: self._flag(self._turn_ids(message_id), "excluded", on))

    async def exclusion_loses_edit(self, message_id: int, on: bool) -> bool:
        """Whether `exclude` would go back to a summary without the user's latest edit."""
        await self.load()
        after = self._flagged(self._turn_ids(message_id), "excluded", on)
        return await self.summary_versions.would_lose_edit(after)

    async def add_note(self, text: str) -> None:
        if text.strip():
            await self.load()
            await self.ensure_saved()
            self.notes += (await self.store.notes.add(self.chat.id, text.strip()),)
            self.reporter.changed(next_request=True)

    async def remove_note(self, note_id: int) -> None:
        await self.check_exists()
        await self.store.notes.remove(note_id)
        self.notes = tuple(note for note in self.notes if note.id != note_id)
        self.reporter.changed(next_request=True)

    async def add_summary(self, summary: Summary) -> None:
        async def add() -> None:
            await self.summary_versions.add(self.chat.id, summary, self.messages)
            self.reporter.changed(next_request=summary.source == "user")

        await self._locked(add)

    async def revert_summary(self) -> None:
        """Go back one version: before the last edit, redo or fold."""
        await self._locked(lambda: self._retire({self.summary_versions.required().id}))

    async def unfold(self) -> None:
        """Take back the last fold, with every version of it."""
        last_id = self.summary_versions.required().last_id
        await self._locked(lambda: self._retire(self.summary_versions.ids_of_fold(last_id)))

    async def _locked(self, change: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """One change at a time, and each to its end, so that memory and file always agree."""

        async def run() -> T:
            async with self._lock:
                await self.check_exists()
                return await change()

        return await asyncio.shield(run())

    async def _save_chat(self) -> None:
        if not self.stored:
            own_id, self.chat = self.chat.id, await self.store.chats.add(self.chat)
            self.stored, self.reporter.chat_id = True, self.chat.id
            if self.chat.id != own_id:
                await self._read(self.chat.head_id)

    async def _flush(self) -> None:
        if reply := self.unsaved:
            await (self.store.messages.update(reply) if reply.id else self._append(reply))
            self.unsaved = None
            self.reporter.changed()

    def _kept_before(self, message: Message) -> int:
        """How many messages of the branch stay, if this one is added below its parent."""
        return 0 if message.parent_id is None else self.index(message.parent_id) + 1

    async def _append(self, message: Message) -> Message:
        known_head = self.chat.head_id
        message, head = await self.store.messages.add(self.chat.id, message)
        if message.role == "user" and self.draft.text == message.content:
            self._draft = SavedDraft(rows=self._draft.rows)
        self.chat = replace(self.chat, head_id=message.id, draft=self.draft.text)
        kept = self._kept_before(message)
        opens_chat = not kept and all(map(is_withdrawn, self.messages))
        branched = kept < len(self.messages)
        self.messages = (*self.messages[:kept], message)
        if branched or head != message.parent_id:
            self._forks = await self.store.messages.forks(self.chat.id)
            await self.summary_versions.choose(self.messages)
        if opens_chat and not self.chat.named:
            with tolerated("giving a chat its title", StoreError):
                name = await self.store.chats.entitle(self.chat.id, title_for(message))
                self.chat = replace(self.chat, name=name)
        self.reporter.changed(next_request=True)
        if head != known_head and len(self.versions(message)) > 1:
            text = (
                "Another ctxchat wrote to this chat meanwhile, so this turn is on a branch of "
                "its own. Both are kept as versions."
            )
            self.reporter.notice(text, "warning")
        return message

    async def _retire(self, ids: set[int]) -> None:
        await self.summary_versions.retire(self.chat.id, ids, self.messages)
        self.reporter.changed(next_request=True)

    def _turn_ids(self, message_id: int) -> set[int]:
        turn = self.turn_of(message_id)
        return {message.id for message in self.messages[turn.start : turn.stop]}

    def _flagged(self, ids: set[int], name: str, on: bool) -> tuple[Message, ...]:
        change: dict[str, Any] = {name: on}
        return tuple(replace(m, **change) if m.id in ids else m for m in self.messages)

    async def _flag(self, ids: set[int], name: Literal["pinned", "excluded"], on: bool) -> None:
        await self.store.messages.flag(ids, name, on)
        self.messages = self._flagged(ids, name, on)
        await self.summary_versions.choose(self.messages)
        self.reporter.changed(next_request=True)

    async def _read(self, head_id: int | None) -> None:
        store, chat_id = self.store, self.chat.id
        messages = await store.messages.branch(head_id)
        await self.check_exists()  # Or else what is on screen would give way to nothing.
        with tolerated("closing an abandoned reply", StoreError):
            if any(message.state == "streaming" for message in messages):
                await store.messages.mark_cut_off(chat_id)
        self.notes = await store.notes.of_chat(chat_id)
        self._forks = await store.messages.forks(chat_id)
        await self.summary_versions.load(chat_id, messages)
        self.messages = tuple(map(_closed, messages))
        self.chat, self.loaded = replace(self.chat, head_id=head_id), True
        self.reporter.changed()


def is_withdrawn(message: Message) -> bool:
    """Whether it is the user's, and its send was stopped or failed before any reply."""
    return message.role == "user" and message.state == "stopped" and not message.pinned


def _closed(message: Message) -> Message:
    """A reply found streaming counts as cut off. If its writer still lives, it will say so."""
    return replace(message, state="cut_off") if message.state == "streaming" else message
