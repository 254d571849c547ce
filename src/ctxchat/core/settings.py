"""What a chat is set to. `config.checks` says which values are allowed."""

from dataclasses import dataclass, fields


@dataclass(frozen=True)
class Settings:
    """`None` means the documented default, or the model's own."""

    model: str | None = None
    strategy: str = "compact"
    num_ctx: int = 8192
    budget: int | None = None
    last: int | None = None
    max_reply: int | None = None
    system: str | None = None
    temperature: float | None = None
    seed: int | None = None
    think: bool = False
    embed_model: str | None = None


SETTING_NAMES = tuple(field.name for field in fields(Settings))
