"""What a chat is set to. A field's type declares its allowed values, for `config.checks`."""

from dataclasses import dataclass, fields
from typing import Annotated

from msgspec import Meta

DEFAULT_WINDOW = 8192
_LARGEST = 2**31 - 1

ModelName = Annotated[str, Meta(pattern=r"\S", description="a model's name")]
TokenizerName = Annotated[str, Meta(pattern=r"\S", description="a path or hf:OWNER/REPO")]
NotNegative = Annotated[float, Meta(ge=0, le=_LARGEST, description="a number, 0 or more")]


def _at_least(least: int) -> Meta:
    return Meta(ge=least, le=_LARGEST, description=f"a whole number from {least:,} to {_LARGEST:,}")


@dataclass(frozen=True)
class Settings:
    """`None` means the documented default, or the model's own."""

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
    embed_model: ModelName | None = None
    tokenizer: TokenizerName | None = None


SETTING_NAMES = tuple(field.name for field in fields(Settings))
