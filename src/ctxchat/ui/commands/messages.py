"""Acting on one message: the selected one, or else the last that suits."""

from ctxchat.core.display import counted, one_line
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.records import Message, Role
from ctxchat.core.tools import text_with_calls
from ctxchat.ui import clipboard
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.dialogs.picker import Picker, among
from ctxchat.ui.text.markdown import code_blocks
from ctxchat.ui.widgets.options import Option


def target(ui: ChatUI, role: Role | None = None, clicked: str = "") -> Message:
    """`clicked` is `#ID`, from a click on a part of a message."""
    session = ui.session
    wanted = int(clicked[1:]) if clicked[1:].isdecimal() else ui.transcript.selected
    for message in reversed(session.conversation.messages):
        if message.id == wanted or (wanted is None and role in (None, message.role)):
            return session.so_far(message)
    raise CtxchatError(f"There is no {'reply' if role == 'assistant' else 'message'} yet.")


def select(ui: ChatUI, argument: str) -> None:
    if ui.session.conversation.messages:
        ui.layout.uncover_main()
        ui.transcript.focus()
        ui.transcript.move(0)


def move(by: int, ui: ChatUI, argument: str) -> None:
    ui.transcript.move(by)


async def edit(ui: ChatUI, argument: str) -> None:
    conversation = ui.session.conversation
    question = await conversation.question_for(target(ui, "user").id)
    if question is None:
        raise CtxchatError("Only your own messages can be edited.")
    number = conversation.turn_of(question.id).number
    title = f"editing turn {number} · the old version stays · Esc cancels"
    ui.composer.begin_edit(question.id, question.as_draft, title)
    ui.transcript.select(None)
    ui.composer.focus()


async def step_version(by: int, ui: ChatUI, argument: str) -> None:
    conversation, transcript = ui.session.conversation, ui.transcript
    await conversation.load()
    message = target(ui, clicked=argument)
    if transcript.selected is None and not argument:
        branching = (m for m in reversed(conversation.messages) if conversation.versions(m)[1:])
        message = next(branching, message)
    if len(conversation.versions(message)) < 2:
        raise CtxchatError("That message has one version. /edit and /regenerate make others.")
    selected = transcript.selected is not None
    other = await ui.session.step(message, by)
    ui.sync()
    if selected:
        transcript.select(other)


async def fork(ui: ChatUI, argument: str) -> None:
    from ctxchat.store.archive import fork_chat

    session = ui.session
    chat = await fork_chat(ui.workspace.store, session.chat.id, target(ui).id)
    await ui.open(await ui.workspace.session(chat))
    ui.say(f"This is a new chat. {session.chat.name} is unchanged.")


def expand(ui: ChatUI, argument: str) -> None:
    message = target(ui, clicked=argument)
    if (
        ui.transcript.selected is None
        and not argument
        and not (message.thinking or message.tool_calls or message.role == "tool")
    ):
        message = target(ui, "user")
    ui.transcript.toggle(message.id)


async def copy(ui: ChatUI, argument: str) -> None:
    picked = ui.selected_text
    text = picked or text_with_calls(target(ui, "assistant"))
    ui.screen.clear_selection()
    await clipboard.copy(ui, text, "the selection" if picked else "the message")


async def copy_code(ui: ChatUI, argument: str) -> None:
    blocks = code_blocks(target(ui, "assistant").content)
    if not blocks:
        raise CtxchatError("That message has no block of code.")
    items = []
    for number, (language, block) in enumerate(blocks, 1):
        label, size = f"{number} {language or 'code'}", counted(block.count("\n"), "line")
        items.append(Option(block, label, one_line(block), aside=size))
    if argument and not (argument.isdecimal() and 1 <= int(argument[:9]) <= len(items)):
        raise UsageError(f"That message has {counted(len(items), 'block')} of code.")
    code: str | None = items[int(argument or 1) - 1].value
    if items[1:] and not argument:
        code = await ui.ask(Picker("Copy code", among(items)))
    if code is not None:
        await clipboard.copy(ui, code, "the code")
