"""What a front starts with: the store, the config, the server, and the chats that are open."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ctxchat.backends.host import Host
from ctxchat.backends.ollama.client import Ollama
from ctxchat.chat.background import Background
from ctxchat.chat.connection import ServerConnection
from ctxchat.chat.events import Emit, Event
from ctxchat.chat.session import Session
from ctxchat.config.checks import with_changes
from ctxchat.config.file import Config
from ctxchat.core.errors import StoreError
from ctxchat.core.paths import Paths
from ctxchat.core.records import Chat
from ctxchat.store.chats import new_chat
from ctxchat.store.store import Store

AFTER_OPENING_S = 0.5


class Workspace:
    def __init__(self, paths: Paths, config: Config, store: Store, *, incognito: bool) -> None:
        self.paths = paths
        self.config = config
        self.store = store
        self.incognito = incognito
        self.link = ServerConnection(paths, config.host, store, None if incognito else paths.cache)
        self.background = Background(self, enabled=config.background)
        self.current: Session | None = None
        """The chat on screen. Background work is done for it alone."""
        self._sessions: list[Session] = []
        self._listeners: list[Emit] = []

    @classmethod
    async def open(
        cls, paths: Paths, config: Config, *, keep_chats: bool = True, incognito: bool = False
    ) -> "Workspace":
        """Without `keep_chats`, chats live in memory. `incognito` writes no cache either."""
        if keep_chats and not incognito:
            store = await Store.open(paths.database)
        else:
            store = await Store.scratch(paths.database)
        return cls(paths, config, store, incognito=incognito)

    async def close(self) -> None:
        self.current = None
        self._listeners.clear()
        for session in self._sessions:
            session.stop()
            await session.wait()
        await self.background.give_way()
        for session in self._sessions:
            await self._tidy(session)
        await self.link.close()
        await self.store.close()

    def listen(self, listener: Emit) -> None:
        """Listeners are called on the event loop, and must not block."""
        self._listeners.append(listener)

    def emit(self, event: Event) -> None:
        for listener in self._listeners:
            listener(event)

    @property
    def background_enabled(self) -> bool:
        return self.background.enabled

    def set_background(self, on: bool) -> None:
        self.background.turn(on)

    @property
    def idle(self) -> bool:
        return self.background.idle

    async def wait_until_idle(self) -> None:
        await self.background.wait()

    async def server(self) -> Ollama:
        return await self.link.server()

    @property
    def host(self) -> Host:
        link = self.link
        return link.connection.server.host if link.connection else Host.parse(link.host)

    @property
    def replying(self) -> bool:
        return any(session.replying for session in self._sessions)

    def create(self, name: str | None = None, settings: Mapping[str, Any] | None = None) -> Session:
        """A new chat. It is stored once it holds something, or on `conversation.keep()`."""
        with_changes(self.config.settings, settings or {})
        self._sessions.append(session := Session(self, new_chat(name, settings), stored=False))
        return session

    async def session(self, chat: Chat) -> Session:
        """Open a stored chat, with its newest messages read. A reply under way in it goes on."""
        for session in self._sessions:
            if session.chat.id == chat.id:
                return session
        chat = await self.store.chats.get(chat.id)
        self._sessions.append(session := Session(self, chat, stored=True))
        await session.conversation.peek()
        return session

    async def focus(self, session: Session) -> None:
        """Make this the chat on screen, and let go of others that have nothing under way."""
        self.current = session
        if session not in self._sessions:
            self._sessions.append(session)
        self.background.restart(AFTER_OPENING_S)
        for other in [s for s in self._sessions if s is not session and not s.replying]:
            self._sessions.remove(other)
            await self._tidy(other)

    async def delete(self, chat_id: str) -> None:
        """Remove a chat for good. If it was on screen, focus another afterwards."""
        for session in [s for s in self._sessions if s.chat.id == chat_id]:
            if session is self.current:
                self.current = None
                await self.background.give_way()
            session.stop()
            await session.wait()
            self._sessions.remove(session)
        await self.store.delete_chat(chat_id)

    async def _tidy(self, session: Session) -> None:
        with suppress(StoreError):
            await session.conversation.flush()
            if session.conversation.stored and session.chat.head_id is None:
                await self.store.chats.drop_if_empty(session.chat.id)
