"""What planning works out once for a message, and where that is kept between runs."""

from collections.abc import Iterable, Mapping, Sequence

from ctxchat.core.records import PassageId


class Saved:
    """Keeps nothing, as for `fit`. A stored chat has a subclass. Messages go by their ids."""

    async def counts(self, counter: str) -> dict[int, int]:
        return {}

    async def save_counts(self, counter: str, counts: Mapping[int, int]) -> None:
        """`counter` names the tokenizer and template."""

    async def terms(self, messages: Sequence[int]) -> dict[int, str]:
        return {}

    async def save_terms(self, terms: Mapping[int, str]) -> None:
        """Each value has a line for each of the message's passages."""

    async def vectors(self, model: str, messages: Sequence[int]) -> dict[PassageId, bytes]:
        return {}

    async def vectors_by_text(self, model: str, digests: Iterable[bytes]) -> dict[bytes, bytes]:
        return {}

    async def save_vectors(
        self, model: str, vectors: Mapping[PassageId, tuple[bytes, bytes]]
    ) -> None:
        """Each value is the digest of the passage's text, and its vector."""
