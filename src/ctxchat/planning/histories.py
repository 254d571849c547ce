"""Builds a `History` for each state of some messages, counting each message only once."""

import asyncio
from typing import NamedTuple

from ctxchat.backends.errors import BackendError
from ctxchat.context.history import History
from ctxchat.context.project import OtherChat
from ctxchat.context.tool_forms import as_text, reads_tool_messages
from ctxchat.context.wording import stored_prompt_message
from ctxchat.core.log import tolerated
from ctxchat.core.records import Message, Note, Summary
from ctxchat.models.connection import Model
from ctxchat.models.job import Job
from ctxchat.planning.saved import Saved
from ctxchat.tokens.counter import ModelTokenCounter

KEPT = 2
"""The history for a new message, and the one for an edit."""


class Branch(NamedTuple):
    """What comes before the draft. A message's id must always stand for the same text."""

    messages: tuple[Message, ...]
    notes: tuple[Note, ...] = ()
    summary: Summary | None = None
    project: tuple[OtherChat, ...] = ()


class Histories:
    def __init__(self, saved: Saved) -> None:
        self._saved = saved
        self._built: list[tuple[Branch, ModelTokenCounter, asyncio.Task[History]]] = []
        self._tokens: dict[int, int] = {}
        """Each message's tokens by its id, under the counter that `_tokens_key` names."""
        self._tokens_key = ""

    async def of(self, branch: Branch, model: Model, job: Job) -> History:
        """The same object for the same branch, however many keystrokes ask for it."""
        counter = model.counter
        if counter.served and not job.may_show(model, draft=False):
            counter = counter.withheld
        for built, built_with, task in self._built:
            failed = task.done() and (task.cancelled() or task.exception())
            if built_with is counter and built == branch and not failed:
                return await asyncio.shield(task)
        task = asyncio.create_task(self._build(branch, model, counter, job))
        self._built = [(branch, counter, task), *self._built][:KEPT]
        return await asyncio.shield(task)

    async def _build(
        self, branch: Branch, model: Model, counter: ModelTokenCounter, job: Job
    ) -> History:
        vision, tools_as_text = model.info.vision, not reads_tool_messages(model.info, counter)
        key = counter.key + ("+vision" if vision else "")
        if counter.hides_tool_messages:
            key += "+text"
        if key != self._tokens_key:
            self._tokens, self._tokens_key = await self._saved.counts(key), key
        known = self._tokens
        new = [message for message in branch.messages if message.id not in known]
        if counter.served:
            new = await _counted_by_server(new, model, job, tools_as_text)
        history = await asyncio.to_thread(
            History,
            branch.messages,
            counter,
            notes=branch.notes,
            summary=branch.summary,
            project=branch.project,
            vision=vision,
            tools_as_text=tools_as_text,
            known_tokens=known,
        )
        final = (message.id for message in new if message.state not in ("streaming", "cut_off"))
        fresh = {id_: history.tokens[history.position[id_]] for id_ in final}
        known.update(fresh)
        if fresh and counter.exact:
            await self._saved.save_counts(key, fresh)
        return history


async def _counted_by_server(
    messages: list[Message], model: Model, job: Job, tools_as_text: bool
) -> list[Message]:
    """Have a server that tokenizes count these messages. Returns those that it did count."""
    counter, served = model.counter, model.counter.served
    assert served

    def framed(message: Message) -> str:
        sent = stored_prompt_message(message, counter, model.info.vision)
        return counter.framed_whole(as_text(sent) if tools_as_text else sent)

    texts = await asyncio.to_thread(lambda: list(map(framed, messages)))
    with tolerated("counting messages", BackendError):
        await served.learn(await job.tokenizing_server(model, draft=False), texts)
    pairs = zip(messages, texts, strict=True)
    return await asyncio.to_thread(lambda: [m for m, text in pairs if not served.unknown([text])])
