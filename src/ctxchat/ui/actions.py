"""The one table behind the keys, the slash commands, the palette and the help."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from ctxchat.backends.replay import FORMS
from ctxchat.context.strategies import strategies
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.commands import (
    chats,
    editor,
    files,
    first_run,
    memory,
    messages,
    projects,
    requests,
    settings,
    tools,
    turn,
    view,
    why,
)
from ctxchat.ui.keys import Action
from ctxchat.ui.panel.panel import TABS


def _one_of(*options: str) -> Callable[[ChatUI, str], Iterable[str]]:
    return lambda ui, typed: options


_ON_OFF = _one_of("on", "off")

# fmt: off
# `watch` has these three too.
PANEL: Action[Any] = Action("panel", "Show or hide the panel, which lists the request",
                            requests.panel, "ctrl+o")
PALETTE: Action[Any] = Action("palette", "List every command", view.palette, "ctrl+p")
THEME: Action[Any] = Action("theme", "Change the colours", view.theme, "", "[NAME]",
                            lambda ui, typed: ui.themes.usable)
_NEXT = Action("strategy", "Go to the next strategy, or to the one named", settings.strategy,
               "ctrl+t", "[NAME]", lambda ui, typed: strategies())
_COMPACT_NOW = Action("compact", "Compact: summarize older turns, and send the summary",
                      memory.compact, "", "[all]", _one_of("all"))
_COMPARE = Action("compare", "Compare every strategy's answer to your message", requests.compare,
                  "f8", "[TEXT]")
_GROUPS: dict[str, list[Action[ChatUI]]] = {
    "Memory": [
        Action("why", "Find out why the model said or forgot something", why.why, "", "[PHRASE]"),
        Action("summary", "Read, edit, redo or revert the summary", memory.summary,
               "", "[redo|revert]", _one_of("redo", "revert")),
        Action("unfold", "Undo the latest summarizing", memory.unfold),
        Action("unpin", "Remove a pin or a note", memory.unpin, aliases="forget"),
        Action("remember", "Keep a note for all chats, or all in this project", projects.remember,
               "", "[TEXT]"),
    ],
    "The panel": [
        PANEL,
        Action("tab", "Go to the panel's next tab", requests.tab, "f7", "[NAME]", _one_of(*TABS)),
        Action("request", "Copy or save the request as JSON, curl or Python", requests.request,
               "", "[FORM [FILE]]", _one_of(*FORMS)),
    ],
    "Writing": [
        Action("send", "Send your message, or queue it during a reply", turn.submit,
               "enter", scope="draft", in_menu=False),
        Action("newline", "Start a new line", view.newline,
               "ctrl+j,shift+enter,alt+enter", scope="draft", in_menu=False),
        Action("stop", "Stop the reply, or go back to the draft", turn.stop, "escape"),
        Action("continue", "Ask for the rest of an unfinished reply", turn.continue_reply),
        Action("interrupt", "Stop the reply, or copy what is selected", view.interrupt,
               "ctrl+c", in_menu=False),
        Action("editor", "Write the draft in $EDITOR", editor.edit_draft, "ctrl+g"),
        Action("attach", "Attach files or a folder", files.attach, "", "PATH", files.paths),
        Action("passages", "Send large files as passages, or whole", settings.passages,
               "", "[on|off]", _ON_OFF),
        Action("detach", "Remove attachments", files.detach, "", "[NAME]", files.attached),
    ],
    "Messages (a letter works once a message is selected with Tab)": [
        Action("select", "Move through the messages", messages.select,
               "tab", scope="draft", in_menu=False),
        Action("up", "Select the message above", partial(messages.move, -1),
               "up,k", scope="message", in_menu=False),
        Action("down", "Select the message below", partial(messages.move, 1),
               "down,j", scope="message", in_menu=False),
        Action("inspect", "Show the request behind a reply", requests.inspect,
               "enter", scope="message"),
        Action("pin", "Pin or unpin a message, or pin a note", memory.pin,
               "p", "[TEXT]", scope="message"),
        Action("exclude", "Exclude a turn from every request, or include it", memory.exclude,
               "x", scope="message"),
        Action("edit", "Edit your message, on a new branch", messages.edit, "e", scope="message"),
        Action("regenerate", "Answer again, perhaps under another strategy or model",
               turn.regenerate, "r", "[HOW]",
               lambda ui, typed: [*strategies(), *ui.model_names], scope="message",
               aliases="retry"),
        Action("previous-version", "Show a message's previous version",
               partial(messages.step_version, -1), "left", scope="message"),
        Action("next-version", "Show a message's next version",
               partial(messages.step_version, 1), "right", scope="message"),
        Action("fork", "Continue from a message in a new chat", messages.fork,
               "f", scope="message"),
        Action("copy", "Copy a message", messages.copy, "c", scope="message"),
        Action("code", "Copy a block of code", messages.copy_code, "b", "[N]", scope="message"),
        Action("save", "Save a block of code to a file", messages.save_code,
               "w", "[N] [FILE]", scope="message"),
        Action("open", "Open a link in the browser", messages.open_link,
               "o", "[ADDRESS]", scope="message"),
        Action("raw", "Show a message as raw text, or formatted", messages.raw,
               "v", scope="message"),
        Action("expand", "Show or hide thinking, or a long message", messages.expand,
               "space", scope="message"),
        Action("page-up", "Scroll up", partial(view.page, -1), "pageup", in_menu=False),
        Action("page-down", "Scroll down", partial(view.page, 1), "pagedown", in_menu=False),
    ],
    "Tools (a letter works once Tab has moved to the call that waits)": [
        Action("tools", "List the tools and their cost, and turn them on or off", tools.tools,
               "", "[FILE]", files.paths),
        Action("allow", "Run the call that waits, this once", partial(tools.answer, "once"),
               "y", scope="approval"),
        Action("always", "Run it, and allow its tool in this chat", partial(tools.answer, "always"),
               "a", scope="approval"),
        Action("refuse", "Do not run it, and tell the model so", partial(tools.answer, "no"),
               "n", scope="approval"),
        Action("result", "Type in the result of a call", tools.result, "", "TEXT"),
    ],
    "Chats": [
        Action("new", "Start a new chat", chats.new, "ctrl+n", "[NAME]", aliases="clear"),
        Action("chats", "Find a chat, or search every message", chats.find, "ctrl+r", "[TEXT]",
               aliases="search,resume"),
        Action("rename", "Rename this chat", chats.rename, "", "[NAME]"),
        Action("project", "Show, join or leave a project", projects.project, "", "[NAME|none]",
               _one_of("none")),
        Action("export", "Save this chat as Markdown or JSON", chats.export,
               "", "[FILE]", files.paths),
        Action("delete", "Delete this chat permanently", chats.delete),
    ],
    "Settings": [
        Action("settings", "Change the system prompt, context limit and more", settings.dialog,
               "f9"),
        Action("model", "Choose or download a model", settings.model, "ctrl+l", "[NAME]",
               lambda ui, typed: ui.model_names),
        Action("system", "Set the system prompt", settings.system, "", "[TEXT]"),
        Action("set", "Change one setting, or reset it", settings.set_,
               "", "NAME [VALUE]", settings.setting_completions),
        Action("preset", "Apply a preset from config.toml", settings.preset, "", "[NAME]",
               lambda ui, typed: ui.workspace.config.presets),
        Action("think", "Turn thinking on or off", settings.think, "", "[on|off]", _ON_OFF),
        Action("background", "Turn background work on or off, for battery life",
               settings.background, "", "[on|off]", _ON_OFF),
        THEME,
        Action("setup", "Download Ollama or a model", first_run.setup, "", "[MODEL]"),
    ],
    "The app": [
        PALETTE,
        Action("help", "Show the keys and commands", view.help_, "f1"),
        Action("quit", "Quit", view.quit_, "ctrl+q", aliases="exit,bye"),
    ],
}
# fmt: on


def action_groups() -> dict[str, list[Action[ChatUI]]]:
    """Each strategy gets a command and its key, unless they are taken. `/strategy` has them all."""
    fixed = [_NEXT, _COMPARE, *(action for group in _GROUPS.values() for action in group)]
    names = {name for action in fixed for name in (action.name, *action.aliases.split(","))}
    keys, switches = {key for action in fixed for key in action.keys.split(",")}, []
    for name, strategy in strategies().items():
        if name not in names:
            switch = Action(name, strategy.description, partial(settings.switch_to, name))
            free = strategy.key not in keys and re.fullmatch(r"f\d+|\w+\+.+", strategy.key)
            own = _COMPACT_NOW if name == _COMPACT_NOW.name else switch
            switches.append(replace(own, keys=strategy.key if free else ""))
            keys.add(strategy.key)
    return {"Strategies": [_NEXT, *switches, _COMPARE], **_GROUPS}
