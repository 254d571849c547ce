"""`ctxchat setup`: from a bare machine to a model that is ready to answer."""

import asyncio
import sys
from collections.abc import Callable, Coroutine
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeVar

import click

from ctxchat.backends.base import Backend, entry_for
from ctxchat.cli.common.options import backend_option, embed_model_option
from ctxchat.cli.common.output import say
from ctxchat.cli.common.progress import show_progress
from ctxchat.config.checks import checked
from ctxchat.config.file import load_config
from ctxchat.core.display import byte_size, visible
from ctxchat.core.errors import CtxchatError
from ctxchat.core.model import require_window
from ctxchat.core.paths import Paths
from ctxchat.core.progress import OnProgress
from ctxchat.core.settings import DEFAULT_WINDOW
from ctxchat.provision import models
from ctxchat.provision.errors import NoOllama, ProvisionError
from ctxchat.provision.models import embedder
from ctxchat.provision.models.choice import how_to_choose
from ctxchat.provision.models.names import local_path
from ctxchat.provision.server.connect import Connection, connect
from ctxchat.provision.server.install import INSTALLER_PAGE, PRIVATE_COPY_BYTES, install_ollama
from ctxchat.store.store import Store

T = TypeVar("T")


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Agree to every download, and take the defaults.")
@click.option("--model", "-m", help="An Ollama tag, hf:OWNER/REPO, or a GGUF file or model folder.")
@click.option("--host", help="Use this server. Nothing is then installed or started.")
@backend_option
@embed_model_option
def setup(
    yes: bool, model: str | None, host: str | None, backend: str | None, embed_model: str | None
) -> None:
    """Get Ollama and the models ready. It asks before each download."""
    checked({"embed_model": embed_model})
    paths = Paths.find()
    config = load_config(paths)
    wanted = model or config.settings.model
    # Questions are asked between runs of the loop, where Ctrl+C can interrupt them.
    with asyncio.Runner() as loop, ExitStack() as closing:
        store = loop.run(Store.open(paths.database))
        closing.callback(lambda: loop.run(store.close()))
        steps = _Steps(loop, paths, yes)
        connection = steps.connect(host or config.host, backend or config.backend)
        closing.callback(lambda: loop.run(connection.close()))
        server = connection.server
        say(f"{server.label} is running at {server.host.url}.")

        if server.manager is None:
            found = wanted or loop.run(models.choose_model(server, loop.run(store.memo("model"))))
            if not found:
                raise CtxchatError("No model is chosen.", loop.run(how_to_choose(server)))
            name = found
        elif wanted:
            name = steps.get_named(server, wanted)
        else:
            chosen = loop.run(models.choose_model(server, loop.run(store.memo("model"))))
            name = chosen or steps.get_offered(server)

        info = loop.run(server.describe(name))
        if not info.chats:
            click.echo(visible(f"{name} is ready. It cannot chat: use it with --embed-model."))
            return
        loop.run(store.set_memo("model", name))
        require_window(config.settings, info)
        if info.remote or not server.host.local:
            say(f"{name} does not run on this machine, so your chats with it leave it.")
        if warning := loop.run(
            models.memory_warning(server, info, config.settings.num_ctx or DEFAULT_WINDOW)
        ):
            say(warning)
        if repo := embedder.missing_embedder(embed_model or config.settings.embed_model):
            steps.get_embedder(repo, store, required=bool(embed_model))
        click.echo(visible(f"{name} is ready. Run `ctxchat` to chat."))


@dataclass(frozen=True)
class _Steps:
    loop: asyncio.Runner
    paths: Paths
    yes: bool

    def connect(self, host: str | None, backend: str | None) -> Connection:
        try:
            return self.loop.run(connect(self.paths, host, backend))
        except NoOllama:
            say(
                "Ollama, which runs the models, is not installed. ctxchat can keep a private "
                f"CPU-only copy in {self.paths.data}. To use a GPU, install it from "
                f"{INSTALLER_PAGE} instead."
            )
        self._consent(f"Ollama from conda-forge (about {byte_size(PRIVATE_COPY_BYTES)})")
        self._watch(lambda progress: install_ollama(self.paths, progress))
        return self.loop.run(connect(self.paths, host, backend))

    def get_named(self, server: Backend, spec: str) -> str:
        name = models.model_name(spec)
        if not local_path(spec) and not entry_for(name, self.loop.run(server.models())):
            known = {offer.spec: offer.size for offer in (*models.offers(), models.FALLBACK)}
            self._consent(f"{spec} ({byte_size(known[spec])})" if spec in known else spec)
        return self._get(server, spec)

    def get_offered(self, server: Backend) -> str:
        try:
            return self._get(server, self._pick("Gemma models for this machine", models.offers()))
        except models.RegistryUnreachable as error:
            say(str(error))
        return self._get(server, self._pick("Without that registry", [models.FALLBACK]))

    def get_embedder(self, repo: str, store: Store, *, required: bool) -> None:
        """Everything works without it, so a refusal or a failure is no error unless `required`."""
        say(embedder.PURPOSE)
        try:
            if not self.yes and _interactive():
                self.loop.run(store.set_memo(embedder.ASKED_MEMO, "yes"))
            self._consent(embedder.with_size(repo))
            self._watch(lambda progress: embedder.get_embedder(repo, progress))
        except ProvisionError as error:
            if required:
                raise
            say(f"{error}\nUntil then, recall matches by words alone.")

    def _pick(self, heading: str, offers: list[models.Offer]) -> str:
        default = f"{offers[0].spec} ({byte_size(offers[0].size)})"
        if self.yes:
            say(f"Getting {default}.")
            return offers[0].spec
        _need_terminal(default)
        say(f"{heading}:")
        numbered = {str(number): offer for number, offer in enumerate(offers, 1)}
        for number, offer in numbered.items():
            say(f"  {number}. {offer.spec}, {byte_size(offer.size)} to download: {offer.note}")
        question = "Which one? Give a number, or another model's name or path"
        while True:
            answer: str = click.prompt(question, default="1", err=True).strip()
            if answer in numbered:
                return numbered[answer].spec
            if answer.lower() in ("n", "no", "q"):
                raise CtxchatError(
                    "No model was downloaded. Run `ctxchat setup` when you want one."
                )
            if answer and not answer.isdigit() and answer.lower() not in ("y", "yes"):
                return answer

    def _consent(self, download: str) -> None:
        if self.yes:
            return
        _need_terminal(download)
        if not click.confirm(visible(f"Download {download}?"), default=True, err=True):
            raise ProvisionError(
                f"{download} was not downloaded. Run `ctxchat setup` to try again."
            )

    def _get(self, server: Backend, spec: str) -> str:
        return self._watch(lambda progress: models.get_model(server, spec, self.paths, progress))

    def _watch(self, work: Callable[[OnProgress], Coroutine[Any, Any, T]]) -> T:
        try:
            with show_progress() as progress:
                return self.loop.run(work(progress))
        except KeyboardInterrupt:
            raise CtxchatError("Stopped. Run the same command again to go on.") from None


def _interactive() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def _need_terminal(download: str) -> None:
    if not _interactive():
        raise ProvisionError(
            f"Setting up would download {download}, and there is no terminal to ask in. "
            "Run it again with --yes to agree."
        )
