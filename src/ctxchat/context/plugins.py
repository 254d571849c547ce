"""Other packages' strategies: loading them, and keeping their faults from becoming ours."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import metadata

from ctxchat.context.input import ContextInput, Selection
from ctxchat.context.recall.library import Library
from ctxchat.context.strategy import Strategy

GROUP = "ctxchat.strategies"
_NAME = re.compile(r"[a-z][a-z0-9_-]*")


def load_plugins(taken: Collection[str], fallback: Strategy) -> tuple[list[Strategy], list[str]]:
    """The strategies that can be used, and a sentence on each that cannot.

    `fallback` selects for a plugin whose own `select` fails.
    """
    found: dict[str, Strategy] = {}
    faults = []
    try:
        entries = sorted(metadata.entry_points(group=GROUP), key=lambda entry: entry.name)
    except Exception as error:  # Any package's damaged metadata can cause this.
        return [], [f"Strategy plugins cannot be listed: {_described(error)}."]
    for entry in entries:
        try:
            strategy = entry.load()
            fault = _unusable(strategy, {*taken, *found})
        except (Exception, SystemExit) as error:
            fault = f"loading it raised {_described(error)}"
        if fault:
            faults.append(
                f"The strategy plugin {entry.name} ({entry.value}) is left out: {fault}. "
                "Upgrade or uninstall its package."
            )
        else:
            found[strategy.name] = _guarded(strategy, fallback)
    return list(found.values()), faults


def _unusable(strategy: object, taken: Collection[str]) -> str:
    if not isinstance(strategy, Strategy):
        return "it is not a ctxchat.Strategy"
    if not _NAME.fullmatch(strategy.name):
        return f"its name {strategy.name!r} is not one lower-case word"
    if strategy.name in taken or strategy.name == "all":
        return f"the name {strategy.name} is taken"
    kinds = {"description": str, "position": int, "key": str, "options": tuple}
    for field, kind in kinds.items():
        if not isinstance(getattr(strategy, field), kind):
            return f"its {field} is not of type {kind.__name__}"
    return ""


def _guarded(strategy: Strategy, fallback: Strategy) -> Strategy:
    """A hook that fails gives its default answer."""
    return replace(
        strategy,
        select=partial(_select, strategy, fallback),
        needs_matches=partial(_holds, strategy.needs_matches),
        recalls=partial(_holds, strategy.recalls),
        fold_due=partial(_fold_due, strategy),
        why_dropped=strategy.why_dropped and partial(_why_dropped, strategy),
    )


def _select(strategy: Strategy, fallback: Strategy, context: ContextInput, room: int) -> Selection:
    try:
        selection = strategy.select(context, room)
        if not (fault := _flaw(selection, context, strategy.budgeted and room < 0)):
            return selection
    except Exception as error:
        fault = f"raised {_described(error)}"
    stand_in = fallback.select(context, room)
    return replace(
        stand_in,
        sentence=f"{strategy.name} failed, so {fallback.name} stands in: {stand_in.sentence}",
        fault=f"The strategy {strategy.name} {fault}, so {fallback.name} chose what to send.",
    )


def _flaw(selection: object, context: ContextInput, no_room: bool) -> str:
    if not isinstance(selection, Selection):
        return "gave no Selection"
    turns, history = len(context.history.live), context.history
    if not (selection.start in range(turns + 1) and isinstance(selection.start, int)):
        return f"chose turn {selection.start!r} of {turns} to start from"
    if not (selection.covered in range(turns + 1) and isinstance(selection.covered, int)):
        return f"had its summary cover {selection.covered!r} turns of {turns}"
    if not (isinstance(selection.sentence, str) and isinstance(selection.summary, str)):
        return "gave a sentence or a summary that is not text"
    if any(not Library(history).holds(quotation.message_id) for quotation in selection.recalled):
        return "quoted a message that is not in the chat"
    # Assembly offers less and less room until the selection fits, which this would never do.
    if no_room and (selection.start < turns or selection.summary or selection.recalled):
        return "did not keep within its room"
    return ""


def _holds(test: Callable[[ContextInput], bool], context: ContextInput) -> bool:
    with suppress(Exception):
        return bool(test(context))
    return False


def _fold_due(strategy: Strategy, context: ContextInput) -> int | None:
    with suppress(Exception):
        target = strategy.fold_due(context)
        if isinstance(target, int) and context.history.covered < target <= context.history.answered:
            return target
    return None


def _why_dropped(strategy: Strategy, selection: Selection) -> str:
    with suppress(Exception):
        if strategy.why_dropped and not selection.fault:
            return str(strategy.why_dropped(selection))
    return f"which {strategy.name} dropped"


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".rstrip(":. ")
