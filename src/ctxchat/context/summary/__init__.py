"""Summaries. `folding` makes one from a `gist` and `facts`, and `text` and `room` fit it in."""

from ctxchat.context.summary.room import current_summary, summary_room, tokens_after_fold
from ctxchat.context.summary.text import editable

__all__ = ["current_summary", "editable", "summary_room", "tokens_after_fold"]
