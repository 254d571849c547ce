"""What the server's prompt cache probably holds, and how much of that a request can reuse."""

import math
import time
from bisect import bisect_left
from dataclasses import dataclass, replace

from ctxchat.context.counter import TokenCounter
from ctxchat.core.model import ModelInfo
from ctxchat.core.records import Usage
from ctxchat.core.request import Request

UNKNOWN = "\0"
"""Stands for cached tokens that no later prompt will repeat, such as a model's thinking."""
BATCH_TOKENS = 512
"""How far llama.cpp can step back in a sliding-window cache. Ollama runs it too, from 0.30."""


@dataclass(frozen=True)
class Forecast:
    """What a request will probably make the server do."""

    cached: int
    unread: int
    seconds: float | None
    loads_model: bool
    parts: int = 0
    """If files are first read in parts, how many. The other figures then cover all the calls."""


@dataclass(frozen=True)
class CachedPrompt:
    """A text that the server has read or written."""

    text: str = ""
    tokens: int = 0

    @classmethod
    def answered(
        cls, prompt: str, counter: TokenCounter, reply: str, thinking: str, usage: Usage
    ) -> "CachedPrompt":
        written = counter.text(reply)
        # A model may spell its reply in other tokens than the tokenizer will, on the next turn.
        # A server that reports its cache steps back to that place, so little is lost there.
        same = (usage.reply_tokens or -1) - written in (0, 1) or usage.cached_tokens is not None
        held = reply if not counter.exact or (same and not thinking) else UNKNOWN
        tokens = usage.prompt_tokens or usage.predicted or 0
        return cls(prompt + held, tokens + (usage.reply_tokens or written))

    def common(self, prompt: str) -> int:
        """How many characters the two start with alike."""
        if prompt.startswith(self.text):
            return len(self.text)
        lengths = range(1, min(len(prompt), len(self.text)) + 1)
        return bisect_left(lengths, True, key=lambda n: prompt[:n] != self.text[:n])


@dataclass(frozen=True)
class PromptCache:
    """What the server holds for one model and window."""

    model: str = ""
    window: int = 0
    held: CachedPrompt = CachedPrompt()
    expires: float = math.inf
    """When the server unloads the model, and the cache with it."""
    is_reported: bool = False
    """The server says how much of a prompt it had cached, as those that run llama.cpp do."""

    @property
    def text(self) -> str:
        return self.held.text

    def serves(self, request: Request) -> bool:
        """Whether the model is in memory, with the window that this request asks for."""
        same = (self.model, self.window) == (request.model, request.window)
        return same and time.time() < self.expires

    def for_request(self, request: Request) -> "PromptCache":
        """The cache once the request's model is in memory."""
        if self.serves(request):
            return self
        return PromptCache(request.model, request.window, is_reported=self.is_reported)

    def steps_back(self, model: ModelInfo) -> bool:
        """Whether the server can reuse the start of a long prompt whose end a request lacks."""
        return self.is_reported or not model.attention_window

    def shared(self, request: Request, model: ModelInfo, prompt: str) -> int:
        """How many characters at the start of `prompt` need not be read again."""
        held, attention = self.held, model.attention_window
        common = held.common(prompt) if self.serves(request) else 0
        if not attention or common == len(held.text) or held.tokens <= attention:
            return common
        step_back = held.tokens * (1 - common / len(held.text))
        near = step_back <= BATCH_TOKENS or held.tokens <= attention + BATCH_TOKENS
        return common if self.is_reported and near else 0

    def holding(self, new: CachedPrompt, usage: Usage) -> "PromptCache":
        """The cache once the server has read `new`, at the cost of `usage`."""
        is_reported = self.is_reported or usage.cached_tokens is not None
        return replace(self, held=new, expires=math.inf, is_reported=is_reported)


def unread(prompt: str, shared: int, tokens: int, counter: TokenCounter) -> int:
    """How many of the prompt's `tokens` come after its first `shared` characters."""
    return min(counter.text(prompt[shared:]), tokens) if shared else tokens
