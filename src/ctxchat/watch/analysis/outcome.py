"""What a server leaves of a request: predicted, then compared with the server's own count."""

import asyncio
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from ctxchat.backends.routes import ClientRequest
from ctxchat.backends.routes.answers import ServerAnswer
from ctxchat.backends.routes.mirror import Extras, extras_of
from ctxchat.backends.trimming import Trimming
from ctxchat.core.locating import Gap, locate
from ctxchat.core.records import Count, PromptMessage
from ctxchat.core.request import Request
from ctxchat.tokens.counter import ModelTokenCounter
from ctxchat.tokens.measure import Renderer, measure
from ctxchat.watch.analysis.forms import kept_positions

LONGEST_TOKEN = 64
"""In characters, on average over a text. It bounds the search for the place of a cut."""


@dataclass(frozen=True)
class Window:
    size: int | None
    asked: int = 0
    """What the request, the model or the server's default asked for, if that is another size."""
    why_estimated: str = ""
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    whole: int
    """The tokens of all that reached the server."""
    prompt: Count
    """What was left after it had dropped messages."""
    read: int
    start: int = 0
    """The first message that it kept, apart from system ones."""
    own_dropped: int = 0
    """How many of the model's own `MESSAGE` lines it dropped."""
    dropped_tokens: int = 0
    cut_tokens: int = 0
    cut: tuple[Gap, ...] = ()
    """What the cut took of the messages and tools."""
    unrendered: tuple[Gap, ...] = ()
    """What the prompt never had of the tools and of the messages that were kept."""
    located: bool = False
    """The server's own prompt was searched, so `unrendered` is known."""
    cut_range: tuple[int, int] = (0, 0)
    """In the prompt's text."""
    refused: bool = False
    why_estimated: str = ""

    @property
    def trimmed(self) -> bool:
        return bool(self.dropped_tokens or self.cut_tokens)

    @property
    def text_read(self) -> str:
        begin, end = self.cut_range
        text = self.prompt.prompt or ""
        return text[:begin] + text[end:]


def untrimmed(prompt: Count, limit: int | None) -> Outcome:
    """On a server that refuses a prompt of more than `limit` tokens."""
    refused = limit is not None and prompt.tokens > limit
    return Outcome(
        whole=prompt.tokens,
        prompt=prompt,
        read=0 if refused else prompt.tokens,
        refused=refused,
        why_estimated=prompt.why_estimated,
    )


class OllamaPrediction:
    """Follows Ollama's `chatPrompt`, and then its runner."""

    def __init__(
        self,
        request: Request,
        counter: ModelTokenCounter,
        render: Renderer,
        rules: Trimming,
        window: Window,
        extras: Extras,
    ) -> None:
        self._request, self._render, self._rules, self._extras = request, render, rules, extras
        self._counter, self._messages = counter, request.messages
        self._window = window.size or 0
        self._limit = rules.drop_limit(window.asked or self._window, self._window)
        own = () if extras.earlier_tokens else counter.model.messages
        self._own = own if self._messages else ()
        self._seen: dict[int, Count] = {}

    async def outcome(self, count: int | None) -> Outcome:
        """`count` is the server's own. It is used only to choose among estimates."""
        whole, skipped = await self._after(0), 0
        if self._messages and not await self._fits(0):
            sizes = await asyncio.to_thread(self._sizes, whole.tokens)
            guess = next((n for n, size in enumerate(sizes) if size <= self._limit), len(sizes) - 1)
            skipped = await _first(self._fits, guess, len(sizes) - 1)
            if count and (await self._after(skipped)).why_estimated and count < self._window:
                nearest = min(range(len(sizes)), key=lambda n: abs(sizes[n] - count))
                skipped = skipped if self._seen[skipped].tokens == count else nearest
        prompt, earlier = await self._after(skipped), self._extras.earlier_tokens
        why = next(filter(None, (each.why_estimated for each in self._seen.values())), "")
        outcome = Outcome(
            whole=whole.tokens + earlier,
            prompt=prompt,
            read=prompt.tokens + earlier,
            start=max(skipped - len(self._own), 0),
            own_dropped=min(skipped, len(self._own)),
            dropped_tokens=max(whole.tokens - prompt.tokens, 0),
            why_estimated=why,
        )
        return await asyncio.to_thread(self._cut, outcome)

    async def _fits(self, skipped: int) -> bool:
        return (await self._after(skipped)).tokens - self._counter.added <= self._limit

    async def _after(self, skipped: int) -> Count:
        """The prompt without so many messages. The model's own count as the first."""
        if skipped not in self._seen:
            messages, system = self._messages, self._counter.model.system
            kept = [messages[p] for p in kept_positions(messages, skipped - len(self._own))]
            if system and kept and kept[0].role == "system" != messages[0].role:
                kept.insert(0, PromptMessage("system", system))
            request = replace(self._request, messages=tuple(kept))
            prompt = await measure(request, self._counter, self._render)
            if lost := sum(map(self._counter.whole_message, self._own[:skipped])):
                why = "the server cannot be asked for a prompt without the model's own messages"
                prompt = Count(prompt.tokens - lost, why)
            self._seen[skipped] = prompt
        return self._seen[skipped]

    def _sizes(self, whole: int) -> list[int]:
        """About what is left after each number of messages is skipped."""
        messages = [*self._own, *self._messages[:-1]]
        costs = zip(messages, map(self._counter.whole_message, messages), strict=True)
        lost = accumulate((cost * (m.role != "system") for m, cost in costs), initial=0)
        return [whole - tokens for tokens in lost]

    def _cut(self, outcome: Outcome) -> Outcome:
        rules, added = self._rules, self._counter.added
        head = rules.head(self._extras.keep, self._window, added)
        read = rules.after_cut(outcome.read, self._window, head)
        if read == outcome.read:
            return outcome
        kept = [self._messages[p] for p in kept_positions(self._messages, outcome.start)]
        is_jinja_chat = self._counter.model.jinja_template and self._extras.is_chat
        cuts = rules.always_cuts or not (is_jinja_chat or any(m.images for m in kept))
        if not cuts or (rules.shift_reloads and not self._extras.shifts):
            return _refused(outcome)
        text = outcome.prompt.prompt or self._counter.render(kept, self._request.tools)
        in_head = 0 if self._extras.earlier_tokens else head - added
        begin = _characters(text, in_head, self._counter, from_end=False)
        end = max(len(text) - _characters(text, read - head, self._counter, from_end=True), begin)
        return replace(
            outcome,
            read=read,
            cut_tokens=outcome.read - read,
            cut_range=(begin, end),
        )


