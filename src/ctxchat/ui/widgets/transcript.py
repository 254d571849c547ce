"""The chat's messages, with those that the model will not see dimmed and the cut marked."""

import time
from dataclasses import replace
from functools import partial

from rich.segment import Segment
from textual.message import Message as Event

from ctxchat.chat.session import Session
from ctxchat.context.plan import Plan
from ctxchat.core.records import Draft, Message
from ctxchat.ui.text.lines import Line, cells, fit
from ctxchat.ui.text.palette import Palette
from ctxchat.ui.widgets.entry import Entry, Standing
from ctxchat.ui.widgets.line_view import Draw
from ctxchat.ui.widgets.pager import Pager, Place

FRAME_S = 0.06
"""Between redraws of a streaming reply, since the model needs the same CPU."""
ENTRIES_KEPT = 200
_PENDING = -1


class Transcript(Pager):
    GUTTER = 2

    class Selected(Event):
        """The selected message is another now, or none."""

    def __init__(self, session: Session, welcome: Draw) -> None:
        super().__init__()
        self.session = session
        self.selected: int | None = None
        """A message's id."""
        self._welcome = welcome
        self._messages: tuple[Message, ...] = ()
        self._plan: Plan | None = None
        self._expanded: set[int] = set()
        self._entries: dict[int, Entry] = {}
        self._parts: dict[int, list[Draw]] = {}
        self._drawn_at = 0.0
        self._redraw_due = False

    def open(self, session: Session) -> None:
        self.session, self._plan, self._messages = session, None, ()
        self._expanded.clear()
        self.select(None)
        self.go_to(None)

    def sync(self, pending: Draft | None) -> None:
        """`pending` is a message that is on its way, and not stored yet."""
        old, new = self._messages, self.session.conversation.messages
        if pending:
            new += (Message(_PENDING, None, "user", pending.text, attachments=pending.attachments),)
        if arriving := self._arriving():
            new += (arriving,)
        self._messages = new
        if self.top and self.top.item < len(old):
            index = self._index(old[self.top.item].id)
            self.top = self.top if index is None else self.top._replace(item=index)
        if self.selected is not None and self._index(self.selected) is None:
            self.select(None)
        self.redraw()

    def set_plan(self, plan: Plan) -> None:
        old, self._plan = self._plan, plan
        if not old or old.history is not plan.history or old.selection != plan.selection:
            self.redraw()

    def streamed(self) -> None:
        wait = self._drawn_at + FRAME_S - time.monotonic()
        if self._arriving():
            self._drawn_at = time.monotonic()
            self.sync(None)
        elif wait <= 0:
            self._show_stream()
        elif not self._redraw_due:
            self._redraw_due = True
            self.set_timer(wait, self._show_stream)

    def redraw(self) -> None:
        self._parts.clear()
        if len(self._entries) > ENTRIES_KEPT:
            self._entries.clear()
        super().redraw()

    def select(self, message_id: int | None) -> None:
        if message_id is None and self.selected is None:
            return
        if message_id != self.selected:
            self.selected = message_id
            self.post_message(self.Selected())
        index = None if message_id is None else self._index(message_id)
        if index is not None and not self.shows_whole(index):
            self.go_to(Place(index))
        self.redraw()

    def move(self, by: int) -> None:
        """Select a neighbour, or the last message if none is selected."""
        ids = [message.id for message in self._messages if message.id != _PENDING]
        if ids:
            at = ids.index(self.selected) + by if self.selected in ids else len(ids)
            self.select(ids[max(min(at, len(ids) - 1), 0)])

    def toggle(self, message_id: int) -> None:
        self._expanded ^= {message_id}
        self.redraw()

    def clicked(self, place: Place) -> None:
        if self._messages and (message_id := self._messages[place.item].id) != _PENDING:
            self.selected = None if message_id == self.selected else message_id
            self.post_message(self.Selected())
            self.redraw()

    def item_count(self) -> int:
        return len(self._messages) or 1

    def part_count(self, item: int) -> int:
        return len(self._parts_of(item))

    def draw(self, item: int, part: int, palette: Palette, width: int) -> list[Line]:
        return self._parts_of(item)[part](palette, width)

    def gutter_of(self, place: Place, palette: Palette) -> Line:
        chosen = self._messages and self._messages[place.item].id == self.selected
        return [Segment("▌", palette.primary)] if chosen else []

    def _show_stream(self) -> None:
        self._drawn_at, self._redraw_due = time.monotonic(), False
        self.redraw()

    def _arriving(self) -> Message | None:
        """A reply's first token, which is shown while it is being stored."""
        reply, messages = self.session.turn, self.session.conversation.messages
        if not (reply and reply.question and messages and messages[-1].id == reply.question.id):
            return None
        answer, plan = reply.answer, reply.plan
        if not (answer.text or answer.thinking):
            return None
        first = Message(_PENDING, None, "assistant", answer.text, thinking=answer.thinking)
        return replace(first, model=plan.request.model, strategy=plan.strategy)

    def _index(self, message_id: int) -> int | None:
        messages = self._messages
        return next(
            (i for i in reversed(range(len(messages))) if messages[i].id == message_id), None
        )

    def _parts_of(self, item: int) -> list[Draw]:
        if not self._messages:
            return [self._welcome]
        if item not in self._parts:
            message, plan, reply = self._messages[item], self._plan, self.session.turn
            if reply and (live := reply.message) and live.id == message.id:
                message = live
            entry = self._entries.setdefault(message.id, Entry())
            parts = entry.parts(message, self._standing(message))
            if plan and plan.selection.start and plan.history.ids[plan.cut - 1] == message.id:
                parts.append(partial(_cut_mark, plan))
            self._parts[item] = parts
        return self._parts[item]

    def _standing(self, message: Message) -> Standing:
        if message.id == _PENDING:
            return Standing()
        plan, versions = self._plan, self.session.conversation.versions(message)
        match = plan.recalled.get(message.id) if plan else None
        unanswered = message.role == "user" and message is self._messages[-1]
        return Standing(
            plan.status_of(message.id) if plan and message.state != "streaming" else None,
            match.words if match else (),
            (versions.index(message.id) + 1, len(versions)) if message.id in versions else (1, 1),
            message.id in self._expanded,
            "no reply yet" if unanswered and not self.session.replying else "",
        )


def _cut_mark(plan: Plan, palette: Palette, width: int) -> list[Line]:
    context, selection, history = plan.context, plan.selection, plan.history
    clauses = []
    if selection.covered:
        before = history.turn_tokens(0, selection.covered)
        sizes = f"{before:,} → {history.counter.text(selection.summary):,}"
        clauses.append(f"{context.span(0, selection.covered)} summarized, {sizes}")
    if selection.start > selection.covered:
        clauses.append(f"{context.span(selection.covered, selection.start)} dropped")
    if selection.recalled:
        clauses.append(f"{len(selection.recalled)} recalled")
    if selection.pending:
        clauses.append("summary pending")
    label = Segment(f" {', '.join(clauses)} ", palette.accent)
    rule = Segment("╌" * max((width - cells([label])) // 2, 1), palette.muted)
    return [fit([rule, label, rule], width), []]
