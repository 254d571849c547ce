"""How small each message may be made, and the history that a strategy sees in view of that."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from ctxchat.context.forms.digest import needed_characters
from ctxchat.context.history import History
from ctxchat.context.input import ContextInput
from ctxchat.context.strategies import strategies
from ctxchat.core.records import Message

MARK_TOKENS = 16
"""What a short form takes beside the ids that it keeps."""
IDS_SHARE = 0.12
"""The most of the room that one message's ids may claim."""
BULKY_SHARE = 0.25
"""Prose outside an agent's loop is shortened only if it takes more of the room than this."""
PROSE_SHARE = 0.15
"""The least that such prose keeps. A turn of it can leave without making the request sparse."""
TURN_SHARE = 0.3
"""The most of the room that a strategy reckons for one turn of many messages."""
MIN_SAVING = 16
ID_DENSITY = 1.1
"""Ids take this many times the tokens of the text around them, for their length."""


class Sizes(NamedTuple):
    """A message's tokens in each of its forms, framing included."""

    least: int
    """With its ids."""
    core: int
    """With its names and amounts too."""
    whole: int


def is_result(message: Message) -> bool:
    return message.role == "tool" or message.is_output


def sizes_of(history: History, index: int, room: int, *, in_loop: bool) -> Sizes:
    """`in_loop` says that the conversation has steps, between which a reply matters little."""
    message, whole, own = history.messages[index], history.tokens[index], history.own_tokens(index)
    least = core = int(room * BULKY_SHARE)
    if message.pinned or message.tool_calls or message.attachments or own <= MARK_TOKENS:
        return Sizes(whole, whole, whole)
    if is_result(message) or (in_loop and message.role == "assistant"):
        rate = ID_DENSITY * own / len(message.content)
        ids, named = (MARK_TOKENS + int(n * rate) for n in needed_characters(message.content))
        least, core = min(ids, MARK_TOKENS + int(room * IDS_SHARE)), min(named, core)
        # A reply only repeats the ids that a result or the user gave.
        least = least if is_result(message) else MARK_TOKENS
    elif own >= core + MIN_SAVING:
        least = int(room * PROSE_SHARE)
    least, core = (own if own - n < MIN_SAVING else n for n in (least, max(core, least)))
    return Sizes(whole - own + least, whole - own + core, whole)


def with_least_sizes(context: ContextInput) -> ContextInput:
    """What a trimming strategy selects from: each turn counts as small as it may be sent."""
    history, steps = context.history, context.steps
    if history.is_reduced or context.step_tokens is not None:
        return context
    if not strategies()[context.settings.strategy].budgeted or context.everything_fits():
        return context
    room, in_loop = context.room, context.has_steps
    reduced = history.memo(("least", room, in_loop), _reduced, history, room, in_loop)
    step_tokens = None
    if steps:
        newest_first = range(len(steps.messages) - 1, 0, -1)
        step_tokens = _capped_sum(steps, newest_first, room, in_loop)
    if reduced is history and step_tokens is None:
        return context
    whole = context.whole_history or history
    return replace(context, history=reduced, whole_history=whole, step_tokens=step_tokens)


def _reduced(history: History, room: int, in_loop: bool) -> History:
    sizes, changed = [], False
    for number, turn in enumerate(history.live):
        size = history.turn_tokens(number, number + 1)
        if in_loop or size > room * BULKY_SHARE:
            indexes = range(turn.start, turn.stop)
            ends = {turn.start, turn.stop - 1}
            least = sum(sizes_of(history, i, room, in_loop=in_loop).least for i in ends)
            inner = _capped_sum(history, indexes[1:-1], room, in_loop)
            pinned = sum(history.tokens[i] for i in indexes[1:-1] if history.messages[i].pinned)
            if least + max(inner, pinned) < size - MIN_SAVING:
                size, changed = least + max(inner, pinned), True
        sizes.append(size)
    return history.with_turn_tokens(sizes) if changed else history


def _capped_sum(history: History, indexes: Iterable[int], room: int, in_loop: bool) -> int:
    """The least sizes of a turn's inner messages, of which the oldest can also be left out."""
    total, most = 0, max(int(room * TURN_SHARE), 0)
    for index in indexes:
        total += sizes_of(history, index, room, in_loop=in_loop).least
        if total >= most:
            return most
    return total
