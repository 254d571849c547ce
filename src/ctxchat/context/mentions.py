"""Where a phrase appears in a chat, and what a request does with each of those places."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ctxchat.context.layout import stored_message
from ctxchat.context.places import Place, find_phrase, find_words, is_sent
from ctxchat.context.plan import Plan
from ctxchat.context.project import OtherChat
from ctxchat.core.blocks import QUOTED, Block
from ctxchat.core.display import counted, one_line, some_of
from ctxchat.core.records import Source, Status

WHOLE = ("sent", "pinned")
MAX_PLACES_IN_OTHER_CHAT = 5
QUESTION = "your message"
"""The label of a draft that has been answered."""

_FIXED = {
    "model": "the model's own messages",
    "system": "the system prompt",
    "schema": "a tool's definition",
    "note": "a pinned note",
    "summary": "the summary",
    "ledger": "the list of earlier ids",
    "draft": "the draft",
}


@dataclass(frozen=True)
class Reply:
    """The reply to the message in which the user said the phrase."""

    message_id: int
    status: Status

    @property
    def fate(self) -> str:
        return "sent only in part" if self.status == "recalled" else self.status


@dataclass(frozen=True)
class Mention:
    """What a request does with one place."""

    place: Place
    exact: bool
    """The phrase itself appears here, and not only some of its words."""
    sent: bool
    message_id: int | None = None
    turn: int | None = None
    status: Status | None = None
    reply: Reply | None = None
    chat: str = ""
    """The name of the other chat that it is in, if it is not in this one."""

    @property
    def where(self) -> str:
        place = self.place
        source = _FIXED.get(place.speaker, f"turn {self.turn}")
        if place.block.label == QUESTION:
            source = QUESTION
        if self.chat:
            source = f"the chat “{one_line(self.chat, 40)}”"
        if place.file:
            return f"{source}, {place.file}" + (f" line {place.line}" if place.line else "")
        who = {"user": ", you", "assistant": ", the model", "tool": ", a tool's output"}
        return source + who.get(place.speaker, "")

    @property
    def fate(self) -> str:
        if self.sent:
            own = {"recalled": "recalled", "pinned": "pinned"}.get(self.status or "", "sent")
        elif self.status in ("shortened", "summarized", "dropped", "excluded"):
            own = f"not sent ({self.status})"
        else:
            is_plain = self.place.speaker == "note" or self.chat
            own = "not sent" if is_plain else "not among the passages sent"
        return own + (f"; its reply is {self.reply.fate}" if self.reply else "")

    @property
    def reply_is_missing(self) -> bool:
        return self.reply is not None and self.reply.status not in WHOLE

    @property
    def is_missing(self) -> bool:
        return not self.sent or self.reply_is_missing


class RequestParts(NamedTuple):
    """A request's blocks, in three parts."""

    head: Sequence[Block]
    messages: Sequence[Block]
    """One for each message of the history, whether or not it is sent."""
    tail: Sequence[Block]

    @classmethod
    def planned(cls, plan: Plan) -> "RequestParts":
        blocks = plan.blocks
        messages = [blocks.message(index) for index in range(len(plan.history.messages))]
        return cls(blocks.head, messages, blocks.tail)

    @classmethod
    def recorded(cls, blocks: Sequence[Block], plan: Plan) -> "RequestParts":
        """A record lacks files and what was left out. `plan` asks the same, and supplies those."""
        history, steps = plan.history, plan.context.steps
        count = len(history.messages)
        messages = [stored_message(history, index, "dropped") for index in range(count)]
        # The question comes next, and then its turn's calls and results.
        place = Source(message=count, turn=len(history.turns) + 1)
        files = plan.context.draft.attachments
        messages.append(
            Block(
                kind="draft",
                label=QUESTION,
                text=plan.context.draft.text,
                source=place,
                files=files,
            )
        )
        if steps:
            for number in range(1, len(steps.messages)):
                source = replace(place, message=count + number)
                messages.append(replace(stored_message(steps, number, "dropped"), source=source))
        head, quoted = list[Block](), list[Block]()
        for block in blocks:
            index = block.source.message
            if block.kind == "turns":
                run = slice(*block.source.span or (0, 0))
                messages[run] = [replace(each, status=block.status) for each in messages[run]]
            elif block.kind == "message" and index is not None and index < len(messages):
                messages[index] = replace(messages[index], status=block.status, sent=block.sent)
            elif block.kind != "draft":
                (quoted if block.kind in QUOTED else head).append(block)
        return cls(head, messages[:count], [*quoted, *messages[count:]])

    @property
    def blocks(self) -> list[Block]:
        return [*self.head, *self.messages, *self.tail]


def brings_back(mention: Mention, plan: Plan) -> bool:
    """Whether the plan fits and sends the place. One that was already sent needs its reply too."""
    there = _mention(mention.place, RequestParts.planned(plan), plan, exact=mention.exact)
    return not plan.excess and there.sent and not (mention.sent and there.reply_is_missing)


