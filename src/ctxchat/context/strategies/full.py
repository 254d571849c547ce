"""`full`: every turn."""

from ctxchat.context.input import ContextInput, Selection
from ctxchat.context.strategy import Strategy


def select(context: ContextInput, room: int) -> Selection:
    but = " but those you excluded" if context.history.excluded else ""
    return Selection(0, f"nothing is trimmed: every turn is sent{but}")


STRATEGY = Strategy(
    "full", "Full: send the whole chat", select, position=20, key="f3", budgeted=False
)
