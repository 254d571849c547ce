"""Projects: joining one, its notes, its other chats, and sending those elsewhere."""

from ctxchat.core.display import counted
from ctxchat.core.errors import CtxchatError
from ctxchat.store.chats import checked_project
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.commands import memory
from ctxchat.ui.dialogs.dialog import Ask, Choose
from ctxchat.ui.dialogs.picker import Picker, among
from ctxchat.ui.widgets.options import Option


async def project(ui: ChatUI, argument: str) -> None:
    _refuse_incognito(ui)
    session = ui.session
    name = checked_project(argument) if argument else await _pick(ui)
    if name is None:
        return
    await session.conversation.set_project(name)
    if name:
        chats = (await session.sharing.available()).chats
        others = f", with {counted(len(chats), 'other chat')}" if chats else ""
        ui.say(f"This chat is in the project {name}{others}. /project none leaves it.")
    else:
        ui.say("This chat is in no project, and recalls from no other chat.")


async def remember(ui: ChatUI, argument: str) -> None:
    _refuse_incognito(ui)
    sharing = ui.session.sharing
    audience = memory.audience(sharing.project)
    if text := argument or await ui.ask(Ask("Remember", f"A note for {audience}:")):
        await sharing.remember(text)
        ui.say(f"Remembered for {audience}. /unpin removes it.")


async def visit(ui: ChatUI, chat_id: str, message_id: int | None) -> None:
    """Open another chat, at a message if its branch still has that."""
    chat = await ui.workspace.store.chats.find(chat_id)
    if chat is None:
        raise CtxchatError("That chat has been deleted.")
    session = await ui.workspace.session(chat)
    await ui.open(session)
    await session.conversation.load()
    ui.sync()
    if message_id is not None and session.conversation.on_branch(message_id):
        ui.show_message(message_id)


async def confirm_sharing(ui: ChatUI, question: str) -> bool:
    options = [
        Option(False, "No, send this chat alone", key="n"),
        Option(True, "Yes, now and from now on", key="y"),
    ]
    answer = await ui.ask(Choose("Let these leave this machine?", question, options))
    if answer is None:
        raise CtxchatError("Nothing was sent.")
    return answer


async def _pick(ui: ChatUI) -> str | None:
    own, sizes = ui.session.chat.project, await ui.workspace.store.projects.sizes()
    if not (own or sizes):
        ui.say("This chat is in no project. /project NAME starts one.")
        return None
    # The chat's own comes first, so that Enter alone changes nothing.
    names = dict.fromkeys([own, *sizes, ""])
    options = [
        Option(name, name, aside=counted(sizes.get(name, 0), "chat"))
        if name
        else Option("", "No project")
        for name in names
    ]
    title = f"This chat is in the project {own}" if own else "This chat is in no project"
    return await ui.ask(Picker(title, among(options)))


def _refuse_incognito(ui: ChatUI) -> None:
    if ui.workspace.incognito:
        raise CtxchatError("An incognito chat shares nothing.", "/pin TEXT pins a note to it.")
