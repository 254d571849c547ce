"""The fitter, which plans another program's request as it would a turn of our own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

from ctxchat.backends.base import Backend
from ctxchat.backends.default_window import DefaultWindows
from ctxchat.backends.errors import Unavailable
from ctxchat.backends.routes import ClientRequest, read_request
from ctxchat.backends.routes.mirror import wire_like
from ctxchat.backends.routes.writing import Edits, edited
from ctxchat.chat.connection import Model, ServerConnection
from ctxchat.chat.conversation import Conversation
from ctxchat.chat.events import Emit, Notice
from ctxchat.chat.planner import Planner
from ctxchat.chat.scheduler import Job, Priority, Scheduler
from ctxchat.chat.setup import ChatSetup
from ctxchat.chat.tool_counts import FAR_TOO_LARGE, learn_tools
from ctxchat.chat.turn import Turn
from ctxchat.config.file import Config
from ctxchat.context.plan import Plan, Status, with_quotations
from ctxchat.context.strategies import strategies
from ctxchat.context.wording import paragraphs
from ctxchat.core.display import one_line, some_of
from ctxchat.core.errors import CtxchatError, DoesNotFit
from ctxchat.core.limits import MIN_ROOM, check_size
from ctxchat.core.model import Limits, limits_for, request_for, require_window
from ctxchat.core.options import LOADING_OPTIONS
from ctxchat.core.paths import Paths
from ctxchat.core.request import Request
from ctxchat.core.settings import THINK_LEVELS, Settings, ThinkLevel
from ctxchat.fitting.counting import SPEAKERS, as_read, count
from ctxchat.fitting.histories import MOST_CHARACTERS, MOST_CONVERSATIONS, Histories, KnownHistory
from ctxchat.store.chats import new_chat
from ctxchat.store.store import Store

TRIMMING_SETTINGS = ("strategy", "budget", "last", "recall", "embed_model", "tokenizer")
"""Those that are ours to choose. The others are the request's own."""
MOST_ROUNDS = 4
NOTHING_TRIMMED = "nothing is trimmed: the request fits"


@dataclass(frozen=True)
class Fit:
    client: ClientRequest
    """The request to send. It is the very one given, if nothing had to change."""
    origins: Sequence[int | None]
    """For each item of its list, the index in the list given. `None` for a new one."""
    statuses: Sequence[Status]
    """For each message of the request given."""
    model: str
    limits: Limits
    tokens: int
    why_estimated: str
    sentence: str


