"""A request: one immutable body that is displayed, sent and kept."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

from ctxchat.core.keep_alive import seconds_in
from ctxchat.core.records import PromptMessage, Tool

Json = dict[str, Any]
Choices = Sequence[tuple[bytes, float]]
"""The likeliest tokens at one place with their log-probabilities. The written one is first."""

_BETWEEN_PROBES = "5s"
"""Probes come in a row, and a keep-alive of 0 would load the model for each."""


class WireFormat(Protocol):
    """How one kind of server spells a request. It does no I/O."""

    def path(self, request: "Request") -> str: ...

    def encode(self, request: "Request") -> Json: ...


@dataclass(frozen=True)
class Request:
    """A chat request, unless it has a `raw_prompt` or `inputs`."""

    wire: WireFormat
    model: str
    messages: tuple[PromptMessage, ...] = ()
    window: int = 0
    max_reply: int | None = None
    options: tuple[tuple[str, Any], ...] = ()
    """Sampling options, such as `temperature` and `stop`."""
    think: bool | str | None = None
    """On, off or a level. `None` for a model that cannot think."""
    format: str | None = None
    """`json`, or a JSON schema as JSON text."""
    keep_alive: str | None = None
    raw_prompt: str | None = None
    """Set for a warm-up or a score, which send rendered text instead of messages."""
    inputs: tuple[str, ...] = ()
    """Set for an embedding: the texts to turn into vectors."""
    tools: tuple[Tool, ...] = ()
    top_tokens: int = 0
    """With a `raw_prompt`: how many of the likeliest tokens to report at each place."""

    def with_options(self, **options: Any) -> "Request":
        return replace(self, options=tuple({**dict(self.options), **options}.items()))

    def probe(self) -> "Request":
        """The same, with the shortest answer. Ollama would take a limit of 0 as none."""
        keep_alive = _BETWEEN_PROBES if self.unloads else self.keep_alive
        return replace(self, max_reply=1, format=None, keep_alive=keep_alive)

    def warm_up(self, prompt: str) -> "Request":
        """Have the server read `prompt`, or only load the model if that is empty."""
        return replace(self.probe(), messages=(), tools=(), raw_prompt=prompt)

    @property
    def unloads(self) -> bool:
        """The model leaves memory with the answer, and its prompt cache with it."""
        return seconds_in(self.keep_alive or "") == 0

    @property
    def path(self) -> str:
        return self.wire.path(self)

    def as_json(self) -> Json:
        return self.wire.encode(self)

    @cached_property
    def body(self) -> bytes:
        """Indented, so that the panel can show the very bytes that are sent."""
        return json.dumps(self.as_json(), ensure_ascii=False, indent=1).encode()
