"""`ctxchat list` and `ctxchat search`."""

from dataclasses import asdict
from typing import Any

import click

from ctxchat.cli.common.options import TEXT, json_option
from ctxchat.cli.common.output import print_json, say
from ctxchat.cli.common.projects import project_option
from ctxchat.cli.common.store import with_store
from ctxchat.cli.common.table import local_time, print_table
from ctxchat.config.file import load_config
from ctxchat.core.display import counted
from ctxchat.core.paths import Paths
from ctxchat.store.store import Store


@click.command("list")
@project_option("List only this project's chats.")
@json_option
def list_(project: str | None, as_json: bool) -> None:
    """List the chats, the one last used first."""
    defaults = load_config(Paths.find()).settings

    async def read(store: Store) -> list[dict[str, Any]]:
        sizes = await store.chats.sizes()
        return [
            {
                "id": chat.id,
                "name": chat.name,
                "project": chat.project or None,
                "messages": sizes.get(chat.id, 0),
                "strategy": chat.settings.get("strategy", defaults.strategy),
                "model": chat.settings.get("model", defaults.model),
                "updated": local_time(chat.updated),
            }
            for chat in await store.chats.recent(project=project)
        ]

    chats = with_store(read)
    if as_json:
        print_json(chats)
    elif project and not chats:
        say(f"No chat is in the project “{project}”.")
    elif not chats:
        say("There are no chats yet. Run `ctxchat` to start one.")
    else:
        rows = [
            [
                chat["id"],
                chat["updated"][:16].replace("T", " "),
                counted(chat["messages"], "message"),
                chat["strategy"],
                chat["name"],
            ]
            for chat in chats
        ]
        headings = ["id", "last used", "length", "strategy", "name"]
        if any(chat["project"] for chat in chats):
            headings.insert(-1, "project")
            for row, chat in zip(rows, chats, strict=True):
                row.insert(-1, chat["project"] or "-")
        print_table(headings, rows)


@click.command()
@click.argument("text", nargs=-1, required=True, type=TEXT)
@click.option(
    "--limit",
    type=click.IntRange(1),
    default=50,
    metavar="N",
    help="The most to show. [default: 50]",
)
@project_option("Search only this project's chats.")
@json_option
def search(text: tuple[str, ...], limit: int, project: str | None, as_json: bool) -> None:
    """Find the messages, in any chat, that hold every word of TEXT."""
    hits = with_store(lambda store: store.search.find(" ".join(text), limit, project))
    if as_json:
        print_json([asdict(hit) for hit in hits])
    elif not hits:
        say("No message matches.")
    else:
        print_table(
            ["chat", "from", "text"], [[hit.chat_name, hit.role, hit.snippet] for hit in hits]
        )
