"""The one turn, from a draft to a stored reply. The app, `ask`, F8 and `compare` all run it."""

from dataclasses import replace

from ctxchat.chat.conversation import Conversation
from ctxchat.chat.file_reader import FileReader
from ctxchat.chat.planner import ChatPlanner, repeats
from ctxchat.chat.step import Step, uninterrupted
from ctxchat.context.input import ContextInput
from ctxchat.context.plan import Plan
from ctxchat.context.strategies import FULL
from ctxchat.core.errors import DoesNotFit
from ctxchat.core.records import Message, Summary
from ctxchat.models.answer import Answer, OnText
from ctxchat.models.job import Job
from ctxchat.models.model_call import ModelCall
from ctxchat.planning.measuring import measured


class Turn:
    """`prepare` it. Then either `send` it, or `ask` for its answer and perhaps `keep` that.

    It gets one reply. If that calls tools, `Session` makes a new `Turn` for the next step.
    """

    step: Step
    """Set by `prepare`, and replaced if notes on files change the plan."""

    def __init__(
        self, conversation: Conversation, planner: ChatPlanner, job: Job, replaced: Message | None
    ) -> None:
        self.summary: Summary | None = None
        """Written for this turn's request, and not stored yet."""
        self.question: Message | None = None
        """The draft, once it is stored."""
        self._conversation, self._planner, self._job = conversation, planner, job
        self._replaced = replaced
        self._asks_anew = False
        """The question is the user's latest, and not an old one that is answered again."""

    @property
    def plan(self) -> Plan:
        return self.step.plan

    @property
    def answer(self) -> Answer:
        return self.step.answer

    @property
    def message(self) -> Message | None:
        return self.step.message

    async def prepare(
        self, context: ContextInput, *, shown: Plan | None = None, thorough: bool = False
    ) -> None:
        """Plan a step. Its request is `shown`, if that was planned from this very context.

        A `thorough` step first makes a summary that is due.
        """
        planner, job, model = self._planner, self._job, self._planner.model_of(context)
        if thorough:
            context, self.summary = await planner.core.catch_up(context, job)
        if shown and shown.context == context and not shown.context.candidates.is_provisional:
            plan = await measured(shown, model, job)
        else:
            if not thorough:
                await planner.embed(context, job)
            plan = await planner.measured_plan(context, job)
        planner.core.report_fault(plan)
        self.step = Step(self._conversation, plan)

    async def send(self) -> None:
        """The draft is stored before the request goes, and the reply while it streams."""
        if self.plan.excess:
            raise DoesNotFit(self.plan.refusal)
        try:
            await uninterrupted(self._store_question())
            await self._read_files()
            await self.step.run(await self._call(), self._parent_id)
        finally:
            if self.question and self._asks_anew and not self.message:
                await uninterrupted(self._conversation.withdraw(self.question, True))

    async def ask(self, on_text: OnText) -> None:
        """Stream the answer. The call is recorded, but the chat's messages stay as they are."""
        await self._read_files()
        await self.step.ask(await self._call(), on_text)

    async def keep(self) -> None:
        """Store the draft and the answer that `ask` got."""
        if self.summary:
            await self._conversation.add_summary(self.summary)
        await self._store_question()
        await self.step.keep(self._parent_id)

    @property
    def _parent_id(self) -> int:
        """The message that the step's reply follows."""
        assert self.question
        return (self.question, *self.plan.context.draft.steps)[-1].id

    async def _read_files(self) -> None:
        """If the plan waits for notes on files, have them written and plan the step with them."""
        planner, job = self._planner, self._job
        # It goes round again only if the server's count leaves less room than the notes take.
        while reading := self.plan.unread:
            context, model = self.plan.context, planner.model_of(self.plan.context)
            notes = await FileReader(context, model, job, planner.written_notes).notes(reading)
            if notes == context.candidates.file_notes:
                raise DoesNotFit(f"The notes on {reading.name} do not fit. Raise the budget.")
            plan = await planner.measured_plan(context.with_candidates(file_notes=notes), job)
            self.step = Step(self._conversation, plan)
            self._conversation.reporter.changed()
        if self.plan.excess and self.plan.selection.reading:
            raise DoesNotFit(self.plan.refusal)

    async def _call(self) -> ModelCall:
        """Also notes what `full` would have sent, for the chart."""
        plan, planner = self.plan, self._planner
        full = plan if plan.strategy == FULL else await planner.plan(plan.context.under(FULL))
        self.answer.usage = replace(self.answer.usage, full_tokens=full.tokens)
        return self._job.call(planner.model_of(plan.context), plan.strategy)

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
