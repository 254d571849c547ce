"""One run of one strategy: a chat of its own, taken through the scenario as `ask` would."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from typing import TypeVar

from ctxchat.backends.errors import CutOff
from ctxchat.chat.planner import repeats
from ctxchat.chat.session import Session
from ctxchat.chat.workspace import Workspace
from ctxchat.compare.results import Design, Sample, Variant
from ctxchat.compare.scenario import ScenarioTurn, contains_fact
from ctxchat.context.strategies import STATELESS, strategies
from ctxchat.core.errors import DoesNotFit
from ctxchat.core.model import request_for
from ctxchat.core.records import Draft, Message, PromptMessage
from ctxchat.core.request import Request
from ctxchat.models.model_call import ModelCall

T = TypeVar("T")
WARM_UP = (
    "~ A warm-up, sent without the chat template so that no measured prompt starts as it does. "
    "The first call after a load is slow, since the weights are paged in and buffers are set up. "
    "The months of the year are January,"
)
WARM_UP_REPLY = 8


class Trial:
    """One strategy's pass through the scenario, in a chat of its own."""

    def __init__(self, workspace: Workspace, design: Design, variant: Variant, run: int) -> None:
        self.name = variant.name
        self.run = run
        self.done = 0
        """How many turns it has finished."""
        self.waited = False
        """Whether it has waited for another strategy to answer a turn that it could not send."""
        self._design = design
        budget = variant.budget or design.settings.budget
        settings = asdict(replace(design.settings, strategy=variant.strategy, budget=budget))
        self.session: Session = workspace.create(None, settings)
        self._shared = 0
        """How many of the chat's messages are the history that all strategies share."""
        self._calls_seen = 0

    async def start(self) -> None:
        """Store the chat with the scenario's notes, and load the models afresh."""
        session = self.session
        await session.prepare()
        await session.conversation.ensure_saved()
        if not session.conversation.notes:
            for note in self._design.scenario.notes:
                await session.conversation.add_note(note)
        context = await session.planner.context(Draft())
        if strategies()[session.settings.strategy].recalls(context):
            await session.run_user_job(partial(session.planner.core.matcher.start_cold, context))
        await self._run_unmeasured(
            lambda call: start_cold(call, request_for(session.settings, call.model.info))
        )

    async def measure(self, turn: ScenarioTurn) -> Sample:
        """Send one turn, and return its figures."""
        session, started = self.session, time.monotonic()
        plan = await session.settled_plan(turn.draft, self._unshared_id)
        sample = Sample("ok")
        try:
            await session.send(turn.draft, self._unshared_id, shown=plan)
        except DoesNotFit as error:
            return Sample("overflow", str(error), predicted_tokens=plan.tokens)
        except CutOff:
            sample = Sample("cut_off", "The server ended the reply early, as when a model repeats.")
        assert session.last_turn
        total_s, answer = time.monotonic() - started, session.last_turn.answer
        plan = session.last_turn.plan  # It is another, once the model has written notes on files.
        usage, counted = answer.usage, answer.usage.prompt_tokens
        if sample.outcome == "cut_off":
            counted = await self._run_unmeasured(lambda call: server_count(call, plan.request))
        request = "\n".join(message.content for message in plan.request.messages)
        return replace(
            await self._with_summaries(sample),
            prompt_tokens=counted,
            predicted_tokens=plan.tokens,
            reply_tokens=usage.reply_tokens,
            first_token_s=usage.first_token_s,
            read_s=usage.read_s,
            write_s=usage.write_s,
            total_s=total_s,
            in_request=tuple(contains_fact(request, fact) for fact in turn.expect),
            in_answer=tuple(contains_fact(answer.text, fact) for fact in turn.expect),
            rejected=tuple(text for text in turn.reject if contains_fact(answer.text, text)),
            reply=answer.text,
            sent=plan.sentence,
            request=plan.request,
        )

    async def fits_alone(self, turn: ScenarioTurn) -> bool:
        """Whether any strategy could send this turn."""
        settings = replace(self.session.settings, strategy=STATELESS)
        return not (await self.session.plan(turn.draft, settings=settings)).excess

    async def add_to_history(self, turn: ScenarioTurn, reply: str) -> None:
        """Continue with the reply that all strategies share. Its own reply stays as a version."""
        conversation, draft = self.session.conversation, turn.draft
        own = conversation.messages[self._shared :]
        if own and repeats(draft, own[0]):
            question = own[0]
        else:
            parent = conversation.messages[self._shared - 1].id if self._shared else None
            question = Message(0, parent, "user", draft.text, attachments=draft.attachments)
            question, own = await conversation.append(question), ()
        if not (own[1:] and own[1].content == reply):
            await conversation.append(Message(0, question.id, "assistant", reply))
        if turn.pin:
            await conversation.pin(question.id, True)
        self._shared += 2

    async def restore_cache(self, sample: Sample, reply: str) -> None:
        """Put the last request and its shared reply in the server's cache."""
        request, turn = sample.request, self.session.last_turn
        # A strategy that sends no history has no use for it in the cache.
        if request and turn and turn.plan.selection.pins:
            await self._run_unmeasured(lambda call: cache_shared_reply(call, request, reply))

    @property
    def _unshared_id(self) -> int | None:
        """The id of a sent message that is not in the shared history. The next one replaces it."""
        return next((m.id for m in self.session.conversation.messages[self._shared :]), None)

    async def _run_unmeasured(self, work: Callable[[ModelCall], Awaitable[T]]) -> T:
        session = self.session
        await session.prepare()
        strategy = session.settings.strategy
        return await session.run_user_job(lambda job: work(job.call(session.model, strategy)))

    async def _with_summaries(self, sample: Sample) -> Sample:
        """The sample with the cost of the summary calls since the last one."""
        session = self.session
        calls = await session.conversation.store.calls.of_chat(session.chat.id)
        spent = [call.usage for call in calls[self._calls_seen :] if call.kind == "summary"]
        self._calls_seen = len(calls)
        # A summary call that was cut off has no count, but its prompt was read all the same.
        tokens = sum((u.prompt_tokens or u.predicted or 0) + (u.reply_tokens or 0) for u in spent)
        seconds = sum(usage.total_s or 0 for usage in spent)
        return replace(sample, summary_calls=len(spent), summary_tokens=tokens, summary_s=seconds)


