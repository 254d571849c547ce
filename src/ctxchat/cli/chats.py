"""`list` and `search`."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import asdict
from datetime import datetime
from typing import Any, TypeVar

import click
from rich.cells import cell_len, set_cell_size

from ctxchat.cli.common import TEXT, json_option, print_json
from ctxchat.config.file import load_config
from ctxchat.core.display import counted, one_line
from ctxchat.core.paths import Paths
from ctxchat.store.store import Store

T = TypeVar("T")


def with_store(work: Callable[[Store], Awaitable[T]]) -> T:
    async def run() -> T:
        store = await Store.open(Paths.find().database)
        try:
            return await work(store)
        finally:
            await store.close()

    return asyncio.run(run())


@click.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the chats, the one last used first."""
    defaults = load_config(Paths.find()).settings

    async def read(store: Store) -> list[dict[str, Any]]:
        sizes = await store.chats.sizes()
        return [
            {
                "id": chat.id,
                "name": chat.name,
                "messages": sizes.get(chat.id, 0),
                "strategy": chat.settings.get("strategy", defaults.strategy),
                "model": chat.settings.get("model", defaults.model),
                "updated": datetime.fromtimestamp(chat.updated)
                .astimezone()
                .isoformat("T", "seconds"),
            }
            for chat in await store.chats.recent()
        ]

    chats = with_store(read)
    if as_json:
        print_json(chats)
    elif not chats:
        print("There are no chats yet. Run `ctxchat` to start one.", file=sys.stderr)
    else:
        _table(
            [
                *(chat["id"], chat["updated"][:16].replace("T", " ")),
                counted(chat["messages"], "message"),
                *(chat["strategy"], chat["name"]),
            ]
            for chat in chats
        )


@click.command()
@click.argument("text", nargs=-1, required=True, type=TEXT)
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True)
@json_option
def search(text: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Find the messages, in any chat, that hold every word of TEXT."""
    hits = with_store(lambda store: store.search.find(" ".join(text), limit))
    if as_json:
        print_json([asdict(hit) for hit in hits])
    elif not hits:
        print("No message matches.", file=sys.stderr)
    else:
        _table([hit.chat_name, hit.role, hit.snippet] for hit in hits)


def _table(rows: Iterable[list[str]]) -> None:
    cells = [[one_line(cell, 240) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for *first, last in cells:
        print(*map(set_cell_size, first, widths), last, sep="  ")
