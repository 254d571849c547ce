"""Marks and phrases that the transcript and the panel share."""

from collections.abc import Sequence

from rich.segment import Segment
from rich.style import Style

from ctxchat.context.plan import Status
from ctxchat.display import duration, one_line
from ctxchat.records import Message, Usage
from ctxchat.ui.text.ink import Ink
from ctxchat.ui.text.lines import Line, cells, joined, wrap

MARKS: dict[Status, str] = {
    "sent": "●",
    "pinned": "■",
    "recalled": "▲",
    "summarized": "◇",
    "dropped": "○",
    "excluded": "×",
}


def status_style(status: Status, ink: Ink) -> Style:
    styles = {"sent": ink.primary, "pinned": ink.warning, "recalled": ink.success}
    return (styles | {"summarized": ink.accent, "excluded": ink.error}).get(status, ink.muted)


def short_model(name: str) -> str:
    """Without the owner, or a tag that ctxchat made up."""
    name, _, tag = name.rpartition("/")[2].partition(":")
    plain = tag in ("", "latest", "hf") or tag.startswith("local-")
    return one_line(name if plain else f"{name}:{tag}", 32)


def usage_lines(label: str, usage: Usage, ink: Ink, width: int) -> list[Line]:
    """The server's counts beside our prediction, then where the time went."""
    counts = [Segment(label, ink.muted)]
    if usage.prompt_tokens is None:
        counts.append(Segment("no count from the server", ink.muted))
    else:
        counts.append(Segment(f"{usage.prompt_tokens:,} in"))
    if usage.predicted is not None:
        said = f"predicted {'' if usage.exact else '~'}{usage.predicted:,}"
        right = usage.predicted == usage.prompt_tokens
        style = ink.muted if usage.prompt_tokens is None else ink.success if right else ink.warning
        counts.append(Segment(said + " ✓" * right, style))
    pace = [
        f"first token {duration(usage.first_token_s)}" if usage.first_token_s is not None else "",
        f"{usage.reply_tokens:,} out" if usage.reply_tokens is not None else "",
        f"{usage.tokens_per_second:.0f} tokens/s" if usage.tokens_per_second else "",
    ]
    times = {"load": usage.load_s, "read": usage.read_s, "write": usage.write_s}
    split = [f"{name} {duration(spent)}" for name, spent in times.items() if spent is not None]
    lines = [joined(counts, ink.muted)]
    for texts in (pace, split):
        group = joined((Segment(text, ink.muted) for text in texts), ink.muted)
        if group and cells([*lines[-1], *group]) + 3 <= width:
            lines[-1] += [Segment(" · ", ink.muted), *group]
        elif group:
            lines.append(group)
    return [wrapped for line in lines for wrapped in wrap(line, width)]


def last_usage(messages: Sequence[Message]) -> Usage | None:
    """Of the newest reply that has ended, if it is of this turn or the one before."""
    usages = (message.usage for message in messages[:-4:-1])
    return next((usage for usage in usages if usage and usage.total_s is not None), None)
