"""Taking a chat out: as JSON that imports without loss, or as Markdown to read."""

import asyncio
from typing import Literal

from ctxchat.core.records import Chat
from ctxchat.store.archive import dump_chat
from ctxchat.store.store import Store
from ctxchat.transfer.exporting import markdown, native

ExportFormat = Literal["json", "markdown"]


async def export_chat(store: Store, chat: Chat, format: ExportFormat) -> str:
    write = {"json": native.write, "markdown": markdown.write}[format]
    return await asyncio.to_thread(write, await dump_chat(store, chat.id))
