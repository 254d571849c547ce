"""A model's tokenizer and template, put together to count prompts."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Protocol

from ctxchat.core.model import ModelInfo
from ctxchat.core.records import PromptMessage, Tool
from ctxchat.tokens.estimate import Correction, Estimator, family_rates
from ctxchat.tokens.framing import Framing, is_regular, plain_framing
from ctxchat.tokens.served import ServedTokenizer
from ctxchat.tokens.specials import Specials
from ctxchat.tokens.tokenizer import BLOCK
from ctxchat.tokens.tools import schema_text, uses_tools, without_tools, written_out

PICTURES = "a picture's cost is known only to the server"
TOOLS = "only the server knows how it writes tools, calls and results"
IRREGULAR = "only the server knows how it lays out these messages"
NOT_COUNTED = "the server has not counted all of it"
DISAGREED = "the server's count differed from ours"
UNCHECKED = "the model has not been run, so its vocabulary is not checked against a real count"
MAX_CACHED_COUNTS = 50_000

_WORD_END = re.compile(r"(?<=\w)\W")
_STEP = 48
"""Characters between two places where a slice may end, and how far a cut is checked each way."""


class TextCounter(Protocol):
    controls: Specials

    def count(self, text: str) -> int: ...

    def is_boundary(self, before: str, after: str) -> bool: ...


@dataclass(frozen=True, eq=False)
class ModelTokenCounter:
    """The `context.counter.TokenCounter` of a real model."""

    model: ModelInfo
    tokenizer: TextCounter
    framing: Framing
    name: str
    """Tells this counter and framing from any other."""
    why: str = ""
    """Why counts are estimated. Empty if they are exact."""
    template_known: bool = True
    adds_up: bool = True
    """A prompt's count is the sum of its parts' counts. If not, only the server knows it."""
    added: int = 0
    """Tokens that the server puts before the rendered text."""
    correction: Correction = field(default_factory=Correction)
    counts_cached: bool = True
    """The server's count includes the tokens that it had cached."""
    on_correction: Callable[[Correction], None] | None = None
    hides_tool_messages: bool = False
    """The template is known to leave out calls or results."""
    tool_offsets: Mapping[tuple[Tool, ...], int] = field(default_factory=dict)
    """For each set of tools that the server was asked about, what our stand-in text lacks."""
    result_offset: int = 0
    """The same for a call with its result."""
    _counts: dict[int, int] = field(default_factory=dict, repr=False)

    @property
    def key(self) -> str:
        """Differs between two counters whose `message` counts could differ."""
        return f"{self.name}*{self.correction.scale}" + (
            f"{self.result_offset:+}" if self.result_offset else ""
        )

    @property
    def exact(self) -> bool:
        return not self.why

    @property
    def served(self) -> ServedTokenizer | None:
        """Set if exact counts come from the server, a text at a time."""
        return self.tokenizer if isinstance(self.tokenizer, ServedTokenizer) else None

    @cached_property
    def withheld(self) -> "ModelTokenCounter":
        """What to count with while none of the chat may go to the server that would count it."""
        why = "nothing goes to another machine to be counted before you send"
        estimator = Estimator(family_rates(self.model))
        estimator.controls = self.tokenizer.controls
        return replace(self, tokenizer=estimator, name="withheld", why=why, _counts={})

    def text(self, text: str) -> int:
        return self.correction.scaled(self._count(text))

    def message(self, role: str, text: str) -> int:
        if role == "tool":
            return self.whole_message(PromptMessage(role, text))
        if role == "system":
            return self.correction.scaled(self._system(text))
        return self.correction.scaled(self._count(*self.framed(role, text)))

    def whole_message(self, message: PromptMessage) -> int:
        if message.role == "system":
            return self.message(message.role, message.content)
        plain = written_out(message)
        # In the same parts as `_prompt` counts it, so that the two share the cached count.
        tokens = self.correction.scaled(self._count(*self.framed(plain.role, plain.content)))
        return max(tokens + self._offset(message), 1) + len(message.images) * self.picture()

    def framed_whole(self, message: PromptMessage) -> str:
        """A message of any role but `system`, with its calls and its share of the template."""
        plain = written_out(message)
        return "".join(self.framed(plain.role, plain.content))

    def tool(self, tool: Tool) -> int:
        return self.text(schema_text(tool))

    def why_estimated(self, messages: Sequence[PromptMessage], tools: Sequence[Tool] = ()) -> str:
        pictures = PICTURES if any(message.images for message in messages) else ""
        return self.why or self.why_server_needed(messages, tools) or pictures

    def why_server_needed(self, messages: Sequence[PromptMessage], tools: Sequence[Tool]) -> str:
        """Why only the server can give this request's prompt or its count. Empty if we can."""
        if uses_tools(messages, tools):
            return TOOLS
        if not (self.template_known and is_regular(messages)):
            return IRREGULAR
        if self.served and (not self.adds_up or self.served.unknown([self.render(messages)])):
            return NOT_COUNTED
        return ""

    def why_extrapolated(self, messages: Sequence[PromptMessage], tokens: int) -> str:
        past_any_window = tokens > (self.model.max_window or tokens)
        if past_any_window and any(len(message.content) > BLOCK for message in messages):
            return "a text larger than the model's largest context limit is counted only in part"
        return ""

    def rendered(self, prompt: str) -> int:
        """The server's count of a prompt that it rendered, with the BOS that it adds.

        Pictures are not counted. A growing chat's earlier messages are counted only once.
        """
        ends = [end for _, end in self.tokenizer.controls.spans(prompt)]
        parts = (prompt[start:end] for start, end in pairwise([0, *ends, len(prompt)]))
        tokens = self.added + sum(map(self._count, parts))
        return self.correction.scaled(tokens) + self.correction.offset

    def confirmed(self, prompt: str, actual: int) -> "ModelTokenCounter":
        """An `UNCHECKED` counter becomes exact if the server read `prompt` as `actual` tokens."""
        agrees = self.why == UNCHECKED and self.rendered(prompt) == actual
        return replace(self, why="") if agrees else self

    def framed(self, role: str, text: str) -> tuple[str, str, str]:
        """A user's or an assistant's message between its share of the template."""
        layout = self.framing.no_system
        before, after = layout.after_assistant, layout.after_user
        if role == "assistant":
            before, after = after, before
        content = self.framing.content(role, text)
        return self._split_frame(before)[1], content, self._split_frame(after)[0]

    def picture(self) -> int:
        # Other families scale with the picture. 768 is what Ollama itself allows for one.
        return {"gemma3": 260, "gemma4": 282}.get(self.model.architecture, 768)

    def prompt(self, messages: Sequence[PromptMessage], tools: Sequence[Tool] = ()) -> int:
        tokens = self.correction.scaled(self._prompt(messages, tools)) + self.correction.offset
        tokens += self.tool_offsets.get(tuple(tools), 0)
        tokens += sum(map(self._offset, messages)) if self.result_offset else 0
        return max(tokens, 1) + self.picture() * sum(len(message.images) for message in messages)

    def render(self, messages: Sequence[PromptMessage], tools: Sequence[Tool] = ()) -> str:
        tagged, shown = [], 0
        for message in messages:
            tags = "".join(f"[img-{shown + n}]" for n in range(len(message.images)))
            tagged.append(replace(message, content=tags + message.content) if tags else message)
            shown += len(message.images)
        return self.framing.render(without_tools(tagged, tools))

    def slices(self, text: str, size: int) -> list[str]:
        """The start of a prompt in pieces of about `size` tokens, cut only between tokens.

        The pieces joined so far can be sent as a raw prompt, to fill the server's cache.
        """
        pieces, start, done, tokens = [], 0, 0, 0
        for cut in self._cuts(text):
            tokens += self.tokenizer.count(text[done:cut])
            done = cut
            if tokens >= size:
                pieces.append(text[start:cut])
                start, tokens = cut, 0
        return [*pieces, text[start:done]] if done > start else pieces

    def escape_control_tokens(self, text: str) -> str:
        return self.tokenizer.controls.escape_control_tokens(text)

    def margin(self, tokens: int) -> int:
        if self.exact:
            return 0
        return 16 + math.ceil(tokens * (0.2 if isinstance(self.tokenizer, Estimator) else 0.05))

    def observe(
        self,
        messages: Sequence[PromptMessage],
        actual: int,
        tools: Sequence[Tool] = (),
        promised: int | None = None,
    ) -> "ModelTokenCounter":
        """The counter to use now that the server has counted `actual` tokens for `messages`.

        `promised` is the count that was shown as exact, which may be from the server's rendering.
        """
        if actual <= 0 or any(message.images for message in messages):
            return self
        if self.served and self.why_server_needed(messages, tools):
            return self  # Our count rested on estimates, which the server's tokenizer replaces.
        if uses_tools(messages, tools) or not is_regular(messages):
            if promised in (None, actual) or not self.counts_cached:
                return self
            if self.on_correction:
                self.on_correction(self.correction)
            return replace(self, why=self.why or DISAGREED)
        predicted = self.prompt(messages, tools)
        if actual == predicted or (actual < predicted and not self.counts_cached):
            return self
        correction = self.correction.after(self._prompt(messages, tools), actual)
        if correction == self.correction and not self.exact:
            return self
        if self.on_correction:
            self.on_correction(correction)
        return replace(self, correction=correction, why=self.why or DISAGREED)

    def _prompt(self, messages: Sequence[PromptMessage], tools: Sequence[Tool] = ()) -> int:
        """The uncorrected count, a message at a time: nothing merges across a control token."""
        frames, contents = self.framing.parts(without_tools(messages, tools))
        halves = {frame: self._split_frame(frame) for frame in set(frames)}
        tokens = self.added
        pending: list[str] = []
        for frame, content in zip(frames, [*contents, ""], strict=True):
            closing, opening = halves[frame]
            if closing:
                tokens += self._count(*pending, closing)
                pending = []
            pending += (opening, content)
        return tokens + self._count(*pending)

    def _offset(self, message: PromptMessage) -> int:
        """A call and its result each take half of `result_offset`."""
        half = self.result_offset // 2
        return (
            self.result_offset - half if message.role == "tool" else half * len(message.tool_calls)
        )

    def _system(self, text: str) -> int:
        user = PromptMessage("user", "Hi")
        bare = min(self._prompt([user]), self._prompt([PromptMessage("system", ""), user]))
        more = self._prompt([PromptMessage("system", text), user]) - bare
        # Where it displaces the template's default prompt, the difference says too little.
        displaces = text and more < self._count(self.framing.content("system", text)) - 1
        return self._count(*self.framed("user", text)) if displaces else more

    def _split_frame(self, frame: str) -> tuple[str, str]:
        """Split template text after its first control token, which closes the message before."""
        _, end = next(self.tokenizer.controls.spans(frame), (0, 0))
        if not self.template_known:
            end = 1
        return frame[:end], frame[end:]

    def _count(self, *parts: str) -> int:
        if self.served:
            return self.served.count("".join(parts))
        # By hash, so that the cache keeps no old draft alive.
        key = hash(parts)
        tokens = self._counts.get(key)
        if tokens is None:
            if len(self._counts) >= MAX_CACHED_COUNTS:
                self._counts.clear()
            tokens = self._counts[key] = self.tokenizer.count("".join(parts))
        return tokens

    def _cuts(self, text: str) -> Iterator[int]:
        """Places that lie between two tokens, whatever comes after `text`."""
        start = 0
        for begin, end in [*self.tokenizer.controls.spans(text), (len(text) - _STEP, None)]:
            while found := _WORD_END.search(text, start + _STEP, max(begin, 0)):
                start = found.start()
                if self.tokenizer.is_boundary(
                    text[start - _STEP : start], text[start : start + _STEP]
                ):
                    yield start
            if end is not None:
                yield (start := end)


def estimating_counter(model: ModelInfo, why: str) -> ModelTokenCounter:
    """A counter that needs neither the server nor the disk."""
    return ModelTokenCounter(
        model,
        Estimator(family_rates(model)),
        plain_framing(model),
        "estimate",
        why,
        template_known=False,
        added=1,
    )
