"""Our belief about the server's prompt cache: what it holds, and by which rules it reuses that.

Servers differ, and so do a server's versions and flags. So every cached count that one reports is
held against each set of rules, and forecasts follow the set that has been closest.
"""

import math
import time
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from ctxchat.context.counter import TokenCounter
from ctxchat.core.model import ModelInfo
from ctxchat.core.records import Usage
from ctxchat.core.request import Request

UNKNOWN = "\0"
"""Stands for cached tokens that no later prompt will repeat, such as a model's thinking."""
MOST_PROMPTS = 8
FADING = 0.7
"""What is left of a past error after each call that tells the rules apart."""
NEGLIGIBLE_TOKENS = 16
"""An error that says nothing about the rules. vLLM caches in blocks of this size."""

# llama.cpp's defaults. Ollama runs it too, from 0.30.
BATCH_TOKENS = 512
"""A sliding-window cache has this much to spare, so it can step back that far."""
MOST_CHECKPOINTS = 32
OVERWRITTEN_FROM = 0.5
"""A request that shares this much of a prompt replaces it. One that shares less displaces it."""
RESTORED_FROM = 0.25
"""A displaced prompt comes back only for a request that shares this much of it."""


class Rewind(Enum):
    """How far a server can step back into a prompt whose end a request does not share."""

    ANYWHERE = auto()
    CHECKPOINTS = auto()
    """By one batch, or else to a place where it saved its state."""
    NEVER = auto()
    """Once the prompt is longer than the model's attention window."""


@dataclass(frozen=True)
class Rules:
    rewind: Rewind
    keeps_displaced: bool


@dataclass(frozen=True)
class Forecast:
    """What a request will probably make the server do."""

    cached: int
    unread: int
    seconds: float | None
    loads_model: bool


