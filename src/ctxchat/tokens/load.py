"""Getting a model's token counter: from the cache, or by asking the server."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from ctxchat.backends.base import Backend
from ctxchat.backends.errors import BackendError, Unavailable
from ctxchat.core.errors import DoesNotFit
from ctxchat.core.log import log
from ctxchat.core.model import ModelInfo
from ctxchat.core.records import PromptMessage
from ctxchat.core.request import Request
from ctxchat.tokens.cache import Cache, Profile
from ctxchat.tokens.counter import (
    DISAGREED,
    UNCHECKED,
    ModelTokenCounter,
    TextCounter,
    estimating_counter,
)
from ctxchat.tokens.estimate import SAMPLES, Correction, Estimator, calibrated, family_rates
from ctxchat.tokens.framing import Framing, UnknownTemplate, learn_framing, plain_framing
from ctxchat.tokens.load_served import load_served
from ctxchat.tokens.probes import ALWAYS, Probe, lone, tie_breakers
from ctxchat.tokens.tokenizer import Encoder, Reading, Tokenizer
from ctxchat.tokens.tokenizer_file import FileTokenizer
from ctxchat.tokens.vocabulary import UnknownVocabulary, Vocabulary, read_vocabulary

LARGEST_WINDOW = 1 << 20

REMEDY = "set `tokenizer` to its tokenizer.json, or to hf:OWNER/REPO"

FindTokenizer = Callable[[], Awaitable[Path]]
RenderRequest = Callable[[Request], Awaitable[str | None]]


async def load_counter(
    server: Backend,
    model: ModelInfo,
    request: Request,
    cache: Path | None,
    find_tokenizer: FindTokenizer | None = None,
) -> ModelTokenCounter:
    """`request` has no messages. It carries the chat's options, so that no probe reloads the model.

    `find_tokenizer` is called only if the server has no vocabulary that can be used. Raises if
    that file is unusable, or the server is down or lacks the model. Otherwise it gives an estimate.
    """
    return await _load(_Loader(server, model, request, cache), find_tokenizer)


async def load_counter_without_running(
    server: Backend,
    model: ModelInfo,
    request: Request,
    cache: Path | None,
    render: RenderRequest | None = None,
) -> ModelTokenCounter:
    """A counter for which the model reads and writes nothing, so its prompt cache stays as it is.

    What `load_counter` has cached is used. Failing that, the counter is `UNCHECKED`, and only the
    vocabulary is cached. `render` replaces `server.render` on a server that does not tokenize: it
    can send another client's flags, or give `None` rather than load the model.
    """
    loader = _Loader(server, model, request, cache)
    loader.may_run, loader.render = False, render or server.render
    return await _load(loader, None)


async def _load(loader: "_Loader", find_tokenizer: FindTokenizer | None) -> ModelTokenCounter:
    server, model = loader.server, loader.model
    try:
        if server.can_tokenize:
            return await load_served(server, model, loader.request)
        return await loader.load(find_tokenizer)
    except Unavailable:
        raise
    except (BackendError, DoesNotFit) as error:
        log.warning("learning a model's tokens failed: %s", type(error).__name__)
        # Perhaps a full queue or a lack of memory, so it is not cached.
        return estimating_counter(model, "the server failed when asked about the model's tokens")


def is_cached(
    server: Backend, model: ModelInfo, request: Request, cache: Path | None, has_file: bool
) -> bool:
    """Whether `load_counter` is sure to do without running the model."""
    profile = _Loader(server, model, request, cache).cache.read(Profile)
    # What is known of a named tokenizer is kept by the file's content, which is not read here.
    return profile is not None and (profile.source == "vocabulary" or not has_file)


class _Loader:
    def __init__(
        self, server: Backend, model: ModelInfo, request: Request, folder: Path | None
    ) -> None:
        self.server, self.model, self.folder = server, model, folder
        self.request = replace(request.probe(), tools=())
        self.may_run = True
        self.render: RenderRequest = server.render
        self.ceiling = model.max_window or LARGEST_WINDOW
        self.cache = self._cache()
        self.server_renders = not model.remote
        self.file: FileTokenizer | None = None
        self.metadata: Mapping[str, Any] | None = None
        self.vocabulary: Vocabulary | None = None
        self.encoder: Encoder | None = None
        self.tokenizers: dict[Reading, TextCounter] = {}
        self.real_counts: dict[Probe, int | None] = {}

    async def load(self, find_tokenizer: FindTokenizer | None) -> ModelTokenCounter:
        profile = await asyncio.to_thread(self.cache.read, Profile)
        why = "a cloud model gives no vocabulary"
        if not self.model.remote and (profile is None or profile.source == "vocabulary"):
            try:
                await self._use_vocabulary(profile.merging if profile else "")
            except UnknownVocabulary as error:
                why, profile = str(error), None
        if self.vocabulary is None and find_tokenizer:
            self.file = await asyncio.to_thread(FileTokenizer, await find_tokenizer(), self.ceiling)
            self.cache = self._cache(self.file.digest)
            profile = await asyncio.to_thread(self.cache.read, Profile)
        if profile is None:
            profile = await self._learn(why)
            if not self.may_run:
                # A whole prompt that the server rendered is counted without the template.
                why = UNCHECKED if profile.source == "vocabulary" else profile.why
                counter = await asyncio.to_thread(self._token_counter, replace(profile, why=why))
                return replace(counter, name=f"unchecked:{counter.name}", on_correction=None)
            await asyncio.to_thread(self.cache.keep, profile)
        return await asyncio.to_thread(self._token_counter, profile)

    def _cache(self, *conditions: object) -> Cache:
        model, server = self.model, self.server
        identity = model.digest or (server.host.url, model.name, model.size)
        return Cache(
            self.folder, model.digest, identity, server.version, self.request.think, *conditions
        )

    async def _use_vocabulary(self, merging: str) -> None:
        """Count with this way of merging from now on. If it is empty, with any."""
        if self.vocabulary and self.vocabulary.merging == merging:
            return
        vocabulary = await asyncio.to_thread(self.cache.read, Vocabulary)
        if vocabulary is None or merging not in ("", vocabulary.merging):
            self.metadata = self.metadata or await self.server.vocabulary(self.model.name)
            vocabulary = await asyncio.to_thread(read_vocabulary, self.metadata, merging)
            await asyncio.to_thread(self.cache.keep, vocabulary)
        self.vocabulary, self.encoder, self.tokenizers = vocabulary, None, {}

    async def _learn(self, no_vocabulary: str) -> Profile:
        framing, why = None, ""
        try:
            framing = await learn_framing(self._render)
        except UnknownTemplate as error:
            why = str(error)
        if self.vocabulary:
            return await self._read_vocabulary(self.vocabulary, framing, why)
        if self.file:
            return await self._check_file(self.file, framing, why)
        estimate = Profile(framing, "estimate", f"{no_vocabulary} ({REMEDY})", added=1)
        # A server elsewhere that tells nothing of its model may well charge for each probe.
        if self.model.remote or not (self.model.digest or self.server.host.local):
            return estimate
        return await self._calibrate(estimate)

    async def _read_vocabulary(
        self, first: Vocabulary, framing: Framing | None, why: str
    ) -> Profile:
        """The reading that the real counts bear out. The metadata says only what to try first."""
        llama_cpp = not self.server.counts_cached_tokens or not _own_engine(self.model)
        written = framing and llama_cpp and framing.render(lone()).startswith(first.bos)
        likely = Profile(
            framing,
            "vocabulary",
            why,
            first.merging,
            Reading(llama_cpp, llama_cpp and first.space_prefix, llama_cpp and bool(first.named)),
            added=int(bool(first.bos) and not written),
        )
        if framing is None or await self._real_count(ALWAYS[0]) is None:
            return likely
        readings = [
            Reading(*choices)
            for choices in product(
                (True, False), (False, first.marks_spaces), (bool(first.named), False)
            )
        ]
        # Each way of merging needs an encoder of its own, so it is tried only if the last failed.
        for merging in dict.fromkeys([first.merging, *first.mergings]):
            try:
                await self._use_vocabulary(merging)
            except UnknownVocabulary:
                continue
            guesses = (
                replace(likely, merging=merging, reading=reading, added=added)
                for reading in dict.fromkeys([likely.reading, *readings])
                for added in (likely.added, 1 - likely.added)
            )
            if chosen := await self._choose(guesses, tie_breakers(first.named)):
                return chosen
        await self._use_vocabulary(first.merging)
        return replace(likely, correction=Correction())

    async def _check_file(self, file: FileTokenizer, framing: Framing | None, why: str) -> Profile:
        """Exact if whole prompts agree, and close if their texts do. Otherwise it is not used."""
        likely = Profile(framing, "file", why)
        if await self._real_count(ALWAYS[0]) is None:
            return replace(likely, why="the tokenizer cannot be checked against this server")
        if framing and (chosen := await self._choose([likely, replace(likely, added=1)])):
            return chosen
        counts = await self._sample_counts()
        # A sample's first and last tokens may merge with what is around it.
        if all(abs(file.count(SAMPLES[script]) - n) <= 2 for script, n in counts.items()):
            why = why or "the server's prompts differ from ours, though the tokenizer fits"
            return await self._anchor(replace(likely, why=why))
        why = "the tokenizer that was named is not this model's"
        return await self._calibrate(Profile(framing, "estimate", why))

    async def _choose(
        self, guesses: Iterable[Profile], tie_breakers: Sequence[Probe] = ()
    ) -> Profile | None:
        """The first guess that agrees with every real count."""

        def predict(guesses: list[Profile], probe: Probe) -> list[int]:
            return [self._token_counter(guess).prompt(probe) for guess in guesses]

        left = list(guesses)
        for probe in (*ALWAYS, *tie_breakers):
            counts = await asyncio.to_thread(predict, left, probe)
            if left and (probe in ALWAYS or len(set(counts)) > 1):
                real = await self._real_count(probe)
                left = [guess for guess, n in zip(left, counts, strict=True) if n == real]
        return left[0] if left else None

    async def _calibrate(self, estimate: Profile) -> Profile:
        return await self._anchor(replace(estimate, rates=calibrated(await self._sample_counts())))

    async def _anchor(self, profile: Profile) -> Profile:
        """Make up for what our idea of the template lacks, from the count of a bare prompt."""
        if (real := await self._real_count(lone())) is None:
            return profile
        counter = await asyncio.to_thread(self._token_counter, profile)
        return replace(profile, added=profile.added + real - counter.prompt(lone()))

    async def _sample_counts(self) -> dict[str, int]:
        counts, bare = {}, await self._real_count(lone())
        for script, sample in SAMPLES.items():
            if bare and (real := await self._real_count(lone(sample))):
                counts[script] = real - bare
        return counts

    async def _real_count(self, probe: Probe) -> int | None:
        """`None` from a server that may not be probed, gives no count or cannot be believed."""
        if self.model.remote or not (self.may_run and self.server.counts_cached_tokens):
            return None
        if probe not in self.real_counts:
            try:
                usage = await self.server.usage_of(replace(self.request, messages=probe))
            except DoesNotFit:  # The smallest windows are too small for some samples.
                return None
            self.real_counts[probe] = usage.prompt_tokens or None
        return self.real_counts[probe]

    async def _render(self, messages: Sequence[PromptMessage]) -> str:
        if self.server_renders:
            rendered = await self.render(replace(self.request, messages=tuple(messages)))
            if rendered is not None:
                return rendered
            self.server_renders = False
        if self.file:
            return await asyncio.to_thread(self.file.render, messages, bool(self.request.think))
        raise UnknownTemplate("this server does not show how it applies the model's template")

    def _token_counter(self, profile: Profile) -> ModelTokenCounter:
        cache = self.cache
        return ModelTokenCounter(
            self.model,
            self._tokenizer(profile),
            profile.framing or plain_framing(self.model),
            name=f"{cache.name}:{self.model.digest[:12] or self.model.name}",
            why=profile.why or (DISAGREED if profile.correction else ""),
            template_known=profile.framing is not None,
            added=profile.added,
            correction=profile.correction or Correction(),
            counts_cached=self.server.counts_cached_tokens,
            on_correction=lambda new: cache.keep(replace(profile, correction=new)),
        )

    def _tokenizer(self, profile: Profile) -> TextCounter:
        if self.file and profile.source == "file":
            return self.file
        if self.vocabulary is None:
            return Estimator({**family_rates(self.model), **profile.rates})
        self.encoder = self.encoder or Encoder(self.vocabulary)
        if (reading := profile.reading) not in self.tokenizers:
            tokenizer = Tokenizer(self.vocabulary, self.encoder, reading, self.ceiling)
            self.tokenizers[reading] = tokenizer
        return self.tokenizers[reading]


def _own_engine(model: ModelInfo) -> bool:
    """Whether Ollama has run this family without llama.cpp. Only the first guess rests on it."""
    return model.architecture.startswith(("gemma3", "gemma4"))
