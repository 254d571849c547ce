"""Looking at requests: the panel's tabs, copies to replay, and answers side by side."""

import asyncio

from ctxchat.backends.replay import FORMS, replay_text
from ctxchat.chat.comparison import Comparison
from ctxchat.chat.past_calls import look_back
from ctxchat.context.view import view_of_plan
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.ui import clipboard
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.commands.files import save
from ctxchat.ui.commands.messages import target
from ctxchat.ui.dialogs.compare import Compare
from ctxchat.ui.dialogs.dialog import Choose
from ctxchat.ui.screen_ui import ScreenUI
from ctxchat.ui.shell_text import typed_path
from ctxchat.ui.widgets.options import Option


def panel(ui: ScreenUI, argument: str) -> None:
    ui.layout.show_panel(not ui.panel.display)


def tab(ui: ScreenUI, argument: str) -> None:
    if not argument:
        step_tab(1, ui, "")
    elif argument.lower() in ui.panel.tabs:
        ui.layout.show_panel(True)
        ui.panel.switch(argument.lower())
    else:
        raise UsageError(f"The tabs are {', '.join(ui.panel.tabs)}.")


def step_tab(by: int, ui: ScreenUI, argument: str) -> None:
    """Go to a neighbouring tab. A hidden panel is only shown, on the tab that it had."""
    tabs = ui.panel.tabs
    position = tabs.index(ui.panel.tab) + (by if ui.panel.display else 0)
    ui.layout.show_panel(True)
    ui.panel.switch(tabs[position % len(tabs)])


async def inspect(ui: ChatUI, argument: str) -> None:
    message = target(ui, "assistant")
    if message.call_id is None:
        raise CtxchatError("No request was kept for that message. Select a reply made in ctxchat.")
    await show_call(ui, message.call_id)
    ui.layout.show_panel(True)


async def follow_selection(ui: ChatUI) -> None:
    """Show the request behind the selected reply. The selection may move while that is read."""
    selected, messages = ui.transcript.selected, ui.session.conversation.messages
    call_id = next((m.call_id for m in messages if m.id == selected), None)
    past = None if call_id is None else await look_back(ui.session, call_id)
    if ui.transcript.selected == selected:
        ui.show_past(past)


async def show_call(ui: ChatUI, call_id: int) -> None:
    session = ui.session
    past = await look_back(session, call_id)
    if session is ui.session:
        ui.show_past(past)
        if ui.panel.tab in ("chart", "calls"):
            ui.panel.switch("messages")


async def ask_form(ui: ScreenUI, note: str = "") -> str:
    """The form in which the user wants a request. Empty if the dialog is closed."""
    options = [Option(form, form, about) for form, about in FORMS.items()]
    return await ui.ask(Choose("Copy the request as", note, options)) or ""


async def request(ui: ChatUI, argument: str) -> None:
    """The request in the panel: copied, or saved if a file follows the form."""
    form, _, name = argument.partition(" ")
    form = form or await ask_form(ui, "/request FORM FILE saves it instead.")
    if not form:
        return
    if not (view := ui.past):
        subject = ui.subject()
        plan = await ui.session.plan(subject.draft, subject.instead_of)
        view = await asyncio.to_thread(view_of_plan, plan)
    body = await asyncio.to_thread(view.body)
    text = await asyncio.to_thread(replay_text, form.lower(), ui.workspace.host, view.path, body)
    if name.strip():
        await save(ui, typed_path(name.strip()), text)
    else:
        await clipboard.copy(ui, text, f"the request as {form.lower()}")


async def compare(ui: ChatUI, argument: str) -> None:
    """With no draft, the last message is answered again."""
    session, composer = ui.session, ui.composer
    if ui.busy:
        raise CtxchatError("Wait for the reply, or stop it, before comparing.")
    if argument:
        composer.set_value(argument)
    await ui.mentions.read_now()
    draft, instead_of = composer.draft, composer.editing
    if again := draft.blank:
        if not (asked := await session.conversation.question_for(None)):
            raise CtxchatError("Write a draft first, or use /compare TEXT.")
        draft, instead_of = session.conversation.draft_of(asked), asked.id
    attempt = await ui.ask(Compare(Comparison(session, draft, instead_of)))
    ui.panel.reload_calls()
    if attempt:
        await attempt.turn.keep()
        if not again:
            composer.sent.append(composer.take().text)
        ui.transcript.go_to(None)
