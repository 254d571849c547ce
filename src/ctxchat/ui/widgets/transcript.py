"""The chat's messages, with those that the model will not see dimmed and the cut marked."""

import asyncio
from dataclasses import replace
from functools import lru_cache, partial

from rich.segment import Segment
from textual.message import Message as Event

from ctxchat.backends.base import same_model
from ctxchat.chat.session import Session
from ctxchat.chat.tool_results import open_calls
from ctxchat.context.plan import Plan
from ctxchat.core.display import counted
from ctxchat.core.records import Draft, Message
from ctxchat.ui.text.lines import Line, cells, fit
from ctxchat.ui.text.markdown_chunks import MarkdownSplitter
from ctxchat.ui.text.palette import Palette
from ctxchat.ui.widgets.debouncer import Debouncer
from ctxchat.ui.widgets.line_view import Draw
from ctxchat.ui.widgets.message_parts import MessageView, message_parts
from ctxchat.ui.widgets.pager import LinePosition, Pager

FRAME_S = 0.06
"""The least time between redraws of a streaming reply, since the model needs the same CPU."""
_UNSTORED = -1
"""The id of a message that is shown before it is stored."""


class Transcript(Pager):
    GUTTER = 2

    class Selected(Event):
        """The selection has moved to another message, or has been cleared."""

    def __init__(self, session: Session, welcome: Draw) -> None:
        super().__init__()
        self.session = session
        self.selected: int | None = None
        """The id of the selected message."""
        self.causes: frozenset[int] = frozenset()
        """The ids of the messages that are marked as a reply's cause."""
        self._welcome = welcome
        self._messages: tuple[Message, ...] = ()
        self._plan: Plan | None = None
        self._expanded: set[int] = set()
        self._raw: set[int] = set()
        self._splitter_for = lru_cache(200)(lambda message_id: MarkdownSplitter())
        self._frames = Debouncer(self, self._draw_frame, 0)

    def open(self, session: Session) -> None:
        self.session, self._plan, self._messages = session, None, ()
        self._expanded.clear()
        self._raw.clear()
        self.select(None)
        self.go_to(None)

    def sync(self, pending: Draft | None) -> None:
        """Show the chat as it is now, then `pending`: a draft that is sent but not yet stored."""
        old, new = self._messages, self.session.conversation.messages
        if pending:
            sent = Message(_UNSTORED, None, "user", pending.text, attachments=pending.attachments)
            new += (sent,)
        if arriving := self._unstored_reply():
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
        if self._unstored_reply():
            self.sync(None)
        else:
            self._frames.wake()

    def select(self, message_id: int | None) -> None:
        if message_id is None and self.selected is None:
            return
        if message_id != self.selected:
            self.selected = message_id
            self.post_message(self.Selected())
        index = None if message_id is None else self._index(message_id)
        if index is not None and not self.shows_whole(index):
            self.go_to(LinePosition(index))
        self.redraw()

    def move(self, by: int) -> None:
        """Select a neighbour, or the last message if none is selected."""
        ids = [message.id for message in self._messages if message.id != _UNSTORED]
        if ids:
            at = ids.index(self.selected) + by if self.selected in ids else len(ids)
            self.select(ids[max(min(at, len(ids) - 1), 0)])

    def toggle(self, message_id: int) -> None:
        self._expanded ^= {message_id}
        self.redraw()

    def toggle_raw(self, message_id: int) -> None:
        self._raw ^= {message_id}
        if self.top and self.top.item == self._index(message_id):
            self.top = LinePosition(self.top.item)  # Its parts are others now.
        self.redraw()

    def clicked(self, position: LinePosition) -> None:
        if self._messages and (message_id := self._messages[position.item].id) != _UNSTORED:
            self.selected = None if message_id == self.selected else message_id
            self.post_message(self.Selected())
            self.redraw()

    def item_count(self) -> int:
        return len(self._messages) or 1

    def parts_of(self, item: int) -> list[Draw]:
        if not self._messages:
            return [self._welcome]
        message, plan = self._messages[item], self._plan
        parts = message_parts(self._view_of(item), self._splitter_for(message.id))
        if plan and plan.selection.start and plan.history.ids[plan.cut - 1] == message.id:
            parts.append(partial(_cut_mark, plan))
        return parts

    def gutter_of(self, position: LinePosition, palette: Palette) -> Line:
        message_id = self._messages[position.item].id if self._messages else _UNSTORED
        if self._messages and message_id == self.selected:
            return [Segment("▌", palette.primary)]
        return [Segment("┃", palette.error)] if message_id in self.causes else []

    async def _draw_frame(self) -> None:
        self.redraw()
        await asyncio.sleep(FRAME_S)

    def _unstored_reply(self) -> Message | None:
        """A reply's first token while it is being stored, or all of one that cannot be."""
        if (unsaved := self.session.conversation.unsaved) and not unsaved.id:
            return replace(unsaved, id=_UNSTORED)
        turn, messages = self.session.turn, self.session.conversation.messages
        if not (turn and turn.question and messages):
            return None
        answer, plan = turn.answer, turn.plan
        parent = (turn.question, *plan.context.draft.steps)[-1]
        if messages[-1].id != parent.id or not (answer.text or answer.thinking):
            return None
        first = Message(_UNSTORED, None, "assistant", answer.text, thinking=answer.thinking)
        return replace(first, model=plan.request.model, strategy=plan.strategy)

    def _index(self, message_id: int) -> int | None:
        newest_first = reversed(range(len(self._messages)))
        return next((i for i in newest_first if self._messages[i].id == message_id), None)

    def _view_of(self, item: int) -> MessageView:
        message, following = self._messages[item], self._messages[item + 1 : item + 2]
        unsaved = self.session.conversation.unsaved
        is_unsaved = unsaved is not None and message.id == (unsaved.id or _UNSTORED)
        if message.id == _UNSTORED:
            return MessageView(message, unsaved=is_unsaved and message.role == "assistant")
        session, plan = self.session, self._plan
        message = session.so_far(message)
        versions = session.conversation.versions(message)
        unanswered = message.role != "assistant" and not (following or session.replying)
        if message.tool_calls:
            unanswered = following[0].role != "tool" if following else not session.replying
        calls = open_calls(session.conversation) if unanswered and not following else []
        author = message.model or session.model.info.name
        version = (
            (versions.index(message.id) + 1, len(versions)) if message.id in versions else (1, 1)
        )
        return MessageView(
            message,
            status=plan.status_of(message.id) if plan and message.state != "streaming" else None,
            recalled_for=plan.recalled.get(message.id, ()) if plan else (),
            version=version,
            expanded=message.id in self._expanded or message.id in self._raw,
            unanswered=unanswered,
            unsaved=is_unsaved,
            in_part=plan is not None and plan.recalled_in_part(message),
            raw=message.id in self._raw,
            last=not following,
            open_call=calls[0].name if calls else None,
            is_cause=message.id in self.causes,
            other_model="" if same_model(author, session.model.info.name) else author,
        )


def _cut_mark(plan: Plan, palette: Palette, width: int) -> list[Line]:
    """The rule under the last message that is not sent verbatim, saying what became of those."""
    context, selection, history = plan.context, plan.selection, plan.history
    clauses = []
    if selection.covered:
        before = history.turn_tokens(0, selection.covered)
        sizes = f"{before:,} → {history.counter.text(selection.summary):,} tokens"
        clauses.append(f"{context.span(0, selection.covered)} summarized, {sizes}")
    if selection.start > selection.covered:
        clauses.append(f"{context.span(selection.covered, selection.start)} dropped")
    if selection.recalled:
        clauses.append(f"{counted(len(selection.recalled), 'passage')} recalled")
    if selection.pending:
        clauses.append("summary pending")
    label = Segment(f" {', '.join(clauses)} ", palette.accent)
    rule = Segment("╌" * max((width - cells([label])) // 2, 1), palette.muted)
    return [fit([rule, label, rule], width), []]
