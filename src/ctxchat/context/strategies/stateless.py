"""`stateless`: the draft alone."""

from ctxchat.context.input import ContextInput, Selection
from ctxchat.context.strategy import Strategy


def select(context: ContextInput, room: int) -> Selection:
    sentence = "no history is sent, so the model sees only your message"
    return Selection(len(context.history.live), sentence, pins=False)


STRATEGY = Strategy(
    "stateless",
    "Stateless: send your message with no history",
    select,
    position=10,
    key="f2",
    budgeted=False,
    why_dropped=lambda selection: "and stateless sends no history",
)
