"""Starting, finding, renaming, deleting and exporting chats."""

import re
from datetime import datetime

from ctxchat.core.display import counted
from ctxchat.core.errors import CtxchatError, StoreError
from ctxchat.core.log import tolerated
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.commands.files import save
from ctxchat.ui.commands.rescue import save_copy
from ctxchat.ui.dialogs.dialog import Ask, confirm
from ctxchat.ui.dialogs.picker import Picker, among
from ctxchat.ui.shell_text import typed_path
from ctxchat.ui.widgets.options import Option

HITS = 60
_WITHOUT_EXCLUDED = re.compile(r"(?:^|\s)--without-excluded(?!\S)")
Place = tuple[str, int | None]
"""A chat's id, and a message in it."""


async def new(ui: ChatUI, argument: str) -> None:
    """A new chat keeps the project, the model and the flags that the app was started with."""
    workspace, settings = ui.workspace, dict(ui.launch.settings)
    if argument and await workspace.store.chats.find(argument):
        raise CtxchatError(f"There is a chat named {argument!r} already. /chats finds it.")
    if not ui.session.moved and (model := ui.session.chat.settings.get("model")):
        settings["model"] = model
    session = workspace.create(argument or None, settings, ui.session.chat.project)
    if argument:
        await session.conversation.ensure_saved()
    await ui.open(session)


async def find(ui: ChatUI, argument: str) -> None:
    workspace, own = ui.workspace, ui.session.chat.id
    store = workspace.store
    chats, sizes = await store.chats.recent(), await store.chats.sizes()
    # The chat on screen goes second, so that Enter alone switches to the one before.
    chats.sort(key=lambda chat: chat.id == own)
    if chats and chats[-1].id == own:
        chats.insert(1, chats.pop())
    items: list[Option[Place]] = []
    waiting = {chat.id for chat in workspace.awaiting_approval}
    for chat in chats:
        when = "open now" if chat.id == own else f"{datetime.fromtimestamp(chat.updated):%Y-%m-%d}"
        size = counted(sizes.get(chat.id, 0), "message")
        if chat.draft:
            size += " and a draft"
        waits = chat.id in waiting
        state = "! waits for approval" if waits else size
        aside = " · ".join(filter(None, [chat.project, state, when]))
        items.append(Option((chat.id, None), chat.name, aside=aside, warns=waits))

    async def source(query: str) -> list[Option[Place]]:
        hits = await store.search.find(query, HITS)
        found: list[Option[Place]] = [
            Option((hit.chat_id, hit.message_id), hit.chat_name, hit.snippet) for hit in hits
        ]
        return [*await among(items)(query), *found]

    prompt = "Search names and every message"
    if picked := await ui.ask(Picker("Chats", source, searches=prompt, query=argument)):
        chat_id, message_id = picked
        session = await workspace.session(await store.chats.get(chat_id))
        await ui.open(session)
        if message_id is not None:
            await session.reveal(message_id)
            ui.sync()
            ui.show_message(message_id)


async def rename(ui: ChatUI, argument: str) -> None:
    session = ui.session
    if name := argument or await ui.ask(Ask("Rename this chat", value=session.chat.name)):
        await session.conversation.rename(name)


async def delete(ui: ChatUI, argument: str) -> None:
    session = ui.session
    await session.conversation.load()
    if not session.conversation.stored or session.conversation.empty:
        ui.say("There is nothing to delete: this chat is empty.")
        return
    text = f"{session.chat.name}, with its branches, summaries and requests, will be gone for good."
    if await ui.ask(confirm("Delete this chat?", text, "Yes, delete it")):
        await new(ui, "")
        warnings = await ui.workspace.delete(session.chat.id)
        ui.say(
            " ".join(["The chat is deleted.", *warnings]), "warning" if warnings else "information"
        )


async def export(ui: ChatUI, argument: str) -> None:
    from ctxchat.transfer.exporting.exporter import ExportFormat, excluded_warning, export_chat

    session, name = ui.session, _WITHOUT_EXCLUDED.sub("", argument).strip()
    without_excluded = bool(_WITHOUT_EXCLUDED.search(argument))
    await session.conversation.check_exists()
    with tolerated("storing a reply again", StoreError):
        await session.conversation.flush()
    if session.conversation.unsaved:
        await save_copy(ui, session.conversation, name, without_excluded=without_excluded)
        return
    if not session.conversation.messages:
        raise CtxchatError("There is nothing to export: this chat is empty.")
    stem = re.sub(r"\W+", "-", session.chat.name.lower()).strip("-")[:50] or "chat"
    about = "A name that ends in .json keeps everything. Any other gets Markdown."
    if name := name or await ui.ask(Ask("Export this chat", about, f"{stem}.md")) or "":
        path = typed_path(name)
        form: ExportFormat = "json" if path.suffix.lower() == ".json" else "markdown"
        text = await export_chat(
            ui.workspace.store, session.chat, form, without_excluded=without_excluded
        )
        warns = form == "markdown" and not without_excluded
        await save(ui, path, text, excluded_warning(session.conversation.messages) if warns else "")
