"""What a front starts with: the store, the config, the server, and the chats that are open."""

from collections.abc import Mapping
from typing import Any

from ctxchat.backends.base import Backend
from ctxchat.backends.host import Host
from ctxchat.chat.conversation import Conversation
from ctxchat.chat.session import Session
from ctxchat.chat.sharing import SharedSource
from ctxchat.config.checks import checked
from ctxchat.config.file import Config
from ctxchat.core.errors import StoreError
from ctxchat.core.log import tolerated
from ctxchat.core.paths import Paths
from ctxchat.core.records import Chat
from ctxchat.models.connection import ServerConnection
from ctxchat.models.embedders import Embedders
from ctxchat.models.events import Changed, Emit, Event
from ctxchat.models.job import Priority
from ctxchat.models.scheduler import Scheduler
from ctxchat.store.chats import new_chat
from ctxchat.store.store import Store
from ctxchat.tools.toolbox import Toolbox

_PAST_STORED_IDS = 2**48


class Workspace:
    def __init__(
        self, paths: Paths, config: Config, store: Store, shared: Store, *, incognito: bool
    ) -> None:
        """`shared` has the projects and their notes. As a rule it is `store`."""
        self.paths = paths
        self.config = config
        self.store = store
        self.shared = SharedSource(shared)
        self.incognito = incognito
        self.current: Session | None = None
        """The chat on screen. Background work is done for it alone."""
        cache = None if incognito else paths.cache
        self._connection = ServerConnection(paths, config, store, cache)
        self._embedders = Embedders(self._connection, config.delays.for_vectors)
        self.toolbox = Toolbox(config.mcp)
        self._scheduler = Scheduler(
            self._connection,
            background=config.background,
            after_job=lambda: self._restart_background(config.delays.after_reply),
        )
        self._sessions: list[Session] = []
        self._listeners: list[Emit] = []

    @classmethod
    async def open(
        cls,
        paths: Paths,
        config: Config,
        *,
        keep_chats: bool = True,
        incognito: bool = False,
        reads_shared: bool = False,
    ) -> "Workspace":
        """Without `keep_chats`, chats live in memory. `incognito` writes no cache either.

        With `reads_shared`, chats in memory still get the stored projects and notes.
        """
        if keep_chats and not incognito:
            store = shared = await Store.open(paths.database)
        elif reads_shared:
            shared = await Store.open(paths.database)
            store = await Store.scratch(paths.database)
            # Recall knows a message by its id alone.
            await store.messages.start_ids_after(_PAST_STORED_IDS)
        else:
            store = shared = await Store.scratch(paths.database)
        return cls(paths, config, store, shared, incognito=incognito)

    async def close(self) -> None:
        self._listeners.clear()
        for session in list(self._sessions):
            await self._end_work(session)
            await self._tidy(session)
        self._embedders.close()
        await self.toolbox.close()
        await self._connection.close()
        await self.store.close()
        if self.shared.store is not self.store:
            await self.shared.store.close()

    @property
    def unsaved(self) -> list[Conversation]:
        """The chats that hold a reply which could not be stored."""
        return [each.conversation for each in self._sessions if each.conversation.unsaved]

    @property
    def awaiting_approval(self) -> list[Chat]:
        """The chats in which a tool's call waits for the user."""
        return [each.chat for each in self._sessions if each.tools.waiting]

    async def flush(self) -> None:
        """Try again to store those replies."""
        for conversation in self.unsaved:
            await conversation.flush()

    def listen(self, listener: Emit) -> None:
        """Listeners are called on the event loop, and must not block."""
        self._listeners.append(listener)

    @property
    def host(self) -> Host:
        return self._connection.host

    async def server(self) -> Backend:
        """For listing and fetching models. Calls to a model go through a session."""
        return await self._connection.server()

    @property
    def background_enabled(self) -> bool:
        """If not, the model runs only when asked to."""
        return self._scheduler.permissions.background

    def set_background(self, on: bool) -> None:
        self._scheduler.permissions.background = on
        self._restart_background(0)

    @property
    def replying(self) -> bool:
        return self._scheduler.is_running(None, Priority.SEND)

    @property
    def idle(self) -> bool:
        """No work is under way, replies aside."""
        working = self._scheduler.is_running(None, Priority.BACKGROUND, Priority.USER)
        return not working and (self.current is None or self.current.background.idle)

    async def wait_until_idle(self) -> None:
        while not self.idle:
            await self._scheduler.wait(None, Priority.BACKGROUND, Priority.USER)
            if self.current:
                await self.current.background.wait()

    def create(
        self, name: str | None = None, settings: Mapping[str, Any] | None = None, project: str = ""
    ) -> Session:
        """A new chat. It is stored once it holds something, or on `conversation.ensure_saved()`."""
        return self._open(new_chat(name, checked(settings or {}), project), {}, stored=False)

    async def session(self, chat: Chat, overrides: Mapping[str, Any] | None = None) -> Session:
        """Open a stored chat, with its newest messages read. Work under way in it goes on."""
        for session in self._sessions:
            if session.chat.id == chat.id and not overrides:
                return session
        session = self._open(
            await self.store.chats.get(chat.id), checked(overrides or {}), stored=True
        )
        await session.conversation.peek()
        return session

    async def focus(self, session: Session) -> None:
        """Make this the chat on screen, and let go of others that have nothing left to do."""
        if self.current:
            self.current.background.stop()
        self.current = session
        if session not in self._sessions:
            self._sessions.append(session)
        self._restart_background(self.config.delays.after_opening)
        asked_for = Priority.USER, Priority.SEND
        done = [
            other
            for other in self._sessions
            if other is not session
            and not other.conversation.unsaved
            and not self._scheduler.is_running(other.conversation, *asked_for)
        ]
        self._sessions = [other for other in self._sessions if other not in done]
        for other in done:
            await self._tidy(other)

    async def delete(self, chat_id: str) -> list[str]:
        """Remove a chat for good. If it was on screen, focus another afterwards.

        Returns a warning for each place where its text remains.
        """
        await self.forget(chat_id)
        return await self.store.delete_chat(chat_id)

    async def forget(self, chat_id: str) -> None:
        """End a chat's work and let go of it, even if it holds a reply that is not stored."""
        for session in [s for s in self._sessions if s.chat.id == chat_id]:
            self._sessions.remove(session)
            await self._end_work(session)

    def _open(self, chat: Chat, overrides: Mapping[str, Any], *, stored: bool) -> Session:
        conversation = Conversation(self.store, chat, self._emit, stored=stored)
        session = Session(
            conversation,
            self._connection,
            self._embedders,
            self.toolbox,
            self._scheduler,
            self.shared,
            self.config,
            overrides,
        )
        self._sessions.append(session)
        return session

    def _emit(self, event: Event) -> None:
        on_screen = self.current and self.current.chat.id == event.chat_id
        if on_screen and isinstance(event, Changed) and event.next_request:
            self._restart_background(self.config.delays.after_change)
        for listener in self._listeners:
            listener(event)

    def _restart_background(self, delay: float) -> None:
        if self.current and not self.current.replying:
            self.current.background.restart(delay)

    async def _end_work(self, session: Session) -> None:
        if session is self.current:
            self.current = None
        session.background.stop()
        self._scheduler.stop(session.conversation, *Priority)
        await self._scheduler.wait(session.conversation, *Priority)

    async def _tidy(self, session: Session) -> None:
        """Store a reply that is still unsaved, and drop the chat if it holds nothing."""
        with tolerated("closing a chat", StoreError):
            await session.conversation.flush()
            if session.conversation.stored and session.chat.head_id is None:
                await self.store.chats.drop_if_empty(session.chat.id)
