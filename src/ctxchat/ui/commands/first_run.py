"""From no Ollama, or no model, to a chat that works. Enter takes each default."""

import asyncio
from functools import partial

from ctxchat.backends.base import Backend, same_model
from ctxchat.backends.errors import ModelMissing
from ctxchat.core.display import byte_size
from ctxchat.core.errors import CtxchatError, StoreError
from ctxchat.core.log import tolerated
from ctxchat.core.records import Draft
from ctxchat.core.settings import DEFAULT_WINDOW
from ctxchat.models.connection import NoModel
from ctxchat.planning.matching import will_search_history
from ctxchat.provision.errors import NoOllama, RegistryUnreachable
from ctxchat.provision.models import catalog, embedder
from ctxchat.provision.models.catalog import FALLBACK, Offer
from ctxchat.provision.models.choice import list_models
from ctxchat.provision.models.fetch import fetch_model
from ctxchat.provision.plan import plan_downloads
from ctxchat.provision.server.install import INSTALLER_PAGE, PRIVATE_COPY_BYTES, install_ollama
from ctxchat.ui.browser import open_in_browser
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.dialogs.dialog import Ask, Choose
from ctxchat.ui.dialogs.download import Download
from ctxchat.ui.widgets.options import Option

SOLVABLE = (NoOllama, NoModel, ModelMissing)
_OTHER = "other"


def follow_problem(ui: ChatUI) -> None:
    """Show what keeps the chat from working, and offer setup once for each kind of problem."""
    problem, text = ui.session.problem, ""
    if isinstance(problem, SOLVABLE):
        text = f"{problem.problem} /setup takes you through it."
    elif problem:
        text = f"{problem} ctxchat keeps trying, and your chats can still be read."
    ui.notice.set_problem(text)
    if problem and ui.screen.is_active and type(problem) not in ui.setup_offered:
        ui.setup_offered.add(type(problem))
        ui.spawn(offer(ui, problem), "/setup")


async def offer(ui: ChatUI, problem: CtxchatError) -> None:
    if isinstance(problem, SOLVABLE) and not ui.setting_up:
        await setup(ui, "")


async def setup(ui: ChatUI, argument: str) -> None:
    ui.setting_up = True
    try:
        problem = await _problem(ui)
        if problem is None and not argument:
            ui.say(f"{ui.session.model.info.name} is ready. /model gets or picks another.")
        is_new_user = not await ui.workspace.store.chats.recent(1)
        named, agreed = argument or ui.session.settings.model, False
        if problem and is_new_user and not argument:
            model = named or catalog.offers()[0].spec
            if (answer := await _offer_plan(ui, problem, model)) is None:
                return
            named, agreed = (model, True) if answer else (named, False)
        if isinstance(problem, NoOllama):
            if not await _get_ollama(ui, agreed=agreed):
                return
            problem = await _problem(ui)
        if argument or isinstance(problem, NoModel | ModelMissing):
            await get_model(ui, named, agreed=agreed)
        wants_all = not argument and (problem is None or is_new_user)
        if wants_all and await _problem(ui) is None and (repo := await _missing_embedder(ui)):
            await _get_embedder(ui, repo, agreed=agreed)
    finally:
        ui.setting_up = False


async def _offer_plan(ui: ChatUI, problem: CtxchatError, model: str) -> bool | None:
    """Offer every download at once. `False` means one at a time, and `None` means none."""
    server = None if isinstance(problem, NoOllama) else await ui.workspace.server()
    if server and (server.manager is None or await server.models()):
        return False
    plan = plan_downloads(model, await _missing_embedder(ui), with_ollama=server is None)
    if len(plan.sizes) < 2:
        return False
    other = "another model" if server else "another model, or Ollama for a GPU"
    options = [Option(True, "Download all", plan.total), Option(False, "Choose each one", other)]
    text = f"Nothing is downloaded until you choose. ctxchat needs:\n\n{plan.listing}"
    return await ui.ask(Choose("Set up ctxchat", text, options))


async def choose_first_model(ui: ChatUI) -> None:
    """On a first run with several models installed, ask which to use. Esc keeps our guess."""
    session = ui.session
    if ui.has_used_a_model or ui.setting_up or session.settings.model:
        return
    options = await _installed(ui, await ui.workspace.server())
    options.sort(key=lambda option: not same_model(option.value, session.model.info.name))
    if len(options) > 1 and not ui.busy:
        text = f"These are installed. {ui.keymap.label('model')} changes the model later."
        if name := await ui.ask(Choose("Choose a model", text, options)):
            await session.change(model=name)


async def _installed(ui: ChatUI, server: Backend) -> list[Option[str]]:
    """The installed models that write text, with what each can do. The usable ones come first."""
    listed = await list_models(server, ui.session.settings.num_ctx or DEFAULT_WINDOW)
    listed.sort(key=lambda model: (model.base, model.remote, model.fits is False))
    return [
        Option(m.name, m.name, f"installed · {m.abilities}", aside=m.caution, warns=True)
        for m in listed
        if m.chat
    ]


async def offer_embedder(ui: ChatUI) -> None:
    """Ask once, when a chat first has passages to search and no keys are meant for the draft."""
    session = ui.session
    if ui.embedder_considered or not session.ready or _is_occupied(ui):
        return
    if not await asyncio.to_thread(will_search_history, await session.planner.context(Draft())):
        return
    was_asked = await ui.workspace.store.memo(embedder.ASKED_MEMO)
    repo = None if was_asked else await _missing_embedder(ui)
    if not _is_occupied(ui):
        ui.embedder_considered = True
        if repo:
            ui.spawn(_get_embedder(ui, repo), "/setup")


