"""`ctxchat doctor`: what works, what does not, and what to do about it."""

import asyncio
import os
import shutil
import sys
import textwrap
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import click

from ctxchat.backends.base import Backend, entry_for
from ctxchat.cli.common.options import backend_option, mcp_option, mcp_servers
from ctxchat.cli.common.output import say
from ctxchat.config.file import Config, load_config
from ctxchat.context.strategies import plugin_faults
from ctxchat.core.display import byte_size, counted, some_of, visible
from ctxchat.core.errors import CtxchatError
from ctxchat.core.model import ModelInfo, limits_for, request_for
from ctxchat.core.paths import Paths
from ctxchat.core.settings import DEFAULT_WINDOW, Settings
from ctxchat.embedder.files import NONE, chosen, folder_of, repository_for
from ctxchat.embedder.process import EmbedderFailed, EncoderProcess
from ctxchat.provision.models.choice import (
    choose_model,
    how_to_choose,
    list_models,
    memory_warning,
    name_on,
)
from ctxchat.provision.models.embedder import with_size
from ctxchat.provision.models.memory import machine_memory, memory_needed
from ctxchat.provision.models.tokenizer import tokenizer_finder
from ctxchat.provision.models.tool_callers import cannot_call_tools
from ctxchat.provision.server.connect import Connection, connect, server_folder
from ctxchat.store.store import Store
from ctxchat.tokens.load import load_counter
from ctxchat.tools.toolbox import Toolbox

LOW_DISK = 200_000_000
_INDENT = 22
_COLOURS = {"ok": "green", "note": "yellow", "broken": "red"}


@dataclass(frozen=True)
class Check:
    state: Literal["ok", "note", "broken"]
    topic: str
    text: str
    """What was found and, unless all is well, its remedy."""


@click.command()
@click.option("--model", "-m", help="Check this model instead of the one a new chat would use.")
@click.option("--host", help="Check this server.")
@backend_option
@mcp_option
def doctor(model: str | None, host: str | None, backend: str | None, mcp: Sequence[str]) -> None:
    """Check that everything works, and say how to fix what does not.

    It checks the server, the model, the database and each MCP server. It installs nothing itself.
    """
    if broken := asyncio.run(_report(_Checkup(Paths.find(), model, host, backend, mcp))):
        raise CtxchatError(f"Broken: {', '.join(broken)}. Each line above says what to do.")


async def _report(checkup: "_Checkup") -> list[str]:
    broken = []
    async for check in checkup.checks():
        state = click.style(f"{check.state:7}", fg=_COLOURS[check.state])
        text = ("\n" + " " * _INDENT).join(_lines(visible(check.text)))
        click.echo(f"{state}{visible(check.topic):14} {text}")
        if check.state == "broken":
            broken.append(check.topic)
    return broken


def _lines(text: str) -> Iterator[str]:
    """Wrapped on a terminal, at spaces only, so that a path can be copied whole."""
    width = max(shutil.get_terminal_size().columns - _INDENT, 20)
    for line in text.split("\n"):
        if sys.stdout.isatty():
            yield from textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False)
        else:
            yield line


