"""From no Ollama, or no model, to a chat that works. Enter takes each default."""

import os
import sys
from typing import TYPE_CHECKING

from ctxchat.backends.errors import ModelMissing
from ctxchat.chat.connection import NoModel
from ctxchat.core.display import byte_size
from ctxchat.core.errors import CtxchatError
from ctxchat.provision import models
from ctxchat.provision.errors import NoOllama
from ctxchat.provision.server.install import INSTALLER_PAGE, PRIVATE_COPY_BYTES, install_ollama
from ctxchat.ui.dialogs.dialog import Ask, Choose, Option
from ctxchat.ui.dialogs.download import Download

if TYPE_CHECKING:
    from ctxchat.ui.screen import ChatScreen

SOLVABLE = (NoOllama, NoModel, ModelMissing)
_OTHER = "other"


def explained(problem: CtxchatError) -> str:
    """With the way out that suits the app."""
    if isinstance(problem, SOLVABLE):
        return f"{str(problem).partition('. ')[0]}. /setup takes you through it."
    return f"{problem} ctxchat keeps trying, and your chats can still be read."


async def offer(screen: "ChatScreen", problem: CtxchatError) -> None:
    if isinstance(problem, SOLVABLE) and not screen.setting_up:
        await setup(screen, "")


async def setup(screen: "ChatScreen", argument: str) -> None:
    screen.setting_up = True
    try:
        problem = await _problem(screen)
        if problem is None and not argument:
            screen.say(f"{screen.session.model.info.name} is ready. /model gets or picks another.")
        if isinstance(problem, NoOllama):
            if not await _get_ollama(screen):
                return
            problem = await _problem(screen)
        if argument or isinstance(problem, NoModel | ModelMissing):
            await get_model(screen, argument or screen.session.settings.model)
    finally:
        screen.setting_up = False


async def get_model(screen: "ChatScreen", named: str | None) -> None:
    """Ask which model to get, get it, and switch to it."""
    workspace = screen.workspace
    server = await workspace.server()
    installed = [
        c for c in await models.list_models(server, screen.session.settings.num_ctx) if c.chat
    ]
    offers = [o for o in models.offers() if all(o.spec != choice.name for choice in installed)]
    text = "Nothing is downloaded until you choose. These suit this machine's memory."
    options = [_offered(each) for each in offers]
    if named:
        known = {each.spec: each for each in (*offers, models.FALLBACK)}
        text = f"Ollama does not have {named}. Nothing is downloaded until you choose."
        first = _offered(known[named]) if named in known else Option(named, f"Get {named}")
        options = [first, *(option for option in options if option.value != named)]
    if screen.session.problem:
        ready = [Option(c.name, c.name, "installed") for c in installed if not c.remote][:3]
        options = [*options[:1], *ready, *options[1:]]
    while spec := await _choose(screen, text, options):
        got = await screen.ask(
            Download(
                f"Getting {spec}",
                lambda progress: models.get_model(server, spec or "", workspace.paths, progress),
            )
        )
        if isinstance(got, str):
            await screen.session.change(model=got)
            screen.say(f"{got} is ready.")
            return
        again = Option(spec, f"Go on with {spec}" if got is None else f"Try {spec} again")
        text = str(got or "The download is stopped. What has arrived is kept.")
        options = [again, *(option for option in options if option.value != spec)]
        if isinstance(got, models.RegistryUnreachable):
            text = f"Ollama's registry cannot be reached, so {spec} cannot be downloaded now."
            options = [_offered(models.FALLBACK), again]


async def _problem(screen: "ChatScreen") -> CtxchatError | None:
    try:
        await screen.session.prepare()
    except SOLVABLE as problem:
        screen.offered.add(type(problem))
        return problem
    return None


async def _get_ollama(screen: "ChatScreen") -> bool:
    paths = screen.workspace.paths
    text = (
        "ctxchat runs models on this machine with Ollama, which is not installed. A private copy "
        "needs no administrator and uses the CPU. The official installer can use a GPU too."
    )
    options = [
        Option(
            "private",
            "Get a private copy",
            f"about {byte_size(PRIVATE_COPY_BYTES)}, from conda-forge",
        ),
        Option("page", "Use the official installer", INSTALLER_PAGE),
    ]
    while (choice := await screen.ask(Choose("Ollama is needed", text, options))) == "private":
        got = await screen.ask(Download("Getting Ollama", lambda step: install_ollama(paths, step)))
        if got and not isinstance(got, CtxchatError):
            return True
        text = str(got or "The download is stopped.")
    if choice == "page":
        # Without a desktop, a text browser would take over the terminal.
        if sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
            screen.app.open_url(INSTALLER_PAGE)
        screen.say(f"Install Ollama from {INSTALLER_PAGE}. ctxchat will find it.", "warning")
    return False


async def _choose(screen: "ChatScreen", text: str, options: list[Option[str]]) -> str | None:
    other = Option(_OTHER, "Another…", "a tag, hf:OWNER/REPO or a local file")
    while (spec := await screen.ask(Choose("Get a model", text, [*options, other]))) == _OTHER:
        about = "An Ollama tag, hf:OWNER/REPO, or the path of a GGUF file or a model's folder."
        if spec := await screen.ask(Ask("Another model", about)):
            break
    return spec


def _offered(offer: models.Offer) -> Option[str]:
    label = offer.spec.rpartition("/")[2]
    return Option(offer.spec, label, f"{byte_size(offer.size):>8} · {offer.note}")
