"""How likely a model finds some words of its reply, after a given request."""

import re
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from ctxchat.core.display import one_line
from ctxchat.core.errors import UsageError
from ctxchat.core.request import Choices
from ctxchat.core.words import searchable, sentence_spans, unspaced

MAX_LEAD = 160
"""In characters: how much of the reply before the words is given to the model with them."""
MAX_WORDS = 60
"""In characters: how much of the words is scored. Their start decides the rest."""
FIRST_TOKENS, MAX_TOKENS = 2, 8
"""How many tokens the model is asked for at once. Those after it leaves the words are wasted."""
UNLISTED_PENALTY = 2.0
"""A token that is not among the likeliest is taken to be this far below the least of them."""

Continue = Callable[[str, int], Awaitable[Sequence[Choices]]]
"""Given the start of a reply and the most tokens, has the model go on at temperature 0."""


class Words(NamedTuple):
    """Some words of a reply."""

    lead: str
    """What the reply says just before them."""
    text: str

    def are_in(self, reply: str) -> bool:
        return searchable(self.text) in searchable(reply)


def words_in(reply: str, phrase: str) -> Words:
    """The phrase where the reply first has it. Without a phrase, the reply's opening."""
    reply, wanted = reply.strip(), searchable(phrase)
    if not reply:
        raise UsageError("That reply has no text to explain.")
    if not wanted:
        return Words("", _shortened(reply, MAX_WORDS // 2))
    if wanted not in searchable(reply):
        raise UsageError("The reply does not have those words.", f"It is: {one_line(reply, 400)}")
    stop = bisect_left(range(len(reply) + 1), True, key=lambda n: wanted in searchable(reply[:n]))
    start = (
        bisect_left(range(stop), True, key=lambda n: wanted not in searchable(reply[n:stop])) - 1
    )
    # A token begins with the space before its word.
    lead = reply[:start].rstrip(" ")
    first = next((at for at, _ in sentence_spans(lead) if len(lead) - at <= MAX_LEAD), None)
    lead_start = max(len(lead) - MAX_LEAD, 0) if first is None else first
    return Words(lead[lead_start:].lstrip(), _shortened(reply[len(lead) : stop], MAX_WORDS))


async def log_probability(words: Words, go_on: Continue, floor: float) -> float:
    """Servers score only what they write, so this follows the model while it writes the words, and
    starts it again from the wanted token where it does not. It gives up below `floor`.
    """
    wanted, done, total = words.text.encode(), 0, 0.0
    most = FIRST_TOKENS
    while done < len(wanted) and total > floor:
        while wanted[done:] and wanted[done] & 0xC0 == 0x80:  # A prompt ends at a whole character.
            done += 1
        if done == len(wanted):
            break
        # A server reports nothing until it has written a whole character.
        most = max(min(most, (len(wanted) - done) // 3 + 1), 1 if wanted.isascii() else 4)
        places = await go_on(words.lead + wanted[:done].decode(), most)
        most = min(2 * most, MAX_TOKENS)
        if not places:
            return floor
        for choices in places:
            rest = wanted[done:]
            fitting = [
                c for c in choices if c[0] and (rest.startswith(c[0]) or c[0].startswith(rest))
            ]
            if not fitting:
                total += min(value for _, value in choices) - UNLISTED_PENALTY
                done += len(_next_word(rest))
                break
            token, value = max(fitting, key=lambda choice: choice[1])
            total, done = total + value, done + len(token)
            if token != choices[0][0] or done >= len(wanted):
                break
    return max(total, floor)


def _next_word(rest: bytes) -> bytes:
    """About what one token would have covered."""
    found = re.match(rb" ?(?:[A-Za-z]{1,8}|[\s\S])", rest)
    return found[0] if found else rest


def _shortened(text: str, characters: int) -> str:
    if len(text) <= characters:
        return text
    if unspaced(text.lstrip()):
        return text[: characters // 3]
    return text[: characters + 1].rpartition(" ")[0] or text[:characters]
