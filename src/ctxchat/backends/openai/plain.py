"""Any OpenAI-compatible server. It need only list its models and complete a chat."""

import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from hashlib import sha256

import msgspec

from ctxchat.backends.base import Backend, ListedModel, same_model
from ctxchat.backends.dialects.answer import END_OF_STREAM, Chunk, payload_of
from ctxchat.backends.dialects.completions import PLAIN, Reader
from ctxchat.backends.dialects.values import count_in, json_object, objects_in, text_in
from ctxchat.backends.errors import BackendError, CutOff, ModelMissing
from ctxchat.backends.http import Transport, joined
from ctxchat.core.model import ModelInfo
from ctxchat.core.request import Json, Request

_WINDOW_FIELDS = ("max_model_len", "loaded_context_length", "context_length", "context_window")
"""Fields with a model's context limit. `max_context_length` is only the largest possible one."""


class PlainServer(Backend):
    wire = PLAIN

    async def models(self) -> list[ListedModel]:
        return [_listed(entry) for entry in await listed_models(self.transport)]

    async def loaded(self) -> list[ListedModel]:
        """The models in memory. Only llama.cpp's router lists any as not loaded."""
        return [
            _listed(entry)
            for entry in await listed_models(self.transport)
            if text_in(entry.get("status"), "value") in ("", "loaded")
        ]

    async def describe(self, name: str) -> ModelInfo:
        """Describe a model. The server lists no capabilities, so all are assumed."""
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
        reader = Reader()
        async with aclosing(self._events(request)) as events:
            async for event in events:
                chunk = reader.feed(event)
                if chunk.text or chunk.thinking:
                    yield chunk
        if not reader.ending:
            why = f" ({reader.finish_reason})" if reader.finish_reason else ""
            raise CutOff(f"The reply was cut off: the server ended it early{why}.", "Try again.")
        yield reader.finish()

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
        """The data of each server-sent event, or the whole answer of a server that sends none."""
        async with aclosing(self.transport.lines(request.path, request.body)) as lines:
            async for line in lines:
                payload = payload_of(line)
                if payload == END_OF_STREAM:
                    return
                if line.startswith(b"{") and json_object(line) is None:  # JSON on many lines.
                    payload += await joined(lines)
                if payload:
                    yield self.transport.streamed_item(payload)

    async def _entry(self, name: str) -> Json:
        listed = await listed_models(self.transport)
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
        """A hash of what tells one model from another, since these servers give no digest."""
        return sha256(json.dumps([self.host.url, *traits]).encode()).hexdigest()


async def listed_models(transport: Transport) -> list[Json]:
    """The models in `/v1/models`."""
    answer = await transport.health()
    if "data" not in answer:
        raise transport.wrong_server()
    return [e | {"id": name} for e in objects_in(answer, "data") if (name := text_in(e, "id"))]


def _listed(entry: Json) -> ListedModel:
    size = count_in(entry.get("meta"), "size") or 0
    return ListedModel(entry["id"], size, chats="embed" not in entry["id"].lower())
