"""Changing how a chat is answered: strategy, model and settings."""

import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from ctxchat.backends.base import same_model
from ctxchat.config.checks import checked
from ctxchat.config.options import NOT_SENT, OPTION_NAMES, option_name, typed_options
from ctxchat.config.reply_format import FORMAT_WORDS
from ctxchat.context.strategies import strategies
from ctxchat.core.display import byte_size
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.log import tolerated
from ctxchat.core.options import SETTING_FOR_OPTION
from ctxchat.core.settings import DEFAULT_WINDOW, SETTING_NAMES, THINK_LEVELS, Settings
from ctxchat.core.tools import NO_TOOLS
from ctxchat.embedder.files import HUB_PREFIX, NONE
from ctxchat.provision.models.choice import (
    ModelChoice,
    list_models,
    memory_warning,
    name_on,
)
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.commands import files, first_run
from ctxchat.ui.dialogs.dialog import Choose
from ctxchat.ui.dialogs.picker import Picker, among
from ctxchat.ui.dialogs.settings import SettingsDialog, shown_value, typed_value
from ctxchat.ui.widgets.options import Option

_ALIASES = {
    "context_limit": "num_ctx",
    "window": "num_ctx",
    "reply_limit": "max_reply",
    "option": "options",
}


async def strategy(ui: ChatUI, argument: str) -> None:
    ui.show_past(None)
    names = list(strategies())
    following = names[(names.index(ui.session.settings.strategy) + 1) % len(names)]
    await ui.session.change(strategy=argument.lower() or following)


async def switch_to(name: str, ui: ChatUI, argument: str) -> None:
    await strategy(ui, name)


async def dialog(ui: ChatUI, argument: str) -> None:
    session = ui.session

    def tried(settings: Settings | None) -> None:
        ui.tried_settings = settings
        ui.previewer.wake()

    defaults = ui.workspace.config.settings
    try:
        if changes := await ui.ask(
            SettingsDialog(session.settings, defaults, session.model.info, tried)
        ):
            await session.change(**changes)
    finally:
        tried(None)


async def system(ui: ChatUI, argument: str) -> None:
    await (ui.session.change(system=argument) if argument else dialog(ui, ""))


async def set_(ui: ChatUI, argument: str) -> None:
    """Without a value, the setting goes back to its default."""
    if not argument:
        await dialog(ui, "")
        return
    written, *text = argument.split(None, 1)
    name = option_name(written)
    name = _ALIASES.get(name, name)
    if name == "options":
        await _set_option(ui, "".join(text))
    elif name not in SETTING_NAMES and name.partition("=")[0] in OPTION_NAMES:
        await _set_option(ui, argument)
    else:
        changes = checked({name: typed_value(name, "".join(text))}, Path())
        if changes.get("think_level") and ui.session.ready:
            _need_thinking_model(ui)
        await ui.session.change(**changes)
        value = getattr(ui.session.settings, name)
        ui.say(f"{written} is {'its default' if value is None else shown_value(name, value)}.")


async def _set_option(ui: ChatUI, text: str) -> None:
    """`NAME=VALUE` or `NAME VALUE` sets one, a name alone removes it, and nothing lists them."""
    if text:
        written, *value = re.split(r"\s*=\s*|\s+", text, maxsplit=1)
        options = typed_options([f"{written}={''.join(value)}"])
        name = option_name(written)
        if options[name] == NOT_SENT and name not in ui.workspace.config.settings.options:
            options[name] = None
        await ui.session.change(options=options)
        if setting := SETTING_FOR_OPTION.get(name):
            now = getattr(ui.session.settings, setting)
            ui.say(f"{setting} is {'its default' if now is None else now}.")
            return
    listed = shown_value("options", ui.session.settings.options)
    ui.say(f"Options: {listed or 'none'}. /set option NAME alone removes one.")


