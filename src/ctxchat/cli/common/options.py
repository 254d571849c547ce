"""Options that several commands share, and the config that they lead to."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import click

from ctxchat.backends.host import Host
from ctxchat.config.checks import checked
from ctxchat.config.file import BACKENDS, Config, load_config
from ctxchat.config.mcp import read_mcp_file
from ctxchat.config.options import typed_options
from ctxchat.context.strategies import plugin_faults, strategies
from ctxchat.core.decoding import decode_text
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.mcp_server import McpServer
from ctxchat.core.paths import Paths
from ctxchat.core.settings import THINK_LEVELS, overlaid
from ctxchat.core.tools import NO_TOOLS

F = TypeVar("F", bound=Callable[..., Any])


class Text(click.ParamType[str]):
    """An argument as text, whatever the locale made of its bytes."""

    name = "text"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        text = str(value)
        try:
            text.encode()
        except UnicodeEncodeError:
            return decode_text(os.fsencode(text), "The argument")
        return text


class StrategyChoice(click.Choice[str]):
    """Asks the registry at each use, so that it offers a strategy that was added since import."""

    def __init__(self) -> None:
        self.case_sensitive = False

    @property
    def choices(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(strategies())

    def get_invalid_choice_message(self, value: Any, ctx: click.Context | None) -> str:
        return " ".join([super().get_invalid_choice_message(value, ctx), *plugin_faults()])


def _together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """One decorator that adds these options, in this order."""

    def add(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return add


TEXT = Text()

host_option = click.option(
    "--host", metavar="URL", help="Use the server that runs at this address."
)
backend_option = click.option(
    "--backend",
    type=click.Choice(BACKENDS, case_sensitive=False),
    help="The kind of server. [default: found by asking it]",
)
embed_model_option = click.option(
    "--embed-model",
    type=TEXT,
    metavar="none|hf:OWNER/REPO|NAME",
    help="Finds passages by meaning. NAME is a model on the server. [default: the built-in one]",
)

model_options = _together(
    click.option(
        "--model",
        "-m",
        type=TEXT,
        metavar="NAME",
        help="The model: a name from `ctxchat models`, hf:OWNER/REPO or a path.",
    ),
    host_option,
    backend_option,
    click.option(
        "--strategy", type=StrategyChoice(), help="How much of the chat to send. [default: compact]"
    ),
    click.option(
        "--num-ctx", type=int, metavar="N", help="The context limit, in tokens. [default: 8192]"
    ),
    click.option("--budget", type=int, metavar="N", help="The most tokens to send after trimming."),
    click.option("--last", type=int, metavar="N", help="Have `window` send the last N messages."),
    click.option("--max-reply", type=int, metavar="N", help="The most tokens in a reply."),
    click.option(
        "--system", "-s", type=TEXT, help="The system prompt: instructions for the model."
    ),
    click.option("--temperature", type=float, metavar="X", help="0 is the least random."),
    click.option("--seed", type=int, metavar="N", help="Makes replies repeatable."),
    click.option("--think/--no-think", default=None, help="Let a thinking model think."),
    click.option(
        "--think-level",
        type=click.Choice(THINK_LEVELS, case_sensitive=False),
        help="Think, and this hard.",
    ),
    click.option(
        "--option",
        "options",
        type=TEXT,
        multiple=True,
        metavar="NAME=VALUE",
        callback=lambda context, parameter, pairs: pairs or None,
        help="A model option, such as top_k=40 or stop=END. May be repeated.",
    ),
    click.option("--format", metavar="json|SCHEMA_FILE", help="Have the reply be JSON."),
    click.option("--tools", metavar="FILE", help="Offer the tools in this file, but run none."),
    click.option(
        "--keep-alive", metavar="TIME", help="How long the model stays loaded: 10m, 0, or -1."
    ),
    click.option(
        "--recall/--no-recall", default=None, help="Let `compact` recall passages. [default: on]"
    ),
    embed_model_option,
    click.option(
        "--tokenizer", type=TEXT, metavar="T", help="Count with a tokenizer.json, or hf:OWNER/REPO."
    ),
    click.option("--preset", metavar="NAME", help="Start from a preset in config.toml."),
)

attach_options = _together(
    click.option(
        "--attach",
        multiple=True,
        type=click.Path(),
        help="Send a file, FILE:10-40, FILE:raw, a folder, a quoted glob, or - for piped input. "
        "May be repeated.",
    ),
    click.option(
        "--encoding", metavar="NAME", help="The encoding of attached text. [default: detected]"
    ),
)
mcp_option = click.option(
    "--mcp",
    multiple=True,
    type=click.Path(),
    metavar="FILE|none",
    help="Offer the tools of the MCP servers in this JSON file. May be repeated.",
)
tool_options = _together(
    mcp_option,
    click.option(
        "--allow",
        multiple=True,
        type=TEXT,
        metavar="TOOL",
        help="Run this tool without asking. May be repeated.",
    ),
    click.option(
        "--max-steps", type=int, metavar="N", help="The most requests in a turn. [default: 10]"
    ),
)
passages_option = click.option(
    "--passages",
    is_flag=True,
    help="Of a long file or piped text, send only the parts relevant to the message.",
)
wait_option = click.option(
    "--wait-for-index", is_flag=True, help="Wait until every passage can be matched by meaning."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def chat_names(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """For shell completion, which has nowhere to show an error."""
    from ctxchat.cli.common.store import with_store

    try:
        exists = Paths.find().database.exists()
        chats = with_store(lambda store: store.chats.recent()) if exists else []
    except CtxchatError:
        return []
    return [chat.name for chat in chats if chat.name.startswith(typed) and chat.name.isprintable()]


def chat_option(help: str) -> Callable[[F], F]:
    return click.option("--chat", metavar="NAME", type=TEXT, shell_complete=chat_names, help=help)


def continue_option(help: str) -> Callable[[F], F]:
    return click.option("--continue", "-c", "resume", is_flag=True, help=help)


def given(flags: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value not in (None, ())}


def mcp_servers(config: Config, files: Sequence[str]) -> tuple[McpServer, ...]:
    """The config's servers and those of `--mcp`. Of two with one name, the later is used."""
    servers = [] if NO_TOOLS in files else list(config.mcp)
    for file in files:
        if file != NO_TOOLS:
            servers += read_mcp_file(Path(file))
    return tuple({server.name: server for server in servers}.values())


