"""A model as its server describes it, and the limits and requests that follow for a chat."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ctxchat.core.errors import UsageError
from ctxchat.core.limits import MIN_ROOM
from ctxchat.core.records import PromptMessage
from ctxchat.core.request import Request, WireFormat
from ctxchat.core.settings import DEFAULT_WINDOW, NO_FORMAT, Settings
from ctxchat.core.tools import tools_in


@dataclass(frozen=True)
class ModelInfo:
    name: str
    wire: WireFormat
    digest: str = ""
    architecture: str = ""
    size: int = 0
    min_window: int = 0
    max_window: int | None = None
    own_window: int = 0
    """What its Modelfile gives a request that names no window."""
    never_trims: bool = False
    """Ollama runs it with MLX, which takes a prompt of any length."""
    fixed_window: bool = False
    """The server chose the window when it started, and no request can change it."""
    attention_window: int | None = None
    """Set for sliding-window models, whose prompt cache cannot step back freely."""
    capabilities: frozenset[str] = frozenset()
    system: str = ""
    messages: tuple[PromptMessage, ...] = ()
    """The model's own messages, which the server puts before every chat."""
    lacks_template: bool = False
    """The server has no way to mark who said what."""
    jinja_template: bool = False
    """From 0.30, Ollama leaves such a model's chats to llama.cpp, which cuts no text."""
    remote: bool = False
    """The server passes its requests on to a cloud service."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """The scalar entries of its GGUF metadata."""

    @property
    def chats(self) -> bool:
        return "completion" in self.capabilities or not self.capabilities

    @property
    def vision(self) -> bool:
        return "vision" in self.capabilities

    @property
    def thinks(self) -> bool:
        return "thinking" in self.capabilities

    @property
    def takes_tools(self) -> bool:
        """Its template has a place for tools, calls and results, or it is not known yet."""
        return "tools" in self.capabilities or not self.capabilities


@dataclass(frozen=True)
class Limits:
    """All in tokens."""

    window: int
    """What the model can hold: the prompt and the reply together."""
    reserve: int
    """The part of the window that is meant for the reply."""
    budget: int
    """The most that a trimming strategy sends."""


def limits_for(settings: Settings, model: ModelInfo) -> Limits:
    usual = (model.fixed_window and model.max_window) or DEFAULT_WINDOW
    window = max(settings.num_ctx or usual, model.min_window)
    window = min(window, model.max_window or window)
    reserve = settings.max_reply or min(window // 4, 2048)
    # A reply limit near the window's size must not leave the history without any room.
    default = min(max(window - reserve, window // 4), 4096)
    return Limits(window, reserve, min(settings.budget or default, window - MIN_ROOM))


def require_window(settings: Settings, model: ModelInfo) -> None:
    """A guess could have the server trim the chat without notice."""
    if model.fixed_window and not (model.max_window or settings.num_ctx):
        raise UsageError(
            f"The server does not say what the context limit of {model.name} is.",
            "Give the size that it was loaded with, as --num-ctx N or /set num_ctx N.",
        )


def request_for(
    settings: Settings, model: ModelInfo, messages: Sequence[PromptMessage] = ()
) -> Request:
    options = {"temperature": settings.temperature, "seed": settings.seed}
    options |= sorted(settings.options.items())
    return Request(
        model.wire,
        model.name,
        tuple(messages),
        limits_for(settings, model).window,
        settings.max_reply,
        tuple((name, value) for name, value in options.items() if value is not None),
        think=settings.thinking if model.thinks else None,
        format=None if settings.format == NO_FORMAT else settings.format,
        keep_alive=settings.keep_alive,
        tools=tools_in(settings.tools) if model.takes_tools else (),
    )
