"""Our belief about the server's prompt cache. It has one slot, holding the last text it read."""

import time
from bisect import bisect_left
from dataclasses import dataclass, field

from ctxchat.context.counter import TokenCounter
from ctxchat.core.model import ModelInfo
from ctxchat.core.records import Usage
from ctxchat.core.request import Request

KEEP_ALIVE_S = 300
"""By default Ollama unloads a model, and its cache, after this long unused."""
UNKNOWN = "\0"
"""Stands for cached tokens that no later prompt will repeat, such as a model's thinking."""


@dataclass(frozen=True)
class Forecast:
    """What a request will probably make the server do."""

    cached: int
    unread: int
    seconds: float | None
    loads_model: bool


@dataclass(frozen=True)
class PromptCache:
    """The text that the server read last, and for which model and window."""

    model: str = ""
    window: int = 0
    text: str = ""
    tokens: int = 0
    used: float = field(default_factory=time.time)

    @classmethod
    def after(
        cls, request: Request, counter: TokenCounter, reply: str, thinking: str, usage: Usage
    ) -> "PromptCache":
        """What the cache holds once `reply` has been written."""
        written = counter.text(reply)
        # A model may spell its reply in other tokens than the tokenizer will, on the next turn.
        same = not thinking and (usage.reply_tokens or -1) - written in (0, 1)
        text = counter.render(request.messages) + (reply if same or not counter.exact else UNKNOWN)
        tokens = (usage.prompt_tokens or usage.predicted or 0) + written
        return cls(request.model, request.window, text, tokens)

    def serves(self, request: Request) -> bool:
        """Whether the model is in memory, with the window that this request asks for."""
        same = (self.model, self.window) == (request.model, request.window)
        return same and time.time() - self.used < KEEP_ALIVE_S

    def shared(self, request: Request, model: ModelInfo, prompt: str) -> int:
        """How many characters at the start of `prompt` need not be read again."""
        if not self.serves(request):
            return 0
        if prompt.startswith(self.text):
            return len(self.text)
        if model.attention_window and self.tokens > model.attention_window:
            return 0
        lengths = range(1, min(len(prompt), len(self.text)) + 1)
        return bisect_left(lengths, True, key=lambda n: prompt[:n] != self.text[:n])
