"""The Calls tab: every request made for a chat, by the turn that it belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.segment import Segment

from ctxchat.context.history import split_turns
from ctxchat.core.display import counted, duration
from ctxchat.core.records import Call, CallKind, Message
from ctxchat.ui.text.lines import Line, cells, spread
from ctxchat.ui.text.palette import Palette

_PURPOSES: dict[CallKind, str] = {
    "reply": "reply",
    "summary": "summarizing",
    "warm-up": "preloading",
    "embedding": "indexing",
    "cause": "finding a cause",
}


@dataclass(frozen=True)
class ListedCall:
    call: Call
    turn: int | None
    """The turn that it answers. `None` for background work, or a reply on another branch."""
    step: int = 0
    """Its number among its turn's replies, if there are several."""


def by_turn(calls: Sequence[Call], messages: Sequence[Message]) -> list[ListedCall]:
    turns = split_turns(messages)
    answered = {m.call_id: turn.number for turn in turns for m in messages[turn.start : turn.stop]}
    steps: dict[int | None, int] = {}
    for turn in turns:
        replies = [m.call_id for m in messages[turn.start : turn.stop] if m.role == "assistant"]
        if len(replies) > 1:
            steps |= {call_id: number for number, call_id in enumerate(replies, 1)}
    return [ListedCall(call, answered.get(call.id), steps.get(call.id, 0)) for call in calls]


def call_line(listed: ListedCall, palette: Palette, width: int) -> Line:
    call, usage = listed.call, listed.call.usage
    when = "" if listed.turn is None else f"turn {listed.turn}"
    style = {"reply": palette.primary, "summary": palette.accent}.get(call.kind, palette.muted)
    purpose = f"step {listed.step}" if listed.step else _PURPOSES[call.kind]
    left = [
        Segment(f"{when:<8} "),
        Segment("unused reply" if call.kind == "reply" and not when else purpose, style),
    ]
    tokens = "no count" if usage.prompt_tokens is None else counted(usage.prompt_tokens, "token")
    seconds = "" if usage.total_s is None else duration(usage.total_s)
    right = [Segment(tokens), Segment(f"{seconds:>7}", palette.muted)]
    strategy = Segment(f" ({call.strategy})" if call.strategy else "", palette.muted)
    return spread(
        [*left, strategy] if cells([*left, strategy, *right]) < width else left, right, width
    )
