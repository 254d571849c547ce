"""Getting a model's token counter: from the cache, or by asking the server."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ctxchat.backends.base import Backend
from ctxchat.backends.errors import BackendError, Unavailable
from ctxchat.core.errors import DoesNotFit
from ctxchat.core.log import log
from ctxchat.core.model import ModelInfo
from ctxchat.core.records import PromptMessage
from ctxchat.core.request import Request
from ctxchat.tokens.cache import Cache, Profile
from ctxchat.tokens.counter import DISAGREED, ModelTokenCounter, TextCounter, estimating_counter
from ctxchat.tokens.estimate import Correction, Estimator
from ctxchat.tokens.framing import UnknownTemplate, learn_framing, plain_framing
from ctxchat.tokens.load_served import load_served
from ctxchat.tokens.tokenizer import Encoder, Tokenizer
from ctxchat.tokens.vocabulary import UnknownVocabulary, Vocabulary, read_vocabulary

LARGEST_WINDOW = 1 << 20

# Short, because the model has to read it. The blanks tell Ollama's engine from llama.cpp.
_PROBE = (PromptMessage("user", "It's 12345:\n\n\n\n\n        f(x)\t\t\t你好 ñ🙂"),)


async def load_counter(
    server: Backend, model: ModelInfo, request: Request, cache: Path | None
) -> ModelTokenCounter:
    """`request` has no messages. It carries the chat's options, so that no probe reloads the model.

    Raises when the server is down or lacks the model. Any other trouble gives an estimate.
    """
    loader = _Loader(server, model, request, cache)
    try:
        if server.can_tokenize:
            return await load_served(server, model, request)
        return await loader.load()
    except Unavailable:
        raise
    except (BackendError, DoesNotFit) as error:
        log.warning("learning a model's tokens failed: %s", type(error).__name__)
        # Perhaps a full queue or a lack of memory, so it is not cached.
        return estimating_counter(model, "the server failed when asked about the model's tokens")


def is_cached(server: Backend, model: ModelInfo, request: Request, cache: Path | None) -> bool:
    """Whether `load_counter` can do without running the model."""
    return _Loader(server, model, request, cache).cache.read(Profile) is not None


class _Loader:
    def __init__(
        self, server: Backend, model: ModelInfo, request: Request, folder: Path | None
    ) -> None:
        self.server, self.model = server, model
        self.request = request.probe()
        self.counts_cached = server.counts_cached_tokens
        self.cache = Cache(folder, model.digest, server.version, request.think)
        self.vocabulary: Vocabulary | None = None
        self.tokenizers: dict[bool, TextCounter] = {}
        self.encoder: Encoder | None = None

    async def load(self) -> ModelTokenCounter:
        profile = await asyncio.to_thread(self.cache.read, Profile)
        why = ""
        if self.model.remote:
            why = "a cloud model gives no vocabulary"
        elif profile is None or profile.has_vocabulary:
            try:
                self.vocabulary = await self._vocabulary()
            except UnknownVocabulary as error:
                why, profile = str(error), None
        if profile is None:
            profile = await self._learn(why)
            await asyncio.to_thread(self.cache.keep, profile)
        return await asyncio.to_thread(self._token_counter, profile)

    async def _vocabulary(self) -> Vocabulary:
        vocabulary = await asyncio.to_thread(self.cache.read, Vocabulary)
        if vocabulary is None:
            metadata = await self.server.vocabulary(self.model.name)
            vocabulary = await asyncio.to_thread(read_vocabulary, metadata)
            await asyncio.to_thread(self.cache.keep, vocabulary)
        return vocabulary

    async def _learn(self, why: str) -> Profile:
        framing = None
        if not self.model.remote:
            try:
                framing = await learn_framing(self._render)
            except UnknownTemplate as error:
                why = why or str(error)
        if self.vocabulary is None:
            return Profile(framing, has_vocabulary=False, why=why, added=1)
        bos = self.vocabulary.bos
        likely = Profile(
            framing,
            has_vocabulary=True,
            why=why,
            longest_first=not self.counts_cached or not _own_engine(self.model),
            added=int(bool(bos)),
        )
        if framing is None:
            return likely
        if bos and framing.render(_PROBE).startswith(bos):
            # Some servers add a second one, and others do not.
            return await self._choose([replace(likely, added=0), likely])
        return await self._choose([likely])

    async def _choose(self, guesses: list[Profile]) -> Profile:
        """The guess that agrees with one real count, with either order of special tokens."""
        actual = (await self.server.usage_of(replace(self.request, messages=_PROBE))).prompt_tokens
        if not actual or not self.counts_cached:
            return guesses[0]
        others = [replace(guess, longest_first=not guess.longest_first) for guess in guesses]
        for guess in guesses + others:
            if (await asyncio.to_thread(self._token_counter, guess)).prompt(_PROBE) == actual:
                return guess
        return replace(guesses[0], correction=Correction())

    async def _render(self, messages: Sequence[PromptMessage]) -> str:
        rendered = await self.server.render(replace(self.request, messages=tuple(messages)))
        if rendered is None:
            raise UnknownTemplate("this server does not show how it applies the model's template")
        return rendered

    def _token_counter(self, profile: Profile) -> ModelTokenCounter:
        cache = self.cache
        return ModelTokenCounter(
            self.model,
            self._tokenizer(profile.longest_first),
            profile.framing or plain_framing(self.model),
            name=f"{cache.name}:{self.model.digest[:12] or self.model.name}",
            why=profile.why or (DISAGREED if profile.correction else ""),
            template_known=profile.framing is not None,
            added=profile.added,
            correction=profile.correction or Correction(),
            counts_cached=self.counts_cached,
            on_correction=lambda new: cache.keep(replace(profile, correction=new)),
        )

    def _tokenizer(self, longest_first: bool) -> TextCounter:
        if self.vocabulary is None:
            return Estimator()
        self.encoder = self.encoder or Encoder(self.vocabulary)
        if longest_first not in self.tokenizers:
            ceiling = self.model.max_window or LARGEST_WINDOW
            tokenizer = Tokenizer(self.vocabulary, self.encoder, longest_first, ceiling)
            self.tokenizers[longest_first] = tokenizer
        return self.tokenizers[longest_first]


def _own_engine(model: ModelInfo) -> bool:
    """Whether Ollama has run this family without llama.cpp. Only the first guess rests on it."""
    return model.architecture.startswith(("gemma3", "gemma4"))
