"""The strategies, in the order that the panel shows them."""

from ctxchat.context import compact, full, recall, stateless, window

STRATEGIES = {
    module.STRATEGY.name: module.STRATEGY for module in (stateless, full, compact, window, recall)
}
