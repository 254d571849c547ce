"""One run of one strategy: a chat of its own, taken through the scenario as `ask` would."""

import asyncio
import time
from dataclasses import asdict, replace

from ctxchat.backends.errors import CutOff
from ctxchat.chat.model_call import Answer
from ctxchat.chat.session import Session
from ctxchat.chat.workspace import Workspace
from ctxchat.compare import cache
from ctxchat.compare.results import Design, Sample
from ctxchat.compare.scenario import ScenarioTurn, holds
from ctxchat.context.plan import Plan
from ctxchat.context.request import Request
from ctxchat.core.errors import DoesNotFit
from ctxchat.core.records import Message, Usage


class Trial:
    def __init__(self, workspace: Workspace, design: Design, strategy: str, run: int) -> None:
        self.strategy = strategy
        self.run = run
        self.done = 0
        """How many turns are behind it."""
        self.waited = False
        """It has let the other strategies go first, for a reply that it could not get itself."""
        self._design = design
        self._link = workspace.link
        settings = asdict(replace(design.settings, strategy=strategy))
        self.session: Session = workspace.create(None, settings)
        self._calls_seen = 0

    async def start(self) -> None:
        session = self.session
        await session.prepare(insist=True)
        await session.conversation.keep()
        for note in () if session.conversation.notes else self._design.scenario.notes:
            await session.conversation.add_note(note)
        request = Request.of(session.settings, session.model.info)
        await cache.start_cold(self._link, session.model, request)

    async def measure(self, turn: ScenarioTurn) -> Sample:
        session, started = self.session, time.monotonic()
        plan = await session.settled_plan(turn.draft)
        if plan.excess:
            return Sample("overflow", plan.refusal, predicted_tokens=plan.tokens)
        answer, sample = Answer(Usage(plan.tokens, plan.exact)), Sample("ok")
        try:
            await session.caller(plan.context).ask("reply", plan.request, answer)
        except DoesNotFit as error:
            return Sample("overflow", str(error), predicted_tokens=plan.tokens)
        except CutOff:
            sample = Sample("cut_off", "Ollama ended the reply early, as when a model repeats.")
        total_s, usage = time.monotonic() - started, answer.usage
        if sample.outcome == "cut_off":
            usage = replace(usage, prompt_tokens=await cache.count(self._link, plan.request))
        await self._learn(plan, usage)
        request = "\n".join(wire.content for wire in plan.request.messages)
        return replace(
            await self._with_summaries(sample),
            prompt_tokens=usage.prompt_tokens,
            predicted_tokens=plan.tokens,
            reply_tokens=usage.reply_tokens,
            first_token_s=usage.first_token_s,
            read_s=usage.read_s,
            write_s=usage.write_s,
            total_s=total_s,
            in_request=tuple(holds(request, fact) for fact in turn.expect),
            in_answer=tuple(holds(answer.text, fact) for fact in turn.expect),
            reply=answer.text,
            sent=plan.sentence,
            request=plan.request,
        )

    async def fits_alone(self, turn: ScenarioTurn) -> bool:
        """Whether any strategy could send this turn."""
        context = await self.session.context(turn.draft)
        return not (await self.session.planner.plan(context.under("stateless"))).excess

    async def take(self, turn: ScenarioTurn, reply: str) -> None:
        """Add the turn to this chat, with the reply that every strategy gets."""
        conversation, draft = self.session.conversation, turn.draft
        question = Message(
            0, conversation.chat.head_id, "user", draft.text, attachments=draft.attachments
        )
        question = (await conversation.append(question))[0]
        await conversation.append(Message(0, question.id, "assistant", reply))
        if turn.pin:
            await conversation.pin(question.id, True)

    async def restore_cache(self, sample: Sample, reply: str) -> None:
        if sample.request and self.strategy != "stateless":
            await cache.as_if_written(self._link, self.session.model, sample.request, reply)

    async def _with_summaries(self, sample: Sample) -> Sample:
        session = self.session
        calls = await session.workspace.store.calls.of_chat(session.chat.id)
        spent = [call.usage for call in calls[self._calls_seen :] if call.kind == "summary"]
        self._calls_seen = len(calls)
        # A summary call that was cut off has no count, but its prompt was read all the same.
        tokens = sum((u.prompt_tokens or u.predicted or 0) + (u.reply_tokens or 0) for u in spent)
        seconds = sum(usage.total_s or 0 for usage in spent)
        return replace(sample, summary_calls=len(spent), summary_tokens=tokens, summary_s=seconds)

    async def _learn(self, plan: Plan, usage: Usage) -> None:
        model = self.session.model
        if usage.prompt_tokens is not None:
            model.counter = await asyncio.to_thread(
                model.counter.observe, plan.request.messages, usage.prompt_tokens
            )
