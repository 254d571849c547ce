"""What the app is started with."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from ctxchat.chat.session import Session
from ctxchat.chat.workspace import Workspace
from ctxchat.config.file import Config
from ctxchat.core.paths import Paths


@dataclass(frozen=True)
class Launch:
    paths: Paths
    config: Config
    chat: str | None = None
    resume: bool = False
    incognito: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)
    attach: tuple[str, ...] = ()
    encoding: str | None = None
    passages: bool = False
    project: str | None = None

    @asynccontextmanager
    async def brief_workspace(self) -> AsyncIterator[Workspace]:
        """The database of chats, open only for one small job."""
        workspace = await Workspace.open(self.paths, self.config)
        try:
            yield workspace
        finally:
            await workspace.close()

    async def first_session(self, workspace: Workspace) -> Session:
        chats = workspace.store.chats
        chat = await chats.find(self.chat) if self.chat is not None else None
        if self.resume:
            chat = next(iter(await chats.recent(1, self.project)), None)
        if chat is None:
            session = workspace.create(self.chat, self.settings, self.project or "")
            if self.chat is not None:
                await session.conversation.ensure_saved()
            return session
        session = await workspace.session(chat)
        if self.project is not None:
            await session.conversation.set_project(self.project)
        if self.settings:
            await session.conversation.set_settings(self.settings)
        return session
