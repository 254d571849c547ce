"""What a strategy is given, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from ctxchat.context.history import History
from ctxchat.context.wording import paragraphs, pins_text, to_prompt_message
from ctxchat.core.display import counted, turn_span
from ctxchat.core.model import Limits, ModelInfo, limits_for, request_for
from ctxchat.core.options import without_sampling
from ctxchat.core.records import Draft, Match, Message, PassageId, PromptMessage, Summary, Tool
from ctxchat.core.request import Request
from ctxchat.core.settings import Settings
from ctxchat.core.tools import tools_in

OUTLINE_REASON = "the draft is about the whole file"
NOTES_REASON = "written by the model, which read that part"


class Part(NamedTuple):
    """A stretch of files that the model reads in one call, or its notes on such a stretch."""

    first: str
    last: str
    """The citations of its first and last section."""
    text: str
    tokens: int

    @property
    def place(self) -> str:
        return self.first if self.first == self.last else f"{self.first} to {self.last}"


@dataclass(frozen=True)
class Reading:
    """Files that the model reads in parts, because the draft asks for a summary of them."""

    name: str
    parts: tuple[Part, ...]
    room: int
    """The tokens that the request has for notes on the parts."""
    is_done: bool = False
    """The request holds the notes. Until then, it holds an outline in their place."""

    @property
    def tokens(self) -> int:
        return sum(part.tokens for part in self.parts)

    @property
    def sentence(self) -> str:
        parts = f"all of {self.name} in {counted(len(self.parts), 'part')}"
        if self.is_done:
            return f"the model read {parts}, and its notes are sent"
        return f"the model will first read {parts}, and its notes will replace this outline"


class LaterStatements(Protocol):
    """What the user said later on a passage's subject. `recall.revisions` finds it."""

    def of(self, id_: PassageId, widely: bool, /) -> list[PassageId]: ...

    def guesses(self, id_: PassageId, /) -> list[PassageId]: ...


@dataclass(frozen=True)
class Candidates:
    """What a search for the draft has found."""

    matches: tuple[Match, ...] = ()
    """The stored passages that are relevant to the draft, best first."""
    revisions: LaterStatements | None = None
    unindexed: int = 0
    """How many messages were not searched, since they are not indexed yet."""
    by_words: str = ""
    """Says how much was matched by words alone, and why, unless the user chose that."""
    is_provisional: bool = False
    """It was found for a keystroke, without waiting for what a send would wait for."""
    statement_vectors: Mapping[str, bytes] = field(default_factory=dict)
    """For a fold: the built-in embedder's vectors of the user's statements, by their text."""
    draft_files: History | None = None
    """The draft's files that go as passages, as a chat of their own."""
    draft_matches: tuple[Match, ...] = ()
    file_notes: tuple[Part, ...] = ()
    """The model's notes on the files that the draft wants summarized, once it has read them."""
    sent_whole: frozenset[int] | None = None
    """If messages are being shortened, the positions of those that are not."""
    excerpt_tokens: int = 0
    """What is quoted from files, which a strategy makes room for as a part of the draft."""


