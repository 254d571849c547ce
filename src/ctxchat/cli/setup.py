"""`ctxchat setup`: from a bare machine to a model that is ready to answer."""

import asyncio
import sys
from collections.abc import Callable, Coroutine, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeVar

import click

from ctxchat.backends.base import Backend, entry_for
from ctxchat.cli.common.options import backend_option, configured, embed_model_option
from ctxchat.cli.common.output import say
from ctxchat.cli.common.progress import show_progress
from ctxchat.core.display import byte_size, visible
from ctxchat.core.errors import CtxchatError
from ctxchat.core.model import require_window
from ctxchat.core.paths import Paths
from ctxchat.core.progress import OnProgress
from ctxchat.core.settings import DEFAULT_WINDOW
from ctxchat.core.streams import on_terminal
from ctxchat.provision.errors import NoOllama, ProvisionError, RegistryUnreachable
from ctxchat.provision.models import catalog, embedder
from ctxchat.provision.models.catalog import FALLBACK, Offer
from ctxchat.provision.models.choice import (
    choose_model,
    how_to_choose,
    memory_warning,
)
from ctxchat.provision.models.fetch import fetch_model
from ctxchat.provision.models.names import local_path, model_name
from ctxchat.provision.plan import plan_downloads
from ctxchat.provision.server.connect import Connection, connect
from ctxchat.provision.server.install import INSTALLER_PAGE, install_ollama
from ctxchat.store.store import Store

T = TypeVar("T")


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Agree to every download, and take the defaults.")
@click.option("--model", "-m", help="An Ollama tag, hf:OWNER/REPO, or a GGUF file or model folder.")
@click.option("--host", help="Use this server. Nothing is then installed or started.")
@backend_option
@embed_model_option
def setup(yes: bool, model: str | None, **flags: Any) -> None:
    """Get Ollama and the models ready. It lists the downloads, and asks once."""
    paths, config, given = configured(flags)
    settings = config.settings
    embedder_repo = embedder.missing_embedder(given.get("embed_model") or settings.embed_model)
    # The question is asked between runs of the loop, where Ctrl+C can interrupt it.
    with asyncio.Runner() as loop, ExitStack() as closing:
        store = loop.run(Store.open(paths.database))
        closing.callback(lambda: loop.run(store.close()))
        downloads = _Downloads(loop, paths, store, yes, model or settings.model, embedder_repo)
        connection = downloads.connect(config.host, config.backend)
        closing.callback(lambda: loop.run(connection.close()))
        server = connection.server
        say(f"{server.label} is running at {server.host.url}.")

        name = downloads.get_model(server)
        info = loop.run(server.describe(name))
        if not info.chats:
            click.echo(visible(f"{name} is ready. It cannot chat: use it with --embed-model."))
            return
        loop.run(store.set_memo("model", name))
        require_window(settings, info)
        if info.remote or not server.host.local:
            say(f"{name} does not run on this machine, so your chats with it leave it.")
        window = settings.num_ctx or DEFAULT_WINDOW
        if warning := loop.run(memory_warning(server, info, window)):
            say(warning)
        downloads.get_embedder(required="embed_model" in given)
        click.echo(visible(f"{name} is ready. Run `ctxchat` to chat."))


