"""`ctxchat rename` and `ctxchat delete`."""

import sys

import click

from ctxchat.cli.common.options import TEXT, chat_names
from ctxchat.cli.common.output import say
from ctxchat.cli.common.store import with_store
from ctxchat.core.display import counted, one_line
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.records import Chat
from ctxchat.core.streams import on_terminal
from ctxchat.store.store import Store


@click.command()
@click.argument("name", type=TEXT, shell_complete=chat_names)
@click.argument("new", type=TEXT)
def rename(name: str, new: str) -> None:
    """Give the chat that has this NAME or id a NEW name."""

    async def run(store: Store) -> None:
        chat = await store.chats.get(name)
        given = await store.chats.rename(chat.id, new)
        say(f"Renamed {_quoted(chat.name)} to {_quoted(given)}.")

    with_store(run)


@click.command()
@click.argument("name", type=TEXT, shell_complete=chat_names)
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
def delete(name: str, yes: bool) -> None:
    """Delete the chat that has this NAME or id, for good."""

    async def find(store: Store) -> tuple[Chat, int]:
        chat = await store.chats.get(name)
        return chat, (await store.chats.sizes()).get(chat.id, 0)

    chat, size = with_store(find)
    what = f"{_quoted(chat.name)}, with {counted(size, 'message')}"
    if not yes:
        if not on_terminal(sys.stdin):
            raise UsageError("There is no terminal to ask in.", f"Add --yes to delete {what}.")
        if not click.confirm(f"Delete {what}, for good?", err=True):
            raise CtxchatError("Nothing was deleted.")
    warnings = with_store(lambda store: store.delete_chat(chat.id))
    say(f"Deleted {what}.")
    for warning in warnings:
        say(f"ctxchat: {warning}")


def _quoted(name: str) -> str:
    return f"“{one_line(name, 255)}”"
