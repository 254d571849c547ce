"""vLLM's server. It tokenizes a chat, and its template shows in those tokens turned into text."""

from dataclasses import replace

from ctxchat.backends.dialects.completions import VLLM
from ctxchat.backends.dialects.values import text_in
from ctxchat.backends.errors import BackendError, Unreachable
from ctxchat.backends.openai.plain import PlainServer
from ctxchat.core.model import ModelInfo
from ctxchat.core.records import PromptMessage
from ctxchat.core.request import Request


class Vllm(PlainServer):
    wire = VLLM
    can_tokenize = True

    async def describe(self, name: str) -> ModelInfo:
        """Describe a model. It can think if switching that on changes its prompt."""
        model, entry = await super().describe(name), await self._entry(name)
        sample = Request(self.wire, model.name, (PromptMessage("user", "Hi"),))
        try:
            off, on = [await self._prompt(replace(sample, think=t)) for t in (False, "high")]
        except Unreachable:
            raise
        except BackendError:  # Mistral's tokenizers take no template arguments.
            off = on = []
        # An adapter is listed without a window, and has that of the model under it.
        parent = text_in(entry, "parent")
        base = await super().describe(parent) if parent and not model.max_window else model
        return replace(
            model,
            digest=self._digest(model.name, entry.get("root"), off, on),
            max_window=base.max_window,
            capabilities=model.capabilities - {"thinking"} if off == on else model.capabilities,
        )

    async def render(self, request: Request) -> str | None:
        body = {"model": request.model, "tokens": await self._prompt(request)}
        return text_in(await self.transport.call("/detokenize", body), "prompt") or None

    async def tokenize(self, name: str, text: str) -> list[int]:
        return await self._tokens({"model": name, "prompt": text, "add_special_tokens": False})

    async def count(self, request: Request, rendered: str | None = None) -> int:
        return len(await self._prompt(request))

    async def _prompt(self, request: Request) -> list[int]:
        sent = request.as_json()
        fields = ("model", "messages", "tools", "prompt", "chat_template_kwargs")
        return await self._tokens({key: sent[key] for key in fields if key in sent})
