"""`ctxchat.fit` and `ctxchat.afit`."""

import asyncio
import warnings
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypedDict, Unpack

from ctxchat.backends.kinds import wire_format
from ctxchat.backends.routes.objects import ClientObjects
from ctxchat.config.checks import with_changes
from ctxchat.config.file import BACKENDS, load_config
from ctxchat.config.schema import check
from ctxchat.context.strategies import plugin_faults
from ctxchat.core.errors import SettingError, UsageError
from ctxchat.core.paths import Paths
from ctxchat.core.records import Status
from ctxchat.core.request import Request
from ctxchat.core.settings import ThinkLevel
from ctxchat.fitting.fitter import Fitter, notices_into
from ctxchat.fitting.loop import LOOP


class FitWarning(UserWarning):
    """Something did not go as asked, such as a plugin that failed, but the result can be sent."""


@dataclass(frozen=True)
class Fitted:
    messages: list[Any]
    """A new list, in the shape given. A message kept as it was is the caller's own object."""
    options: dict[str, Any]
    """For Ollama's `options`: the caller's own, and the context limit that was fitted to."""
    tokens: int
    """What the server will count for `messages` and the tools."""
    exact: bool
    statuses: list[Status]
    """What became of each message given."""
    model: str
    window: int
    budget: int
    trimming: str
    """What was trimmed, in plain words."""
    why_estimated: str = ""
    notices: tuple[str, ...] = ()
    """Each is also issued as a `FitWarning`."""
    tools: list[Any] = field(default_factory=list)
    """The tools to pass, as the caller's own objects. With `choose_tools`, it may lack some."""


class FitSettings(TypedDict, total=False):
    """`None` is as if it were not given."""

    strategy: str | None
    budget: int | None
    tools: Iterable[Any] | None
    choose_tools: bool | None
    num_ctx: int | Literal["server"] | None
    max_reply: int | None
    last: int | None
    recall: bool | None
    options: Any
    think: bool | ThinkLevel | None
    keep_alive: str | float | None
    embed_model: str | None
    tokenizer: str | None
    host: str | None
    backend: Literal["ollama", "openai"] | None


def fit(
    messages: Iterable[Any], model: str | None = None, **settings: Unpack[FitSettings]
) -> Fitted:
    """Trim `messages` to fit the model's context limit. The last one is the draft.

    They may be dicts in Ollama's or OpenAI's shape, or those packages' own objects. Call it with
    the whole history on each turn: a conversation that comes again is recognized, and its summary
    reused. The model runs only once ever, to check its counts.

    Raises `DoesNotFit` if the draft passes the context limit, `UsageError` for a wrong call, and
    another `CtxchatError` if the server or the model is not there.
    """
    work = _start(messages, model, settings)
    try:
        return _warned(work.result())
    finally:
        work.cancel()


async def afit(
    messages: Iterable[Any], model: str | None = None, **settings: Unpack[FitSettings]
) -> Fitted:
    """`fit`, without blocking the caller's event loop."""
    return _warned(await asyncio.wrap_future(_start(messages, model, settings)))


def _start(messages: Iterable[Any], model: str | None, named: FitSettings) -> Future[Fitted]:
    for name in named.keys() - FitSettings.__annotations__.keys():
        advice = f"Use one of: {', '.join(FitSettings.__annotations__)}."
        raise SettingError(name, "is not a setting of fit.", advice)
    given: dict[str, Any] = {name: value for name, value in named.items() if value is not None}
    paths = Paths.find()
    config = load_config(paths)
    host, backend = given.pop("host", config.host), given.pop("backend", config.backend)
    check("host", str | None, host)
    check("backend", Literal[BACKENDS] | None, backend)
    config = replace(config, host=host, backend=backend)

    objects = ClientObjects(messages, given.pop("tools", ()), given.pop("options", {}))
    if not objects.messages:
        raise UsageError("There are no messages to fit.", "The last one is the draft.")
    if server_window := given.get("num_ctx") == "server":
        del given["num_ctx"]
    choose_tools = given.pop("choose_tools", False)
    check("choose_tools", bool, choose_tools)
    think = given.pop("think", None)
    check("think", bool | ThinkLevel | None, think)
    # The config's system prompt, sampling options and tools are those of our own chats.
    defaults = replace(config.settings, max_reply=None, keep_alive=None, options={})
    settings = with_changes(
        defaults, given | {"options": objects.options} | ({} if model is None else {"model": model})
    )
    client = objects.request(
        Request(
            wire_format(None),
            settings.model or "",
            max_reply=settings.max_reply,
            think=think,
            keep_alive=settings.keep_alive,
        )
    )

    async def work(fitter: Fitter) -> Fitted:
        notices = [*plugin_faults(), *config.warnings]
        done = await fitter.fit(
            client,
            settings,
            notices_into(notices),
            server_window=server_window,
            choose_tools=choose_tools,
        )
        sets_window = (await fitter.server()).loads_on_demand and not server_window
        window = done.limits.window if sets_window else 0
        return Fitted(
            messages=objects.like(done.request.client, done.request.origins),
            options=objects.options_with(window, settings.max_reply),
            tokens=done.count.tokens,
            exact=not done.count.why_estimated,
            statuses=list(done.request.statuses),
            model=done.model,
            window=done.limits.window,
            budget=done.limits.budget,
            trimming=done.sentence,
            why_estimated=done.count.why_estimated,
            notices=tuple(notices),
            tools=objects.kept_tools(done.request.client),
        )

    return LOOP.submit(paths, config, work)


def _warned(fitted: Fitted) -> Fitted:
    for notice in fitted.notices:
        warnings.warn(notice, FitWarning, stacklevel=3)
    return fitted
