"""What a strategy is given, and what it answers."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from ctxchat.context.history import History, prompt_message_tokens
from ctxchat.context.wording import PINS_HEADING, paragraphs, to_prompt_message
from ctxchat.core.display import turn_span
from ctxchat.core.model import Limits, ModelInfo, limits_for
from ctxchat.core.records import Draft, Match, PassageId, PromptMessage, Summary
from ctxchat.core.settings import Settings

OUTLINE_REASON = "the draft is about the whole file"


@dataclass(frozen=True)
class ContextInput:
    history: History
    settings: Settings
    model: ModelInfo
    draft: Draft
    matches: tuple[Match, ...] = ()
    """The passages that bear on the draft, best first, if the strategy asked for them."""
    corrections: tuple[PassageId, ...] = ()
    """The passages that may correct an earlier one, oldest first."""
    unindexed: int = 0
    """How many messages were left out of `matches`, since they are not indexed yet."""
    held_back: int = 0
    """Tokens of the budget to leave unused, because the server counted more than we did."""
    draft_history: History | None = field(default=None, compare=False)
    """The draft's files that go as passages, as a chat of their own."""
    draft_matches: tuple[Match, ...] = field(default=(), compare=False)
    """Their passages that bear on the draft, best first."""
    excerpt_tokens: int = 0
    """What is quoted from files, which a strategy makes room for as a part of the draft."""
    whole_history: History | None = None
    """The history as stored, if files that pass the budget are shortened in `history`."""

    @cached_property
    def limits(self) -> Limits:
        return limits_for(self.settings, self.model)

    @cached_property
    def system(self) -> str:
        own = self.settings.system
        return self.history.counter.defuse(self.model.system if own is None else own)

    @cached_property
    def draft_message(self) -> PromptMessage:
        history, draft = self.history, self.draft
        return to_prompt_message(
            "user", draft.text, draft.attachments, history.counter, history.vision
        )

    @cached_property
    def draft_tokens(self) -> int:
        """What the draft adds to an empty one."""
        counter = self.history.counter
        own = prompt_message_tokens(self.draft_message, counter) - counter.message("user", "")
        return own + self.excerpt_tokens

    @cached_property
    def room(self) -> int:
        """Tokens left for history and the draft, after the system prompt, notes and a margin."""
        counter = self.history.counter
        fixed = counter.prompt([*self.system_message(self.pinned([])), PromptMessage("user", "")])
        return self.limits.budget - counter.margin(self.limits.budget) - fixed - self.held_back

    def everything_fits(self, room: int | None = None) -> bool:
        needed = self.history.turn_tokens(0) + self.draft_tokens
        return needed <= (self.room if room is None else room)

    def under(self, strategy: str) -> "ContextInput":
        settings, history = replace(self.settings, strategy=strategy), self.whole_history
        return ContextInput(history or self.history, settings, self.model, self.draft)

    def unplanned(self) -> "ContextInput":
        """Without what planning has added."""
        return replace(self, matches=(), corrections=(), unindexed=0, held_back=0)

    def with_summary(self, summary: Summary | None) -> "ContextInput":
        whole = self.whole_history and self.whole_history.with_summary(summary)
        return replace(self, history=self.history.with_summary(summary), whole_history=whole)

    def pinned(self, indexes: list[int]) -> str:
        """The block of notes, and of the pinned messages at `indexes`."""
        history = self.history
        lines = [f"- {history.counter.defuse(note.text)}" for note in history.notes]
        lines += [history.quote(index) for index in indexes]
        return "\n".join([PINS_HEADING, *lines]) if lines else ""

    def system_message(self, *blocks: str) -> list[PromptMessage]:
        content = paragraphs([self.system, *blocks])
        # Without any system message, the server would add the model's own.
        return [PromptMessage("system", content)] if content or self.model.system else []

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
    displaces: bool = False
    """Recalled passages took the place of recent turns, or of lines of the summary."""
    follows_draft: bool = False
    """Another word in the draft could move `start`, so the history is not worth reading ahead."""