def _is_occupied(ui: ChatUI) -> bool:
    return ui.busy or ui.setting_up or bool(ui.composer.text) or not ui.screen.is_active


async def _missing_embedder(ui: ChatUI) -> str | None:
    return await asyncio.to_thread(embedder.missing_embedder, ui.session.settings.embed_model)


async def _get_embedder(ui: ChatUI, repo: str, *, agreed: bool = False) -> None:
    options = [
        Option(True, "Download it", "from Hugging Face"),
        Option(False, "Match by words alone", "/setup gets it later"),
    ]
    text = f"{embedder.PURPOSE}\n\n{embedder.with_size(repo)}"
    question = Choose("Recall by meaning", text, options)
    agreed = agreed or bool(await ui.ask(question))
    with tolerated("remembering the answer", StoreError):
        await ui.workspace.store.set_memo(embedder.ASKED_MEMO, "yes")
    if not agreed:
        return
    got = await ui.ask(Download(f"Getting {repo}", partial(embedder.get_embedder, repo)))
    if got is None or isinstance(got, CtxchatError):
        cause = got or "The download is stopped."
        ui.say(f"Recall matches by words alone, and /setup tries again. {cause}", "warning")
    else:
        ui.say("The embedding model is ready.")
        ui.session.conversation.reporter.changed(next_request=True)


async def get_model(ui: ChatUI, named: str | None, *, agreed: bool = False) -> None:
    """Ask which model to get unless `named` is `agreed`, get it, and switch to it."""
    workspace = ui.workspace
    server = await workspace.server()
    if server.manager is None:
        await _pick_served(ui, server, named)
        return
    installed = await _installed(ui, server)
    offers = [o for o in catalog.offers() if all(o.spec != each.value for each in installed)]
    text = "Nothing is downloaded until you choose. These suit this machine's memory."
    options = [_offered(each) for each in offers]
    if named:
        known = {each.spec: each for each in (*offers, FALLBACK)}
        text = f"Ollama does not have {named}. Nothing is downloaded until you choose."
        first = _offered(known[named]) if named in known else Option(named, f"Get {named}")
        options = [first, *(option for option in options if option.value != named)]
    if ui.session.problem:
        usable = [option for option in installed if not option.aside]
        options = [*options[:1], *usable, *options[1:]] if named else [*usable, *options]
    while spec := named if agreed else await _choose(ui, text, options):
        agreed = False
        fetch = partial(fetch_model, server, spec, workspace.paths)
        got = await ui.ask(Download(f"Getting {spec}", fetch))
        if isinstance(got, str):
            await ui.session.change(model=got)
            ui.say(f"{got} is ready.")
            return
        again = Option(spec, f"Go on with {spec}" if got is None else f"Try {spec} again")
        text = str(got or "The download is stopped. What has arrived is kept.")
        options = [again, *(option for option in options if option.value != spec)]
        if isinstance(got, RegistryUnreachable):
            text = f"Ollama's registry cannot be reached, so {spec} cannot be downloaded now."
            options = [_offered(FALLBACK), again]


async def _pick_served(ui: ChatUI, server: Backend, named: str | None) -> None:
    """Such a server's models are chosen where it is started, so none can be downloaded."""
    names = [entry.name for entry in await server.models() if entry.chats]
    if not names:
        raise CtxchatError("The server has no chat model.", "Load one there.")
    if named not in names:
        text = f"The server does not serve {named}. It has these." if named else "It serves these."
        named = await ui.ask(Choose("Choose a model", text, [Option(n, n) for n in names]))
    if named:
        await ui.session.change(model=named)


async def _problem(ui: ChatUI) -> CtxchatError | None:
    try:
        await ui.session.prepare()
    except SOLVABLE as problem:
        ui.setup_offered.add(type(problem))
        return problem
    return None


async def _get_ollama(ui: ChatUI, *, agreed: bool) -> bool:
    paths = ui.workspace.paths
    text = (
        "ctxchat runs models on this machine with Ollama, which is not installed. A private copy "
        "needs no administrator and uses the CPU. The official installer can use a GPU too."
    )
    size = byte_size(PRIVATE_COPY_BYTES)
    options = [
        Option("private", "Get a private copy", f"about {size}, from conda-forge"),
        Option("page", "Use the official installer", INSTALLER_PAGE),
    ]
    question = Choose("Ollama is needed", text, options)
    choice = "private" if agreed else await ui.ask(question)
    while choice == "private":
        got = await ui.ask(Download("Getting Ollama", partial(install_ollama, paths)))
        if got and not isinstance(got, CtxchatError):
            return True
        text = str(got or "The download is stopped.")
        choice = await ui.ask(Choose("Ollama is needed", text, options))
    if choice == "page":
        ui.say(f"Install Ollama from {INSTALLER_PAGE}. ctxchat will find it.", "warning")
        await open_in_browser(INSTALLER_PAGE)
    return False


async def _choose(ui: ChatUI, text: str, options: list[Option[str]]) -> str | None:
    other = Option(_OTHER, "Another…", "a tag, hf:OWNER/REPO or a local file")
    while (spec := await ui.ask(Choose("Get a model", text, [*options, other]))) == _OTHER:
        about = "An Ollama tag, hf:OWNER/REPO, or the path of a GGUF file or a model's folder."
        if spec := await ui.ask(Ask("Another model", about)):
            break
    return spec


def _offered(offer: Offer) -> Option[str]:
    label = offer.spec.rpartition("/")[2]
    return Option(offer.spec, label, f"{byte_size(offer.size):>8} · {offer.note}")
