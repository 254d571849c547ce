"""The lesson of an empty chat: say your name, ask for it without the history, and ask with it.

It only follows what the user does, and gives way as soon as the chat is about something else.
"""

import re
from dataclasses import dataclass
from typing import Literal

from ctxchat.chat.session import Session
from ctxchat.context.strategies import STATELESS
from ctxchat.core.records import Draft, Message
from ctxchat.core.words import unspaced, words

RETIRED_MEMO = "lesson retired"
MAX_MESSAGES = 10
PATIENCE_MESSAGES = 4
"""How long a chat may get without a stateless answer, before the lesson gives way."""
_NAME = re.compile(r"(?i)\bname\b|call me|who am i|nombre|\bllamo\b|qui[eé]n soy|名字|叫|我是")
_I_AM = re.compile(r"\b(?i:i['’]?m|i am|soy) (?:[A-ZÀ-Þ]|\w+\W*$)")
_GREETINGS = {"hi", "hello", "hey", "hola", "你好", "test"}

Stage = Literal["forget", "ask", "remember", "ask again", "done"]


@dataclass(frozen=True)
class Instruction:
    """What the user is to do next."""

    stage: Stage
    question: Message | None = None
    without: Message | None = None
    """The answer to `question` that had no history."""
    with_history: Message | None = None


class Lesson:
    def __init__(self, session: Session, *, retired: bool = False) -> None:
        self.step: Instruction | None = None
        self.retired = retired
        """The user has finished or dismissed it, so no other chat starts it."""
        self._session = session
        self._over = retired or bool(session.chat.head_id)
        self._begun = False
        self._forgotten: tuple[Message, Message] | None = None

    def end(self) -> None:
        self.step, self._over = None, True

    def follow(self) -> None:
        """Bring `step` up to date with the chat. It stays as it is during a reply."""
        if self._over or self._session.replying:
            return
        messages = self._session.conversation.messages
        if len(messages) < 2 or messages[-1].role != "assistant":
            return
        stateless, last = self._session.settings.strategy == STATELESS, messages[-1]
        switched = stateless and len(messages) == 2 and last.strategy != STATELESS
        self._begun = self._begun or switched or introduces(messages[0].content)
        if len(messages) > MAX_MESSAGES or self._went_on(last):
            self.end()
        elif self._begun and last.strategy == STATELESS and len(messages) > 2:
            self._forgotten = _first_stateless_try(messages)
            self.step = Instruction("remember" if stateless else "ask again", *self._forgotten)
        elif self._forgotten and _same_question(messages[-2].content, self._forgotten[0].content):
            self.step = Instruction("done", *self._forgotten, last)
        elif self._forgotten or len(messages) > PATIENCE_MESSAGES:
            self.end()
        elif self._begun:
            self.step = Instruction("ask" if stateless else "forget")

    def asking_again(self, draft: Draft) -> tuple[Draft, int] | None:
        """What to send and in place of which message, if `draft` is the last step.

        A small model would copy its wrong answer, so that turn becomes an earlier version.
        """
        step, session = self.step, self._session
        if not (step and step.stage == "ask again" and step.question) or session.replying:
            return None
        if not session.conversation.on_branch(step.question.id):
            return None
        if draft.blank:
            return step.question.as_draft, step.question.id
        same = _same_question(draft.text, step.question.content)
        return (draft, step.question.id) if same else None

    def _went_on(self, last: Message) -> bool:
        shown = self.step and self.step.with_history
        return bool(
            shown and shown.id != last.id and self._session.conversation.on_branch(shown.id)
        )


def introduces(text: str) -> bool:
    """Whether a first message looks like someone's name, alone or in a sentence."""
    if len(text) > 200 or not (said := text.strip(" .!\n").split()):
        return False
    alone = (len(said) == 1 and not (unspaced(text) and len(text) > 4)) or (
        len(said) <= 4 and said[-1].istitle()
    )
    greets = said[-1].lower() in _GREETINGS
    asks = text.rstrip().endswith(("?", "？"))
    return bool(_I_AM.search(text) or (not asks and (_NAME.search(text) or (alone and not greets))))


def _same_question(one: str, other: str) -> bool:
    if max(len(one), len(other)) > 200:
        return one == other
    both_ask_the_name = all(_NAME.search(text) and len(text) <= 40 for text in (one, other))
    return both_ask_the_name or words(one.lower()) == words(other.lower())


def _first_stateless_try(messages: tuple[Message, ...]) -> tuple[Message, Message]:
    """The last question and its answer, or the first of them if it was asked several times."""
    at = len(messages) - 2
    while (
        at >= 4
        and messages[at - 1].strategy == STATELESS
        and _same_question(messages[at - 2].content, messages[-2].content)
    ):
        at -= 2
    return messages[at], messages[at + 1]
