"""A chat's settings. A field's type declares its allowed values, for `config.checks`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta

DEFAULT_WINDOW = 8192
NO_FORMAT = "none"
"""Free text, for a chat whose config names a format."""
_LARGEST = 2**31 - 1

ModelName = Annotated[str, Meta(pattern=r"\S", description="a model's name")]
EmbedderName = Annotated[
    str,
    Meta(
        pattern=r"^(?!\s*(?i:hf:))\s*\S|(?a:^hf:\w[\w.-]*/\w[\w.-]*\Z)",
        description="none, hf:OWNER/REPO or a model on the server",
    ),
]
TokenizerName = Annotated[str, Meta(pattern=r"\S", description="a path or hf:OWNER/REPO")]
NotNegative = Annotated[float, Meta(ge=0, le=_LARGEST, description="a number, 0 or more")]
ThinkLevel = Literal["low", "medium", "high", "max"]
THINK_LEVELS: tuple[str, ...] = get_args(ThinkLevel)
Options = Annotated[dict[str, Any], Meta(description="a table of names and values")]


def _at_least(least: int) -> Meta:
    return Meta(ge=least, le=_LARGEST, description=f"a whole number from {least:,} to {_LARGEST:,}")


@dataclass(frozen=True)
class Settings:
    """A chat's settings. `None` means the documented default, or the model's own."""

    model: ModelName | None = None
    strategy: str = "compact"
    num_ctx: Annotated[int, _at_least(128)] | None = None
    budget: Annotated[int, _at_least(1)] | None = None
    last: Annotated[int, _at_least(0)] | None = None
    max_reply: Annotated[int, _at_least(1)] | None = None
    system: str | None = None
    temperature: NotNegative | None = None
    seed: Annotated[int, _at_least(-(2**31))] | None = None
    think: bool = False
    think_level: ThinkLevel | None = None
    """Applies while `think` is on. Setting a level turns `think` on."""
    recall: bool = True
    """Whether `compact` also recalls passages for the draft."""
    embed_model: EmbedderName | None = None
    """`None` is the built-in embedding model, and "none" is no model."""
    tokenizer: TokenizerName | None = None
    options: Options = field(default_factory=dict, hash=False)
    """The model's options, except those that are settings above."""
    format: str | None = None
    """`json`, `NO_FORMAT`, or a JSON schema as JSON text."""
    keep_alive: str | None = None
    tools: str | None = None
    """`none`, or a list of function schemas as JSON text."""
    max_steps: Annotated[int, _at_least(1)] = 10
    """The most requests in one turn."""

    @property
    def thinking(self) -> bool | str:
        """False, true or the think level, as a request takes it."""
        return self.think and (self.think_level or True)


SETTING_NAMES = tuple(each.name for each in fields(Settings))


def overlaid(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Settings from two sources, of which `over` wins. Options are merged by name."""
    merged = {**under, **over}
    if under.get("options") and over.get("options") is not None:
        merged["options"] = {**under["options"], **over["options"]}
    return merged
