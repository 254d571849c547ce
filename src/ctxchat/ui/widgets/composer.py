"""Where the draft is written."""

from collections.abc import Callable, Sequence

from textual import events
from textual.content import Content

from ctxchat.core.display import counted, one_line, some_of
from ctxchat.core.records import Attachment, Draft
from ctxchat.ui.mention_origins import MentionOrigins
from ctxchat.ui.slash import Completion
from ctxchat.ui.widgets.fields import TextBox

MAX_LINES = 8
MAX_NAMES = 3


class Composer(TextBox):
    def __init__(self, press: Callable[[str], bool], *, passages: bool = False) -> None:
        """`press` is offered each key first, and returns whether it handled it.

        It is a call and not a message, so that what is typed right after Enter is not sent too.
        """
        super().__init__(placeholder="Write a message, or / for commands")
        self.attachments: tuple[Attachment, ...] = ()
        self.mentioned: tuple[Attachment, ...] = ()
        """The files that the text names with `@`."""
        self.origins = MentionOrigins()
        self.as_passages = self._usually_passages = passages
        """Whether files that pass the budget go as passages."""
        self.editing: int | None = None
        """The id of the message that the draft will replace, on a new branch."""
        self.set_aside = Draft()
        """The draft from before the edit began."""
        self.sent: list[str] = []
        self._press = press
        self._browsing: tuple[list[str], int] | None = None
        self._lines = 1

    @property
    def draft(self) -> Draft:
        return Draft(self.value, self._files).as_passages(self.as_passages)

    @property
    def restorable(self) -> Draft:
        """The draft as `set_draft` takes it back: without the files that its text names."""
        return Draft(self.value, self.attachments).as_passages(self.as_passages)

    @property
    def _files(self) -> tuple[Attachment, ...]:
        attached = {file.name for file in self.attachments}
        return (*self.attachments, *(f for f in self.mentioned if f.name not in attached))

    @property
    def before_cursor(self) -> str:
        return self.get_text_range((0, 0), self.cursor_location)

    def paste(self, text: str) -> None:
        self.origins.pasted(text)
        super().paste(text)

    def complete(self, completion: Completion) -> None:
        if completion.in_message:
            edit = self.replace(completion.text, (0, 0), self.cursor_location)
            self.move_cursor(edit.end_location)
        else:
            self.set_value(completion.text)

    @property
    def browsing(self) -> bool:
        """Whether the text is an earlier input, recalled with the arrow keys and unchanged."""
        return bool(self._browsing and self._browsing[0][self._browsing[1]] == self.value)

    def set_draft(self, draft: Draft) -> None:
        self._browsing, self.mentioned = None, ()
        self.origins.restored(draft.text)
        self.set_value(draft.text)
        self._grow()
        self.as_passages = (
            bool(draft.passage_files) if draft.attachments else self._usually_passages
        )
        self.set_attachments(draft.as_passages(False).attachments)

    def set_as_passages(self, on: bool) -> None:
        self.as_passages = on
        self.set_attachments(self.attachments)

    def set_attachments(self, attachments: tuple[Attachment, ...]) -> None:
        self.attachments = attachments
        self._show_files()

    def set_mentioned(self, mentioned: tuple[Attachment, ...]) -> None:
        if mentioned != self.mentioned:
            self.mentioned = mentioned
            self._show_files()

    def _show_files(self) -> None:
        names = [file.name for file in self._files]
        ends = [name if len(name) <= 30 else f"…{name[-29:]}" for name in names]
        label = "  ".join(f"+ {one_line(end)}" for end in ends)
        if len(names) > MAX_NAMES:
            label = f"+ {counted(len(names), 'file')}: {one_line(some_of(ends), 200)}"
        how = "as passages: " if names and self.as_passages else ""
        self.border_subtitle = Content(how + label)
        self.post_message(self.Changed(self))

    def begin_edit(self, message_id: int, draft: Draft, title: str) -> None:
        if self.editing is None:
            self.set_aside = self.restorable
        self.editing, self.border_title = message_id, Content(title)
        self.set_draft(draft)

    def take(self) -> Draft:
        """Empty the composer. After an edit, the draft from before it comes back."""
        draft, back = self.draft, self.set_aside
        self.editing, self.set_aside, self.border_title = None, Draft(), None
        self.set_draft(back)
        return draft

    def browse(self, by: int, earlier: Callable[[], Sequence[str]]) -> bool:
        """Step through earlier inputs, if the cursor is at that edge. The draft is the last."""
        at_edge = (
            self.navigator.is_first_wrapped_line if by < 0 else self.navigator.is_last_wrapped_line
        )
        if not (self.browsing or at_edge(self.cursor_location)):
            return False
        if not self.browsing:
            newest_first = dict.fromkeys(reversed([*earlier(), *self.sent, self.value]))
            self._browsing = list(newest_first)[::-1], len(newest_first) - 1
        assert self._browsing
        texts, index = self._browsing[0], self._browsing[1] + by
        if not 0 <= index < len(texts):
            return False
        self.origins.restored(texts[index])
        self.set_value(texts[index])
        self._browsing = (texts, index) if index < len(texts) - 1 else None
        return True

    @property
    def own_text(self) -> str:
        """What the user wrote, even while an earlier input or an edit is on show."""
        if self.editing is not None:
            return self.set_aside.text or self.value
        return self._browsing[0][-1] if self._browsing and self.browsing else self.value

    def on_key(self, event: events.Key) -> None:
        if event.character == "@":
            self.origins.typing_at_sign(self.value)
        if self._press(event.key):
            event.stop()
            event.prevent_default()

    def on_paste(self, event: events.Paste) -> None:
        event.prevent_default()  # The screen takes it, since it may be a dropped file.

    def on_text_area_changed(self) -> None:
        self._grow()

    def on_resize(self) -> None:
        self.call_next(self._grow)

    def _grow(self) -> None:
        # `height: auto` would lay out the whole screen on every key.
        lines = min(self.wrapped_document.height, MAX_LINES, max(self.app.size.height // 5, 1))
        if lines != self._lines:
            self._lines, self.styles.height = lines, lines + 2
            self.call_after_refresh(self.scroll_cursor_visible)
