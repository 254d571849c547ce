"""Counting with a server's tokenizer, for servers that give no vocabulary.

Counting itself never waits for the server. A text is cut at its control tokens, across which
nothing merges, and each stretch between them is either known from the server or estimated. The
planner has the unknown ones tokenized, in one call, and counts again.
"""

import asyncio
import re
from collections.abc import Iterable, Sequence

from ctxchat.backends.base import Backend
from ctxchat.core.model import ModelInfo
from ctxchat.tokens.estimate import WELL_KNOWN, Estimator, family_rates
from ctxchat.tokens.specials import Specials

MAX_KNOWN = 200_000
BATCH_CHARACTERS = 200_000


class ServedTokenizer:
    def __init__(self, model: ModelInfo, controls: dict[str, int], longest: int) -> None:
        """`controls` are tokens with their ids. A stretch over `longest` is never asked about."""
        self.controls = Specials(controls)
        self._model = model.name
        self._separator = next(iter(controls.items()), None)
        self._longest = longest
        self._estimator = Estimator(family_rates(model))
        self._known: dict[int, int] = {}
        """By a stretch's hash, so that no old draft is kept alive."""

    def count(self, text: str) -> int:
        stretches = self.controls.between(text)
        counts = (self._known.get(hash(s)) or self._estimator.count(s) for s in stretches if s)
        return sum(counts) + len(stretches) - 1

    def is_boundary(self, before: str, after: str) -> bool:
        return self._estimator.is_boundary(before, after)

    def unknown(self, texts: Iterable[str]) -> list[str]:
        """The stretches of these texts that `count` would estimate."""
        stretches = (s for text in texts for s in self.controls.between(text))
        return list(dict.fromkeys(s for s in stretches if s and hash(s) not in self._known))

    async def learn(self, server: Backend, texts: Iterable[str]) -> bool:
        """Have the server count what is unknown of the texts. Says whether anything was."""
        if len(self._known) > MAX_KNOWN:
            self._known.clear()
        stretches = [
            s for s in await asyncio.to_thread(self.unknown, texts) if len(s) <= self._longest
        ]
        batch: list[str] = []
        size = 0
        for number, stretch in enumerate(stretches, 1):
            batch.append(stretch)
            size += len(stretch)
            if size > BATCH_CHARACTERS or number == len(stretches) or not self._separator:
                self._known.update(
                    zip(map(hash, batch), await self._ask(server, batch), strict=True)
                )
                batch, size = [], 0
        return bool(stretches)

    async def _ask(self, server: Backend, stretches: Sequence[str]) -> list[int]:
        if self._separator and stretches[1:]:
            separator, separator_id = self._separator
            ids = await server.tokenize(self._model, separator.join(stretches))
            ends = [place for place, token in enumerate(ids) if token == separator_id]
            if len(ends) == len(stretches) - 1:
                return [
                    end - start - 1
                    for start, end in zip([-1, *ends], [*ends, len(ids)], strict=True)
                ]
        return [len(await server.tokenize(self._model, stretch)) for stretch in stretches]


async def served_tokenizer(
    server: Backend, model: ModelInfo, sample: str, longest: int
) -> ServedTokenizer:
    """`sample` is a rendered chat. A tag in it is a control token if it stays whole."""
    in_template = re.findall(r"<[^<>\s]{1,40}>|\[/?[A-Z_]{3,20}\]", sample)
    candidates = list(dict.fromkeys([*in_template, *WELL_KNOWN.split(), "<s>", "</s>"]))
    few_at_once = asyncio.Semaphore(4)  # A small server drops a burst of connections.

    async def ids_of(text: str) -> list[int]:
        async with few_at_once:
            return await server.tokenize(model.name, text)

    tokenized = await asyncio.gather(*map(ids_of, candidates))
    whole = {text: ids[0] for text, ids in zip(candidates, tokenized, strict=True) if len(ids) == 1}
    return ServedTokenizer(model, whole, longest)
