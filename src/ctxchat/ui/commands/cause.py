"""Finding the cause of a reply from `/why`, and excluding or correcting it."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from ctxchat.cause.scoring import words_in
from ctxchat.cause.search import Cause, Confirm
from ctxchat.chat.cause import estimate_seconds, find_cause
from ctxchat.chat.remedies import replace_note
from ctxchat.core.blocks import Block
from ctxchat.core.display import one_line, some_of
from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Message, Note
from ctxchat.models.events import Activity
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.commands import memory, settings
from ctxchat.ui.commands.turn import regenerate
from ctxchat.ui.dialogs.cause import AskWords, CauseDialog, Running
from ctxchat.ui.dialogs.dialog import Edit, confirm
from ctxchat.ui.dialogs.why import Choice
from ctxchat.ui.screen_ui import ScreenUI
from ctxchat.ui.widgets.options import Option


async def experiment(
    ui: ScreenUI,
    reply: str,
    phrase: str,
    seconds: float | None,
    search: Callable[[str, Confirm], Awaitable[Cause]],
    activity: Callable[[], Activity | None],
) -> Cause | None:
    """State the time, ask for the words and run `search`. `None` if the user stops it."""

    async def agrees(question: str) -> bool:
        return bool(await ui.ask(confirm("Send it to another machine?", question, "Yes, send it")))

    words_in(reply, "")  # A reply without text is refused at once.
    words = await ui.ask(AskWords(reply, phrase, seconds))
    if words is None:
        return None
    result = await ui.ask(
        Running(words_in(reply, words).text, partial(search, words, agrees), activity)
    )
    if isinstance(result, CtxchatError):
        raise result
    if result is None:
        ui.say("The experiment is stopped.")
    return result


async def find(ui: ChatUI, reply: Message, phrase: str) -> None:
    session = ui.session
    seconds = await estimate_seconds(session, reply.id)
    search = partial(find_cause, session, reply.id)
    cause = await experiment(ui, reply.content, phrase, seconds, search, lambda: session.activity)
    if not cause:
        return
    blocks = [piece.block for piece in cause.finding.causes]
    ids = [origin.message_id for origin in cause.origins if origin.message_id is not None]
    ui.transcript.select(reply.id)
    ui.mark_causes(blocks, ids)
    options: list[Choice] = [Option(None, "Close", key="q")]
    if blocks:
        notes = (*(await session.sharing.available()).notes, *session.conversation.notes)
        texts = [block.text for block in blocks if block.kind == "note"]
        notes = tuple(note for note in notes if note.text in texts)
        options += [*_exclusion(ui, reply, blocks, ids, notes), _correction(ui, cause, notes)]

    async def show() -> None:
        ui.show_message(ids[0])

    if ids:
        options.append(Option(show, "Show where it was said", key="s"))
    if choice := await ui.ask(CauseDialog(cause, options)):
        await choice()


def _exclusion(
    ui: ChatUI, reply: Message, blocks: Sequence[Block], ids: Sequence[int], notes: Sequence[Note]
) -> list[Choice]:
    """One option for all of the causes, since any that is left may be enough.

    The reply's own turn cannot be excluded, nor can a turn of another chat.
    """
    session, conversation = ui.session, ui.session.conversation
    turns = {conversation.turn_of(each).number: each for each in ids}
    turns.pop(conversation.turn_of(reply.id).number, None)
    has_system = any(block.kind == "system" for block in blocks)
    names = [f"turn {number}" for number in sorted(turns)]
    if notes:
        names.append("the notes" if notes[1:] else "the note")
    if has_system:
        names.append("the system prompt")

    async def exclude() -> None:
        lost = ["the system prompt"] if has_system else []
        lost += [f"the note “{one_line(note.text, 40)}”" for note in notes]
        if any([await conversation.exclusion_loses_edit(each, True) for each in turns.values()]):
            lost.append("your edit of the summary")
        text = f"This removes {some_of(lost, 4)}." if lost else ""
        if text and not await ui.ask(confirm("Exclude the cause?", text, "Yes, go on")):
            return
        for message_id in turns.values():
            await conversation.exclude(message_id, True)
        for note in notes:
            await replace_note(session, note, "")
        if has_system:
            await session.change(system="")
        await regenerate(ui, "")

    label = f"Exclude {some_of(names, 3)}, and answer again" if names else ""
    return [Option(exclude, label, key="x")] if names else []


def _correction(ui: ChatUI, cause: Cause, notes: Sequence[Note]) -> Choice:
    """The way to correct the strongest cause."""
    piece = cause.finding.causes[0]
    if piece.block.kind == "system":
        return Option(partial(settings.dialog, ui, ""), "Edit the system prompt", key="e")
    if piece.block.kind == "summary":
        return Option(partial(memory.summary, ui, ""), "Edit the summary", key="e")
    if note := next((note for note in notes if note.text == piece.block.text), None):
        return Option(partial(_edit_note, ui, note), "Edit the note", key="e")
    return Option(
        partial(_write_correction, ui, cause), "Write a message that corrects it", key="e"
    )


async def _edit_note(ui: ChatUI, note: Note) -> None:
    if text := await ui.ask(Edit("Edit the note", note.text)):
        await replace_note(ui.session, note, text)
        ui.say("The note is saved. /regenerate answers again.")


async def _write_correction(ui: ChatUI, cause: Cause) -> None:
    ui.composer.paste(f"Correction: “{one_line(cause.words.text)}” is wrong. ")
    ui.composer.focus()
