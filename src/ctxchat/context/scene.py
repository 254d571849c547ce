"""What a strategy is given, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from ctxchat.context.history import History, wire_cost
from ctxchat.context.request import limits_for
from ctxchat.context.wording import PINS_HEADING, paragraphs, to_wire
from ctxchat.display import turn_span
from ctxchat.records import Draft, Match, ModelInfo, Wire
from ctxchat.settings import Limits, Settings


@dataclass(frozen=True)
class Scene:
    history: History
    settings: Settings
    model: ModelInfo
    draft: Draft
    matches: tuple[Match, ...] = ()

    @cached_property
    def limits(self) -> Limits:
        return limits_for(self.settings, self.model)

    @cached_property
    def system(self) -> str:
        own = self.settings.system
        return self.history.meter.defuse(self.model.system if own is None else own)

    @cached_property
    def draft_wire(self) -> Wire:
        history, draft = self.history, self.draft
        return to_wire("user", draft.text, draft.attachments, history.meter, vision=history.vision)

    @cached_property
    def draft_cost(self) -> int:
        """What the draft adds to an empty one."""
        meter = self.history.meter
        return wire_cost(self.draft_wire, meter) - meter.message("user", "")

    @cached_property
    def room(self) -> int:
        """The budget, less all that goes whatever the draft, and an estimate's margin."""
        meter = self.history.meter
        fixed = meter.prompt([*self.system_message(self.pinned([])), Wire("user", "")])
        return self.limits.budget - meter.margin(self.limits.budget) - fixed

    def under(self, strategy: str) -> "Scene":
        return replace(self, settings=replace(self.settings, strategy=strategy))

    def pinned(self, indexes: list[int]) -> str:
        """The block of notes, and of the pinned messages at `indexes`."""
        history = self.history
        lines = [f"- {history.meter.defuse(note.text)}" for note in history.notes]
        lines += [history.quote(index) for index in indexes]
        return "\n".join([PINS_HEADING, *lines]) if lines else ""

    def system_message(self, *blocks: str) -> list[Wire]:
        content = paragraphs([self.system, *blocks])
        # Without any system message, the server would add the model's own.
        return [Wire("system", content)] if content or self.model.system else []

    def span(self, start: int, stop: int) -> str:
        """These live turns, by the numbers that the user sees."""
        live = self.history.live
        return turn_span(live[start].number, live[stop - 1].number)

    def span_is(self, start: int, stop: int) -> str:
        return f"{self.span(start, stop)} {'is' if stop - start == 1 else 'are'}"


@dataclass(frozen=True)
class Choice:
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
    recalled: tuple[Match, ...] = ()
    """In the order of the chat."""


@dataclass(frozen=True)
class Strategy:
    name: str
    about: str
    choose: Callable[[Scene, int], Choice]
    """Called with the room to fill, and again with less if the result passes the budget."""
    budgeted: bool = True
