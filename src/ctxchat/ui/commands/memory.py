"""What the model is to remember: summaries, pins and exclusions, and why it forgot."""

from typing import TYPE_CHECKING

from ctxchat.chat.why import ask_why, bring_back
from ctxchat.core.display import one_line, turn_span
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.ui.commands.messages import target
from ctxchat.ui.dialogs.dialog import Ask, Choose, Option, confirm
from ctxchat.ui.dialogs.picker import Item, Picker, among
from ctxchat.ui.dialogs.summary import SummaryDialog

if TYPE_CHECKING:
    from ctxchat.ui.screen import ChatScreen

_AUTHORS = {
    "model": "The model wrote the gist, and code picked your own words.",
    "extracts": "These are extracts that code picked.",
    "user": "You edited this.",
}


async def compact(screen: "ChatScreen", argument: str) -> None:
    if argument.lower() not in ("", "all"):
        raise UsageError("Use /compact, or /compact all to have the model read every old turn.")
    screen.show_past(None)
    await screen.session.summaries.fold_now(read_all=bool(argument))


async def unfold(screen: "ChatScreen", argument: str) -> None:
    await screen.session.summaries.unfold()
    screen.say("The last fold is taken back.")


async def summary(screen: "ChatScreen", argument: str) -> None:
    conversation, summaries = screen.session.conversation, screen.session.summaries
    verb, text = argument.lower(), ""
    if verb not in ("", "edit", "redo", "revert"):
        raise UsageError("Use /summary to read or edit it, /summary redo or /summary revert.")
    await conversation.load()
    if not (current := conversation.summary):
        raise CtxchatError("This chat has no summary yet. /compact writes one.")
    if verb in ("", "edit"):
        title = f"Summary of {turn_span(1, conversation.turn_of(current.last_id).number)}"
        remark = f" Why: {current.remark}." if current.remark else ""
        about = f"{_AUTHORS[current.source]}{remark} An edit survives later folds."
        verb, text = await screen.ask(SummaryDialog(title, about, await summaries.text())) or (
            "",
            "",
        )
    if verb == "edit":
        await summaries.edit(text)
        screen.say("The summary is saved.")
    elif verb == "redo":
        await summaries.redo()
    elif verb == "revert":
        await summaries.revert()
        screen.say("The summary is back at its earlier version.")


async def pin(screen: "ChatScreen", argument: str) -> None:
    conversation = screen.session.conversation
    if argument:
        await conversation.add_note(argument)
        screen.say("The note is pinned. /unpin removes it.")
        return
    message = target(screen, "user")
    await conversation.pin(message.id, not message.pinned)
    screen.say(f"{'Unpinned' if message.pinned else 'Pinned'}: {one_line(message.content, 50)}")


async def unpin(screen: "ChatScreen", argument: str) -> None:
    conversation = screen.session.conversation
    await conversation.load()
    items = [Item(("note", n.id), one_line(n.text), aside="note") for n in conversation.notes]
    for message in conversation.messages:
        if message.pinned:
            items.append(Item(("message", message.id), one_line(message.content), aside="message"))
    if not items:
        raise CtxchatError("Nothing is pinned.")
    if picked := await screen.ask(Picker("Unpin", among(items))):
        kind, id_ = picked
        await (conversation.remove_note(id_) if kind == "note" else conversation.pin(id_, False))


async def exclude(screen: "ChatScreen", argument: str) -> None:
    conversation, message = screen.session.conversation, target(screen)
    on = not message.excluded
    if await conversation.exclusion_loses_edit(message.id, on):
        text = "This goes back to a summary from before your edit, which then stops being sent."
        if not await screen.ask(confirm("Your summary covers this turn", text, "Yes, go on")):
            return
    await conversation.exclude(message.id, on)
    number = conversation.turn_of(message.id).number
    screen.say(f"Turn {number} is {'excluded: no strategy sends it' if on else 'back in'}.")


async def why(screen: "ChatScreen", argument: str) -> None:
    session = screen.session
    phrase = argument or await screen.ask(
        Ask("Why did it forget?", "A word or phrase that it missed:")
    )
    if not phrase:
        return
    answer = await ask_why(session, phrase, screen.composer.draft)
    options = []
    if answer.remedy:
        fixes = {"pin": "Pin that message", "include": "Let that turn back in"}
        label = fixes.get(answer.remedy, f"Switch to {answer.remedy}")
        options.append(Option("fix", label, "brings it back"))
    if answer.message_id is not None:
        options.append(Option("show", "Show where it was said"))
    options.append(Option("", "Close"))
    choice = await screen.ask(Choose(f"Why: {phrase}", answer.text, options))
    if choice == "fix":
        await bring_back(session, answer)
        screen.say((await ask_why(session, phrase, screen.composer.draft)).text.partition(". ")[0])
    elif choice == "show":
        screen.transcript.select(answer.message_id)
