"""An open chat: its settings, its model, what it would send, and sending it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal

from ctxchat.chat.compactor import Compactor
from ctxchat.chat.connection import Model
from ctxchat.chat.conversation import Conversation
from ctxchat.chat.events import Activity, Busy, Changed, Notice
from ctxchat.chat.model_call import ModelCall
from ctxchat.chat.planner import Cost, Planner
from ctxchat.chat.prompt_cache import Forecast
from ctxchat.chat.readiness import Readiness
from ctxchat.chat.reply import Reply
from ctxchat.config.checks import with_changes
from ctxchat.context.input import ContextInput
from ctxchat.context.plan import Plan
from ctxchat.core.errors import CtxchatError, DoesNotFit, StoreError
from ctxchat.core.limits import check_size
from ctxchat.core.records import Chat, Draft, Message
from ctxchat.core.settings import Settings
from ctxchat.provision.models.names import model_name

if TYPE_CHECKING:
    from ctxchat.chat.workspace import Workspace

AFTER_REPLY_S = 0.2
AFTER_CHANGE_S = 1.5
"""Long enough that cycling through the strategies starts no work."""


class Session:
    def __init__(self, workspace: "Workspace", chat: Chat, *, stored: bool) -> None:
        self.workspace = workspace
        self.conversation = Conversation(
            workspace.store, chat, stored=stored, changed=self._on_change
        )
        self.planner = Planner(self.conversation, workspace.link)
        self.summaries = Compactor(self)
        self.overrides: Mapping[str, Any] = {}
        """Settings that hold for this process only."""
        self.readiness = Readiness(self)
        self.draft = Draft()
        """What the user is typing, so that background work prepares for the right request."""
        self.activity: Activity | None = None
        self.turn: Reply | None = None
        """The turn under way."""
        self.has_sent = False
        self._turn: asyncio.Task[Reply] | None = None

    @property
    def chat(self) -> Chat:
        return self.conversation.chat

    @property
    def settings(self) -> Settings:
        return with_changes(
            self.workspace.config.settings, {**self.chat.settings, **self.overrides}
        )

    @property
    def model(self) -> Model:
        return self.readiness.model

    @property
    def ready(self) -> bool:
        return self.readiness.ready

    @property
    def problem(self) -> CtxchatError | None:
        return self.readiness.problem

    @property
    def leaves_machine(self) -> bool:
        return self.readiness.leaves_machine

    async def prepare(self, *, insist: bool = False) -> None:
        await self.readiness.prepare(insist=insist)

    async def costs(self, plan: Plan) -> dict[str, Cost]:
        return await self.planner.costs(plan)

    @property
    def replying(self) -> bool:
        return self._turn is not None

    async def change(self, /, **changes: Any) -> None:
        """Change the chat's settings. A reply under way keeps the old ones."""
        with_changes(self.settings, changes)
        if "strategy" in changes:
            self.summaries.allowed = True
        try:
            await self.conversation.set_settings(changes)
        finally:
            self._on_change(True)

    def typed(self, draft: Draft) -> None:
        self.draft = draft
        self.nudge()

    async def context(
        self, draft: Draft, instead_of: int | None = None, settings: Settings | None = None
    ) -> ContextInput:
        return await self.planner.context(draft, settings or self.settings, self.model, instead_of)

    async def plan(
        self, draft: Draft, instead_of: int | None = None, settings: Settings | None = None
    ) -> Plan:
        """What `send` would send now. It never waits for the server.

        `instead_of` is a user message that the draft replaces, on a new branch.
        """
        check_size(draft.text)
        return await self.planner.plan(await self.context(draft, instead_of, settings))

    async def settled_plan(self, draft: Draft) -> Plan:
        """The plan once the model is known, a due summary is written and embeddings are made."""
        check_size(draft.text)
        await self.readiness.prepare(insist=True)
        try:
            context = await self.context(draft)
            # A draft that cannot be sent at all is no reason to run the model.
            if not (await self.planner.plan(context.under("stateless"))).excess:
                await self.summaries.fold_if_due(context)
                await self.embed()
        finally:
            self.show(None)
        return await self.plan(draft)

    async def forecast(self, plan: Plan) -> Forecast | None:
        """How much of the plan's prompt the server probably holds, and how long the rest takes."""
        if plan.excess or not self.readiness.ready:
            return None
        link, model = self.workspace.link, self.model
        return await asyncio.to_thread(
            lambda: link.forecast(model, plan.request, plan.prompt, plan.tokens)
        )

    async def send(
        self, draft: Draft, instead_of: int | None = None, *, shown: Plan | None = None, **once: Any
    ) -> Reply | None:
        """Run a turn to its end. `once` holds settings for this turn alone.

        Returns `None` if the draft is blank, or `stop` came before anything was stored.
        """
        if draft.blank:
            return None
        if self.replying:
            raise CtxchatError("A reply is still being written. Wait for it, or stop it with Esc.")
        check_size(draft.text)
        turn = self._turn = asyncio.create_task(self._run(draft, instead_of, once))
        try:
            return await turn
        except asyncio.CancelledError:
            if (own := asyncio.current_task()) and own.cancelling():
                raise
            return self.turn
        finally:
            self._turn = self.turn = None
            self.summaries.allowed = True
            self.show(None)
            self.workspace.emit(Changed(self.chat.id))
            self.workspace.background.restart(AFTER_REPLY_S)

    async def regenerate(self, message_id: int | None = None, **once: Any) -> Reply | None:
        """Answer again the turn that holds this message, or the last one. Old replies stay."""
        await self.conversation.load()
        messages = self.conversation.messages
        if message_id is not None:
            messages = messages[: self.conversation.index(message_id) + 1]
        question = next((m for m in reversed(messages) if m.role == "user"), None)
        if question is None:
            raise CtxchatError("There is no message to answer yet.")
        return await self.send(Draft(question.content, question.attachments), question.id, **once)

    def stop(self) -> bool:
        """Stop the reply, or else this chat's background work. Says whether there was any."""
        if self._turn:
            return bool(self._turn.cancelling()) or self._turn.cancel()
        if self.activity or self.workspace.background.on_errand:
            self.summaries.allowed = False
            self.workspace.background.stop()
        return self.activity is not None

    async def wait(self) -> None:
        """Until the reply under way, if any, has ended."""
        if self._turn:
            await asyncio.wait([self._turn])
            await asyncio.sleep(0)

    async def reveal(self, message_id: int) -> None:
        """Move to the branch that holds a message."""
        if self.replying and all(m.id != message_id for m in self.conversation.messages):
            raise CtxchatError("Wait for the reply, or stop it, before moving to another branch.")
        await self.conversation.reveal(message_id)
        self._on_change(True)

    async def step(self, message: Message, by: int) -> int:
        """Move to the next or previous version of a message. Returns that version's id."""
        versions = self.conversation.versions(message)
        other = versions[(versions.index(message.id) + by) % len(versions)]
        await self.reveal(other)
        return other

    async def embed(self) -> None:
        """Give every message a vector, if `recall` is to use them."""
        settings = self.settings
        if settings.strategy == "recall" and settings.embed_model and self.conversation.stored:
            server, name = await self.workspace.link.server(), model_name(settings.embed_model)
            while left := await self.planner.recaller.embed_some(self.chat.id, server, name):
                self.show(Activity("embedding", left))

    async def when_idle(self, work: Callable[[], Awaitable[None]]) -> None:
        """Run model work that the user asked for, after any reply. A send or a stop ends it."""
        await self.wait()

        async def job() -> None:
            await self.readiness.prepare(insist=True)
            await work()

        await self.workspace.background.errand(self, job)

    def caller(self, context: ContextInput, model: Model | None = None) -> ModelCall:
        link, calls = self.workspace.link, self.workspace.store.calls
        strategy = context.settings.strategy
        return ModelCall(link, model or self.model, strategy, calls, self.chat.id, self.show)

    def show(self, activity: Activity | None) -> None:
        if activity != self.activity:
            self.activity = activity
            self.workspace.emit(Busy(self.chat.id, activity))

    def notice(
        self, text: str, severity: Literal["information", "warning", "error"] = "information"
    ) -> None:
        self.workspace.emit(Notice(self.chat.id, text, severity))

    def nudge(self) -> None:
        if self is self.workspace.current:
            self.workspace.background.nudge()

    def _on_change(self, request_differs: bool) -> None:
        self.workspace.emit(Changed(self.chat.id))
        if request_differs and self is self.workspace.current and not self.replying:
            self.workspace.background.restart(AFTER_CHANGE_S)

    async def _run(self, draft: Draft, instead_of: int | None, once: Mapping[str, Any]) -> Reply:
        settings = with_changes(self.settings, once)
        await self.workspace.background.give_way()
        model = await self.readiness.model_for(settings)
        context = await self.planner.context(draft, settings, model, instead_of)
        plan = await self.planner.plan(context)
        if plan.excess:
            raise DoesNotFit(plan.refusal)
        full = plan if plan.strategy == "full" else await self.planner.plan(context.under("full"))
        await self.conversation.keep()
        reply = self.turn = Reply(self.conversation, plan, self.workspace.emit)
        replaced = self.planner.replaced_by(draft, instead_of)
        await reply.run(self.caller(context, model), replaced, full.tokens)
        self.has_sent = True
        await self._learn(reply, model, keep_model="model" not in {**self.overrides, **once})
        return reply

    async def _learn(self, reply: Reply, model: Model, *, keep_model: bool) -> None:
        usage = reply.answer.usage
        if usage.prompt_tokens is not None:
            was_exact = model.counter.exact
            model.counter = await asyncio.to_thread(
                model.counter.observe, reply.plan.request.messages, usage.prompt_tokens
            )
            if was_exact and not model.counter.exact:
                self.notice(f"Counts are estimates from now on: {model.counter.why}.", "warning")
        with suppress(StoreError):
            await self.workspace.link.remember(model)
            if keep_model and "model" not in self.chat.settings:
                await self.conversation.set_settings({"model": model.info.name})
