"""From a strategy's selection to the one request that is shown and sent."""

from dataclasses import replace

from ctxchat.context.documents.excerpts import excerpts
from ctxchat.context.input import ContextInput, Selection
from ctxchat.context.plan import Plan, counted_part
from ctxchat.context.strategies import strategies
from ctxchat.context.strategy import Strategy
from ctxchat.context.tool_trimming import restorable, with_short_tools


def assemble(context: ContextInput) -> Plan:
    strategy = strategies()[context.settings.strategy]
    context = with_short_tools(context)
    if not (context.history.short or (context.steps and context.steps.short)):
        return _selected(context, strategy)
    plan = _with_results(_selected(context.without_candidates(), strategy))
    if not (context.matches or context.candidates.corrections):
        return plan
    # Passages are recalled only from results that do not go whole, and may then displace some.
    whole = plan.selection.restored
    return _with_results(_selected(context.with_candidates(sent_whole=whole), strategy), whole)


def _with_results(plan: Plan, among: frozenset[int] | None = None) -> Plan:
    """With marked results restored, as far as the budget has room for them."""
    context, budget = plan.context, plan.limits.budget
    most = budget - context.history.counter.margin(budget) - context.held_back
    spare, tries = most - plan.tokens, 0
    while spare > 0:
        restored = restorable(context, plan.selection, spare)
        selection = replace(
            plan.selection, restored=restored if among is None else restored & among
        )
        if (tokens := count(context, selection)) <= most:
            return replace(plan, selection=selection, tokens=tokens)
        spare -= (tokens - most) << tries
        tries += 1
    return plan


def _selected(context: ContextInput, strategy: Strategy) -> Plan:
    counter, budget = context.history.counter, context.limits.budget
    room, tries, less, fewer_steps = context.room, 0, 0, 0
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
        if excess > 0 and bare and context.short_steps and fewer_steps < budget:
            fewer_steps = 2 * fewer_steps + excess
            shorter = with_short_tools(context, fewer_steps)
            # What cannot be made to fit is sent as it was, since cutting it would gain nothing.
            if count(shorter, selection) <= budget - counter.margin(budget):
                context = shorter
            continue
        if excess <= 0 or bare or not strategy.budgeted:
            return Plan(
                context, selection, tokens, over_budget=strategy.budgeted and tokens > budget
            )
        # Strategies add up parts, and parts can cost a little more once they are joined.
        # Passages that a server has yet to count can cost much more, so the room halves at most.
        room -= min(excess << tries, room // 2) if room > 1 else excess << tries
        tries += 1


def count(context: ContextInput, selection: Selection) -> int:
    messages, others = counted_part(context, selection)
    return context.history.counter.prompt(messages, context.tools) + others
