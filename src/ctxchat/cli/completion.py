"""Shell completion."""

import click
from click.shell_completion import get_completion_class

from ctxchat.core.errors import CtxchatError
from ctxchat.core.paths import Paths


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a script that completes commands, flags and chat names.

    Load it with: eval "$(ctxchat completion bash)"
    """
    completer = get_completion_class(shell)
    assert completer
    print(completer(context.find_root().command, {}, "ctxchat", "_CTXCHAT_COMPLETE").source())


def chat_names(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    import asyncio

    from ctxchat.store.store import Store

    async def names() -> list[str]:
        store = await Store.open(database)
        try:
            return [chat.name for chat in await store.chats.recent()]
        finally:
            await store.close()

    database = Paths.find().database
    try:
        found = asyncio.run(names()) if database.exists() else []
    except CtxchatError:
        return []
    return [name for name in found if name.startswith(typed) and name.isprintable()]
