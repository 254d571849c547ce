"""Acting on one message: the selected one, or else the last that suits."""

from contextlib import suppress
from pathlib import Path

from ctxchat.core.display import counted, one_line
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.records import Message, Role
from ctxchat.core.tools import text_with_calls
from ctxchat.ui import clipboard, shell_text
from ctxchat.ui.browser import open_in_browser
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.commands import files
from ctxchat.ui.dialogs.dialog import Ask
from ctxchat.ui.dialogs.picker import Picker, among
from ctxchat.ui.text.code_blocks import CodeBlock, code_blocks
from ctxchat.ui.text.links import addresses, safe_address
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
    other = await ui.session.switch_version(message, by)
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


def raw(ui: ChatUI, argument: str) -> None:
    ui.transcript.toggle_raw(target(ui, clicked=argument).id)


async def copy_code(ui: ChatUI, argument: str) -> None:
    if block := await _chosen_block(ui, argument, "Copy code"):
        await clipboard.copy(ui, block.text, "the code")


async def save_code(ui: ChatUI, argument: str) -> None:
    """The argument is a block's number, a file, or both."""
    number, _, typed = argument.partition(" ")
    if not number.isdecimal():
        number, typed = "", argument
    if block := await _chosen_block(ui, number, "Save code"):
        about = f"{counted(len(block.text.splitlines()), 'line')}, to a file in {Path.cwd()}"
        if name := typed.strip() or await ui.ask(Ask("Save code as", about, block.file_name)):
            path = shell_text.typed_path(name)
            with suppress(OSError):  # Saving reports what is wrong with the path.
                path = path / block.file_name if path.is_dir() else path
            await files.save(ui, path, block.text)


async def open_link(ui: ChatUI, argument: str) -> None:
    """The argument is an address, as from a click on one."""
    address = argument or await _chosen_address(ui)
    if not address:
        return
    if not (safe := safe_address(address)):
        raise UsageError("Only http, https and mailto addresses of ordinary length are opened.")
    if await open_in_browser(safe):
        ui.say(f"Opened {one_line(address)}.")
    else:
        await clipboard.copy(ui, address, "the address, since no browser opened it")


async def _chosen_address(ui: ChatUI) -> str | None:
    found = addresses(target(ui, "assistant").content)
    if not found:
        raise CtxchatError("That message has no link.")
    return await ui.ask(Picker("Open a link", among([Option(each, each) for each in found])))


async def _chosen_block(ui: ChatUI, number: str, title: str) -> CodeBlock | None:
    blocks = code_blocks(target(ui, "assistant").content)
    if not blocks:
        raise CtxchatError("That message has no block of code.", "/copy copies all of it.")
    if number and not (number.isdecimal() and 1 <= int(number[:9]) <= len(blocks)):
        raise UsageError(f"That message has {counted(len(blocks), 'block')} of code.")
    if number or len(blocks) == 1:
        return blocks[int(number[:9] or 1) - 1]
    items = []
    for place, block in enumerate(blocks, 1):
        label = f"{place} {one_line(block.language, 20) or 'code'}"
        size = counted(len(block.text.splitlines()), "line")
        items.append(Option(block, label, one_line(block.text), aside=size))
    return await ui.ask(Picker(title, among(items)))