@dataclass(frozen=True)
class ContextInput:
    """All that a strategy sees.

    Equality ignores what planning fills in, such as `offered`, `candidates` and `held_back`.
    That lets a send tell whether the plan on show is still up to date.
    """

    history: History
    settings: Settings
    model: ModelInfo
    draft: Draft
    server_tools: tuple[Tool, ...] = ()
    """Those of MCP servers. The settings may have more."""
    pinned_tools: frozenset[str] = frozenset()
    may_choose_tools: bool = True
    offered: frozenset[str] | None = field(default=None, compare=False)
    """The names of the tools that were chosen, if not all are offered."""
    candidates: Candidates = field(default=Candidates(), compare=False)
    held_back: int = field(default=0, compare=False)
    """Tokens of the budget to leave unused, because the server counted more than we did."""
    whole_history: History | None = None
    """The history as stored, if `history` has large files or long messages shortened."""
    step_tokens: int | None = field(default=None, compare=False)
    """What a strategy reckons for the draft's steps, if they may be shortened."""
    _steps: list[History] = field(default_factory=list, compare=False, repr=False)
    """Holds `steps` once it is built, for this context and those made from it."""

    @property
    def matches(self) -> tuple[Match, ...]:
        """The passages that are relevant to the draft, if the strategy asked for them."""
        return self.candidates.matches

    def with_candidates(self, **found: Any) -> "ContextInput":
        return replace(self, candidates=replace(self.candidates, **found))

    def without_candidates(self) -> "ContextInput":
        return self.with_candidates(matches=(), revisions=None)

    @cached_property
    def limits(self) -> Limits:
        return limits_for(self.settings, self.model)

    @cached_property
    def system(self) -> str:
        own = self.settings.system
        return self.history.counter.escape_control_tokens(self.model.system if own is None else own)

    @cached_property
    def draft_message(self) -> PromptMessage:
        history, draft = self.history, self.draft
        return to_prompt_message(
            "user", draft.text, draft.attachments, history.counter, history.vision
        )

    @cached_property
    def available_tools(self) -> tuple[Tool, ...]:
        escape = self.history.counter.escape_control_tokens
        by_name = {tool.name: tool for tool in (*self.server_tools, *tools_in(self.settings.tools))}
        return tuple(Tool(escape(tool.name), escape(tool.definition)) for tool in by_name.values())

    @cached_property
    def tools(self) -> tuple[Tool, ...]:
        """Those that the request offers."""
        tools, offered = self.available_tools if self.model.takes_tools else (), self.offered
        return tuple(tool for tool in tools if offered is None or tool.name in offered)

    @property
    def steps(self) -> History | None:
        """The draft's steps as one turn, behind an empty message that stands for the draft."""
        history, steps = self.history, self.draft.steps
        if steps and not (self._steps and self._steps[0].messages[-1] is steps[-1]):
            self._steps[:] = [history.next_turn([Message(-1, None, "user", ""), *steps])]
        return self._steps[0] if steps else None

    @property
    def has_steps(self) -> bool:
        return bool(self.draft.steps) or self.history.has_steps

    @property
    def _whole_step_tokens(self) -> int:
        return self.steps.whole_tokens - self.steps.tokens[0] if self.steps else 0

    @cached_property
    def message_tokens(self) -> int:
        """What the draft's text and files add to an empty message."""
        counter = self.history.counter
        return counter.whole_message(self.draft_message) - counter.message("user", "")

    @cached_property
    def draft_tokens(self) -> int:
        """What the draft adds to an empty one, with its excerpts, calls and results."""
        steps = self._whole_step_tokens if self.step_tokens is None else self.step_tokens
        return self.message_tokens + self.candidates.excerpt_tokens + steps

    @property
    def fixed_messages(self) -> list[PromptMessage]:
        """The request with no history and an empty draft."""
        escape = self.history.counter.escape_control_tokens
        notes = pins_text([escape(note.text) for note in self.history.notes], [])
        return [*self.system_message(notes), PromptMessage("user", "")]

    @cached_property
    def room(self) -> int:
        """Tokens left for history and the draft, after the system prompt, tools and notes."""
        counter = self.history.counter
        fixed = counter.prompt(self.fixed_messages, self.tools)
        return self.limits.budget - counter.margin(self.limits.budget) - fixed - self.held_back

    def everything_fits(self, room: int | None = None) -> bool:
        needed = self.history.turn_tokens(0) + self.draft_tokens
        return needed <= (self.room if room is None else room)

    def everything_fits_whole(self, room: int | None = None) -> bool:
        """Whether the history fits without any message being shortened."""
        draft = self.message_tokens + self.candidates.excerpt_tokens + self._whole_step_tokens
        return self.history.whole_tokens + draft <= (self.room if room is None else room)

    def under(self, strategy: str) -> "ContextInput":
        """A fresh start: the whole history, every tool, no candidates and nothing held back."""
        settings, history = replace(self.settings, strategy=strategy), self.whole_history
        return replace(
            self,
            history=history or self.history,
            settings=settings,
            offered=None,
            candidates=Candidates(),
            held_back=0,
            whole_history=None,
            step_tokens=None,
        )

    def with_summary(self, summary: Summary | None) -> "ContextInput":
        whole = self.whole_history and self.whole_history.with_summary(summary)
        return replace(self, history=self.history.with_summary(summary), whole_history=whole)

    def system_message(self, *blocks: str) -> list[PromptMessage]:
        content = paragraphs([self.system, *blocks])
        # Without any system message, the server would add the model's own.
        return [PromptMessage("system", content)] if content or self.model.system else []

    def summary_request(self, messages: Sequence[PromptMessage], max_reply: int) -> Request:
        """A request for a summary or notes, without thinking, tools or the user's sampling."""
        # A stop string or a format would spoil the answer. Other options may govern model loading.
        options = without_sampling(self.settings.options)
        settings = replace(self.settings, think=False, format=None, tools=None, options=options)
        return replace(request_for(settings, self.model, messages), max_reply=max_reply)

    def span(self, start: int, stop: int) -> str:
        """These live turns, by the numbers that the user sees."""
        live = self.history.live
        return turn_span(live[start].number, live[stop - 1].number)

    def span_is(self, start: int, stop: int) -> str:
        return f"{self.span(start, stop)} {'is' if stop - start == 1 else 'are'}"


@dataclass(frozen=True)
class Quotation:
    """A passage, or several neighbours, as it is sent before the draft."""

    message_id: int
    file: str
    """The attachment's name, if it is from one."""
    source: str
    """Its turn and speaker, or its file and lines."""
    text: str
    sent: str
    """The text with its source in front."""
    tokens: int
    words: tuple[str, ...]
    """The draft's words that it has."""
    reason: str
    span: tuple[int, int] | None = None
    """Its characters in the message or the file."""
    chat: str = ""
    """The id of the project's other chat that it is from, if any."""

    @property
    def why(self) -> str:
        return f"matches {', '.join(self.words[:4])}" if self.words else self.reason


@dataclass(frozen=True)
class Selection:
    """What to send between the system prompt and the draft."""

    start: int
    """The first live turn that goes verbatim."""
    sentence: str
    """What is being trimmed, in plain words."""
    pins: bool = True
    summary: str = ""
    covered: int = 0
    """How many live turns `summary` stands for."""
    pending: bool = False
    """The turns from `covered` to `start` wait for a summary."""
    recalled: tuple[Quotation, ...] = ()
    """In the order of the chat."""
    excerpts: tuple[Quotation, ...] = ()
    """From the draft's own files. Assembly adds them, under any strategy."""
    reading: Reading | None = None
    """Assembly sets this where `excerpts` are, or will be, notes on whole files."""
    fills: bool = False
    """Earlier turns may be sent too, for the sake of the task or of a file or result in them."""
    forms: Mapping[int, PromptMessage | None] | None = None
    """Assembly sets this where messages are shortened. By position, it then has each message that
    is sent, with its short form if it has one."""
    ledger: str = ""
    """The ids of the results that are left out. Assembly adds it."""
    displaces: bool = False
    """Recalled passages took the place of recent turns, or of lines of the summary."""
    follows_draft: bool = False
    """Another word in the draft could move `start`, so the history is not worth preloading."""
    fault: str = ""
    """How a plugin's strategy failed, if another made this selection in its place."""
