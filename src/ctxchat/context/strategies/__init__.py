"""The one registry of strategies. Each module here adds its `STRATEGY`, and so may a plugin."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from ctxchat.context.plugins import load_plugins
from ctxchat.context.strategy import Strategy

FULL = "full"
"""The strategy that sends everything, which savings are measured against."""
COMPACT = "compact"
"""The strategy that F4 switches to."""
STATELESS = "stateless"
"""The strategy that sends the least. What it cannot fit, none can."""
WINDOW = "window"
"""The strategy that stands in for a plugin that fails."""

_plugin_faults: list[str] = []


@cache
def strategies() -> Mapping[str, Strategy]:
    """Every strategy by its name, in the order that the panel shows them."""
    modules = (import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__))
    own = {module.STRATEGY.name: module.STRATEGY for module in modules}
    plugins, _plugin_faults[:] = load_plugins(own, own[WINDOW])
    found = sorted([*own.values(), *plugins], key=lambda s: (s.position, s.name))
    return {strategy.name: strategy for strategy in found}


def plugin_faults() -> list[str]:
    """A sentence on each plugin that could not be loaded."""
    strategies()
    return list(_plugin_faults)
