"""llama.cpp's server, with one model or as a router for several."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from urllib.parse import quote

from ctxchat.backends.dialects.answer import Chunk
from ctxchat.backends.dialects.completions import LLAMA_CPP
from ctxchat.backends.dialects.values import count_in, text_in
from ctxchat.backends.errors import BackendError
from ctxchat.backends.http import Transport
from ctxchat.backends.openai.plain import PlainServer
from ctxchat.core.model import ModelInfo
from ctxchat.core.records import Usage
from ctxchat.core.request import Json, Request

_THINKING_MARKS = ("enable_thinking", "reasoning_effort", "<think>")
_GEMMA_MARKS = ("<start_of_turn>", "<|turn>")


class LlamaCpp(PlainServer):
    wire = LLAMA_CPP
    can_warm = True
    can_score = True
    can_tokenize = True

    def __init__(self, transport: Transport, version: str) -> None:
        super().__init__(transport, version)
        # It closes a connection after a stream without saying so, and the next call would be lost.
        transport.headers["Connection"] = "close"

    async def describe(self, name: str) -> ModelInfo:
        model = await super().describe(name)
        props = await self._props(model.name)
        # A router has a model's figures only once it is loaded, which asking for `props` does.
        meta = (await self._entry(name)).get("meta")
        template, able = text_in(props, "chat_template"), {"completion"}
        if isinstance(modalities := props.get("modalities"), dict) and modalities.get("vision"):
            able.add("vision")
        if any(mark in template for mark in _THINKING_MARKS):
            able.add("thinking")
        if _takes_tools(props):
            able.add("tools")
        gemma = any(mark in template for mark in _GEMMA_MARKS)
        return replace(
            model,
            digest=self._digest(props.get("model_path"), template, meta),
            architecture="gemma" if gemma else "",
            size=count_in(meta, "size") or 0,
            max_window=count_in(props.get("default_generation_settings"), "n_ctx") or None,
            attention_window=_gemma_attention(meta) if gemma else None,
            capabilities=frozenset(able) if model.chats else model.capabilities,
        )

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        if request.raw_prompt == "":
            # There is no model to load, and an empty prompt would displace what is cached.
            yield Chunk(ending="complete", usage=Usage())
            return
        async with aclosing(super().stream(request)) as chunks:
            async for chunk in chunks:
                yield chunk

    async def render(self, request: Request) -> str:
        """The prompt, without the start token that the server adds as it tokenizes."""
        prompt = (await self.transport.call("/apply-template", request.as_json())).get("prompt")
        if not isinstance(prompt, str):
            raise BackendError("llama.cpp did not apply the model's template.", "Upgrade it.")
        return prompt

    async def tokenize(self, name: str, text: str) -> list[int]:
        return await self._tokens({"model": name, "content": text, "add_special": False})

    async def count(self, request: Request, rendered: str | None = None) -> int:
        text = await self.render(request) if rendered is None else rendered
        body = {"model": request.model, "content": text, "add_special": True}
        return len(await self._tokens(body))

    async def unload(self, request: Request) -> None:
        """Overwrite each slot. The route that erases one needs a flag at the server's start."""
        body = {"model": request.model, "prompt": ".", "n_predict": 1, "cache_prompt": False}
        for slot in range(count_in(await self._props(request.model), "total_slots") or 1):
            await self.transport.call("/completion", body | {"id_slot": slot})

    async def _props(self, name: str) -> Json:
        return await self.transport.call(f"/props?model={quote(name, safe='')}")


def _takes_tools(props: Json) -> bool:
    """Whether the template writes tools. If not, the server silently leaves them out."""
    told = props.get("chat_template_caps")
    if isinstance(told, dict) and "supports_tool_calls" in told:
        return bool(told["supports_tool_calls"] and told.get("supports_tools", True))
    return "tool_calls" in text_in(props, "chat_template")


def _gemma_attention(meta: object) -> int:
    """Gemma's sliding attention window, inferred from its generation and width."""
    if count_in(meta, "n_vocab") == 256_000:
        return 4096
    return 512 if (count_in(meta, "n_embd") or 0) < 2560 else 1024
