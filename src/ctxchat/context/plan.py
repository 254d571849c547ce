"""A request, and the account of how it came to be: what each stored message became."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ctxchat.context.history import History
from ctxchat.context.meter import COUNTED_WHOLE
from ctxchat.context.request import Request
from ctxchat.context.scene import Choice, Scene
from ctxchat.context.wording import RECALL_END, RECALL_HEADING, alternating
from ctxchat.records import Match, Wire
from ctxchat.settings import MIN_ROOM, Limits

Status = Literal["sent", "pinned", "recalled", "summarized", "dropped", "excluded"]
IN_REQUEST: tuple[Status, ...] = ("sent", "pinned", "recalled")


def lay_out(scene: Scene, choice: Choice, start: int) -> list[Wire]:
    """The messages, with the live turns from `start` on. Stable parts come first, for the cache."""
    history, draft = scene.history, scene.draft_wire
    pins = history.pins_before(choice.start) if choice.pins else []
    recalled = [history.position[match.message_id] for match in choice.recalled]
    content = draft.content
    if recalled:
        lines = "\n".join(history.quote(index) for index in recalled)
        content = f"{RECALL_HEADING}\n{lines}\n\n{RECALL_END}\n{content}"
    # A system message cannot carry pictures, so those of quoted messages go with the draft.
    images = [image for index in (*pins, *recalled) for image in history.wire(index).images]
    last = Wire("user", content, (*images, *draft.images))
    system = scene.system_message(scene.pinned(pins) if choice.pins else "", choice.summary)
    return [*system, *alternating([*history.wires(start), last])]


@dataclass(frozen=True)
class Plan:
    scene: Scene
    choice: Choice
    tokens: int
    over_budget: bool = False
    """What is never trimmed passes the budget by itself."""

    @cached_property
    def request(self) -> Request:
        messages = lay_out(self.scene, self.choice, self.choice.start)
        return Request.of(self.scene.settings, self.scene.model, messages)

    @cached_property
    def prompt(self) -> str:
        """The text after the model's template."""
        return self.history.meter.render(self.request.messages)

    @property
    def history(self) -> History:
        return self.scene.history

    @property
    def strategy(self) -> str:
        return self.scene.settings.strategy

    @property
    def limits(self) -> Limits:
        return self.scene.limits

    @property
    def sentence(self) -> str:
        if self.over_budget:
            return (
                f"the system prompt, pins and draft alone pass the budget of {self.limits.budget:,}"
                ", so they go without any history"
            )
        return self.choice.sentence

    @cached_property
    def why_estimated(self) -> str:
        """Empty when the count is exact."""
        if not self.history.meter.exact:
            return self.history.meter.why
        if self._holds_huge_text():
            return "a text larger than the model's largest window is counted only in part"
        pictures = self.history.vision and any(wire.images for wire in self.request.messages)
        return "a picture's cost is known only to the server" if pictures else ""

    @property
    def exact(self) -> bool:
        return not self.why_estimated

    @property
    def excess(self) -> int:
        """By how many tokens the request is too large to send. Zero when it fits."""
        needed = self.tokens + self.history.meter.margin(self.tokens) + MIN_ROOM
        return max(needed - self.limits.window, 0)

    @property
    def refusal(self) -> str:
        """Why the request cannot be sent. Empty when it can."""
        if not self.excess:
            return ""
        return (
            f"The request is {'' if self.exact else '~'}{self.tokens:,} tokens and the window is "
            f"{self.limits.window:,}: {self.excess:,} too many to leave room for a reply."
        )

    @property
    def warning(self) -> str:
        room = self.limits.window - self.tokens
        if self.excess or room >= self.limits.reserve:
            return ""
        return f"Only {room:,} tokens of the window are left for the reply."

    @property
    def cut(self) -> int:
        """The index of the first message that goes in its own place."""
        return self.history.first_message(self.choice.start)

    @cached_property
    def recalled(self) -> dict[int, Match]:
        return {match.message_id: match for match in self.choice.recalled}

    def status(self, index: int) -> Status:
        history = self.history
        message = history.messages[index]
        if history.turn_at(index).number in history.excluded:
            return "excluded"
        if message.pinned and self.choice.pins:
            return "pinned"
        if index >= self.cut:
            return "sent"
        if message.id in self.recalled:
            return "recalled"
        summarized = self.choice.covered and index < history.live[self.choice.covered - 1].stop
        return "summarized" if summarized else "dropped"

    def status_of(self, message_id: int) -> Status | None:
        """`None` for a message that the draft replaces, or that is newer than this plan."""
        index = self.history.position.get(message_id)
        return None if index is None else self.status(index)

    def _holds_huge_text(self) -> bool:
        scene, history = self.scene, self.history
        most = scene.model.max_window or self.limits.window
        if self.tokens <= most:
            return False
        costs = history.memo("huge", lambda: [i for i, c in enumerate(history.costs) if c > most])
        wires = [history.wire(index) for index in costs if self.status(index) in IN_REQUEST]
        wires += [scene.draft_wire] * (scene.draft_cost > most)
        return any(len(wire.content) > COUNTED_WHOLE for wire in wires)
