"""Choosing among the models that a server has."""

from dataclasses import dataclass

from ctxchat.backends.base import Backend, ListedModel, entry_for, same_model
from ctxchat.backends.errors import BackendError, Unreachable
from ctxchat.core.display import byte_size
from ctxchat.core.model import ModelInfo
from ctxchat.core.settings import DEFAULT_WINDOW
from ctxchat.provision.models.catalog import offer_within
from ctxchat.provision.models.memory import machine_memory, memory_needed
from ctxchat.provision.models.names import model_name

MAX_QUICK_MODEL_BYTES = 4_000_000_000
"""A larger model may fit a laptop's memory and still take minutes to answer."""


@dataclass(frozen=True)
class ModelChoice:
    """An installed model, as the list of models shows it."""

    name: str
    size: int
    remote: bool
    """Whether it runs in a cloud or on another machine."""
    chat: bool
    """False for an embedding model."""
    architecture: str = ""
    max_window: int | None = None
    fits: bool | None = None
    """Whether it fits in memory. `None` if it runs elsewhere or its server chose it."""
    capabilities: frozenset[str] = frozenset()
    """Empty if the server does not say."""
    base: bool = False
    """It has no chat template, so it continues text and does not answer."""

    @property
    def tools(self) -> bool:
        return "tools" in self.capabilities

    @property
    def abilities(self) -> str:
        if self.base:
            return "base model: cannot chat"
        return "chats, uses tools" if self.tools else "chats"

    @property
    def caution(self) -> str:
        """What to know before choosing it, if anything."""
        if self.remote:
            return "↗ leaves this machine"
        return "! will not fit" if self.fits is False else ""


def name_on(server: Backend, spec: str) -> str:
    """The server's name for a model. A server that cannot import models may use a path."""
    return model_name(spec) if server.manager else spec.strip()


async def list_models(server: Backend, num_ctx: int) -> list[ModelChoice]:
    """The installed models by name. One that the server cannot describe is left out."""
    if server.manager is None:
        # Describing a model may load it there.
        remote = not server.host.local
        return [
            ModelChoice(entry.name, entry.size, remote=remote, chat=entry.chats)
            for entry in sorted(await server.models(), key=lambda entry: entry.name.lower())
        ]
    loaded = await server.loaded()
    room = _available_memory(loaded)
    names = sorted((entry.name for entry in await server.models()), key=str.lower)
    choices = []
    for name in names:
        try:
            model = await server.describe(name)
        except Unreachable:
            raise
        except BackendError:
            continue
        needed, remote = memory_needed(model, num_ctx), model.remote or not server.host.local
        choices.append(
            ModelChoice(
                name=name.removesuffix(":latest"),
                architecture=model.architecture,
                size=model.size,
                max_window=model.max_window,
                fits=None if remote else needed <= room or _is_loaded(model, num_ctx, loaded),
                remote=remote,
                chat=model.chats,
                capabilities=model.capabilities,
                base=model.lacks_template,
            )
        )
    return choices


async def choose_model(server: Backend, last_used: str | None) -> str | None:
    """The last used model, else a Gemma that fits. `None` means that one should be offered.

    Where the models are chosen at the server, its only chat model will do, or its only loaded one.
    """
    if last_used and entry_for(name := name_on(server, last_used), await server.models()):
        return name
    if server.manager is None:
        for entries in (await server.models(), await server.loaded()):
            if len(names := [entry.name for entry in entries if entry.chats]) == 1:
                return names[0]
        return None
    gemmas = [
        choice
        for choice in await list_models(server, DEFAULT_WINDOW)
        if choice.chat
        and choice.architecture.startswith("gemma")
        # A cloud model is never picked unasked. On a host that the user named, any other will do.
        and (choice.fits if server.host.local else "cloud" not in choice.name.partition(":")[2])
    ]
    return _best(gemmas).name if gemmas else None


async def how_to_choose(server: Backend) -> str:
    """The advice for when `choose_model` finds none."""
    if server.manager:
        return "Run `ctxchat setup` to get one, or name one with --model."
    if names := [entry.name for entry in await server.models() if entry.chats]:
        return f"Name one of the server's with --model: {', '.join(names[:10])}."
    return "The server has no chat model: load one there."


async def memory_warning(server: Backend, model: ModelInfo, num_ctx: int) -> str | None:
    """What to tell the user before loading a model that will not fit."""
    if model.remote or not server.host.local or server.manager is None:
        return None
    loaded = await server.loaded()
    needed, room = memory_needed(model, num_ctx), _available_memory(loaded)
    if needed <= room or _is_loaded(model, num_ctx, loaded):
        return None
    fitting = [
        choice for choice in await list_models(server, num_ctx) if choice.chat and choice.fits
    ]
    remedies = []
    if fitting:
        remedies.append(f"{_best(fitting).name} is installed and will fit.")
    elif (offer := offer_within(room)) and not same_model(offer.spec, model.name):
        remedies.append(f"{offer.spec} will fit: get it with `ctxchat setup --model {offer.spec}`.")
    if window := next((n for n in (8192, 4096, 2048) if memory_needed(model, n) <= room), None):
        remedies.append(f"It would fit with --num-ctx {window}.")
    return (
        f"{model.name} needs about {byte_size(needed)} of memory and {byte_size(room)} is free, "
        "so without a large GPU it will fail or take many minutes to answer. "
        + (" ".join(remedies) or "Close other programs, or name another machine with --host.")
    )


def _best(choices: list[ModelChoice]) -> ModelChoice:
    """The largest model that is still quick, or else the smallest. A base model comes last."""
    choices = [choice for choice in choices if not choice.base] or choices
    quick = [choice for choice in choices if choice.size <= MAX_QUICK_MODEL_BYTES]
    return max(quick, key=lambda c: c.size) if quick else min(choices, key=lambda c: c.size)


def _available_memory(loaded: list[ListedModel]) -> int:
    """The memory that a model could have. Ollama unloads others for it, so theirs is free."""
    memory = machine_memory()
    return min(memory.free + sum(entry.size for entry in loaded), memory.total)


def _is_loaded(model: ModelInfo, num_ctx: int, loaded: list[ListedModel]) -> bool:
    """Whether the model is loaded with a window this large, and so is known to fit."""
    window = min(num_ctx, model.max_window or num_ctx)
    return (entry := entry_for(model.name, loaded)) is not None and entry.window >= window
