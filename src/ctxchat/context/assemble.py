"""From a strategy's selection to the one request that is shown and sent."""

from ctxchat.context.input import ContextInput, Selection
from ctxchat.context.plan import Plan, lay_out
from ctxchat.context.strategies import strategies


def assemble(context: ContextInput) -> Plan:
    strategy = strategies()[context.settings.strategy]
    counter, budget = context.history.counter, context.limits.budget
    room, tries = context.room, 0
    while True:
        selection = strategy.select(context, room)
        tokens = _count(context, selection)
        excess = tokens + counter.margin(tokens) - budget
        bare = selection.start == len(context.history.live) and not (
            selection.summary or selection.recalled
        )
        if excess <= 0 or bare or not strategy.budgeted:
            return Plan(
                context, selection, tokens, over_budget=strategy.budgeted and tokens > budget
            )
        # Strategies add up parts, and parts can cost a little more once they are joined.
        room -= excess << tries
        tries += 1


def _count(context: ContextInput, selection: Selection) -> int:
    history = context.history
    if history.turn_tokens(selection.start) <= 2 * context.limits.window:
        return history.counter.prompt(lay_out(context, selection, selection.start))
    # Far past the window: add up the turns rather than render them all on each keystroke.
    last = len(history.live) - 1
    return history.turn_tokens(selection.start, last) + history.counter.prompt(
        lay_out(context, selection, last)
    )
