"""Looking at requests: the panel's tabs, copies to replay, and answers side by side."""

import asyncio
from typing import TYPE_CHECKING

from ctxchat.chat.comparison import Comparison
from ctxchat.chat.replay import FORMS, replay_text
from ctxchat.chat.sent_request import look_back
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.records import Draft, Message
from ctxchat.ui import clipboard
from ctxchat.ui.commands.files import save, typed_path
from ctxchat.ui.commands.messages import target
from ctxchat.ui.dialogs.compare import Compare
from ctxchat.ui.dialogs.dialog import Choose, Option
from ctxchat.ui.panel.panel import TABS

if TYPE_CHECKING:
    from ctxchat.ui.screen import ChatScreen

_ABOUT = ("the body, byte for byte", "a shell command", "a script that needs no package")


def panel(screen: "ChatScreen", argument: str) -> None:
    screen.show_panel(not screen.panel.display)


def tab(screen: "ChatScreen", argument: str) -> None:
    names = list(TABS)
    following = names[(names.index(screen.panel.tab) + screen.panel.display) % len(names)]
    if argument and argument.lower() not in TABS:
        raise UsageError(f"The tabs are {', '.join(TABS)}.")
    screen.show_panel(True)
    screen.panel.switch(argument.lower() or following)


async def inspect(screen: "ChatScreen", argument: str) -> None:
    message = target(screen, "assistant")
    if message.call_id is None:
        raise CtxchatError("No request was kept for that message. Select a reply made in ctxchat.")
    await show_call(screen, message.call_id)
    screen.show_panel(True)


async def show_reply(screen: "ChatScreen", reply: Message) -> None:
    """Follow the selection, which may move on before the request has been read."""
    assert reply.call_id is not None
    past = await look_back(screen.session, reply.call_id)
    if screen.transcript.selected == reply.id:
        screen.show_past(past)


async def show_call(screen: "ChatScreen", call_id: int) -> None:
    session = screen.session
    past = await look_back(session, call_id)
    if session is screen.session:
        screen.show_past(past)
        if screen.panel.tab in ("chart", "calls"):
            screen.panel.switch("messages")


async def request(screen: "ChatScreen", argument: str) -> None:
    """The request in the panel: copied, or saved if a file follows the form."""
    session, past = screen.session, screen.panel.past
    form, _, name = argument.partition(" ")
    options = [Option(each, each, about) for each, about in zip(FORMS, _ABOUT, strict=True)]
    text = "/request FORM FILE saves it instead."
    if not (form := form or await screen.ask(Choose("Copy the request as", text, options)) or ""):
        return
    if past:
        path, body = past.call.path, past.body
    else:
        plan = await session.plan(screen.composer.draft, screen.composer.editing)
        path, body = plan.request.path, await asyncio.to_thread(lambda: plan.request.body)
    text = await asyncio.to_thread(replay_text, form.lower(), screen.workspace.host, path, body)
    if name.strip():
        await save(screen, typed_path(name.strip()), text)
    else:
        screen.say(*await clipboard.copy(screen.app, text, f"the request as {form.lower()}"))


async def compare(screen: "ChatScreen", argument: str) -> None:
    """With no draft, the last message is answered again."""
    session, composer = screen.session, screen.composer
    if screen.busy:
        raise CtxchatError("Wait for the reply, or stop it, before comparing.")
    if argument:
        composer.set_value(argument)
    draft, instead_of = composer.draft, composer.editing
    if again := draft.blank:
        asked = [m for m in session.conversation.messages if m.role == "user"]
        if not asked:
            raise CtxchatError("Write a draft first, or use /compare TEXT.")
        draft, instead_of = Draft(asked[-1].content, asked[-1].attachments), asked[-1].id
    comparison = Comparison(session, draft, instead_of)
    if attempt := await screen.ask(Compare(comparison)):
        await comparison.keep(attempt)
        if not again:
            composer.sent.append(composer.take().text)
        screen.transcript.go_to(None)
