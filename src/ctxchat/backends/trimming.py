"""How a version of Ollama makes a prompt fit its window, as its source has it."""

from dataclasses import dataclass

USUAL_WINDOW = 4096
"""Ollama's default, on a machine with less than 24 GB of video memory."""
DEFAULT_KEEP = 4


@dataclass(frozen=True)
class Trimming:
    """Messages are dropped from the front until the rest fit. Then the text itself is cut."""

    spare: int = 0
    """Tokens of the window that a prompt may not use."""
    halves: bool = False
    """A cut frees half of the window, and not only what is too much."""
    drops_to_asked: bool = True
    """It drops down to the window that was asked for, even if the model's is smaller."""
    shift_reloads: bool = False
    """`shift` is among the flags that a model is loaded with."""
    always_cuts: bool = True
    """If not, it refuses a chat with a picture or a Jinja template that it would have to cut."""

    @classmethod
    def of(cls, version: tuple[int, ...]) -> "Trimming":
        """A build from source calls itself 0.0.0, and is taken to be new."""
        if any(version) and version < (0, 30):
            return cls()
        halves = not any(version) or version >= (0, 30, 11)
        return cls(
            spare=1, halves=halves, drops_to_asked=False, shift_reloads=True, always_cuts=False
        )

    def drop_limit(self, asked: int, window: int) -> int:
        """The most that the messages may cost, without the token that starts a text."""
        return asked if self.drops_to_asked else min(asked, window)

    def head(self, keep: int | None, window: int, added: int) -> int:
        """The tokens that a cut leaves at the start. `keep` is the option `num_keep`."""
        keep = DEFAULT_KEEP if keep is None else keep
        return window - 1 if keep < 0 else min(keep + added * self.halves, window - 1)

    def after_cut(self, tokens: int, window: int, head: int) -> int:
        if tokens <= window - self.spare:
            return tokens
        return window - (max((window - head) // 2, 1) if self.halves else self.spare)
