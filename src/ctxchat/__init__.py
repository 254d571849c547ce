"""Chat with a local model, with the exact request live beside it.

`fit` and `afit` trim a program's own messages. The other names are for strategy plugins. Each is
imported when it is first used.
"""

__version__ = "0.2.0"

TYPE_CHECKING = False  # Importing it from `typing` would take longer than all the rest.
if TYPE_CHECKING:
    from ctxchat.context.history import History
    from ctxchat.context.input import ContextInput, Selection
    from ctxchat.context.strategies.window import stepped_start
    from ctxchat.context.strategy import Strategy
    from ctxchat.core.errors import CtxchatError, DoesNotFit, UsageError
    from ctxchat.fitting.api import Fitted, FitWarning, afit, fit

__all__ = [
    "ContextInput",
    "CtxchatError",
    "DoesNotFit",
    "FitWarning",
    "Fitted",
    "History",
    "Selection",
    "Strategy",
    "UsageError",
    "afit",
    "fit",
    "stepped_start",
]

_MODULES = {
    **dict.fromkeys(("fit", "afit", "Fitted", "FitWarning"), "fitting.api"),
    **dict.fromkeys(("CtxchatError", "DoesNotFit", "UsageError"), "core.errors"),
    **dict.fromkeys(("ContextInput", "Selection"), "context.input"),
    "History": "context.history",
    "Strategy": "context.strategy",
    "stepped_start": "context.strategies.window",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