async def start_cold(call: ModelCall, request: Request) -> None:
    """Load the model afresh, and run it once on text that no chat shares.

    Overwriting the cache would not do: a server may keep several, and picks the best match.
    """
    if not call.model.info.remote:
        await call.unload(request)
        first = request.warm_up(WARM_UP)
        if not (await call.connection.server()).can_warm:
            first = replace(request.probe(), messages=(PromptMessage("user", WARM_UP),))
        await call.read(replace(first, max_reply=WARM_UP_REPLY))


async def cache_shared_reply(call: ModelCall, request: Request, reply: str) -> None:
    """Leave the cache holding `request` and `reply`, as the next request will spell them.

    The shared history puts another strategy's reply in place of this one's own, and a model may
    write its own in other tokens than the tokenizer's. Either would make one strategy's next step
    pay for reading a reply where another's does not.
    """
    counter = call.model.counter
    if not counter.exact or any(message.images for message in request.messages):
        return
    text = counter.render(request.messages, request.tools) + counter.escape_control_tokens(reply)
    if (await call.connection.server()).can_warm and call.connection.prompt_cache.text != text:
        # Another strategy's reply may be longer than the room that this request left.
        with suppress(DoesNotFit):
            await call.read(request.warm_up(text))


async def server_count(call: ModelCall, request: Request) -> int | None:
    """The server's count of a prompt whose reply ended without one."""
    tokens = (await call.read(request.probe())).prompt_tokens
    await call.check_count(request, tokens)
    return tokens
