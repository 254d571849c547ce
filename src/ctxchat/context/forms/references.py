"""The files and results that the latest messages refer to."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ctxchat.context.forms.names import names_in
from ctxchat.context.forms.sizes import is_result
from ctxchat.context.forms.units import Timeline
from ctxchat.core.records import Message
from ctxchat.core.tools import text_with_calls

LOOK_BACK = 300
"""In messages."""
FILE_IN_HAND = 16
"""For so many messages after the user has pasted a file, the talk is taken to be about it."""
HEAD = 200
"""A text's first characters, which say what it is."""
MAX_REFERRED = 3

_TOOL_OR_PARAMETER = re.compile(
    r"""(?mx) [\w.-]+(?=[(=]|["']\s*:)
      | [\w.-]+(?=["'],\s*["'](?:arguments|args|parameters|action_input)["'])
      | ^Action:[ ]\S+"""
)
"""Every call of a tool has these names, so they do not say what one call was about."""


def referred_to(timeline: Timeline, stop: int, latest: Iterable[int]) -> list[int]:
    """The positions of those before `stop`, likeliest first. `latest` are the newest messages."""
    messages, history = timeline.messages, timeline.history
    own = set(latest)
    asked = frozenset().union(
        *(names_in(text_with_calls(messages[p])) for p in own if not is_result(messages[p]))
    )
    holders = [
        p
        for p in range(max(stop - LOOK_BACK, 0), stop)
        if p not in own and (is_result(messages[p]) or is_file(messages[p]))
        if p >= timeline.draft or history.is_live(p)
    ]
    shared = {p: asked & names_in(messages[p].content) for p in holders}
    frequency = Counter(name for names in shared.values() for name in names)
    scores = {p: sum(1 / frequency[name] for name in shared[p]) for p in holders}
    # Of several readings of one file, the newest is meant.
    for position in reversed(holders):
        titles = asked & _title_names(messages, position)
        scores[position] += 2 * len(titles)
        asked -= titles
    for position in [p for p in holders if not is_result(messages[p])][-1:]:
        scores[position] += stop - position <= FILE_IN_HAND
    likely = [position for position in holders if scores[position] >= 1]
    return sorted(likely, key=lambda p: (scores[p], p), reverse=True)[:MAX_REFERRED]


def is_file(message: Message) -> bool:
    return message.opens_turn and "```" in message.content


def _title_names(messages: Sequence[Message], position: int) -> frozenset[str]:
    """Those in a text's first lines, and for a result, in the arguments that asked for it."""
    names = names_in(messages[position].content[:HEAD])
    while position and is_result(messages[position]):
        position -= 1
        if messages[position].role == "assistant":
            call = text_with_calls(messages[position])[-2 * HEAD :]
            return names_in(_TOOL_OR_PARAMETER.sub(" ", call)[-HEAD:])
    return names
