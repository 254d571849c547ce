"""Each chat's draft: saved as it is typed, and back in the composer when the chat is."""

from typing import Any

from ctxchat.chat.session import Session
from ctxchat.core.records import Attachment, Draft
from ctxchat.ui import slash
from ctxchat.ui.keys import Keymap
from ctxchat.ui.widgets.composer import Composer


class Drafts:
    def __init__(self, composer: Composer, keymap: Keymap[Any], session: Session) -> None:
        self.pending: dict[Session, Draft] = {}
        """Sent from the composer, and not yet answered."""
        self._composer, self._keymap, self._session = composer, keymap, session
        self._attached: dict[str, tuple[Attachment, ...]] = {}

    def unstored(self, session: Session) -> Draft | None:
        """A message on its way, while the model loads and before the chat holds it."""
        stored = session.turn and session.turn.question
        return None if stored else self.pending.get(session)

    async def save(self) -> None:
        session, text = self._session, self._composer.own_text
        if text.startswith("/") and (slash.parse(self._keymap, text) or len(text.split()) == 1):
            text = ""
        unstored = self.unstored(session)
        await session.conversation.set_draft(_both(unstored.text, text) if unstored else text)

    def enter(self, session: Session) -> None:
        """Put another chat's draft in the composer. The present one must be saved first."""
        composer = self._composer
        own = Draft("", composer.attachments).as_passages(composer.as_passages)
        own = own if composer.editing is None else composer.set_aside
        self._attached[self._session.chat.id] = own.attachments
        if (left := composer.take().text) != self._session.chat.draft and left.strip():
            composer.sent.append(left)  # An edit, or a draft that could not be saved.
        self._session = session
        text = session.chat.draft
        if unstored := self.unstored(session):
            text = text.removeprefix(unstored.text).lstrip()
        self._composer.set_draft(Draft(text, self._attached.pop(session.chat.id, ())))
        self._composer.history.clear()

    async def give_back(self, session: Session, draft: Draft, instead_of: int | None) -> None:
        """Put a message that got no answer back, before whatever has been typed since."""
        composer = self._composer
        if session is not self._session:
            self._attached[session.chat.id] = draft.attachments
            since = session.chat.draft.removeprefix(draft.text)
            await session.conversation.set_draft(_both(draft.text, since))
        elif instead_of is not None and session.conversation.on_branch(instead_of):
            composer.begin_edit(instead_of, draft, "editing · Esc cancels")
        else:
            files = (*draft.attachments, *composer.attachments)
            composer.set_draft(Draft(_both(draft.text, composer.value), files))


def _both(first: str, second: str) -> str:
    return f"{first}\n\n{second.lstrip()}" if second.strip() else first
