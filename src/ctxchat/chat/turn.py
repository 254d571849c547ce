"""The one turn, from a draft to a stored reply. The app, `ask`, F8 and `compare` all run it."""

import asyncio
from collections.abc import Coroutine
from dataclasses import replace
from typing import Any

from ctxchat.chat.connection import Model
from ctxchat.chat.model_call import Answer, OnText
from ctxchat.chat.planner import Planner, repeats
from ctxchat.chat.scheduler import Job
from ctxchat.chat.served_counts import recounted
from ctxchat.chat.summary_writer import SummaryWriter
from ctxchat.chat.tool_counts import rendered_plan
from ctxchat.context.input import ContextInput
from ctxchat.context.plan import Plan
from ctxchat.context.strategies import FULL, STATELESS, strategies
from ctxchat.core.errors import DoesNotFit, StoreError
from ctxchat.core.log import tolerated
from ctxchat.core.records import Message, Summary, Usage

SAVE_EVERY_S = 0.4


class Turn:
    """`prepare` it. Then either `send` it, or `ask` for its answer and perhaps `keep` that."""

    def __init__(
        self, job: Job, planner: Planner, model: Model, plan: Plan, replaced: Message | None
    ) -> None:
        self.plan = plan
        self.answer = Answer(Usage(plan.tokens, plan.exact))
        self.summary: Summary | None = None
        """Written for this turn's request, and not stored yet."""
        self.question: Message | None = None
        """The draft, once it is stored."""
        self._job = job
        self._conversation = job.conversation
        self._planner = planner
        self._model = model
        self._replaced = replaced
        self._reply: Message | None = None
        """With an id of 0 if it could not be stored."""
        self._asks_anew = False
        """The question is the user's latest, and not an old one that is answered again."""

    @classmethod
    async def prepare(
        cls,
        job: Job,
        planner: Planner,
        model: Model,
        context: ContextInput,
        replaced: Message | None,
        *,
        shown: Plan | None = None,
        thorough: bool = False,
    ) -> "Turn":
        """The request is `shown`, if that was planned from this very context.

        A `thorough` turn first waits for a summary that is due, and for missing embeddings.
        """
        summary, strategy = None, strategies()[context.settings.strategy]
        # A draft that cannot be sent at all is no reason to run the model.
        if thorough and not (await planner.plan(context.under(STATELESS))).excess:
            if target := await asyncio.to_thread(strategy.fold_due, context):
                call = job.call(model, strategy.name)
                summary = await SummaryWriter(context, target, call).write()
                context = await asyncio.to_thread(context.with_summary, summary)
            await planner.embed_history(context.settings, job)
        current = shown and shown.context.unplanned() == context
        plan = shown if shown and current else await planner.plan(context, job)
        if not model.counter.served:
            plan = await rendered_plan(plan, model, job, keep_request=plan is shown)
        elif not plan.exact and plan.tokens < 2 * plan.limits.window:
            plan = await recounted(plan, model, job)
        if plan.selection.fault:
            planner.report(plan.selection.fault)
        turn = cls(job, planner, model, plan, replaced)
        turn.summary = summary
        return turn

    @property
    def message(self) -> Message | None:
        """The reply so far. There is none until its first token is stored."""
        answer = self.answer
        return self._reply and replace(
            self._reply,
            content=answer.text,
            thinking=answer.thinking,
            state=answer.state,
            usage=answer.usage,
            tool_calls=answer.tool_calls,
        )

    async def send(self) -> None:
        """The draft is stored before the request goes, and the reply while it streams."""
        if self.plan.excess:
            raise DoesNotFit(self.plan.refusal)
        saver = asyncio.create_task(self._keep_saving())
        try:
            await _uninterrupted(self._store_question())
            await self.ask(self._on_text)
            await _uninterrupted(self._begin_reply())
        finally:
            saver.cancel()
            await _uninterrupted(self._finish_reply())

    async def ask(self, on_text: OnText) -> None:
        """Stream the answer. The call is recorded, but the chat's messages stay as they are."""
        plan = self.plan
        full = plan if plan.strategy == FULL else await self._planner.plan(plan.context.under(FULL))
        self.answer.usage = replace(self.answer.usage, full_tokens=full.tokens)
        call = self._job.call(self._model, plan.strategy)
        await call.ask("reply", plan.request, self.answer, on_text)

    async def keep(self) -> None:
        """Store the draft and the answer that `ask` got."""
        if self.summary:
            await self._conversation.add_summary(self.summary)
        await self._store_question()
        await self._begin_reply()
        await self._finish_reply()

    async def _store_question(self) -> None:
        draft, history = self.plan.context.draft, self.plan.history
        if self._replaced and repeats(draft, self._replaced):
            self.question = self._replaced
            if self.question.state == "stopped":
                self._asks_anew = True
                await self._conversation.withdraw(self.question, False)
            return
        parent_id = history.ids[-1] if history.ids else None
        question = Message(0, parent_id, "user", draft.text, attachments=draft.attachments)
        self.question = await self._conversation.append(question)
        self._asks_anew = True

    async def _begin_reply(self) -> None:
        if self.question and not self._reply:
            steps = self.plan.context.draft.steps
            reply = Message(
                0,
                steps[-1].id if steps else self.question.id,
                "assistant",
                self.answer.text,
                state="streaming",
                thinking=self.answer.thinking,
                model=self.plan.request.model,
                strategy=self.plan.strategy,
                call_id=self.answer.call_id,
                usage=self.answer.usage,
                tool_calls=self.answer.tool_calls,
            )
            # The reply goes on in memory, and the last save reports a lasting fault.
            with tolerated("storing a reply's beginning", StoreError):
                reply = await self._conversation.append(reply)
            self._reply = reply

    async def _finish_reply(self) -> None:
        if message := self.message:
            await self._conversation.finish(message)
        elif self.question and self._asks_anew:
            await self._conversation.withdraw(self.question, True)

    async def _on_text(self, text: str, thinking: str) -> None:
        try:
            self._conversation.reporter.delta(text, thinking)
        finally:
            # A front may fail to show it, as on a closed terminal, and the text must still be kept.
            if not self._reply:
                await _uninterrupted(self._begin_reply())

    async def _keep_saving(self) -> None:
        saved = self.message
        while True:
            await asyncio.sleep(SAVE_EVERY_S)
            if (message := self.message) and message.id and message != saved:
                # The last save reports a lasting fault. Until then the reply goes on.
                with tolerated("saving a reply under way", StoreError):
                    await self._conversation.store.messages.update(message)
                    saved = message


async def _uninterrupted(step: Coroutine[Any, Any, None]) -> None:
    """Finish a write even if a stop comes meanwhile, so that memory and file agree."""
    task = asyncio.create_task(step)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await task
        raise
