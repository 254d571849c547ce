"""The `ctxchat` command. Each subcommand is imported only when it is called."""

import gc
import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from ctxchat import __version__
from ctxchat.cli.common.help import CommonFirst
from ctxchat.cli.common.options import (
    attach_options,
    chat_option,
    configured,
    continue_option,
    given,
    model_options,
    passages_option,
    tool_options,
)
from ctxchat.cli.common.output import say
from ctxchat.cli.common.projects import project_option
from ctxchat.cli.common.slips import slips
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.log import explained, log_to
from ctxchat.core.paths import Paths
from ctxchat.core.streams import on_terminal

COMMANDS = {
    "ask": "turn:ask",
    "preview": "turn:preview",
    "why": "why:why",
    "fit": "fit:fit",
    "inspect": "inspect:inspect",
    "list": "list_search:list_",
    "search": "list_search:search",
    "rename": "rename_delete:rename",
    "delete": "rename_delete:delete",
    "import": "import_export:import_",
    "export": "import_export:export",
    "compare": "compare.command:compare",
    "watch": "watch.command:watch",
    "models": "models:models",
    "setup": "setup:setup",
    "doctor": "doctor:doctor",
    "completion": "completion:completion",
}


class Commands(CommonFirst, click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # The arguments of `watch` may be another program's.
        if not ctx.resilient_parsing and args[:1] != ["watch"]:
            for warning in slips(args):
                say(f"ctxchat: {warning}")
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, _, name = COMMANDS[cmd_name].partition(":")
        command: click.Command = getattr(import_module(f"ctxchat.cli.{module}"), name)
        return command


@click.group(
    cls=Commands,
    common=("--model", "--system", "--continue", "--chat", "--attach", "--strategy"),
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@chat_option("Open this chat, creating it if it is missing.")
@continue_option("Open the chat last used.")
@project_option("Put the chat in this project, whose chats share what they know.")
@click.option("--incognito", is_flag=True, help="Write nothing to disk.")
@attach_options
@passages_option
@tool_options
@model_options
@click.version_option(__version__, prog_name="ctxchat")
@click.pass_context
def ctxchat(
    context: click.Context,
    /,
    chat: str | None,
    resume: bool,
    project: str | None,
    incognito: bool,
    attach: tuple[str, ...],
    encoding: str | None,
    passages: bool,
    **flags: Any,
) -> None:
    """Chat with a local model, with the exact request live beside it.

    Without a command, this opens the app.
    """
    log_to(None if incognito else Paths.find().log_file)
    if command := context.invoked_subcommand:
        has_options = chat or resume or incognito or attach or encoding or passages
        if has_options or project is not None or given(flags):
            raise UsageError(f"Put the options after the command: ctxchat {command} [OPTIONS].")
        return
    if (chat is not None) + resume + incognito > 1:
        raise UsageError("Use only one of --chat, --continue and --incognito.")
    if incognito and project:
        raise UsageError("An incognito chat is in no project. Use --incognito or --project.")
    paths, config, settings = configured(flags)
    if not on_terminal(sys.stdin, sys.stdout):
        raise UsageError("The app needs a terminal. In a pipe or a script, use `ctxchat ask`.")

    # What imports create lives to the end, so searching it for garbage only delays the launch.
    gc.disable()
    from ctxchat.ui.app import run_app
    from ctxchat.ui.launch import Launch

    gc.freeze()
    gc.enable()
    run_app(
        Launch(
            paths, config, chat, resume, incognito, settings, attach, encoding, passages, project
        )
    )


def main() -> None:
    # At Python's 700, a second goes on searching a huge chat's messages for garbage.
    gc.set_threshold(20_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        sys.exit(ctxchat(prog_name="ctxchat", standalone_mode=False) or 0)
    except click.ClickException as error:
        # Click would print the arguments that it quotes with their control codes.
        error.show(message := io.StringIO())
        say(message.getvalue().rstrip("\n"))
        sys.exit(error.exit_code)
    except click.Abort:
        say("Aborted!")
        sys.exit(1)
    except Exception as error:
        shown = explained(error, "this command")
        if isinstance(error, OSError):
            # Such as a full disk behind stdout, which must not be flushed again on the way out.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            shown = CtxchatError(f"{error}.", "Fix that, then try again.")
        say(f"ctxchat: {shown}")
        sys.exit(shown.exit_status)
    finally:
        log_to(None)