@dataclass(frozen=True)
class Found:
    """The places of a phrase."""

    mentions: tuple[Mention, ...] = ()
    exact: Sequence[Mention] = ()
    """Those in this chat with the phrase itself. Parts of words count only if there is no other."""
    elsewhere: Sequence[Mention] = ()
    own: Mention | None = None
    """The place in this chat that most needs bringing back."""
    focus: Mention | None = None
    """That place, or a better one in another chat."""
    remarks: Sequence[str] = ()

    @property
    def present(self) -> bool:
        return any(each.sent for each in (*self.exact, *self.elsewhere))


def search(
    phrase: str, request: RequestParts, plan: Plan, chats: Sequence[OtherChat], last_turn: int = -1
) -> Found:
    def is_recent(finding: Mention) -> bool:
        """Asking about a thing, and the reply to that, are seldom where it was said."""
        place = finding.place
        return not place.file and (place.speaker == "draft" or finding.turn == last_turn)

    blocks, remarks = request.blocks, []
    every = [_mention(place, request, plan, exact=True) for place in find_phrase(phrase, blocks)]
    elsewhere = [finding for chat in chats for finding in _in_other_chat(phrase, chat, request)]
    exact = every
    if not all(each.place.inside_word for each in (*every, *elsewhere)):
        exact = [each for each in every if not each.place.inside_word]
        elsewhere = [each for each in elsewhere if not each.place.inside_word]
    if elsewhere:
        names = list(dict.fromkeys(f"“{one_line(each.chat, 40)}”" for each in elsewhere))
        where = "another chat" if len(names) == 1 else "other chats"
        remarks.append(f"It is in {where}: {some_of(names, 3)}.")
    apart = []
    if all(map(is_recent, exact)) and not any(each.sent for each in elsewhere):
        places = find_words(phrase, blocks, [finding.place for finding in every])
        apart = [_mention(place, request, plan, exact=False) for place in places]
    if apart:
        words = some_of(list(dict.fromkeys(w for each in apart for w in each.place.words)), 4)
        remarks.append(f"Word by word ({words}), it is in {counted(len(apart), 'place')}.")
    # The user's own statement matters more than a reply that repeats it.
    focus = own = max(
        (f for f in (*exact, *apart) if f.message_id is not None or (f.turn and f.place.line)),
        key=lambda f: (
            not is_recent(f),
            not f.sent,
            f.reply_is_missing,
            f.status != "excluded",
            f.place.speaker == "user",
            f.turn,
        ),
        default=None,
    )
    if elsewhere and (not own or not own.exact or (is_recent(own) and not own.is_missing)):
        focus = max(elsewhere, key=lambda f: (f.sent, f.place.speaker == "user"))
    mentions = sorted((*every, *apart, *elsewhere), key=lambda each: each.place.inside_word)
    return Found(tuple(mentions), exact, elsewhere, own, focus, remarks)


def _in_other_chat(phrase: str, chat: OtherChat, request: RequestParts) -> list[Mention]:
    """The newest places, and all that are recalled."""
    blocks = [
        Block(
            kind="message",
            label=message.role,
            text=message.content,
            status="dropped",
            source=Source(chat=chat.id, message_id=message.id),
            files=message.attachments,
        )
        for message in reversed(chat.messages)
    ]
    quoted = [block for block in request.tail if block.source.chat == chat.id]
    found: list[Mention] = []
    for place in find_phrase(phrase, blocks):
        sent = is_sent(place, place.block, quoted)
        if sent or len(found) < MAX_PLACES_IN_OTHER_CHAT:
            status: Status | None = "recalled" if sent else None
            found.append(Mention(place, exact=True, sent=sent, status=status, chat=chat.name))
    return found


def _mention(place: Place, request: RequestParts, plan: Plan, *, exact: bool) -> Mention:
    history, index = plan.history, place.index
    quoted = [block for block in request.tail if block.kind in QUOTED]
    if index is None or index >= len(history.messages):
        block = place.block
        number = block.source.turn if index or block.label == QUESTION else None
        status = block.status if index else None
        return Mention(place, exact, is_sent(place, block, quoted), turn=number, status=status)
    block, turn, reply = request.messages[index], history.turn_at(index), None
    if place.speaker == "user" and not place.file:
        later = ((i, history.messages[i]) for i in range(index, turn.stop))
        replies = (i for i, m in later if m.role == "assistant" and not m.tool_calls)
        reply = next((Reply(history.ids[i], request.messages[i].status) for i in replies), None)
    return Mention(
        place=place,
        exact=exact,
        sent=is_sent(place, block, quoted),
        message_id=block.id,
        turn=turn.number,
        status=block.status,
        reply=reply,
    )