def configured(flags: Mapping[str, Any]) -> tuple[Paths, Config, dict[str, Any]]:
    """The paths, the config as the flags change it, and the flags' checked settings.

    A command that does not take `--mcp` gets no MCP servers, not even the config's.
    """
    paths, settings = Paths.find(), given(flags)
    config = load_config(paths)
    if host := settings.pop("host", None) or config.host:
        try:
            Host.parse(host)
        except UsageError as error:
            source = f"{paths.config_file}: host"
            if flags.get("host") or os.environ.get("OLLAMA_HOST", "").strip():
                source = "--host" if flags.get("host") else "OLLAMA_HOST"
            raise UsageError(f"{source}: {error}") from None
        config = replace(config, host=host)
    config = replace(config, backend=settings.pop("backend", config.backend))
    if settings.pop("wait_for_index", False):
        config = replace(config, delays=replace(config.delays, for_vectors=math.inf))
    servers = mcp_servers(config, settings.pop("mcp", ())) if "mcp" in flags else ()
    config = replace(config, mcp=servers, allow=settings.pop("allow", ()))
    preset = config.preset(name) if (name := settings.pop("preset", None)) else {}
    if "options" in settings:
        settings["options"] = typed_options(settings["options"])
    return paths, config, overlaid(preset, checked(settings, Path()))
