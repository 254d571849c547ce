"""Any OpenAI-compatible server. It need only list its models and complete a chat."""

import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from hashlib import sha256
from typing import Literal

import msgspec

from ctxchat.backends.base import Backend, Chunk, ListedModel, same_model
from ctxchat.backends.errors import BackendError, CutOff, ModelMissing
from ctxchat.backends.http import Transport, count_in, text_in
from ctxchat.backends.openai.wire import PLAIN, usage_in
from ctxchat.backends.tool_calls import StreamedCalls
from ctxchat.core.model import ModelInfo
from ctxchat.core.request import Json, Request

_WINDOW_FIELDS = ("max_model_len", "loaded_context_length", "context_length", "context_window")
"""Not `max_context_length`, which is what the model could hold if it were loaded so."""


class PlainServer(Backend):
    wire = PLAIN

    async def models(self) -> list[ListedModel]:
        return [_listed(entry) for entry in await entries(self.transport)]

    async def loaded(self) -> list[ListedModel]:
        """Only llama.cpp's router says of a model that it is not in memory."""
        return [
            _listed(entry)
            for entry in await entries(self.transport)
            if text_in(entry.get("status"), "value") in ("", "loaded")
        ]

    async def describe(self, name: str) -> ModelInfo:
        """What a model can do is not told, so it is left to the server to refuse."""
        entry = await self._entry(name)
        chats = _listed(entry).chats
        able = {"completion", "vision", "thinking", "tools"} if chats else {"embedding"}
        return ModelInfo(
            entry["id"],
            self.wire,
            digest=self._digest(entry["id"]),
            max_window=next(filter(None, (count_in(entry, key) for key in _WINDOW_FIELDS)), None),
            fixed_window=True,
            capabilities=frozenset(able),
        )

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        finish, streamed = "", StreamedCalls()
        figures: Json = {}
        async with aclosing(self._events(request)) as events:
            async for event in events:
                figures |= {
                    k: event[k] for k in ("usage", "timings") if isinstance(event.get(k), dict)
                }
                choice = next(iter(objects_in(event, "choices")), {})
                delta, finish = choice.get("delta"), text_in(choice, "finish_reason") or finish
                text = text_in(delta, "content") or text_in(choice, "text")
                thinking = text_in(delta, "reasoning_content") or text_in(delta, "reasoning")
                streamed.add(delta)
                if text or thinking:
                    yield Chunk(text, thinking)
        if finish in ("", "abort", "error", "content_filter"):
            why = f" ({finish})" if finish else ""
            raise CutOff(f"The reply was cut off: the server ended it early{why}.", "Try again.")
        ending: Literal["complete", "length"] = "length" if finish == "length" else "complete"
        yield Chunk(ending=ending, usage=usage_in(figures), tool_calls=streamed.calls)

    async def embed(self, name: str, texts: Sequence[str]) -> list[list[float]]:
        request = Request(self.wire, name, inputs=tuple(texts))
        rows = objects_in(await self.transport.call(request.path, request.body), "data")
        rows.sort(key=lambda row: count_in(row, "index") or 0)
        try:
            vectors = msgspec.convert([row.get("embedding") for row in rows], list[list[float]])
        except msgspec.ValidationError:
            vectors = []
        if len(vectors) != len(texts):
            raise BackendError(f"{name} gave no embeddings.", "Name an embedding model instead.")
        return vectors

    async def _events(self, request: Request) -> AsyncGenerator[Json, None]:
        """The data of each server-sent event."""
        async with aclosing(self.transport.lines(request.path, request.body)) as lines:
            async for line in lines:
                field, _, value = line.strip().partition(b":")
                if field == b"error":  # Older llama.cpp.
                    self.transport.streamed_item(b'{"error":%s}' % value)
                elif field not in (b"", b"event", b"id", b"retry") and value.strip() != b"[DONE]":
                    yield self.transport.streamed_item(value if field == b"data" else line)

    async def _entry(self, name: str) -> Json:
        listed = await entries(self.transport)
        if entry := next((each for each in listed if same_model(each["id"], name)), None):
            return entry
        served = ", ".join(each["id"] for each in listed[:10])
        raise ModelMissing(
            f"The server at {self.host.url} does not serve {name}.",
            f"Name one of its models with --model: {served}." if served else "It lists no model.",
        )

    async def _tokens(self, body: Json) -> list[int]:
        """The answer of `/tokenize`, which llama.cpp and vLLM both have."""
        tokens = (await self.transport.call("/tokenize", body)).get("tokens")
        if not isinstance(tokens, list):
            raise BackendError(f"{self.product} did not tokenize the text.", "Check its version.")
        return tokens

    def _digest(self, *traits: object) -> str:
        """These servers give none, so it is made of whatever tells one model from another."""
        return sha256(json.dumps([self.host.url, *traits]).encode()).hexdigest()


async def entries(transport: Transport) -> list[Json]:
    """The models in `/v1/models`."""
    answer = await transport.health()
    if "data" not in answer:
        raise transport.wrong_server()
    return [e | {"id": name} for e in objects_in(answer, "data") if (name := text_in(e, "id"))]


def objects_in(item: Json, key: str) -> list[Json]:
    value = item.get(key)
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _listed(entry: Json) -> ListedModel:
    size = count_in(entry.get("meta"), "size") or 0
    return ListedModel(entry["id"], size, chats="embed" not in entry["id"].lower())
