"""What a chat gets from outside itself: its project's other chats, and `/remember` notes."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from ctxchat.backends.errors import BackendError
from ctxchat.chat.conversation import Conversation, is_withdrawn
from ctxchat.context.history import split_turns
from ctxchat.context.project import OtherChat
from ctxchat.core.display import counted, one_line
from ctxchat.core.records import Note
from ctxchat.core.settings import Settings
from ctxchat.embedder.files import repository_for
from ctxchat.models.connection import Model, ServerConnection
from ctxchat.models.embedders import Embedders, ServerEmbedder
from ctxchat.store.projects import ChatVersion
from ctxchat.store.store import Store


class Shared(NamedTuple):
    notes: tuple[Note, ...] = ()
    chats: tuple[OtherChat, ...] = ()


class SharedSource:
    """Where one process's chats get what they share. A chat is read again only if it changed."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.confirm: Callable[[str], Awaitable[bool]] | None = None
        """Set by a front, to ask the user whether shared text may leave this machine."""
        self._projects: dict[str, dict[ChatVersion, OtherChat]] = {}
        self._reading = asyncio.Lock()

    async def chats(self, project: str, but: str) -> tuple[OtherChat, ...]:
        """The project's chats, but for the one with this id."""
        async with self._reading:
            known, current = self._projects.get(project, {}), {}
            for version in await self.store.projects.versions(project):
                if version in known:
                    current[version] = known[version]
                elif version.id != but:
                    chat = await self.read(version.id, version.name, version.head_id)
                    current[version] = known[version] = chat
                    self._projects[project] = known  # A long read may be cancelled by a key.
            self._projects[project] = current
        return tuple(chat for chat in current.values() if chat.id != but)

    async def read(self, chat_id: str, name: str, head_id: int | None) -> OtherChat:
        branch = await self.store.messages.branch(head_id)
        turns = (branch[turn.start : turn.stop] for turn in split_turns(branch))
        live = (m for turn in turns if not any(m.excluded for m in turn) for m in turn)
        finished = (m for m in live if m.state != "streaming" and not is_withdrawn(m))
        return OtherChat(chat_id, name, tuple(finished))


class Sharing:
    """One chat's part of that. None of it goes to another machine until the user approves."""

    def __init__(
        self,
        conversation: Conversation,
        source: SharedSource,
        connection: ServerConnection,
        embedders: Embedders,
    ) -> None:
        self.source = source
        self.visiting: str | None = None
        """A project that stands in for the chat's own, and is never stored."""
        self.is_withheld = False
        """The last request that was planned lacks what is shared, since that is not approved."""
        self._conversation, self._connection, self._embedders = conversation, connection, embedders
        self._projects = source.store.projects
        self._outside: Shared | None = None
        """What a chat outside a project last read, so that a keystroke needs no query."""
        self._approved: set[str] = set()
        self._declined: set[tuple[str, str]] = set()

    @property
    def project(self) -> str:
        return self._conversation.chat.project if self.visiting is None else self.visiting

    async def available(self, *, afresh: bool = False) -> Shared:
        """All that is shared with this chat, wherever the model runs."""
        project = self.project
        if not (project or afresh or self._outside is None):
            return self._outside
        chats = await self.source.chats(project, self._conversation.chat.id) if project else ()
        shared = Shared(await self._projects.notes(project), chats)
        self._approved = await self._projects.approved(project) if any(shared) else set()
        self._outside = None if project else shared
        return shared

    async def permitted(self, settings: Settings, model: Model) -> Shared:
        """What may be planned with. Nothing else can then be counted, preloaded or embedded."""
        shared = await self.available()
        try:
            withheld = bool(await self._unapproved(shared, settings, model))
        except BackendError:
            # The embedder is not known, and could turn out to be a cloud model.
            return Shared() if self._connection.leaves_machine(model) else Shared(shared.notes)
        if withheld != self.is_withheld:
            self.is_withheld = withheld
            self._conversation.reporter.changed()
        return Shared() if withheld else shared

    async def awaits_approval(self, settings: Settings, model: Model) -> bool:
        with suppress(BackendError):
            return bool(await self._unapproved(await self.available(), settings, model))
        return False

    async def ask(self, settings: Settings, model: Model, *, notes: bool, chats: bool) -> bool:
        """Ask for approval if the request would hold such `notes` or `chats`. True if given."""
        shared, project = await self.available(), self.project
        places = await self._unapproved(shared, settings, model)
        answers = {(project, place) for place in places}
        needed = (notes and shared.notes) or (chats and shared.chats)
        if not (needed and self.source.confirm) or answers <= self._declined:
            return False
        if not await self.source.confirm(_question(project, shared, places)):
            self._declined |= answers
            return False
        await self._projects.approve(project, places)
        await self._changed()
        return True

    async def remember(self, text: str) -> None:
        await self._projects.add_note(self.project, text.strip())
        await self._changed()

    async def forget(self, note_id: int) -> None:
        await self._projects.remove_note(note_id)
        await self._changed()

    async def _changed(self) -> None:
        await self.available(afresh=True)
        self._conversation.reporter.changed(next_request=True)

    async def _unapproved(self, shared: Shared, settings: Settings, model: Model) -> list[str]:
        """The remote host and the cloud models that would get `shared`, and may not yet."""
        models, host = [model] if any(shared) else [], self._connection.host
        if shared.chats and not repository_for(settings.embed_model):
            embedder = await self._embedders.find(settings.embed_model)
            models += [embedder.model] if isinstance(embedder, ServerEmbedder) else []
        places = {f"the cloud model {each.info.name}" for each in models if each.info.remote}
        if models and not host.local:
            places.add(host.url)
        return sorted(places - self._approved)


def _question(project: str, shared: Shared, places: list[str]) -> str:
    parts = []
    if shared.chats:
        chats = counted(len(shared.chats), "other chat")
        parts.append(f"passages from {chats} of the project “{one_line(project)}”")
    if shared.notes:
        parts.append(counted(len(shared.notes), "remembered note"))
    return f"This would send {' and '.join(parts)} to {' and '.join(places)}."