@dataclass
class _Downloads:
    """Gets what is missing. Before the first download, it lists them all and asks."""

    loop: asyncio.Runner
    paths: Paths
    store: Store
    yes: bool
    named: str | None
    """The model that the flag or the config names."""
    embedder_repo: str | None
    """The embedding model, if it is missing."""
    agreed: bool = False
    picked: str | None = None
    """The model that the user's answer put in place of the one offered."""

    def connect(self, host: str | None, backend: str | None) -> Connection:
        try:
            return self.loop.run(connect(self.paths, host, backend))
        except NoOllama:
            say(
                "Ollama is not installed. ctxchat can get a private copy from conda-forge, and "
                f"keep it in {self.paths.data}. To use a GPU, install it from "
                f"{INSTALLER_PAGE} instead."
            )
        offers = [] if self.named else catalog.offers()
        self._agree(self.named or offers[0].spec, offers, with_ollama=True)
        self._run(lambda progress: install_ollama(self.paths, progress))
        return self.loop.run(connect(self.paths, host, backend))

    def get_model(self, server: Backend) -> str:
        """Find the model to chat with, or get one, and return its name."""
        if spec := self.named:
            if server.manager is None:
                return spec
            is_listed = entry_for(model_name(spec), self.loop.run(server.models()))
            if not (is_listed or local_path(spec)):
                self._agree(spec)
            return self._fetch(server, spec)
        last_used = self.loop.run(self.store.memo("model"))
        if not self.picked and (name := self.loop.run(choose_model(server, last_used))):
            return name
        if server.manager is None:
            raise CtxchatError("No model is chosen.", self.loop.run(how_to_choose(server)))
        try:
            return self._get_offered(server, catalog.offers())
        except RegistryUnreachable as error:
            say(str(error))
        self.agreed, self.picked = False, None  # The fallback was not on the list.
        return self._get_offered(server, [FALLBACK])

    def get_embedder(self, *, required: bool) -> None:
        """Everything works without it, so a refusal or a failure is no error unless `required`."""
        if not (repo := self.embedder_repo):
            return
        try:
            if not self.yes and on_terminal(sys.stdin):
                self.loop.run(self.store.set_memo(embedder.ASKED_MEMO, "yes"))
            self._agree(None)
            self._run(lambda progress: embedder.get_embedder(repo, progress))
        except ProvisionError as error:
            if required:
                raise
            say(f"{error}\nUntil then, recall matches by words alone.")

    def _get_offered(self, server: Backend, offers: Sequence[Offer]) -> str:
        self._agree(offers[0].spec, offers)
        return self._fetch(server, self.picked or offers[0].spec)

    def _agree(
        self, model: str | None, offers: Sequence[Offer] = (), *, with_ollama: bool = False
    ) -> None:
        """List what is left to download, and raise unless the user agrees or has done so."""
        if self.agreed:
            return
        plan = plan_downloads(model, self.embedder_repo, with_ollama=with_ollama)
        say(f"ctxchat needs:\n{plan.listing}")
        if not self.yes:
            what = "all" if len(plan.sizes) > 1 else "it"
            self.picked = _ask(f"Download {what}, {plan.total}?", offers)
        self.agreed = True

    def _fetch(self, server: Backend, spec: str) -> str:
        return self._run(lambda progress: fetch_model(server, spec, self.paths, progress))

    def _run(self, download: Callable[[OnProgress], Coroutine[Any, Any, T]]) -> T:
        try:
            with show_progress() as progress:
                return self.loop.run(download(progress))
        except KeyboardInterrupt:
            raise CtxchatError("Stopped. Run the same command again to go on.") from None


def _ask(question: str, offers: Sequence[Offer]) -> str | None:
    """Raise unless the user agrees. With `offers`, the answer may be a model, which is returned."""
    if not on_terminal(sys.stdin):
        raise ProvisionError("There is no terminal to ask in.", "Run it again with --yes to agree.")
    numbered = {str(number): offer for number, offer in enumerate(offers, 1)}
    if offers:
        say("To choose the model, answer with a number, or with another model's name or path:")
    for number, offer in numbered.items():
        say(f"  {number}. {offer.spec}, {byte_size(offer.size)} to download: {offer.note}")
    while True:
        answer: str = click.prompt(f"{question} [Y/n]", "y", show_default=False, err=True).strip()
        if answer.lower() in ("", "y", "yes"):
            return None
        if answer.lower() in ("n", "no", "q"):
            raise ProvisionError(
                "Nothing on that list was downloaded.", "Run `ctxchat setup` when you want it."
            )
        if answer in numbered:
            return numbered[answer].spec
        if offers and not answer.isdigit():
            return answer
