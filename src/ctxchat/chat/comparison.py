"""One draft answered under every strategy. The chat is untouched until an answer is kept."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ctxchat.backends.errors import BackendError, ModelMissing, NotOllama, Unreachable
from ctxchat.chat.fold import Fold
from ctxchat.chat.model_call import Answer, ModelCall
from ctxchat.chat.reply import Reply
from ctxchat.chat.session import Session
from ctxchat.context.input import ContextInput
from ctxchat.context.plan import Plan
from ctxchat.context.strategies import strategies
from ctxchat.context.strategies.compact import fold_due
from ctxchat.core.errors import CtxchatError, DoesNotFit
from ctxchat.core.limits import check_size
from ctxchat.core.records import Call, Draft, Summary, Usage
from ctxchat.store.chats import new_chat
from ctxchat.store.store import Store


@dataclass
class Attempt:
    strategies: list[str]
    """More than one if they would send the very same request."""
    plan: Plan
    summary: Summary | None = None
    """Written for this attempt, and stored only if it is kept."""
    answer: Answer = field(default_factory=Answer)
    cached: int = 0
    """About how many tokens the attempt before left in the cache, which flatters its time."""
    failure: str = ""

    @property
    def keepable(self) -> bool:
        return bool(self.answer.text) and self.answer.state != "streaming"


class Comparison:
    def __init__(self, session: Session, draft: Draft, instead_of: int | None) -> None:
        check_size(draft.text)
        self.session = session
        self.draft = draft
        self.attempts: list[Attempt] = []
        self._instead_of = instead_of
        self._full_tokens = 0

    async def run(self, changed: Callable[[], None]) -> None:
        """Cancel the task to stop. What has been answered by then can still be kept."""
        await self.session.when_idle(lambda: self._run(changed))

    async def keep(self, attempt: Attempt) -> None:
        """Store the draft and this answer as a turn, with the request that produced it."""
        session, plan = self.session, attempt.plan
        conversation, request = session.conversation, plan.request
        await conversation.keep()
        if attempt.summary:
            await conversation.add_summary(attempt.summary)
        reply = Reply(conversation, plan, session.workspace.emit)
        usage = replace(attempt.answer.usage, full_tokens=self._full_tokens)
        call = Call(
            0, "reply", request.path, request.model, plan.strategy, request.window, 0, usage
        )
        call = await conversation.store.calls.add(conversation.chat.id, call, request.body)
        reply.answer = replace(attempt.answer, usage=usage, call_id=call.id)
        await reply.ask(session.planner.replaced_by(self.draft, self._instead_of))
        await reply.begin()
        await reply.finish()

    async def _run(self, changed: Callable[[], None]) -> None:
        session, scratch = self.session, await Store.open(None)
        try:
            chat = await scratch.chats.add(new_chat())
            context = await session.context(self.draft, self._instead_of)
            caller = replace(session.caller(context), calls=scratch.calls, chat_id=chat.id)
            for name in strategies():
                await self._prepare(context.under(name), caller)
            changed()
            for attempt in self.attempts:
                if not attempt.failure:
                    await self._answer(attempt, caller, changed)
        finally:
            await scratch.close()

    async def _prepare(self, context: ContextInput, caller: ModelCall) -> None:
        name, summary = context.settings.strategy, None
        if name == "compact" and (target := await asyncio.to_thread(fold_due, context)):
            summary = await Fold(context, target, caller).write()
            history = await asyncio.to_thread(context.history.with_summary, summary)
            context = replace(context, history=history)
        plan = await self.session.planner.plan(context)
        if name == "full":
            self._full_tokens = plan.tokens
        for attempt in self.attempts:
            if attempt.plan.tokens == plan.tokens and attempt.plan.request == plan.request:
                attempt.strategies.append(name)
                if name == self.session.settings.strategy:
                    attempt.plan = plan
                return
        answer = Answer(Usage(plan.tokens, plan.exact))
        self.attempts.append(Attempt([name], plan, summary, answer, failure=plan.refusal))

    async def _answer(
        self, attempt: Attempt, caller: ModelCall, changed: Callable[[], None]
    ) -> None:
        async def on_text(text: str, thinking: str) -> None:
            changed()

        forecast = await self.session.forecast(attempt.plan)
        attempt.cached = forecast.cached if forecast else 0
        try:
            await caller.ask("reply", attempt.plan.request, attempt.answer, on_text)
        except CtxchatError as error:
            attempt.failure = str(error)
            lasting = isinstance(error, Unreachable | NotOllama | ModelMissing)
            if lasting or not isinstance(error, BackendError | DoesNotFit):
                raise
        finally:
            changed()
