"""Saving what is on screen when the database does not hold it."""

import asyncio
from dataclasses import replace

from ctxchat.chat.conversation import Conversation
from ctxchat.chat.session import Session
from ctxchat.core.errors import StoreError, UsageError
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.commands.files import save
from ctxchat.ui.dialogs.dialog import Ask, Choose
from ctxchat.ui.shell_text import typed_path
from ctxchat.ui.widgets.options import Option

_TO_FILE = Option("file", "Save it to a file", "Markdown or JSON", "f")


async def offer_copy(ui: ChatUI) -> None:
    """For a chat that another process has deleted."""
    text = (
        f"Another ctxchat deleted {ui.session.chat.name}. The copy on screen is all that is left: "
        "this branch, its notes, its summary and your draft."
    )
    options = [
        Option("chat", "Save it as a chat again", "and go on in it", "s"),
        _TO_FILE,
        Option("drop", "Let it go", "and start a new chat", "n"),
    ]
    choice = await ui.ask(Choose("This chat was deleted", text, options))
    if choice == "chat":
        await _restore(ui)
    elif choice == "file":
        await save_copy(ui, ui.session.conversation)
    elif choice == "drop":
        await _leave(ui, ui.workspace.create(None, ui.launch.settings, ui.session.chat.project))
        ui.notice.clear()


async def save_copy(
    ui: ChatUI, conversation: Conversation, name: str = "", *, without_excluded: bool = False
) -> None:
    """Export a chat from memory."""
    from ctxchat.transfer.exporting import markdown, native

    about = "A name that ends in .json can be imported. Any other gets Markdown."
    if name := name or await ui.ask(Ask("Save the copy on screen", about, "chat.json")) or "":
        path, copy = typed_path(name), conversation.copy()
        if conversation is ui.session.conversation:
            copy = replace(copy, chat=replace(copy.chat, draft=ui.drafts.own.text))
        if path.suffix.lower() != ".json":
            text = await asyncio.to_thread(markdown.write, copy, without_excluded=without_excluded)
        elif without_excluded:
            raise UsageError("--without-excluded is for Markdown. A JSON export holds everything.")
        else:
            text = await asyncio.to_thread(native.write, copy)
        await save(ui, path, text)


async def may_quit(ui: ChatUI) -> bool:
    """Try once more to store everything, and ask if that fails."""
    try:
        await ui.workspace.flush()
        await ui.drafts.save()
    except StoreError as error:
        unsaved = ui.workspace.unsaved
        text = f"{'A reply' if unsaved else 'Your draft'} is not saved. {error}"
        options = [
            Option("stay", "Stay", key="n"),
            _TO_FILE,
            Option("quit", "Quit anyway", "and print the text", "y"),
        ]
        choice = await ui.ask(Choose("Quit without saving?", text, options))
        if choice == "file":
            for conversation in unsaved or [ui.session.conversation]:
                await save_copy(ui, conversation)
        return choice == "quit"
    return True


async def _restore(ui: ChatUI) -> None:
    from ctxchat.store.archive import load_chat

    session = ui.session
    session.stop()
    await session.wait()
    draft, copy = ui.drafts.own, session.conversation.copy()
    # Under a new id, so that nothing still open on the old one can write to it.
    copy = replace(copy, chat=replace(copy.chat, id="", draft="", updated=0))
    await _leave(ui, await ui.workspace.session(await load_chat(ui.workspace.store, copy)))
    ui.composer.set_draft(draft)
    ui.say(f"{ui.session.chat.name} is saved again.")


async def _leave(ui: ChatUI, successor: Session) -> None:
    deleted = ui.session
    await ui.open(successor)
    await ui.workspace.forget(deleted.chat.id)
