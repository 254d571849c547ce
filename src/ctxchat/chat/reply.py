"""A turn, from a plan to a stored reply."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ctxchat.chat.conversation import Conversation
from ctxchat.chat.events import Delta, Emit, Notice
from ctxchat.chat.model_call import Answer, ModelCall
from ctxchat.chat.planner import is_same
from ctxchat.context.plan import Plan
from ctxchat.core.errors import StoreError
from ctxchat.core.records import Message, Usage

SAVE_EVERY_S = 0.4


class Reply:
    """The user's message is stored before the request goes, and the reply while it streams."""

    def __init__(self, conversation: Conversation, plan: Plan, emit: Emit) -> None:
        self.plan = plan
        self.answer = Answer(Usage(plan.tokens, plan.exact))
        self.question: Message | None = None
        self._conversation = conversation
        self._emit = emit
        self._begun: Message | None = None

    @property
    def message(self) -> Message | None:
        """The reply so far. There is none until its first token."""
        answer = self.answer
        return self._begun and replace(
            self._begun,
            content=answer.text,
            thinking=answer.thinking,
            state=answer.state,
            usage=answer.usage,
        )

    async def run(self, caller: ModelCall, replaced: Message | None, full_tokens: int) -> None:
        self.answer.usage = replace(self.answer.usage, full_tokens=full_tokens)
        await _uninterrupted(self.ask(replaced))
        saver = asyncio.create_task(self._keep_saving())
        try:
            await caller.ask("reply", self.plan.request, self.answer, self._on_text)
            if not self._begun:
                await _uninterrupted(self.begin())
        finally:
            saver.cancel()
            await _uninterrupted(self.finish())

    async def ask(self, replaced: Message | None) -> None:
        """Store the draft as a message, unless it is one already."""
        draft, history = self.plan.context.draft, self.plan.history
        if replaced and is_same(replaced, draft):
            self.question = replaced
            return
        parent_id = history.ids[-1] if history.ids else None
        question = Message(0, parent_id, "user", draft.text, attachments=draft.attachments)
        self.question = await self._append(question)

    async def begin(self) -> None:
        assert self.question
        self._begun = await self._append(
            Message(
                0,
                self.question.id,
                "assistant",
                self.answer.text,
                state="streaming",
                thinking=self.answer.thinking,
                model=self.plan.request.model,
                strategy=self.plan.strategy,
                call_id=self.answer.call_id,
                usage=self.answer.usage,
            )
        )

    async def finish(self) -> None:
        if message := self.message:
            # On screen first: if the disk is full, the text can still be copied.
            self._conversation.settle(message)
            await self._conversation.flush()

    async def _append(self, message: Message) -> Message:
        message, crossed = await self._conversation.append(message)
        if crossed:
            text = (
                "Another ctxchat wrote to this chat meanwhile, so this turn is on a branch of "
                "its own. Both are kept as versions."
            )
            self._emit(Notice(self._conversation.chat.id, text, "warning"))
        return message

    async def _on_text(self, text: str, thinking: str) -> None:
        try:
            self._emit(Delta(self._conversation.chat.id, text, thinking))
        finally:
            # A front may fail to show it, as on a closed terminal, and the text must still be kept.
            if not self._begun:
                await _uninterrupted(self.begin())

    async def _keep_saving(self) -> None:
        saved = self.message
        while True:
            await asyncio.sleep(SAVE_EVERY_S)
            if (message := self.message) and message != saved:
                # The last save reports a lasting fault; until then the reply goes on.
                with suppress(StoreError):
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