class _Checkup:
    """A fault in one part does not keep the others from being checked."""

    def __init__(
        self,
        paths: Paths,
        model: str | None,
        host: str | None,
        backend: str | None,
        mcp: Sequence[str],
    ) -> None:
        self.mcp_files, self.has_tools = mcp, False
        self.paths, self.model, self.host, self.backend = paths, model, host, backend
        self.config = Config(host=os.environ.get("OLLAMA_HOST", "").strip() or None)
        self.last_used: str | None = None

    async def checks(self) -> AsyncIterator[Check]:
        yield self._config()
        for warning in (*plugin_faults(), *self.config.warnings):
            yield Check("note", "strategy", warning)
        yield _folder("data", self.paths.data)
        yield _folder("cache", self.paths.cache)
        yield Check("ok", "log", f"{self.paths.log_file} (errors, and never chat text)")
        yield await self._database()
        yield await asyncio.to_thread(_embedder, chosen(self.config.settings.embed_model))
        for check in await self._mcp():
            yield check
        try:
            host, backend = self.host or self.config.host, self.backend or self.config.backend
            connection = await connect(self.paths, host, backend)
        except CtxchatError as error:
            yield Check("broken", "server", str(error))
            return
        try:
            yield self._server(connection)
            async for check in self._model(connection.server):
                yield check
        except CtxchatError as error:
            yield Check("broken", "model", str(error))
        finally:
            await connection.close()

    def _config(self) -> Check:
        file = self.paths.config_file
        try:
            self.config = load_config(self.paths)
        except CtxchatError as error:
            return Check("broken", "config", str(error))
        absent = "" if os.path.lexists(file) else " (absent, so the defaults hold)"
        return Check("ok", "config", f"{file}{absent}")

    async def _database(self) -> Check:
        path = self.paths.database
        if not os.path.lexists(path):
            return Check("ok", "database", f"{path} (made with the first chat)")
        try:
            async with await Store.open(path) as store:
                faults, self.last_used = await store.check(), await store.memo("model")
        except CtxchatError as error:
            return Check("broken", "database", str(error))
        if faults:
            remedy = "Copy the file, save what you can with `ctxchat export`, then move it away."
            return Check("broken", "database", f"{path} is damaged: {faults[0]}\n{remedy}")
        if not os.access(path, os.W_OK):
            return Check("broken", "database", f"{path} is read-only. Make it writable.")
        return Check("ok", "database", f"{path}, {byte_size(path.stat().st_size)}, healthy")

    async def _mcp(self) -> list[Check]:
        """Start each server and list its tools. None of them is run."""
        try:
            toolbox = Toolbox(mcp_servers(self.config, self.mcp_files))
        except CtxchatError as error:
            return [Check("broken", "mcp", str(error))]
        try:
            await toolbox.start()
        finally:
            await toolbox.close()
        self.has_tools, checks = bool(toolbox.tools), []
        for name in toolbox.servers:
            tools = [tool.own_name for tool in toolbox.tools if tool.server == name]
            if problem := toolbox.problems.get(name):
                remedy = "Correct its entry, or mark it as disabled."
                checks.append(Check("broken", f"mcp {name}", f"{problem}\n{remedy}"))
            elif tools:
                text = f"{counted(len(tools), 'tool')}: {some_of(tools, 4)}"
                checks.append(Check("ok", f"mcp {name}", text))
            else:
                checks.append(Check("note", f"mcp {name}", "It answers, but has no tools."))
        return checks

    def _server(self, connection: Connection) -> Check:
        host = connection.server.host
        text = f"{connection.server.label} at {host.url}"
        if credentials := host.credentials:
            variable = credentials.variable
            text += f", with the key in {variable}" if variable else ", with a password"
        if not host.local:
            remedy = "To keep them here, drop --host, OLLAMA_HOST and the config's host."
            if credentials and host.url.startswith("http:"):
                remedy += "\nOver http://, the credentials travel unencrypted. Use https://."
            return Check("note", "server", f"{text}, so chats leave this machine.\n{remedy}")
        if connection.managed:
            text += f", started by ctxchat\nIts log is {server_folder(self.paths).log}"
        return Check("ok", "server", text)

    async def _model(self, server: Backend) -> AsyncIterator[Check]:
        settings = self.config.settings
        wanted, window = self.model or settings.model, settings.num_ctx or DEFAULT_WINDOW
        name = name_on(server, wanted) if wanted else await choose_model(server, self.last_used)
        if name is None and server.manager is None:
            yield Check("broken", "model", f"None is chosen. {await how_to_choose(server)}")
            return
        if name is None:
            others = [choice.name for choice in await list_models(server, window) if choice.chat]
            text = "None was used before, and no installed Gemma fits in the free memory.\n"
            text += "Run `ctxchat setup` to get one"
            text += f", or name one with --model: {', '.join(others)}." if others else "."
            yield Check("broken", "model", text)
            return
        model = await server.describe(name)
        if not model.chats:
            yield Check("broken", "model", f"{name} cannot chat. Name a chat model with --model.")
            return
        for check in _traits(model):
            yield check
        if self.has_tools and not model.takes_tools:
            yield Check("note", "tools", await cannot_call_tools(server, model))
        if warning := await memory_warning(server, model, window):
            # The remaining checks would load it.
            yield Check("broken", "memory", warning)
            return
        if server.manager and server.host.local and not model.remote:
            memory, needed = machine_memory(), memory_needed(model, window)
            yield Check(
                "ok",
                "memory",
                f"the model needs about {byte_size(needed)}; "
                f"{byte_size(memory.free)} of {byte_size(memory.total)} is free",
            )
        if model.fixed_window:
            yield _fixed_window(model, settings)
        else:
            say("Loading the model to check its context limit and counts...")
            yield await _window(server, model, settings)
        request = request_for(settings, model)
        find = tokenizer_finder(settings.tokenizer, self.paths)
        counter = await load_counter(server, model, request, self.paths.cache, find)
        if counter.exact:
            source = "server's tokenizer" if server.can_tokenize else "model's own vocabulary"
            yield Check("ok", "counts", f"exact, from the {source} and template")
        else:
            remedy = "They are marked ~ and leave a margin."
            yield Check("note", "counts", f"estimated, because {counter.why}.\n{remedy}")


