"""What ctxchat needs of a server. A method that is not abstract is an optional capability."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

from ctxchat.backends.dialects.answer import Chunk as Chunk
from ctxchat.backends.errors import BackendError
from ctxchat.backends.http import Transport
from ctxchat.backends.trimming import Trimming
from ctxchat.core.model import ModelInfo
from ctxchat.core.records import Usage
from ctxchat.core.request import Request, WireFormat


@dataclass(frozen=True)
class ListedModel:
    """A model that the server has. What the server does not say is zero or empty."""

    name: str
    size: int = 0
    digest: str = ""
    quantization: str = ""
    modified: float = 0
    chats: bool = True
    """False if the list alone shows it to be an embedding model."""
    window: int = 0
    """This and the fields below are known only of a model in memory."""
    size_on_gpu: int | None = None
    expires: float = 0


@dataclass(frozen=True)
class DownloadStep:
    """A progress report on the download or import of a model."""

    status: str
    layer: str = ""
    done: int = 0
    total: int = 0


class ModelManager(Protocol):
    """Getting models into a server."""

    def pull(self, name: str) -> AsyncGenerator[DownloadStep, None]: ...

    async def converts_safetensors(self) -> bool:
        """Whether `create` makes a GGUF model of safetensors. Asking changes nothing."""

    async def has_file(self, digest: str) -> bool: ...

    async def upload_file(self, digest: str, content: AsyncIterable[bytes]) -> None: ...

    def create(
        self, name: str, files: Mapping[str, str], quantize: str | None
    ) -> AsyncGenerator[DownloadStep, None]:
        """Make a model of uploaded files, given by name and digest."""

    async def set_template(self, name: str, template: str, stop: Sequence[str]) -> None: ...


class Backend(ABC):
    wire: WireFormat
    manager: ModelManager | None = None
    """`None` if the server's models are chosen where it is started."""
    can_warm = False
    """Whether it can read a raw prompt into its cache."""
    can_score = False
    """Whether it continues a raw prompt and reports the likeliest tokens at each place."""
    can_tokenize = False
    loads_on_demand = False
    """A request can make it load a model, load one again with other flags, or unload another."""
    trimming: Trimming | None = None
    """How it trims another client's request. `None` if it refuses one that is too large."""
    counts_cached_tokens = True
    """Whether its count of a prompt includes the part that it had cached."""

    def __init__(self, transport: Transport, version: str) -> None:
        self.transport = transport
        self.host = transport.host
        self.product = transport.product
        self.version = version

    @property
    def label(self) -> str:
        """Such as "Ollama 0.24.0"."""
        return f"{self.product} {self.version}".strip()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self.transport.close()

    @abstractmethod
    async def models(self) -> list[ListedModel]: ...

    @abstractmethod
    async def loaded(self) -> list[ListedModel]:
        """The models that are in memory."""

    @abstractmethod
    async def describe(self, name: str) -> ModelInfo: ...

    @abstractmethod
    def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        """Send `request.body` unchanged. Closing the generator cancels the call.

        Raises `CutOff` if the answer stops without an ending.
        """

    async def usage_of(self, request: Request) -> Usage:
        """Send a request for the sake of the server's count or its cache, not for its answer."""
        return [chunk async for chunk in self.stream(request)][-1].usage or Usage()

    async def render(self, request: Request) -> str | None:
        """The text after the model's template, without running the model."""
        return None

    async def vocabulary(self, name: str) -> Mapping[str, Any]:
        """The model's GGUF metadata, with its `tokenizer.ggml.*` arrays if the server has them."""
        return {}

    async def tokenize(self, name: str, text: str) -> list[int]:
        """With `can_tokenize`: a bare text's tokens. Control tokens act, and none is added."""
        raise NotImplementedError

    async def count(self, request: Request, rendered: str | None = None) -> int:
        """With `can_tokenize`: the prompt's tokens, without running the model.

        `rendered` is what `render` gave for the request, which may spare a call.
        """
        raise NotImplementedError

    async def embed(self, name: str, texts: Sequence[str]) -> list[list[float]]:
        raise BackendError(f"{self.product} makes no embeddings.", "Leave out --embed-model.")

    async def unload(self, request: Request) -> None:  # noqa: B027 (optional)
        """Drop the request's model from memory, or at least empty its prompt cache."""


def plain_name(model: str) -> str:
    return model.lower().removesuffix(":latest")


def same_model(one: str, other: str) -> bool:
    return plain_name(one) == plain_name(other)


def entry_for(name: str, models: Sequence[ListedModel]) -> ListedModel | None:
    return next((model for model in models if same_model(model.name, name)), None)
