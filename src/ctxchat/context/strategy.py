"""What a strategy is. The rest of ctxchat learns all that it knows of one from this record."""

from collections.abc import Callable
from dataclasses import dataclass

from ctxchat.context.input import ContextInput, Selection


@dataclass(frozen=True)
class Strategy:
    name: str
    """One lower-case word. It is also the strategy's slash command."""
    description: str
    """One line for the help, as in "Send the newest turns"."""
    select: Callable[[ContextInput, int], Selection]
    """Given the tokens that it may fill, and called again with fewer if it passes the budget."""
    position: int = 100
    """Its place in the panel, lowest first. Equal ones go by name."""
    key: str = ""
    """The key that switches to it in the app."""
    budgeted: bool = True
    """It trims to stay within the budget."""
    options: tuple[str, ...] = ()
    """The settings that only this strategy reads."""
    needs_matches: Callable[[ContextInput], bool] = lambda context: False
    """Whether `select` wants `context.matches`: the stored messages that resemble the draft."""
    recalls: Callable[[ContextInput], bool] = lambda context: False
    """Whether the files of trimmed turns live on as passages."""
    fold_due: Callable[[ContextInput], int | None] = lambda context: None
    """How many turns the summary should cover, if it is time to extend it."""
    why_dropped: Callable[[Selection], str] | None = None
    """For `/why`, the words after "You said it in turn 3,". The default names the strategy."""
    chooses_tools: bool = False
    """It offers only the relevant tools, if all of them would take much of the budget."""