def checked(outcome: Outcome, answer: ServerAnswer, *, counts_cached: bool) -> Outcome:
    """The outcome, corrected by what the server said."""
    count = answer.usage.prompt_tokens
    if answer.too_large and not answer.text:
        return _refused(outcome)
    if outcome.refused and (answer.ending or answer.text):
        why = "the server took a request that is too large for the context limit that it reports"
        return replace(outcome, read=count or outcome.whole, refused=False, why_estimated=why)
    if count is None or (count < outcome.read and not counts_cached):
        return outcome
    if count == outcome.read:
        return outcome if outcome.trimmed else replace(outcome, why_estimated="")
    why = f"the server counted {count:,} tokens where we predicted {outcome.read:,}"
    why += f", as {outcome.why_estimated}" if outcome.why_estimated else ""
    whole = max(outcome.whole, count) if outcome.trimmed or not outcome.why_estimated else count
    return replace(outcome, whole=whole, read=count, why_estimated=why)


def with_gaps(outcome: Outcome, client: ClientRequest, counter: ModelTokenCounter) -> Outcome:
    """The outcome, with what the prompt lacks of the request and what the cut took."""
    messages, tools = client.request.messages, client.request.tools
    known = outcome.prompt.prompt is not None and not extras_of(client).own_template
    if outcome.refused or not (known or outcome.cut_tokens):
        return outcome
    positions = kept_positions(messages, outcome.start)
    kept = [messages[position] for position in positions]
    prompt = outcome.prompt.prompt
    found = locate(counter.render(kept, tools) if prompt is None else prompt, kept, tools)
    places = [*positions, *range(len(messages), len(messages) + len(tools))]

    def in_request(gaps: Sequence[Gap]) -> tuple[Gap, ...]:
        return tuple((places[place], begin, end) for place, begin, end in gaps)

    return replace(
        outcome,
        cut=in_request(found.within(*outcome.cut_range)),
        unrendered=in_request(found.missing()) if known else (),
        located=known,
    )


def _refused(outcome: Outcome) -> Outcome:
    whole, prompt, why = outcome.whole, outcome.prompt, outcome.why_estimated
    return Outcome(whole=whole, prompt=prompt, read=0, refused=True, why_estimated=why)


async def _first(holds: Callable[[int], Awaitable[bool]], guess: int, last: int) -> int:
    """The first number from 1 for which `holds`, or else `last`. A good guess takes two tries."""
    failing, holding, step = 0, last, 1
    while holding - failing > 1:
        if not failing < guess < holding:
            guess = holding - 1 if step == 1 and guess >= holding else (failing + holding) // 2
        if await holds(guess):
            holding, guess = guess, guess - step
        else:
            failing, guess = guess, guess + step
        step *= 2
    return holding


def _characters(text: str, tokens: int, counter: ModelTokenCounter, *, from_end: bool) -> int:
    """How many characters the first or last `tokens` of a text hold."""

    def count(length: int) -> int:
        return counter.tokenizer.count(text[len(text) - length :] if from_end else text[:length])

    lengths = range(min(len(text), max(tokens, 0) * LONGEST_TOKEN) + 1)
    return max(bisect_left(lengths, tokens + 1, key=count) - 1, 0)
