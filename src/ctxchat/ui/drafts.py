"""Each chat's draft: saved as it is typed, and back in the composer when the chat is."""

from typing import Any

from ctxchat.chat.session import Session
from ctxchat.core.records import Draft
from ctxchat.ui import slash
from ctxchat.ui.keys import Keymap
from ctxchat.ui.widgets.composer import Composer


class Drafts:
    def __init__(self, composer: Composer, keymap: Keymap[Any], session: Session) -> None:
        self.pending: dict[Session, Draft] = {}
        """Sent from the composer, and not yet answered."""
        self.queued: dict[Session, Draft] = {}
        """Entered during a reply. Until it is sent, it is saved as part of its chat's draft."""
        self._composer, self._keymap, self._session = composer, keymap, session

    def unstored(self, session: Session) -> Draft | None:
        """A message on its way, while the model loads and before the chat holds it."""
        draft, turn = self.pending.get(session), session.turn
        if not (draft and turn):
            return draft
        if turn.plan.context.draft.steps:
            return None
        # The chat tells of its new message a moment before the turn learns of it.
        last = [(message.role, message.content) for message in session.conversation.messages[-1:]]
        return None if turn.question or last == [("user", draft.text)] else draft

    @property
    def own(self) -> Draft:
        """What the user wrote and attached, even while a command or an edit is on show."""
        composer, text = self._composer, self._composer.own_text
        if text.startswith("/") and (slash.parse(self._keymap, text) or len(text.split()) == 1):
            text = ""
        if composer.editing is not None:
            return Draft(text, composer.set_aside.attachments)
        return Draft(text, composer.attachments).as_passages(composer.as_passages)

    @property
    def unsent(self) -> Draft:
        """`own`, after any message that is queued, or on its way and not yet in the chat."""
        draft = self.own
        for earlier in filter(None, (self.queued.get(self._session), self.unstored(self._session))):
            draft = _both(earlier, draft)
        return draft

    def queue(self, draft: Draft) -> None:
        """Hold a message until the reply ends. A second one is added to the first."""
        earlier = self.queued.get(self._session)
        self.queued[self._session] = _both(earlier, draft) if earlier else draft

    def unqueue(self, session: Session) -> None:
        """Make a queued message a draft again. Another chat's saved draft already holds it."""
        composer, draft = self._composer, self.queued.pop(session, None)
        if draft is None or session is not self._session:
            return
        if composer.editing is None:
            composer.set_draft(_both(draft, composer.restorable))
        else:
            composer.set_aside = _both(draft, composer.set_aside)

    async def forget_sent(self, session: Session, draft: Draft) -> None:
        """Remove a queued message that is being sent from its chat's saved draft."""
        rest = _without(session.conversation.draft, draft)
        await session.conversation.set_draft(rest.text, rest.attachments)

    async def save(self) -> None:
        draft = self.unsent
        await self._session.conversation.set_draft(draft.text, draft.attachments)

    def enter(self, session: Session) -> None:
        """Put another chat's draft in the composer. The present one must be saved first."""
        composer = self._composer
        if (left := composer.take().text) != self._session.chat.draft and left.strip():
            composer.sent.append(left)  # An edit, or a draft that could not be saved.
        self._session, conversation = session, session.conversation
        draft = conversation.draft
        for earlier in filter(None, (self.unstored(session), self.queued.get(session))):
            draft = _without(draft, earlier)
        composer.set_draft(draft)
        composer.history.clear()
        if conversation.draft_is_joined:
            conversation.reporter.notice(
                "This chat was open in more than one ctxchat. The draft holds what each left."
            )

    async def give_back(self, session: Session, draft: Draft, instead_of: int | None) -> None:
        """Put a message that got no answer back, before whatever has been typed since."""
        composer, conversation = self._composer, session.conversation
        if session is not self._session:
            draft = _both(draft, _without(conversation.draft, draft))
            await conversation.set_draft(draft.text, draft.attachments)
        elif instead_of is not None and session.conversation.on_branch(instead_of):
            composer.begin_edit(instead_of, draft, "editing · Esc cancels")
        else:
            composer.set_draft(_both(draft, composer.restorable))


def _both(first: Draft, second: Draft) -> Draft:
    text = f"{first.text}\n\n{second.text.lstrip()}" if second.text.strip() else first.text
    return Draft(text, (*first.attachments, *second.attachments))


def _without(draft: Draft, first: Draft) -> Draft:
    """What `_both` added to `first`."""
    files = tuple(file for file in draft.attachments if file not in first.attachments)
    return Draft(draft.text.removeprefix(first.text).lstrip(), files)
