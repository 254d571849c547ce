"""Thinking that a model writes into its reply between tags, where the server has not parted it."""

import re

_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
}
"""The opening and closing tags of several families of models."""
_OPENING_TAGS = tuple(_TAGS)
# A template may end the prompt with the opening tag, so that the reply has only the closing one.
# That starts a line, or follows a sentence or a word. One that is being talked about stands apart.
_LONE_CLOSING = re.compile(
    rf"(?:(?:^|(?<=[.!?。！？])) ?|(?<=[\w)*$\"”]))(?:{'|'.join(map(re.escape, _TAGS.values()))})"
    r"(?! [a-z]|[`'\".,)/])",
    re.MULTILINE,
)
_LOOKAHEAD = 2
_LONGEST_MATCH = len(" ") + max(map(len, _TAGS.values())) + _LOOKAHEAD


class ThinkingSplitter:
    """Parts a streamed reply into `thinking` and `text`, however it is cut into pieces.

    Both only grow, with two exceptions. A lone closing tag turns the text so far into thinking,
    and a complete reply that never closed its tag is text after all.
    """

    def __init__(self) -> None:
        self.text = self.thinking = ""
        self.lone_closing_counts = True
        """Turn it off where the text cannot be thinking, as when that has come separately."""
        self._reply = ""
        self._opening: str | None = None
        """The tag that opens the reply, or "" for none. `None` until that is known."""
        self._text_start: int | None = None
        """The place after the closing tag, once that has come."""

    @property
    def undecided(self) -> bool:
        """Whether a lone closing tag could still turn the text so far into thinking."""
        return self.lone_closing_counts and self._text_start is None

    def feed(self, piece: str) -> tuple[str, str]:
        """Take the next piece, and return what it adds to the text and to the thinking."""
        return self._advance(piece, last=False, complete=False)

    def finish(self, piece: str = "", *, complete: bool) -> tuple[str, str]:
        """As `feed`, for the last piece. A reply that was cut short is not `complete`."""
        return self._advance(piece, last=True, complete=complete)

    def _advance(self, piece: str, *, last: bool, complete: bool) -> tuple[str, str]:
        searched = max(len(self._reply) - _LONGEST_MATCH, 0)
        self._reply += piece
        if self._opening is None:
            start = self._reply.lstrip()
            if not last and any(tag.startswith(start) for tag in _OPENING_TAGS):
                return "", ""
            self._opening = next((tag for tag in _OPENING_TAGS if start.startswith(tag)), "")
        text, thinking = self.text, self.thinking
        if self._text_start is None and self._opening:
            self._follow_thinking(self._opening, searched, last, complete)
        elif self._text_start is None:
            self._follow_text(searched, last)
        if self._text_start is not None:
            self.text = self._reply[self._text_start :].lstrip()
        return self.text.removeprefix(text), self.thinking.removeprefix(thinking)

    def _follow_thinking(self, opening: str, searched: int, last: bool, complete: bool) -> None:
        reply, closing = self._reply, _TAGS[opening]
        end = reply.find(closing, searched)
        if end >= 0:
            self._text_start = end + len(closing)
        elif complete:
            self.text, self.thinking, self._opening = reply, "", ""
            self.lone_closing_counts = False
            return
        else:
            # What may be the start of the closing tag waits for the next piece.
            starts = range(max(len(reply) - len(closing), 0), len(reply) + 1)
            end = len(reply) if last else next(n for n in starts if closing.startswith(reply[n:]))
        self.thinking = reply[reply.index(opening) + len(opening) : end].strip()

    def _follow_text(self, searched: int, last: bool) -> None:
        reply = self.text = self._reply
        found = _LONE_CLOSING.search(reply, searched) if self.lone_closing_counts else None
        if found and (last or found.end() + _LOOKAHEAD <= len(reply)):
            before = reply[: found.start()]
            self.lone_closing_counts = False
            in_code = before.count("```") % 2 or before.rpartition("\n")[2].count("`") % 2
            if not (in_code or any(tag in before for tag in _OPENING_TAGS)):
                self.thinking, self._text_start = before.strip(), found.end()


def split_thinking(reply: str) -> tuple[str, str]:
    """A whole reply's text, and its thinking."""
    if not any(closing in reply for closing in _TAGS.values()):  # Spares an import the pattern.
        return reply, ""
    return ThinkingSplitter().finish(reply, complete=True)


def with_thinking_closed(prompt: str) -> str:
    """A rendered prompt after which the answer comes, even if it ended inside thinking."""
    opened = prompt.rstrip()
    closing = next((end for start, end in _TAGS.items() if opened.endswith(start)), None)
    return f"{opened}\n\n{closing}\n\n" if closing else prompt


def opens_thinking(prompt: str) -> bool:
    """Whether a rendered prompt ends inside thinking, so that the reply starts with more of it."""
    return prompt.rstrip().endswith(_OPENING_TAGS)
