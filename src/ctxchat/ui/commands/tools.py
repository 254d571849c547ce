"""Choosing a chat's tools, and answering the model's calls."""

from ctxchat.chat.tools import Decision
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.tools import tools_in
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.commands import settings
from ctxchat.ui.dialogs.tools import ToolsDialog
from ctxchat.ui.input_queue import input_released


async def tools(ui: ChatUI, argument: str) -> None:
    """With an argument, this is short for `/set tools`."""
    if argument:
        await settings.set_(ui, f"tools {argument}")
    elif ui.workspace.toolbox.servers or tools_in(ui.session.settings.tools):
        await ui.ask(ToolsDialog(ui.session))
    else:
        file = ui.workspace.paths.config_file
        ui.say(f"There are no tools yet. Start with --mcp FILE, or add [mcp.NAME] to {file}.")


def answer(decision: Decision, ui: ChatUI, argument: str) -> None:
    if not ui.approval_box.approval:
        raise CtxchatError("No call is waiting for approval in this chat.")
    ui.approval_box.answer(decision)


async def result(ui: ChatUI, argument: str) -> None:
    if not argument:
        raise UsageError("Write the tool's result after /result.")
    ui.transcript.go_to(None)
    with input_released():
        await ui.session.type_result(argument)
