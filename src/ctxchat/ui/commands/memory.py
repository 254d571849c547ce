"""What the model is to remember: summaries, pins and exclusions."""

from ctxchat.core.display import one_line, turn_span
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.commands.messages import target
from ctxchat.ui.dialogs.dialog import confirm
from ctxchat.ui.dialogs.picker import Picker, among
from ctxchat.ui.dialogs.summary import SummaryDialog
from ctxchat.ui.input_queue import input_released
from ctxchat.ui.widgets.options import Option

_AUTHORS = {
    "model": "The model wrote this summary, and your own words are quoted after it.",
    "extracts": "This summary is made of lines quoted from the chat.",
    "user": "You edited this.",
}


async def compact(ui: ChatUI, argument: str) -> None:
    if argument.lower() not in ("", "all"):
        raise UsageError("Use /compact, or /compact all to have the model read every old turn.")
    ui.show_past(None)
    with input_released():
        await ui.session.summaries.fold_now(read_all=bool(argument))


async def unfold(ui: ChatUI, argument: str) -> None:
    await ui.session.summaries.unfold()
    ui.say("The latest summarizing is undone.")


async def summary(ui: ChatUI, argument: str) -> None:
    conversation, summaries = ui.session.conversation, ui.session.summaries
    verb, text = argument.lower(), ""
    if verb not in ("", "edit", "redo", "revert"):
        raise UsageError("Use /summary to read or edit it, /summary redo or /summary revert.")
    await conversation.load()
    current = conversation.summary_versions.required()
    if verb in ("", "edit"):
        title = f"Summary of {turn_span(1, conversation.turn_of(current.last_id).number)}"
        remark = f" {current.remark[0].upper()}{current.remark[1:]}." if current.remark else ""
        about = f"{_AUTHORS[current.source]}{remark} Your edits are kept as it grows."
        dialog = SummaryDialog(title, about, await summaries.text())
        verb, text = await ui.ask(dialog) or ("", "")
    if verb == "edit":
        await summaries.edit(text)
        ui.say("The summary is saved.")
    elif verb == "redo":
        with input_released():
            await summaries.redo()
    elif verb == "revert":
        await summaries.revert()
        ui.say("The summary is back at its earlier version.")


async def pin(ui: ChatUI, argument: str) -> None:
    conversation = ui.session.conversation
    if argument:
        await conversation.add_note(argument)
        ui.say("The note is pinned. /unpin removes it.")
        return
    message = target(ui, "user")
    await conversation.pin(message.id, not message.pinned)
    ui.say(f"{'Unpinned' if message.pinned else 'Pinned'}: {one_line(message.content, 50)}")


async def unpin(ui: ChatUI, argument: str) -> None:
    conversation = ui.session.conversation
    await conversation.load()
    items = [Option(("note", n.id), one_line(n.text), aside="note") for n in conversation.notes]
    for note in (await ui.session.sharing.available(afresh=True)).notes:
        aside = f"for {audience(note.project)}"
        items.append(Option(("shared", note.id), one_line(note.text), aside=aside))
    pinned = (message for message in conversation.messages if message.pinned)
    items += [Option(("message", m.id), one_line(m.content), aside="message") for m in pinned]
    if not items:
        raise CtxchatError("Nothing is pinned.")
    if not (picked := await ui.ask(Picker("Unpin", among(items)))):
        return
    kind, id_ = picked
    if kind != "shared":
        await (conversation.remove_note(id_) if kind == "note" else conversation.pin(id_, False))
    elif await ui.ask(confirm("Forget this note?", "No chat will get it again.", "Yes, forget it")):
        await ui.session.sharing.forget(id_)
        ui.say("The note is forgotten. The recorded requests that sent it still hold it.")


def audience(project: str | None) -> str:
    """The chats that get a note of `/remember`."""
    return f"every chat of {project}" if project else "every chat"


async def exclude(ui: ChatUI, argument: str) -> None:
    conversation, message = ui.session.conversation, target(ui)
    on = not message.excluded
    if await conversation.exclusion_loses_edit(message.id, on):
        text = "This goes back to a summary from before your edit, which then stops being sent."
        if not await ui.ask(confirm("Your summary covers this turn", text, "Yes, go on")):
            return
    await conversation.exclude(message.id, on)
    number = conversation.turn_of(message.id).number
    said = f"Turn {number} is {'excluded: no strategy sends it' if on else 'back in'}."
    if on and (warning := await conversation.quoted_warning(message.id)):
        ui.say(f"{said} {warning}", "warning")
    else:
        ui.say(said)
