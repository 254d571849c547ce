"""The options for projects, and asking before what they share leaves this machine."""

import signal
import sys
from collections.abc import Callable

import click

from ctxchat.cli.common.options import TEXT, F
from ctxchat.core.display import visible
from ctxchat.core.errors import UsageError
from ctxchat.core.streams import on_terminal

allow_remote_option = click.option(
    "--allow-remote",
    is_flag=True,
    help="Let other chats and remembered notes go to this remote host or cloud model, from now on.",
)


def project_option(help: str) -> Callable[[F], F]:
    """Its value is `None` if it is not given, and empty for `none`."""
    return click.option("--project", metavar="NAME", type=TEXT, callback=_checked, help=help)


def _checked(context: click.Context, parameter: click.Parameter, name: str | None) -> str | None:
    if name is None:
        return None
    from ctxchat.store.chats import checked_project

    return checked_project(name)


def confirm_sharing(question: str) -> bool:
    return ask_in_terminal(question, "Allow that from now on?", "allow that, now and from now on")


def ask_in_terminal(question: str, prompt: str, flag_does: str) -> bool:
    """Ask whether text may leave this machine. Without a terminal, raise and name the flag."""
    if not on_terminal(sys.stdin):
        raise UsageError(question, f"Nothing was sent. Add --allow-remote to {flag_does}.")
    # The event loop's handler could not run while this waits.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return click.confirm(f"{visible(question)} {prompt}", err=True)
    finally:
        signal.signal(signal.SIGINT, handler)
