"""One step of a turn: a request, and the model's reply to it, which is stored while it streams."""

import asyncio
from collections.abc import Coroutine
from dataclasses import replace
from typing import Any

from ctxchat.chat.conversation import Conversation
from ctxchat.context.plan import Plan
from ctxchat.core.errors import StoreError
from ctxchat.core.log import tolerated
from ctxchat.core.records import Message, Usage
from ctxchat.models.answer import Answer, OnText
from ctxchat.models.model_call import ModelCall

SAVE_EVERY_S = 0.4


class Step:
    def __init__(self, conversation: Conversation, plan: Plan) -> None:
        self.plan = plan
        self.answer = Answer(Usage(plan.tokens, plan.exact))
        self._conversation = conversation
        self._reply: Message | None = None
        """With an id of 0 if it could not be stored."""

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

    async def ask(self, call: ModelCall, on_text: OnText) -> None:
        """Stream the answer. The call is recorded, but the chat's messages stay as they are."""
        plan = self.plan
        blocks = plan.blocks.abridged()
        await call.ask(
            "reply", plan.request, self.answer, on_text, prompt=plan.prompt, blocks=blocks
        )

    async def run(self, call: ModelCall, parent_id: int) -> None:
        """Stream the answer into a new message below `parent_id`."""

        async def on_text(text: str, thinking: str) -> None:
            try:
                self._conversation.reporter.delta(text, thinking)
            finally:
                # A front may fail to show it, as on a closed terminal. The text is still kept.
                if not self._reply:
                    await uninterrupted(self._begin(parent_id))

        saver = asyncio.create_task(self._keep_saving())
        try:
            await self.ask(call, on_text)
            await uninterrupted(self._begin(parent_id))
        finally:
            saver.cancel()
            if message := self.message:
                await uninterrupted(self._conversation.finish(message))

    async def keep(self, parent_id: int) -> None:
        """Store the answer that `ask` got."""
        await self._begin(parent_id)
        if message := self.message:
            await self._conversation.finish(message)

    async def _begin(self, parent_id: int) -> None:
        if self._reply:
            return
        answer = self.answer
        reply = Message(
            id=0,
            parent_id=parent_id,
            role="assistant",
            content=answer.text,
            state="streaming",
            thinking=answer.thinking,
            model=self.plan.request.model,
            strategy=self.plan.strategy,
            call_id=answer.call_id,
            usage=answer.usage,
            tool_calls=answer.tool_calls,
        )
        # The reply goes on in memory, and the last save reports a lasting fault.
        with tolerated("storing a reply's beginning", StoreError):
            reply = await self._conversation.append(reply)
        self._reply = reply

    async def _keep_saving(self) -> None:
        saved = self.message
        while True:
            await asyncio.sleep(SAVE_EVERY_S)
            if (message := self.message) and message.id and message != saved:
                # The last save reports a lasting fault. Until then the reply goes on.
                with tolerated("saving a reply under way", StoreError):
                    await self._conversation.store.messages.update(message)
                    saved = message


async def uninterrupted(step: Coroutine[Any, Any, None]) -> None:
    """Finish a write even if a stop comes meanwhile, so that memory and file agree."""
    task = asyncio.create_task(step)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await task
        raise