def _embedder(setting: str) -> Check:
    if setting == NONE:
        return Check("ok", "embedder", "none, so recall matches by words alone")
    if not (repo := repository_for(setting)):
        return Check("ok", "embedder", f"{setting}, which is left to the server")
    if not (folder := folder_of(repo)):
        text = f"{with_size(repo)} is not downloaded, so recall matches by words alone."
        return Check("note", "embedder", f"{text}\nRun `ctxchat setup` to get it.")
    try:
        with closing(EncoderProcess(folder)) as process:
            process.encode(["A test."])
    except EmbedderFailed as error:
        remedy = f"Name another with embed_model, or delete {folder} and run `ctxchat setup`."
        return Check("broken", "embedder", f"{error}\n{remedy}")
    return Check("ok", "embedder", f"{repo}, in {folder}")


def _traits(model: ModelInfo) -> Iterator[Check]:
    if model.remote:
        remedy = "Choose a local model to keep them here."
        yield Check("note", "model", f"{model.name} runs in the cloud, as do its chats. {remedy}")
    else:
        known = model.name, model.architecture, byte_size(model.size) if model.size else ""
        yield Check("ok", "model", ", ".join(filter(None, known)))
    if model.lacks_template:
        text = "The model has no chat template, so it cannot tell who said what."
        yield Check("note", "template", f"{text} Use an instruct model, or add a TEMPLATE.")


def _fixed_window(model: ModelInfo, settings: Settings) -> Check:
    window = limits_for(settings, model).window
    if model.max_window:
        return Check(
            "ok", "context limit", f"{window:,} tokens; the server has {model.max_window:,}"
        )
    if settings.num_ctx:
        return Check("ok", "context limit", f"{window:,} tokens, which the server does not confirm")
    remedy = "Set num_ctx in config.toml, or pass --num-ctx, to the size that it was loaded with."
    return Check("note", "context limit", f"The server does not say. {remedy}")


async def _window(server: Backend, model: ModelInfo, settings: Settings) -> Check:
    """Ollama shrinks a window without notice, and only a loaded model shows the real one."""
    expected, real = limits_for(settings, model).window, None
    if not model.remote:
        await server.usage_of(request_for(settings, model).warm_up(""))
        real = (entry := entry_for(model.name, await server.loaded())) and entry.window
    if not real:
        return Check(
            "ok", "context limit", f"{expected:,} tokens, which the server does not confirm"
        )
    if real < expected:
        remedy = f"Set num_ctx = {real} in config.toml."
        return Check(
            "broken", "context limit", f"Ollama gives {real:,} of {expected:,} tokens. {remedy}"
        )
    most = f"; the model allows {model.max_window:,}" if model.max_window else ""
    return Check("ok", "context limit", f"{real:,} tokens as loaded{most}")


def _folder(topic: str, path: Path) -> Check:
    nearest = next(folder for folder in (path, *path.parents) if os.path.lexists(folder))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        remedy = "Make it a writable folder, or set CTXCHAT_HOME to one."
        return Check("broken", topic, f"{nearest} cannot be written to. {remedy}")
    free = shutil.disk_usage(nearest).free
    if free < LOW_DISK:
        text = f"{path} has only {byte_size(free)} free. Free some space."
        return Check("broken" if free < LOW_DISK / 100 else "note", topic, text)
    return Check("ok", topic, f"{path}, {byte_size(free)} free")