class Fitter:
    """It stores nothing on disk but what it learns of a model's tokenizer and template."""

    def __init__(
        self, paths: Paths, config: Config, store: Store, conversations: int, characters: int
    ) -> None:
        self._config, self._store = config, store
        self._connection = ServerConnection(paths, config, store, paths.cache)
        self._scheduler = Scheduler(self._connection, background=False, after_job=lambda: None)
        forget = self._scheduler.permissions.forget
        self._histories = Histories(store, self._planner, forget, conversations, characters)
        self._default_windows = DefaultWindows()
        self._models: dict[object, tuple[Model, Model]] = {}
        """The connection's model, and its copy with a client's flags, whose counter learns on."""

    @classmethod
    async def open(
        cls,
        paths: Paths,
        config: Config,
        conversations: int = MOST_CONVERSATIONS,
        characters: int = MOST_CHARACTERS,
    ) -> Self:
        """The numbers limit what it remembers. It connects when it is first used."""
        return cls(paths, config, await Store.scratch(paths.database), conversations, characters)

    async def close(self) -> None:
        await self._connection.close()
        await self._store.close()

    async def server(self) -> Backend:
        return await self._connection.server()

    async def fit(
        self,
        client: ClientRequest,
        settings: Settings,
        emit: Emit,
        *,
        server_window: bool = False,
        only_if_needed: bool = False,
    ) -> Fit:
        """Raises `DoesNotFit` if not even the draft alone fits the window.

        The window is the request's own, else with `server_window` the one that the server gives
        it, else that of the settings. With `only_if_needed` the budget is by default all that the
        window allows, and a request within it is left alone, whatever the strategy.
        """
        settings = _settings_for(client, settings)
        unnamed = Conversation(self._store, new_chat(), emit, stored=False)
        run, messages = self._scheduler.run, client.request.messages
        if odd := {message.role for message in messages} - {*SPEAKERS, "system"}:
            roles = some_of([repr(one_line(role, 30)) for role in sorted(odd)], 3)
            text = f"Messages with an unknown role ({roles}) are always kept, like the system's."
            unnamed.reporter.notice(text, "warning")
        try:
            model, settings = await run(
                unnamed,
                Priority.SEND,
                lambda job: self._model_for(job, client, settings, server_window),
            )
            if only_if_needed:
                settings = _using_whole_window(settings, model)
            limits = limits_for(settings, model.info)
            has_draft = any(message.role == "user" for message in messages)
            if only_if_needed or not has_draft:
                whole = await run(
                    unnamed, Priority.SEND, lambda job: self._whole(job, client, settings, model)
                )
                if not has_draft or whole.tokens + _margin(whole, model) <= limits.budget:
                    return _checked(whole, model)
            spoken = [at for at, message in enumerate(messages) if message.role in SPEAKERS]
            scope = model.info.name, settings.strategy, limits
            async with self._histories.holding(
                scope, [messages[at] for at in spoken], emit
            ) as known:
                return await run(
                    known.conversation,
                    Priority.SEND,
                    lambda job: self._trimmed(job, known, client, spoken, settings, model),
                )
        except Unavailable:
            await self._connection.reset()
            raise
        finally:
            self._scheduler.permissions.forget(unnamed.chat.id)

    def _planner(self, conversation: Conversation) -> Planner:
        setup = ChatSetup(conversation, self._connection, self._config, {})
        return Planner(self._scheduler.alongside(conversation), setup, self._connection)

    async def _model_for(
        self, job: Job, client: ClientRequest, settings: Settings, server_window: bool
    ) -> tuple[Model, Settings]:
        """The model, with calls to it spelled so that they keep it loaded as the client has it."""
        connection, server = self._connection, await self.server()
        shared = await connection.chat_model(settings)
        if server.loads_on_demand and shared.info.thinks and client.request.think is None:
            settings = replace(settings, think=True)
            shared = await connection.chat_model(settings)
        info = replace(shared.info, wire=wire_like(client.request, server.wire))
        if server_window and not client.request.window and not info.fixed_window:
            window = await self._default_window(job, replace(shared, info=info), settings)
            settings = replace(settings, num_ctx=window)
        elif server_window and info.fixed_window and info.max_window:
            settings = replace(settings, num_ctx=None)
        require_window(settings, info)
        await job.load_counter(shared, request_for(settings, info))
        key = info.name, settings.thinking, settings.tokenizer, info.wire
        if key not in self._models or self._models[key][0] is not shared:
            self._models[key] = shared, replace(shared, info=info)
        return self._models[key][1], replace(settings, model=info.name)

    async def _default_window(self, job: Job, model: Model, settings: Settings) -> int | None:
        """The window of a request that names none."""
        server, name = await self.server(), model.info.name
        if model.info.remote:
            return model.info.max_window

        async def load() -> None:
            request = replace(request_for(settings, model.info), window=0, tools=())
            await job.call(model, settings.strategy).read(request.warm_up(""))

        if not (window := await self._default_windows.find(server, name, load)):
            raise CtxchatError(
                f"The server does not say which context limit it gives {name}.",
                "Name one in the request's options, or with --num-ctx.",
            )
        return window

    async def _whole(
        self, job: Job, client: ClientRequest, settings: Settings, model: Model
    ) -> Fit:
        limits = limits_for(settings, model.info)
        request = request_for(settings, model.info, as_read(client, await self.server()))
        near_budget = range(limits.budget // 2, FAR_TOO_LARGE * limits.budget)
        return Fit(
            client,
            range(client.length),
            ["sent"] * len(client.entries),
            model.info.name,
            limits,
            *await count(request, model, job, near_budget),
            NOTHING_TRIMMED,
        )

    async def _trimmed(
        self,
        job: Job,
        known: KnownHistory,
        client: ClientRequest,
        spoken: list[int],
        settings: Settings,
        model: Model,
    ) -> Fit:
        """`spoken` has the position in the request of each of the conversation's messages."""
        conversation, planner = known.conversation, known.planner
        stored = conversation.messages
        asked = max(at for at, message in enumerate(stored) if message.role == "user")
        question = stored[asked]
        check_size(question.content)
        draft = replace(question.as_draft, steps=stored[asked + 1 :])
        context = await planner.context(draft, question.id, settings, model, job)
        if await learn_tools(context, model, job):
            context = await planner.context(draft, question.id, settings, model, job)
        turn = await Turn.prepare(job, planner, model, context, question, thorough=True)
        if turn.summary:
            await known.add_summary(turn.summary)
        plan, server = turn.plan, await self.server()
        positions = {message.id: at for message, at in zip(stored, spoken, strict=True)}
        for _ in range(MOST_ROUNDS):
            fit = _rewritten(client, plan, positions, spoken[asked], server)
            if plan.excess and plan.tokens > 2 * plan.limits.window:
                break
            # A plan repairs roles and disarms control tokens, but kept messages go as they came.
            request = request_for(settings, model.info, as_read(fit.client, server))
            if not (plan.exact and _alike(request, plan.request)):
                tokens, why = await count(
                    request, model, job, range(FAR_TOO_LARGE * request.window)
                )
                fit = replace(fit, tokens=tokens, why_estimated=why)
            excess = fit.tokens + _margin(fit, model) - plan.limits.budget
            if excess <= 0 or plan.over_budget or not strategies()[plan.strategy].budgeted:
                break
            held_back = plan.context.held_back + excess + max(plan.limits.budget - plan.tokens, 0)
            plan = await planner.plan(replace(plan.context, held_back=held_back), job)
        _checked(fit, model)
        if plan.over_budget:
            text = (
                f"The system prompt, the tools and the last message are {fit.tokens:,} tokens, "
                f"and the budget is {plan.limits.budget:,}, so they are sent without any history."
            )
            conversation.reporter.notice(text, "warning")
        return fit


def _settings_for(client: ClientRequest, ours: Settings) -> Settings:
    """Our settings for trimming, and the request's own for all that decides its prompt."""
    request = client.request
    system = [message.content for message in request.messages if message.role not in SPEAKERS]
    definitions = ", ".join(tool.definition for tool in request.tools)
    return Settings(
        **{name: getattr(ours, name) for name in TRIMMING_SETTINGS},
        model=request.model or ours.model,
        num_ctx=request.window or ours.num_ctx,
        max_reply=request.max_reply,
        system=paragraphs(system) if system else None,
        think=bool(request.think),
        think_level=cast(ThinkLevel, request.think) if request.think in THINK_LEVELS else None,
        options={name: value for name, value in request.options if name in LOADING_OPTIONS},
        keep_alive=request.keep_alive,
        tools=f"[{definitions}]" if definitions else None,
    )


def _using_whole_window(settings: Settings, model: Model) -> Settings:
    window = limits_for(settings, model.info).window
    # Many programs name a reply limit far past any window, and do not mean to keep that room.
    if settings.max_reply and settings.max_reply > window // 2:
        settings = replace(settings, max_reply=None)
    reserve = limits_for(settings, model.info).reserve
    return replace(settings, budget=settings.budget or window - reserve)


def _rewritten(
    client: ClientRequest, plan: Plan, positions: dict[int, int], draft_at: int, server: Backend
) -> Fit:
    """The plan, applied to the client's own request. `positions` goes by a message's id."""
    statuses: list[Status] = ["sent"] * len(client.entries)
    for message_id, status in plan.statuses().items():
        statuses[positions[message_id]] = status
    prefix = with_quotations(plan.selection, "")
    edits = Edits(
        left_out={at for at, status in enumerate(statuses) if status not in ("sent", "shortened")},
        replaced={
            positions[message_id]: form.message.content
            for message_id, form in plan.short_forms.items()
            if form.message
        },
        prefixes={draft_at: prefix} if prefix else {},
        summary=plan.selection.summary,
        default_system=plan.context.model.system,
        reads_developer=not server.loads_on_demand,
    )
    origins: Sequence[int | None] = range(client.length)
    if edits.left_out or edits.replaced or prefix or edits.summary:
        sent, origins = edited(client, edits)
        client = read_request(client.route, sent)
    counted = plan.tokens, plan.why_estimated
    return Fit(client, origins, statuses, plan.request.model, plan.limits, *counted, plan.sentence)


def _alike(one: Request, other: Request) -> bool:
    return (one.messages, one.tools) == (other.messages, other.tools)


def _margin(fit: Fit, model: Model) -> int:
    return 0 if model.counter.served else model.counter.margin(fit.tokens)


def _checked(fit: Fit, model: Model) -> Fit:
    excess = fit.tokens + _margin(fit, model) + MIN_ROOM - fit.limits.window
    if excess <= 0:
        return fit
    raise DoesNotFit(
        f"The request is {'~' if fit.why_estimated else ''}{fit.tokens:,} tokens and the context "
        f"limit is {fit.limits.window:,}: {excess:,} too many to leave room for a reply.",
        "Use a larger context limit, a strategy that trims, "
        "or a shorter last message or system prompt.",
    )


def notices_into(found: list[str]) -> Emit:
    """A listener that keeps the text of each notice."""
    return lambda event: found.append(event.text) if isinstance(event, Notice) else None
