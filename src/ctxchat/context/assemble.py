"""From a strategy's selection to the one request that is shown and sent."""

from ctxchat.context.documents.excerpts import excerpts
from ctxchat.context.input import ContextInput, Selection
from ctxchat.context.plan import Plan, lay_out
from ctxchat.context.strategies import strategies
from ctxchat.core.records import PromptMessage


def assemble(context: ContextInput) -> Plan:
    strategy = strategies()[context.settings.strategy]
    counter, budget = context.history.counter, context.limits.budget
    room, tries, less = context.room, 0, 0
    quoted = excerpts(context, strategy)
    while True:
        chosen = strategy.select(quoted.making_room(context), room)
        selection = quoted.added_to(chosen, context.history)
        tokens = count(context, selection)
        excess = tokens + counter.margin(tokens) - budget
        bare = chosen.start == len(context.history.live) and not (chosen.summary or chosen.recalled)
        if excess > 0 and bare and quoted.tokens:
            less = 2 * less + excess
            quoted = excerpts(context, strategy, less)
            continue
        if excess <= 0 or bare or not strategy.budgeted:
            return Plan(
                context, selection, tokens, over_budget=strategy.budgeted and tokens > budget
            )
        # Strategies add up parts, and parts can cost a little more once they are joined.
        # Passages that a server has yet to count can cost much more, so the room halves at most.
        room -= min(excess << tries, room // 2) if room > 1 else excess << tries
        tries += 1


def counted_part(context: ContextInput, selection: Selection) -> tuple[list[PromptMessage], int]:
    """The messages whose prompt is counted whole, and the tokens of the turns left out of them."""
    history, start = context.history, selection.start
    if history.turn_tokens(start) > 2 * context.limits.window:
        # Far past the window: add up the turns rather than render them all on each keystroke.
        start = len(history.live) - 1
    return lay_out(context, selection, start), history.turn_tokens(selection.start, start)


def count(context: ContextInput, selection: Selection) -> int:
    messages, others = counted_part(context, selection)
    return context.history.counter.prompt(messages) + others
