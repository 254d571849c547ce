"""A model's answer, as it streams and once it has ended."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from ctxchat.core.records import State, ToolCall, Usage
from ctxchat.core.request import Request
from ctxchat.core.thinking import ThinkingSplitter

SPARE_TOKENS = 4
"""Servers stop a token or two before the window is full."""
ESTIMATE_ERROR = 0.15


OnText = Callable[[str, str], Awaitable[None]]
"""Receives each new piece of the reply and of its thinking. A closing tag can turn the text so far
into thinking, so only the `Answer` has the whole."""


@dataclass
class Answer:
    """A reply and its cost. It is filled in as it streams, so a stop or a fault loses nothing."""

    usage: Usage = field(default_factory=Usage)
    text: str = ""
    thinking: str = ""
    state: State = "streaming"
    call_id: int | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    _tagged: ThinkingSplitter = field(default_factory=ThinkingSplitter, repr=False, compare=False)

    @property
    def may_be_thinking(self) -> bool:
        """Whether `text` could still turn out to be thinking that had no opening tag."""
        return self._tagged.undecided

    def add(self, text: str, thinking: str, *, may_start_thinking: bool) -> tuple[str, str]:
        """Take a piece, and return what is new. Text between thinking tags goes to `thinking`.

        Only a reply that `may_start_thinking` can have a closing tag with no opening one.
        """
        tagged = self._tagged
        if thinking or not may_start_thinking:
            tagged.lone_closing_counts = False
        own_text = self.text.removesuffix(tagged.text)
        own_thinking = self.thinking.removesuffix(tagged.thinking) + thinking
        if self.state == "streaming":
            text, more = tagged.feed(text)
        else:
            text, more = tagged.finish(text, complete=self.state == "complete")
        self.text, self.thinking = own_text + tagged.text, own_thinking + tagged.thinking
        return text, thinking + more


def with_limit(usage: Usage, request: Request, own_count: int) -> Usage:
    """`usage` with the limit that ended its reply. Servers say only that there was one.

    `own_count` is our count of the reply, for a server that gives none.
    """
    written = usage.reply_tokens or own_count
    held = (usage.prompt_tokens or usage.predicted or 0) + written
    share = 1 if usage.reply_tokens and usage.prompt_tokens else 1 - ESTIMATE_ERROR
    if request.max_reply and written >= request.max_reply * share:
        return replace(usage, limit="max_reply", limit_tokens=request.max_reply)
    if held >= request.window * share - SPARE_TOKENS:
        return replace(usage, limit="window", limit_tokens=request.window)
    return replace(usage, limit="server", limit_tokens=written)
