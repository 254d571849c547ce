"""Marks and phrases that the transcript and the panel share."""

from collections.abc import Sequence

from rich.segment import Segment
from rich.style import Style

from ctxchat.core.display import duration, one_line
from ctxchat.core.records import Message, Status, Usage
from ctxchat.ui.text.lines import Line, cells, joined, wrap
from ctxchat.ui.text.palette import Palette

CAUSE_MARK = "◎"
MARKS: dict[Status, str] = {
    "sent": "●",
    "pinned": "■",
    "shortened": "◐",
    "recalled": "▲",
    "summarized": "◇",
    "dropped": "○",
    "excluded": "×",
}


def status_style(status: Status, palette: Palette) -> Style:
    return {
        "sent": palette.primary,
        "pinned": palette.warning,
        "shortened": palette.accent,
        "recalled": palette.success,
        "summarized": palette.accent,
        "dropped": palette.muted,
        "excluded": palette.error,
    }[status]


def quoted(words: Sequence[str]) -> str:
    """The words that recall matched, set apart from our own."""
    return ", ".join(f"“{word}”" for word in words)


def short_model(name: str) -> str:
    """A model's name without its owner, and without a tag that says nothing."""
    name, _, tag = name.rpartition("/")[2].partition(":")
    plain = tag in ("", "latest", "hf") or tag.startswith("local-")
    return one_line(name if plain else f"{name}:{tag}", 32)


def usage_lines(label: str, usage: Usage, palette: Palette, width: int) -> list[Line]:
    """The server's counts beside our prediction, then where the time went."""
    counts = [Segment(label, palette.muted)]
    if usage.prompt_tokens is None:
        counts.append(Segment("no count from the server", palette.muted))
    else:
        counts.append(Segment(f"{usage.prompt_tokens:,} in"))
    if usage.cached_tokens is not None:
        counts.append(Segment(f"{usage.cached_tokens:,} cached", palette.muted))
    if usage.predicted is not None:
        prediction = f"predicted {'' if usage.exact else '~'}{usage.predicted:,}"
        if usage.predicted == usage.prompt_tokens:
            counts.append(Segment(f"{prediction} ✓", palette.success))
        else:
            style = palette.muted if usage.prompt_tokens is None else palette.warning
            counts.append(Segment(prediction, style))
    pace = [
        f"first token {duration(usage.first_token_s)}" if usage.first_token_s is not None else "",
        f"{usage.reply_tokens:,} out" if usage.reply_tokens is not None else "",
        f"{speed:.{int(speed < 1)}f} tokens/s" if (speed := usage.tokens_per_second) else "",
    ]
    times = {"load": usage.load_s, "read": usage.read_s, "write": usage.write_s}
    split = [f"{name} {duration(spent)}" for name, spent in times.items() if spent is not None]
    lines = [joined(counts, palette.muted)]
    for texts in (pace, split):
        group = joined((Segment(text, palette.muted) for text in texts), palette.muted)
        if group and cells([*lines[-1], *group]) + 3 <= width:
            lines[-1] += [Segment(" · ", palette.muted), *group]
        elif group:
            lines.append(group)
    return [wrapped for line in lines for wrapped in wrap(line, width)]


def last_usage(messages: Sequence[Message]) -> Usage | None:
    """The usage of the newest finished reply, if that is in this turn or the one before."""
    usages = (message.usage for message in messages[:-4:-1])
    return next((usage for usage in usages if usage and usage.total_s is not None), None)
