"""What planning works out once for a message, and where that is kept between runs."""

from collections.abc import Mapping


class Saved:
    """Keeps nothing, as for `fit`. A stored chat has a subclass. Values go by message id."""

    async def counts(self, counter: str) -> dict[int, int]:
        return {}

    async def save_counts(self, counter: str, counts: Mapping[int, int]) -> None:
        """`counter` names the tokenizer and template."""

    async def terms(self) -> dict[int, str]:
        return {}

    async def save_terms(self, terms: Mapping[int, str]) -> None:
        """Each value has a line for each of the message's passages."""

    async def vectors(self, model: str) -> dict[int, bytes]:
        return {}

    async def save_vectors(self, model: str, vectors: Mapping[int, bytes]) -> None:
        """`model` is the embedding model."""
