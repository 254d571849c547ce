"""From a strategy's selection to the one request that is shown and sent."""

from dataclasses import replace

from ctxchat.context.documents.excerpts import excerpts
from ctxchat.context.documents.oversized import without_oversized_files
from ctxchat.context.forms.choice import Chooser
from ctxchat.context.forms.sizes import with_least_sizes
from ctxchat.context.input import ContextInput, Selection
from ctxchat.context.plan import Plan, counted_part
from ctxchat.context.strategies import strategies


def assemble(context: ContextInput) -> Plan:
    context = with_least_sizes(without_oversized_files(context))
    if not (_shortens(context) and (context.matches or context.candidates.revisions)):
        return _selected(context)
    # Passages are recalled only from what does not go whole, and may then displace some of that.
    plan = _selected(context.without_candidates())
    whole = (at for at, form in (plan.selection.forms or {}).items() if form is None)
    return _selected(context.with_candidates(sent_whole=frozenset(whole)))


def count(context: ContextInput, selection: Selection) -> int:
    messages, others = counted_part(context, selection)
    return context.history.counter.prompt(messages, context.tools) + others


def _selected(context: ContextInput) -> Plan:
    """Ask the strategy, with less room each time, until the request is within the budget.

    Once no turn, summary or passage is left, the excerpts of files shrink. A plan that is too
    large even without them is returned as it is.
    """
    strategy = strategies()[context.settings.strategy]
    counter, budget = context.history.counter, context.limits.budget - context.held_back
    room, tries, less = context.room, 0, 0
    quoted = excerpts(context, strategy)
    while True:
        chosen = strategy.select(quoted.making_room(context), room)
        selection = quoted.added_to(chosen, context.history)
        if _shortens(context):
            selection, tokens = _with_forms(context, selection, budget)
        else:
            tokens = count(context, selection)
        excess = tokens + counter.margin(tokens) - budget
        bare = chosen.start == len(context.history.live) and not (chosen.summary or chosen.recalled)
        if excess > 0 and bare and quoted.tokens:
            less = 2 * less + excess
            quoted = excerpts(context, strategy, less)
            continue
        if excess <= 0 or bare or not strategy.budgeted:
            over_budget = strategy.budgeted and tokens > context.limits.budget
            return Plan(context, selection, tokens, over_budget)
        # Strategies add up parts, and parts can cost a little more once they are joined.
        # Passages that a server has yet to count can cost much more, so the room halves at most.
        room -= min(excess << tries, room // 2) if room > 1 else excess << tries
        tries += 1


def _shortens(context: ContextInput) -> bool:
    return context.history.is_reduced or context.step_tokens is not None


def _with_forms(context: ContextInput, selection: Selection, budget: int) -> tuple[Selection, int]:
    """The selection with a form for each message, and its tokens.

    `room` is for the messages, the draft and what is quoted. `taken` starts as the tokens of what
    is quoted, and grows until the request fits or no room is left.
    """
    chooser, most = Chooser(context, selection), budget - context.history.counter.margin(budget)
    alone = replace(selection, forms={})
    with_passages = count(context, alone)
    without = count(context, replace(alone, recalled=(), excerpts=()))
    room, taken = most - without + context.message_tokens, with_passages - without
    while True:
        selection = chooser.choose(room, taken)
        tokens = count(context, selection)
        if tokens <= most or taken >= room:
            return selection, tokens
        taken += max(tokens - most, taken, room // 32, 1)
