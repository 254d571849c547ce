"""Acting on one message: the selected one, or else the last that suits."""

from typing import TYPE_CHECKING

from ctxchat.core.display import counted, one_line
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.records import Draft, Message, Role
from ctxchat.ui import clipboard
from ctxchat.ui.dialogs.picker import Item, Picker, among
from ctxchat.ui.text.markdown import code_blocks

if TYPE_CHECKING:
    from ctxchat.ui.screen import ChatScreen


def target(screen: "ChatScreen", role: Role | None = None, clicked: str = "") -> Message:
    """`clicked` is `#ID`, from a click on a part of a message."""
    session = screen.session
    wanted = int(clicked[1:]) if clicked[1:].isdecimal() else screen.transcript.selected
    for message in reversed(session.conversation.messages):
        if message.id == wanted or (wanted is None and role in (None, message.role)):
            live = session.turn and session.turn.message
            return live if live and live.id == message.id else message
    raise CtxchatError(f"There is no {'reply' if role == 'assistant' else 'message'} yet.")


def select(screen: "ChatScreen", argument: str) -> None:
    if screen.session.conversation.messages:
        screen.uncover_transcript()
        screen.transcript.focus()
        screen.transcript.move(0)


def earlier(screen: "ChatScreen", argument: str) -> None:
    screen.transcript.move(-1)


def later(screen: "ChatScreen", argument: str) -> None:
    screen.transcript.move(1)


async def edit(screen: "ChatScreen", argument: str) -> None:
    conversation, message = screen.session.conversation, target(screen, "user")
    await conversation.load()
    before = conversation.messages[: conversation.index(message.id) + 1]
    question = next((m for m in reversed(before) if m.role == "user"), None)
    if question is None:
        raise CtxchatError("Only your own messages can be edited.")
    number = conversation.turn_of(question.id).number
    title = f"editing turn {number} · the old version stays · Esc cancels"
    screen.composer.begin_edit(question.id, Draft(question.content, question.attachments), title)
    screen.transcript.select(None)
    screen.composer.focus()


async def next_version(screen: "ChatScreen", argument: str, by: int = 1) -> None:
    session, transcript = screen.session, screen.transcript
    await session.conversation.load()
    message = target(screen, clicked=argument)
    if transcript.selected is None and not argument:
        branching = (
            m
            for m in reversed(session.conversation.messages)
            if session.conversation.versions(m)[1:]
        )
        message = next(branching, message)
    if len(session.conversation.versions(message)) < 2:
        raise CtxchatError("That message has one version. /edit and /regenerate make others.")
    selected = transcript.selected is not None
    other = await session.step(message, by)
    screen.sync()
    if selected:
        transcript.select(other)


async def previous_version(screen: "ChatScreen", argument: str) -> None:
    await next_version(screen, argument, -1)


async def fork(screen: "ChatScreen", argument: str) -> None:
    from ctxchat.store.archive import fork_chat

    session = screen.session
    chat = await fork_chat(screen.workspace.store, session.chat.id, target(screen).id)
    await screen.open(await screen.workspace.session(chat))
    screen.say(f"This is a new chat. {session.chat.name} is unchanged.")


def expand(screen: "ChatScreen", argument: str) -> None:
    message = target(screen, clicked=argument)
    if screen.transcript.selected is None and not argument and not message.thinking:
        message = target(screen, "user")
    screen.transcript.toggle(message.id)


async def copy(screen: "ChatScreen", argument: str) -> None:
    picked = screen.get_selected_text() or screen.composer.selected_text
    text = picked or target(screen, "assistant").content
    screen.clear_selection()
    screen.say(
        *await clipboard.copy(screen.app, text, "the selection" if picked else "the message")
    )


async def copy_code(screen: "ChatScreen", argument: str) -> None:
    blocks = code_blocks(target(screen, "assistant").content)
    if not blocks:
        raise CtxchatError("That message has no block of code.")
    items = [
        Item(
            code,
            f"{number} {language or 'code'}",
            one_line(code),
            counted(code.count("\n"), "line"),
        )
        for number, (language, code) in enumerate(blocks, 1)
    ]
    if argument and not (argument.isdecimal() and 1 <= int(argument[:9]) <= len(items)):
        raise UsageError(f"That message has {counted(len(items), 'block')} of code.")
    code: str | None = items[int(argument or 1) - 1].value
    if items[1:] and not argument:
        code = await screen.ask(Picker("Copy code", among(items)))
    if code is not None:
        screen.say(*await clipboard.copy(screen.app, code, "the code"))
