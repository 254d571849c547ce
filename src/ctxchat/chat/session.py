"""An open chat, as a front uses it: what it would send, sending it, and stopping."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, TypeVar

from ctxchat.chat.background import BackgroundWork
from ctxchat.chat.conversation import Conversation
from ctxchat.chat.file_reader import reading_seconds
from ctxchat.chat.planner import ChatPlanner
from ctxchat.chat.setup import ChatSetup
from ctxchat.chat.sharing import SharedSource, Sharing
from ctxchat.chat.summaries import Summaries
from ctxchat.chat.tool_results import add_result, answer_calls, open_calls
from ctxchat.chat.tools import ChatTools
from ctxchat.chat.turn import Turn
from ctxchat.config.checks import checked, usable, with_changes
from ctxchat.config.file import Config
from ctxchat.context.input import ContextInput
from ctxchat.context.plan import Plan
from ctxchat.context.strategies import strategies
from ctxchat.core.display import counted
from ctxchat.core.errors import CtxchatError, StoreError
from ctxchat.core.limits import check_size
from ctxchat.core.log import tolerated
from ctxchat.core.records import Chat, Draft, Message
from ctxchat.core.settings import Settings
from ctxchat.models.connection import Model, ServerConnection
from ctxchat.models.embedders import Embedders
from ctxchat.models.events import Activity
from ctxchat.models.job import Job, Priority
from ctxchat.models.prompt_cache import Forecast
from ctxchat.models.scheduler import Interrupted, Scheduler
from ctxchat.planning.measuring import learn_about_tools, within_budget
from ctxchat.planning.planner import Cost
from ctxchat.tools.toolbox import Toolbox

T = TypeVar("T")

_SHAPES_SUMMARIES = ("model", "strategy", "num_ctx", "budget", "max_reply", "system", "tools")


class Session:
    def __init__(
        self,
        conversation: Conversation,
        connection: ServerConnection,
        embedders: Embedders,
        toolbox: Toolbox,
        scheduler: Scheduler,
        shared: SharedSource,
        config: Config,
        overrides: Mapping[str, Any],
    ) -> None:
        """`overrides` are settings for this session alone, and so is any summary they cause."""
        own = with_changes(config.settings, usable(conversation.chat.settings))
        one_off = {
            name: overrides[name]
            for name in _SHAPES_SUMMARIES
            if name in overrides and overrides[name] != getattr(own, name)
        }
        conversation.summary_versions.scope = json.dumps(one_off) if one_off else None
        self.conversation = conversation
        self._connection, self._scheduler = connection, scheduler
        self._setup = setup = ChatSetup(conversation, connection, config, overrides)
        unasked = scheduler.unscheduled_job(conversation)
        self.tools = ChatTools(conversation, toolbox, config.allow)
        self.sharing = Sharing(conversation, shared, connection, embedders)
        self.planner = planner = ChatPlanner(
            conversation, setup, self.sharing, embedders, self.tools, unasked
        )
        self.summaries = Summaries(conversation, setup, planner, scheduler)
        self.background = BackgroundWork(
            conversation, setup, planner, self.summaries, scheduler, config.delays
        )
        self.last_turn: Turn | None = None
        """The turn that is being sent, or that was sent last, however it ended."""

    @property
    def chat(self) -> Chat:
        return self.conversation.chat

    @property
    def settings(self) -> Settings:
        return self._setup.settings

    @property
    def model(self) -> Model:
        return self._setup.model

    @property
    def ready(self) -> bool:
        """The server and the model are known."""
        return self._setup.ready

    @property
    def moved(self) -> bool:
        """The server lacks the chat's own model, so `model` is another."""
        return self._setup.moved

    @property
    def problem(self) -> CtxchatError | None:
        return self._setup.problem

    @property
    def connection(self) -> ServerConnection:
        return self._connection

    @property
    def leaves_machine(self) -> bool:
        return self._connection.leaves_machine(self.model)

    @property
    def activity(self) -> Activity | None:
        return self.conversation.reporter.activity

    @property
    def replying(self) -> bool:
        return self._scheduler.is_running(self.conversation, Priority.SEND)

    @property
    def turn(self) -> Turn | None:
        """The turn under way, once its request is known."""
        return self.last_turn if self.replying else None

    @property
    def draft(self) -> Draft:
        return self.background.draft

    def so_far(self, message: Message) -> Message:
        """The message, with the text that has arrived if it is the reply under way."""
        live = self.turn and self.turn.message
        return live if live and live.id == message.id else message

    def typed(self, draft: Draft) -> None:
        self.background.typed(draft)

    async def prepare(self) -> None:
        """Find the server and the model, without sending any of the chat."""
        await self._setup.prepare(self._scheduler.unscheduled_job(self.conversation))

    async def change(self, /, **changes: Any) -> None:
        """Change the chat's settings. A reply under way keeps the old ones."""
        changes = checked(changes)
        if "strategy" in changes:
            self.summaries.folds_when_due = True
        await self.conversation.set_settings(changes)

    async def plan(
        self,
        draft: Draft,
        instead_of: int | None = None,
        settings: Settings | None = None,
        *,
        wait: bool = True,
    ) -> Plan:
        """What `send` would send now. `instead_of` is a message that the draft replaces.

        `wait` says whether to wait until the whole chat is indexed for recall.
        """
        check_size(draft.text)
        context = await self.planner.context(draft, instead_of, settings)
        job = self._scheduler.unscheduled_job(self.conversation)
        return await self.planner.plan(context, job, wait=wait)

    async def measured(self, plan: Plan) -> Plan:
        """The plan with the server's count, where that is needed and may be asked for unbidden."""
        if not (self.ready and self.model.measured):
            return plan
        job = self._scheduler.unscheduled_job(self.conversation)
        return await within_budget(plan, self.planner.model_of(plan.context), job)

    async def settled_plan(self, draft: Draft, instead_of: int | None = None) -> Plan:
        """The plan once the model is known, a due summary is stored and embeddings are made."""

        async def settle(job: Job) -> Plan:
            turn = await self.prepare_turn(job, draft, instead_of, self.settings, thorough=True)
            if not turn.summary:
                return turn.plan
            await self.conversation.add_summary(turn.summary)
            # The plan must hold the summary as stored. Vectors have had their time already.
            model = self.planner.model_of(turn.plan.context)
            context = await self.planner.context(draft, instead_of, self.settings, model)
            return await self.planner.measured_plan(context, job)

        return await self.run_user_job(settle)

    async def alternatives(self, plan: Plan) -> dict[str, Plan]:
        """What each strategy would send for the same draft. Only an embedding model may run."""
        return await self.planner.alternatives(plan)

    async def costs(self, plan: Plan, *, wait: bool = True) -> dict[str, Cost]:
        return await self.planner.costs(plan, wait=wait)

    async def forecast(self, plan: Plan) -> Forecast | None:
        """How much of the plan's prompt the server probably holds, and how long the rest takes."""
        if plan.excess or not self.ready:
            return None
        if reading := plan.unread:
            seconds = reading_seconds(plan.context, reading, self.model)
            return Forecast(0, reading.tokens, seconds, False, len(reading.parts))
        return await asyncio.to_thread(
            lambda: self._connection.forecast(self.model, plan.request, plan.prompt, plan.tokens)
        )

    async def send(
        self, draft: Draft, instead_of: int | None = None, *, shown: Plan | None = None, **once: Any
    ) -> Turn | None:
        """Run a turn to its end. `once` holds settings for this turn alone.

        `shown` is the plan that the user sees, which is sent as it is unless it is out of date.
        Returns `None` if the draft is blank, or `stop` came before there was a request.
        """
        if draft.blank:
            return None
        if self.replying:
            raise CtxchatError("A reply is still being written.", "Wait for it, or stop it.")
        settings, self.last_turn = with_changes(self.settings, once), None

        async def send(job: Job) -> None:
            await self.conversation.flush()
            turn = await self.prepare_turn(job, draft, instead_of, settings, shown=shown)
            self.last_turn = turn
            await turn.send()
            own = {} if self.moved else self.chat.settings
            if "model" not in {**own, **self._setup.overrides, **once}:
                with tolerated("storing the chat's model", StoreError):
                    await self.conversation.set_settings({"model": turn.plan.request.model})
            await self._take_further_steps(job, turn, settings)

        try:
            with suppress(Interrupted):
                await self._scheduler.run(self.conversation, Priority.SEND, send)
            return self.last_turn
        finally:
            self.summaries.folds_when_due = True
            self.conversation.reporter.changed()

    async def _take_further_steps(self, job: Job, turn: Turn, settings: Settings) -> None:
        """While the model calls tools: get their results, and ask it again."""
        conversation, question = self.conversation, turn.question
        for number in count(1):
            if not (question and turn.answer.tool_calls and turn.answer.state == "complete"):
                return
            if number >= settings.max_steps and self.tools.enabled:
                text = f"The turn stopped after {counted(number, 'step')}, which is its limit."
                conversation.reporter.notice(f"{text} --max-steps raises that.", "warning")
                return
            async with self._scheduler.standing_aside(job):
                if not await answer_calls(conversation, self.tools, settings.tools):
                    return
            draft = conversation.draft_of(question)
            turn = self.last_turn = await self.prepare_turn(job, draft, question.id, settings)
            await turn.send()

    async def type_result(self, text: str) -> Turn | None:
        """Answer the first call that has no result. After the last of those, the turn goes on."""
        await self.conversation.load()
        calls = open_calls(self.conversation)
        if self.replying or not calls:
            raise CtxchatError("No call is waiting for a typed result.")
        check_size(text)
        await add_result(self.conversation, calls[0], text)
        return None if calls[1:] else await self.regenerate()

    async def regenerate(self, message_id: int | None = None, **once: Any) -> Turn | None:
        """Answer again the turn that holds this message, or the last one. Old replies stay."""
        await self.conversation.flush()
        question = await self.conversation.question_for(message_id)
        if question is None:
            raise CtxchatError("There is no message to answer yet.")
        return await self.send(
            self.conversation.draft_of(question, message_id), question.id, **once
        )

    async def prepare_turn(
        self,
        job: Job,
        draft: Draft,
        instead_of: int | None,
        settings: Settings,
        *,
        shown: Plan | None = None,
        thorough: bool = False,
    ) -> Turn:
        check_size(draft.text)
        model = await self._setup.model_for(settings, job)
        await self.tools.start()
        await self.tools.check_model(model.info, await self._connection.server())
        # Without a job, the history is counted as it was for the panel. A send then gets the same
        # context, and can keep the plan that was shown.
        gather = partial(
            self.planner.context, draft, instead_of, settings, model, job if thorough else None
        )
        await self.conversation.reread_project()
        await self.sharing.available(afresh=True)
        context = await gather()
        if await self._approves_sharing(context, model):
            context = await gather()
        # A plan on show is kept, unless the template turns out to skip its calls or results.
        worth_learning = not shown or context.history.with_tools
        learned = worth_learning and await learn_about_tools(context, model, job)
        if learned and (not shown or model.counter.hides_tool_messages):
            context = await gather()
        replaced = self.planner.replaced_by(draft, instead_of)
        turn = Turn(self.conversation, self.planner, job, replaced)
        await turn.prepare(context, shown=shown, thorough=thorough)
        return turn

    async def _approves_sharing(self, context: ContextInput, model: Model) -> bool:
        """Ask the user, if something is withheld that the strategy would send."""
        if not await self.sharing.awaits_approval(context.settings, model):
            return False
        notes = (await self.planner.plan(context, wait=False)).selection.pins
        chats = strategies()[context.settings.strategy].recalls(context)
        return await self.sharing.ask(context.settings, model, notes=notes, chats=chats)

    async def run_user_job(self, work: Callable[[Job], Awaitable[T]]) -> T:
        """Run model work that the user asked for. A send or a stop raises `Interrupted`."""
        return await self._scheduler.run(self.conversation, Priority.USER, work)

    @property
    def has_finished_reply(self) -> bool:
        """Whether the last turn ended in a whole, stored reply that waits for no tool."""
        if self.last_turn is None or self.conversation.unsaved:
            return False
        answer = self.last_turn.answer
        return answer.state == "complete" and not answer.tool_calls

    def stop(self) -> bool:
        """Stop the reply, or else this chat's other work. Says whether there was any."""
        if self.replying:
            self._scheduler.stop(self.conversation, Priority.SEND)
            return True
        if not (self.activity or self._scheduler.is_running(self.conversation, Priority.USER)):
            return False
        self.summaries.folds_when_due = False
        self._scheduler.stop(self.conversation, Priority.USER)
        self.background.stop()
        return True

    async def wait(self) -> None:
        """Until the reply under way, if any, has ended."""
        await self._scheduler.wait(self.conversation, Priority.SEND)

    async def reveal(self, message_id: int) -> None:
        """Move to the branch that holds a message."""
        if self.replying and not self.conversation.on_branch(message_id):
            raise CtxchatError("Wait for the reply, or stop it, before moving to another branch.")
        await self.conversation.reveal(message_id)

    async def switch_version(self, message: Message, by: int) -> int:
        """Move to the next or previous version of a message. Returns that version's id."""
        versions = self.conversation.versions(message)
        other = versions[(versions.index(message.id) + by) % len(versions)]
        await self.reveal(other)
        return other
