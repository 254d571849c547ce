"""`ctxchat models`: the server's models, and what each can do."""

import asyncio
from typing import Any

import click

from ctxchat.backends.base import same_model
from ctxchat.cli.common.options import backend_option, configured, host_option, json_option
from ctxchat.cli.common.output import print_json, say
from ctxchat.cli.common.table import print_table
from ctxchat.config.file import Config
from ctxchat.core.display import byte_size
from ctxchat.core.paths import Paths
from ctxchat.core.settings import DEFAULT_WINDOW
from ctxchat.provision.models.choice import (
    ModelChoice,
    choose_model,
    how_to_choose,
    list_models,
    name_on,
)
from ctxchat.provision.server.connect import connect
from ctxchat.store.store import Store

_ABILITIES = ("chat", "vision", "thinking", "tools")


@click.command()
@json_option
@host_option
@backend_option
def models(as_json: bool, **flags: Any) -> None:
    """List the server's models, and what each can do.

    The one in use is the one that a new chat would get. No model is loaded.
    """
    paths, config, _ = configured(flags)
    listed = asyncio.run(_listed(paths, config))
    if as_json:
        print_json(listed)
    elif listed:
        print_table(["name", "size", "context limit", "can do", ""], list(map(_row, listed)))


async def _listed(paths: Paths, config: Config) -> list[dict[str, Any]]:
    async with await Store.scratch(paths.database) as store:
        last_used = await store.memo("model")
    connection = await connect(paths, config.host, config.backend)
    try:
        server, settings = connection.server, config.settings
        choices = await list_models(server, settings.num_ctx or DEFAULT_WINDOW)
        if not choices:
            say(f"There are no models yet. {await how_to_choose(server)}")
        named = settings.model or await choose_model(server, last_used)
        in_use = name_on(server, named) if named else ""
        return [_json(choice, in_use) for choice in choices]
    finally:
        await connection.close()


def _json(choice: ModelChoice, in_use: str) -> dict[str, Any]:
    """What the server does not say is `None`."""
    abilities = {
        name: name in choice.capabilities if choice.capabilities else None
        for name in ("vision", "thinking", "tools")
    }
    return {
        "name": choice.name,
        "size": choice.size or None,
        "context_limit": choice.max_window,
        "chat": choice.chat and not choice.base,
        **abilities,
        "fits": choice.fits,
        "remote": choice.remote,
        "in_use": same_model(choice.name, in_use),
    }


def _row(model: dict[str, Any]) -> list[str]:
    abilities = ", ".join(name for name in _ABILITIES if model[name])
    if not model["chat"]:
        abilities = "cannot chat"
    elif model["tools"] is None:
        abilities += " (others unknown)"
    remarks = {
        "in use": model["in_use"],
        "will not fit": model["fits"] is False,
        "leaves this machine": model["remote"],
    }
    return [
        model["name"],
        byte_size(model["size"]) if model["size"] else "?",
        f"{model['context_limit']:,}" if model["context_limit"] else "?",
        abilities,
        ", ".join(remark for remark, applies in remarks.items() if applies),
    ]
