"""The one registry of strategies. Each module in this package adds its `STRATEGY`."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from ctxchat.context.strategy import Strategy

FULL = "full"
"""The strategy that sends everything, which savings are measured against."""
COMPACT = "compact"
"""The strategy that F4 switches to."""
STATELESS = "stateless"
"""The strategy that sends the least. What it cannot fit, none can."""


@cache
def strategies() -> Mapping[str, Strategy]:
    """Every strategy by its name, in the order that the panel shows them."""
    modules = (import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__))
    found = sorted((module.STRATEGY for module in modules), key=lambda s: (s.position, s.name))
    return {strategy.name: strategy for strategy in found}