def setting_completions(ui: ChatUI, typed: str) -> Iterable[str]:
    written, spaced, rest = typed.partition(" ")
    if not spaced:
        names = ("option" if name == "options" else name for name in SETTING_NAMES)
        return [f"{name.replace('_', '-')} " for name in names]
    values: Iterable[str] = ()
    match option_name(written):
        case "option" | "options":
            values = dict.fromkeys([*ui.session.settings.options, *OPTION_NAMES])
        case "format":
            values = chain(FORMAT_WORDS, files.paths(ui, rest))
        case "tools":
            values = chain([NO_TOOLS], files.paths(ui, rest))
        case "recall":
            values = ("on", "off")
        case "embed_model":
            values = (NONE, HUB_PREFIX)
        case "think_level":
            values = THINK_LEVELS
    return (f"{written} {value}" for value in values)


async def preset(ui: ChatUI, argument: str) -> None:
    config = ui.workspace.config
    if not argument and config.presets:
        items = [
            Option(name, name, ", ".join(f"{k} {shown_value(k, v)}" for k, v in values.items()))
            for name, values in config.presets.items()
        ]
        if not (argument := await ui.ask(Picker("Presets", among(items))) or ""):
            return
    if not argument:
        file = ui.workspace.paths.config_file
        raise UsageError(f"There are no presets yet. Add a [presets.NAME] table to {file}.")
    await ui.session.change(**config.preset(argument))
    ui.say(f"The preset {argument} is applied.")


async def think(ui: ChatUI, argument: str) -> None:
    session = ui.session
    on = switched(argument, session.settings.think)
    if on:
        _need_thinking_model(ui)
    await session.change(think=on)
    ui.say(f"Thinking is {'on' if on else 'off'}.")


def _need_thinking_model(ui: ChatUI) -> None:
    model = ui.session.model.info
    if not model.thinks:
        raise CtxchatError(f"{model.name or 'This model'} cannot think. /model picks another.")


def background(ui: ChatUI, argument: str) -> None:
    on = switched(argument, ui.workspace.background_enabled)
    ui.workspace.set_background(on)
    ui.say("Background work is on." if on else "Background work is off: nothing is preloaded.")


def passages(ui: ChatUI, argument: str) -> None:
    on = switched(argument, ui.composer.as_passages)
    ui.composer.set_as_passages(on)
    if on:
        ui.say("Files over the budget are sent as the passages relevant to your message.")
    else:
        ui.say("Files are sent whole.")


def switched(argument: str, now: bool) -> bool:
    if argument.lower() not in ("", "on", "off"):
        raise UsageError(f"Say on or off, not {argument!r}.")
    return argument.lower() == "on" if argument else not now


async def model(ui: ChatUI, argument: str) -> None:
    session = ui.session
    server, num_ctx = await ui.workspace.server(), session.settings.num_ctx or DEFAULT_WINDOW
    choices = [choice for choice in await list_models(server, num_ctx) if choice.chat]
    ui.model_names = [choice.name for choice in choices]
    if not argument:
        own = session.model.info.name
        items = [_item(choice, same_model(choice.name, own)) for choice in choices]
        items += [Option("", "  Get another model…")] if server.manager else []
        picked = await ui.ask(Picker("Models", among(items)))
        if picked is None:
            return
        argument = picked
    name = argument and name_on(server, argument)
    if not any(same_model(choice.name, name) for choice in choices):
        await first_run.get_model(ui, argument)
        return
    if warning := await memory_warning(server, await server.describe(name), num_ctx):
        options = [
            Option(False, "Keep the current model", key="n"),
            Option(True, "Use it anyway", key="y"),
        ]
        if not await ui.ask(Choose("This model will not fit", warning, options)):
            return
    await session.change(model=name)


async def learn_model_names(ui: ChatUI) -> None:
    """Fetch the names ahead, since completion cannot wait for the server."""
    with tolerated("listing the models", CtxchatError):
        installed = await (await ui.workspace.server()).models()
        ui.model_names = [entry.name.removesuffix(":latest") for entry in installed]


def _item(choice: ModelChoice, current: bool) -> Option[str]:
    window = f" · context limit {choice.max_window:,}" if choice.max_window else ""
    fit = choice.caution or ("fits" if choice.fits else "")
    size = byte_size(choice.size) if choice.size else ""
    label = f"{'●' if current else ' '} {choice.name}"
    tools = " · uses tools" if choice.tools else ""
    return Option(choice.name, label, size + window + tools, aside=fit, warns=bool(choice.caution))
