"""Exporting a chat: as JSON that imports without loss, or as Markdown to read."""

import asyncio
from collections.abc import Sequence
from typing import Literal

from ctxchat.core.display import counted
from ctxchat.core.errors import UsageError
from ctxchat.core.records import Chat, Message
from ctxchat.store.archive import dump_chat
from ctxchat.store.store import Store
from ctxchat.transfer.exporting import markdown, native

ExportFormat = Literal["json", "markdown"]


async def export_chat(
    store: Store, chat: Chat, format: ExportFormat, *, without_excluded: bool = False
) -> str:
    """The text of a chat's export."""
    if without_excluded and format == "json":
        raise UsageError("--without-excluded is for Markdown. A JSON export holds everything.")
    archive = await dump_chat(store, chat.id)
    if format == "json":
        return await asyncio.to_thread(native.write, archive)
    return await asyncio.to_thread(markdown.write, archive, without_excluded=without_excluded)


def excluded_warning(branch: Sequence[Message]) -> str:
    """A warning that a Markdown export holds excluded turns. Empty if it holds none."""
    if not (count := len(markdown.excluded_turns(branch))):
        return ""
    return (
        f"The export holds {counted(count, 'excluded turn')}. "
        f"Add --without-excluded to leave {'it' if count == 1 else 'them'} out."
    )
