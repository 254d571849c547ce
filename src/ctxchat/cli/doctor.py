"""`ctxchat doctor`: what works, what does not, and what to do about it."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import click

from ctxchat.backends.ollama.client import Ollama, same_model
from ctxchat.config.file import Config, load_config
from ctxchat.context.request import Request
from ctxchat.core.display import byte_size, visible
from ctxchat.core.errors import CtxchatError
from ctxchat.core.limits import limits_for
from ctxchat.core.paths import Paths
from ctxchat.core.records import ModelInfo
from ctxchat.core.settings import Settings
from ctxchat.provision.models import choose_model, list_models, memory_warning, model_name
from ctxchat.provision.models.memory import machine_memory, memory_needed
from ctxchat.provision.models.templates import lacks_template
from ctxchat.provision.server.connect import Connection, connect, server_folder
from ctxchat.store.store import Store
from ctxchat.tokens.load import load_counter

LOW_DISK = 200_000_000
_COLOURS = {"ok": "green", "note": "yellow", "broken": "red"}


@dataclass(frozen=True)
class Finding:
    state: Literal["ok", "note", "broken"]
    topic: str
    text: str
    """What was found and, unless all is well, its remedy."""


@click.command()
@click.option("--model", help="Check this model instead of the one a new chat would use.")
@click.option("--host", help="Check this Ollama.")
def doctor(model: str | None, host: str | None) -> None:
    """Check the server, the model and the database. Installs nothing."""
    if broken := asyncio.run(_report(_Checkup(Paths.find(), model, host))):
        raise CtxchatError(f"Broken: {', '.join(broken)}. Each line above says what to do.")


async def _report(checkup: "_Checkup") -> list[str]:
    broken = []
    async for finding in checkup.findings():
        state = click.style(f"{finding.state:7}", fg=_COLOURS[finding.state])
        text = visible(finding.text).replace("\n", "\n" + " " * 16)
        click.echo(f"{state}{finding.topic:9}{text}")
        if finding.state == "broken":
            broken.append(finding.topic)
    return broken


class _Checkup:
    """A fault in one part does not keep the others from being checked."""

    def __init__(self, paths: Paths, model: str | None, host: str | None) -> None:
        self.paths, self.model, self.host = paths, model, host
        self.config = Config(host=os.environ.get("OLLAMA_HOST", "").strip() or None)
        self.last_used: str | None = None

    async def findings(self) -> AsyncIterator[Finding]:
        yield self._config()
        yield _folder("data", self.paths.data)
        yield _folder("cache", self.paths.cache)
        yield await self._database()
        try:
            connection = await connect(self.paths, self.host or self.config.host)
        except CtxchatError as error:
            yield Finding("broken", "server", str(error))
            return
        try:
            yield self._server(connection)
            async for finding in self._model(connection.server):
                yield finding
        except CtxchatError as error:
            yield Finding("broken", "model", str(error))
        finally:
            await connection.close()

    def _config(self) -> Finding:
        file = self.paths.config_file
        try:
            self.config = load_config(self.paths)
        except CtxchatError as error:
            return Finding("broken", "config", str(error))
        absent = "" if os.path.lexists(file) else " (absent, so the defaults hold)"
        return Finding("ok", "config", f"{file}{absent}")

    async def _database(self) -> Finding:
        path = self.paths.database
        if not os.path.lexists(path):
            return Finding("ok", "database", f"{path} (made with the first chat)")
        try:
            store = await Store.open(path)
            try:
                faults, self.last_used = await store.check(), await store.memo("model")
            finally:
                await store.close()
        except CtxchatError as error:
            return Finding("broken", "database", str(error))
        if faults:
            remedy = "Copy the file, save what you can with `ctxchat export`, then move it away."
            return Finding("broken", "database", f"{path} is damaged: {faults[0]}\n{remedy}")
        if not os.access(path, os.W_OK):
            return Finding("broken", "database", f"{path} is read-only. Make it writable.")
        return Finding("ok", "database", f"{path}, {byte_size(path.stat().st_size)}, healthy")

    def _server(self, connection: Connection) -> Finding:
        host = connection.server.host
        text = f"Ollama {connection.version} at {host.url}"
        if not host.local:
            remedy = "To keep them here, drop --host, OLLAMA_HOST and the config's host."
            return Finding("note", "server", f"{text}, so chats leave this machine.\n{remedy}")
        if connection.managed:
            text += f", started by ctxchat\nIts log is {server_folder(self.paths).log}"
        return Finding("ok", "server", text)

    async def _model(self, server: Ollama) -> AsyncIterator[Finding]:
        settings = self.config.settings
        wanted = self.model or settings.model
        name = model_name(wanted) if wanted else await choose_model(server, self.last_used)
        if name is None:
            others = [m.name for m in await list_models(server, settings.num_ctx) if m.chat]
            text = "None was used before, and no installed Gemma fits in the free memory.\n"
            text += "Run `ctxchat setup` to get one"
            text += f", or name one with --model: {', '.join(others)}." if others else "."
            yield Finding("broken", "model", text)
            return
        model = await server.describe(name)
        if model.capabilities and "completion" not in model.capabilities:
            yield Finding("broken", "model", f"{name} cannot chat. Name a chat model with --model.")
            return
        for finding in _traits(model, lacks_template(await server.show(name))):
            yield finding
        if warning := await memory_warning(server, model, settings.num_ctx):
            # The remaining checks would load it.
            yield Finding("broken", "memory", warning)
            return
        if server.host.local and not model.remote:
            memory, needed = machine_memory(), memory_needed(model, settings.num_ctx)
            yield Finding(
                "ok",
                "memory",
                f"the model needs about {byte_size(needed)}; "
                f"{byte_size(memory.free)} of {byte_size(memory.total)} is free",
            )
        click.echo("Loading the model to check its window and counts...", err=True)
        yield await _window(server, model, settings)
        counter = await load_counter(server, model, Request.of(settings, model), self.paths.cache)
        if counter.exact:
            yield Finding("ok", "counts", "exact, from the model's own vocabulary and template")
        else:
            remedy = "They are marked ~ and leave a margin. A local Gemma gives exact ones."
            yield Finding("note", "counts", f"estimated, because {counter.why}.\n{remedy}")


def _traits(model: ModelInfo, bare: bool) -> Iterator[Finding]:
    if model.remote:
        remedy = "Choose a local model to keep them here."
        yield Finding("note", "model", f"{model.name} runs in the cloud, as do its chats. {remedy}")
    else:
        yield Finding("ok", "model", f"{model.name}, {model.architecture}, {byte_size(model.size)}")
    if bare:
        text = "The model has no chat template, so it cannot tell who said what."
        yield Finding("note", "template", f"{text} Use an instruct model, or add a TEMPLATE.")


async def _window(server: Ollama, model: ModelInfo, settings: Settings) -> Finding:
    """Ollama shrinks a window without notice, and only a loaded model shows the real one."""
    expected, real = limits_for(settings, model).window, None
    if not model.remote:
        load = Request.of(settings, model).warm_up("")
        async for _ in server.generate(load.path, load.body):
            pass
        running = (m for m in await server.loaded() if same_model(m.get("name", ""), model.name))
        real = next(running, {}).get("context_length")
    if not real:
        return Finding("ok", "window", f"{expected:,} tokens, which the server does not confirm")
    if real < expected:
        remedy = f"Set num_ctx = {real} in config.toml."
        return Finding(
            "broken", "window", f"Ollama gives {real:,} of {expected:,} tokens. {remedy}"
        )
    most = f"; the model allows {model.max_window:,}" if model.max_window else ""
    return Finding("ok", "window", f"{real:,} tokens as loaded{most}")


def _folder(topic: str, path: Path) -> Finding:
    nearest = next(folder for folder in (path, *path.parents) if os.path.lexists(folder))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        remedy = "Make it a writable folder, or set CTXCHAT_HOME to one."
        return Finding("broken", topic, f"{nearest} cannot be written to. {remedy}")
    free = shutil.disk_usage(nearest).free
    if free < LOW_DISK:
        text = f"{path} has only {byte_size(free)} free. Free some space."
        return Finding("broken" if free < LOW_DISK / 100 else "note", topic, text)
    return Finding("ok", topic, f"{path}, {byte_size(free)} free")