@dataclass(frozen=True)
class CachedPrompt:
    """A text that the server has read or written. Places in it are in characters."""

    text: str = ""
    tokens: int = 0
    checkpoints: tuple[int, ...] = ()

    @classmethod
    def of(cls, prompt: str, tokens: int, reply: str = "", written: int = 0) -> "CachedPrompt":
        """llama.cpp saves its state just before a prompt's end, and one batch before that."""
        places = (len(prompt) * (tokens - back) // max(tokens, 1) for back in (BATCH_TOKENS + 4, 4))
        return cls(prompt + reply, tokens + written, tuple(p for p in places if p > 0))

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
        return cls.of(prompt, tokens, held, usage.reply_tokens or written)

    def common(self, prompt: str) -> int:
        if prompt.startswith(self.text):
            return len(self.text)
        lengths = range(1, min(len(prompt), len(self.text)) + 1)
        return bisect_left(lengths, True, key=lambda n: prompt[:n] != self.text[:n])

    def reusable(self, common: int, rewind: Rewind, model: ModelInfo) -> int:
        """How much of its first `common` characters need not be read again."""
        window = model.attention_window or 0
        if common == len(self.text) or rewind is Rewind.ANYWHERE or self.tokens <= window:
            return common
        if rewind is Rewind.NEVER:
            return 0
        step_back = self.tokens * (1 - common / len(self.text))
        if step_back <= BATCH_TOKENS or self.tokens <= window + BATCH_TOKENS:
            return common
        return max((place for place in self.checkpoints if place <= common), default=0)


@dataclass(frozen=True)
class PromptCache:
    """What the server holds for one model and window."""

    model: str = ""
    window: int = 0
    prompts: tuple[CachedPrompt, ...] = ()
    """The one that it read last, then those that it may have kept."""
    expires: float = math.inf
    """When the server unloads the model, and the cache with it."""
    errors: Mapping[Rules, float] = field(default_factory=dict)
    """How far off each set of rules has been, in tokens. Empty until the server reports a count."""

    @property
    def text(self) -> str:
        return self.prompts[0].text if self.prompts else ""

    @property
    def is_reported(self) -> bool:
        """Whether the server has said how much of a prompt it had cached."""
        return bool(self.errors)

    def serves(self, request: Request) -> bool:
        """Whether the model is in memory, with the window that this request asks for."""
        same = (self.model, self.window) == (request.model, request.window)
        return same and time.time() < self.expires

    def for_request(self, request: Request) -> "PromptCache":
        """The cache once the request's model is in memory."""
        if self.serves(request):
            return self
        errors = self.errors if self.model == request.model else {}
        return PromptCache(request.model, request.window, errors=errors)

    def rules(self, model: ModelInfo) -> Rules:
        if not self.is_reported:
            # The servers that report nothing are the older ones, which have one plain slot.
            return Rules(Rewind.NEVER if model.attention_window else Rewind.ANYWHERE, False)
        return min(_candidates(model), key=self.errors.__getitem__)

    def shared(self, request: Request, model: ModelInfo, prompt: str) -> int:
        """How many characters at the start of `prompt` need not be read again."""
        return self._shared(self.rules(model), model, prompt) if self.serves(request) else 0

    def holding(self, new: CachedPrompt) -> "PromptCache":
        """The cache once the server has read `new`."""
        kept = list(self.prompts)
        if found := self._closest(new.text, keeps_displaced=True):
            old, common = found
            inherited = {place for place in old.checkpoints if place <= common}
            checkpoints = sorted(inherited.union(new.checkpoints))[-MOST_CHECKPOINTS:]
            new = replace(new, checkpoints=tuple(checkpoints))
            if old is not kept[0] or common >= OVERWRITTEN_FROM * len(old.text):
                kept.remove(old)
        prompts = (new, *(old for old in kept if old.text))
        return replace(self, prompts=prompts[:MOST_PROMPTS], expires=math.inf)

    def corrected(
        self, prompt: str, usage: Usage, model: ModelInfo, counter: TokenCounter
    ) -> "PromptCache":
        """The same cache, in the light of how much of `prompt` the server found in it."""
        cached, tokens = usage.cached_tokens, usage.prompt_tokens
        if cached is None or tokens is None:
            return self
        places = {rules: self._shared(rules, model, prompt) for rules in _candidates(model)}
        expected = {n: tokens - unread(prompt, n, tokens, counter) for n in set(places.values())}
        off = {
            rules: max(abs(expected[place] - cached) - NEGLIGIBLE_TOKENS, 0)
            for rules, place in places.items()
        }
        if len(set(off.values())) == 1:
            errors = {rules: self.errors.get(rules, 0) for rules in off}
        else:
            errors = {rules: FADING * self.errors.get(rules, 0) + off[rules] for rules in off}
        # No rule explains such a loss: the server was restarted, or is busy with other clients.
        lost = cached < min(expected.values()) / 2 - NEGLIGIBLE_TOKENS
        if lost and self.is_reported:
            return replace(self, prompts=())
        return replace(self, errors=errors)

    def _shared(self, rules: Rules, model: ModelInfo, prompt: str) -> int:
        found = self._closest(prompt, keeps_displaced=rules.keeps_displaced)
        return found[0].reusable(found[1], rules.rewind, model) if found else 0

    def _closest(self, prompt: str, *, keeps_displaced: bool) -> tuple[CachedPrompt, int] | None:
        """The prompt that the server would go on from, and how much the two have in common."""
        held = self.prompts if keeps_displaced else self.prompts[:1]
        pairs = [(old, old.common(prompt)) for old in held]
        usable = pairs[:1] + [
            (old, n) for old, n in pairs[1:] if n >= RESTORED_FROM * len(old.text)
        ]
        return max(usable, key=lambda pair: pair[1], default=None)


def unread(prompt: str, shared: int, tokens: int, counter: TokenCounter) -> int:
    """How many of the prompt's `tokens` come after its first `shared` characters."""
    return min(counter.text(prompt[shared:]), tokens) if shared else tokens


def _candidates(model: ModelInfo) -> list[Rules]:
    """The likeliest first, for a server that reports cached counts."""
    rewinds = [Rewind.ANYWHERE, Rewind.CHECKPOINTS, Rewind.NEVER]
    if model.attention_window:
        rewinds = [Rewind.CHECKPOINTS, Rewind.ANYWHERE, Rewind.NEVER]
    return [Rules(rewind, keeps) for rewind in rewinds for keeps in (True, False)]
