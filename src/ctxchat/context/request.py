"""A request: one immutable body that is displayed, sent and kept."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ctxchat.core.limits import limits_for
from ctxchat.core.records import ModelInfo, PromptMessage
from ctxchat.core.settings import Settings


@dataclass(frozen=True)
class Request:
    """A chat request, unless it has a `raw_prompt` or `inputs`."""

    model: str
    messages: tuple[PromptMessage, ...] = ()
    options: tuple[tuple[str, Any], ...] = ()
    think: bool = False
    raw_prompt: str | None = None
    """Set for a warm-up, which sends rendered text instead of messages."""
    inputs: tuple[str, ...] = ()
    """Set for an embedding: the texts to turn into vectors."""

    @classmethod
    def of(
        cls, settings: Settings, model: ModelInfo, messages: Sequence[PromptMessage] = ()
    ) -> "Request":
        options = {
            "num_ctx": limits_for(settings, model).window,
            "num_predict": settings.max_reply,
            "temperature": settings.temperature,
            "seed": settings.seed,
        }
        given = tuple((name, value) for name, value in options.items() if value is not None)
        return cls(model.name, tuple(messages), given, settings.think and model.thinks)

    @classmethod
    def parse(cls, body: bytes) -> "Request | None":
        """`None` if it is not a body of ours. An imported one is whatever its file said."""
        try:
            sent = json.loads(body)
            messages = tuple(
                PromptMessage(m["role"], m["content"], tuple(m.get("images", ())))
                for m in sent.get("messages", ())
            )
            inputs, prompt = tuple(sent.get("input", ())), sent.get("prompt")
            options = () if inputs else tuple(sent["options"].items())
            request = cls(sent["model"], messages, options, bool(sent.get("think")), prompt, inputs)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None
        texts = [prompt or "", *inputs, *(text for m in messages for text in (m.role, m.content))]
        return request if all(isinstance(text, str) for text in texts) else None

    def with_options(self, **options: Any) -> "Request":
        return replace(self, options=tuple({**dict(self.options), **options}.items()))

    def warm_up(self, prompt: str) -> "Request":
        """Have the server read `prompt`, or only load the model if that is empty."""
        # num_predict 0 would mean no limit.
        return replace(self, messages=(), raw_prompt=prompt).with_options(num_predict=1)

    @property
    def window(self) -> int:
        return int(dict(self.options).get("num_ctx", 0))

    @property
    def path(self) -> str:
        if self.inputs:
            return "/api/embed"
        return "/api/chat" if self.raw_prompt is None else "/api/generate"

    def as_json(self) -> dict[str, Any]:
        if self.inputs:
            return {"model": self.model, "input": list(self.inputs)}
        subject: dict[str, Any]
        if self.raw_prompt is None:
            subject = {"messages": [_message(message) for message in self.messages]}
        else:
            subject = {"prompt": self.raw_prompt, "raw": True}
        # The same window and flags go on every call, since a change reloads the model.
        return {
            "model": self.model,
            **subject,
            "options": dict(self.options),
            "stream": True,
            "think": self.think,
            "truncate": False,
            "shift": False,
        }

    @cached_property
    def body(self) -> bytes:
        """Indented, so that the panel can show the very bytes that are sent."""
        return json.dumps(self.as_json(), ensure_ascii=False, indent=1).encode()


def _message(message: PromptMessage) -> dict[str, Any]:
    images = {"images": list(message.images)} if message.images else {}
    return {"role": message.role, "content": message.content, **images}
