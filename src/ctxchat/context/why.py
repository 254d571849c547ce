"""`/why PHRASE`: where it appears, whether the next request has it, and how to bring it back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ctxchat.context.places import Place, find_phrase, find_words, is_sent
from ctxchat.context.plan import Plan
from ctxchat.context.project import OtherChat
from ctxchat.context.strategies import strategies
from ctxchat.core.blocks import QUOTED, Block
from ctxchat.core.display import counted, one_line, some_of
from ctxchat.core.records import Source, Status
from ctxchat.core.words import searchable

WHOLE = ("sent", "pinned")
MAX_PLACES_IN_OTHER_CHAT = 5
LastRequest = Literal["overlooked", "trimmed", "own mention", "absent"]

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
    """What the next request does with one place."""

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
        return own + (f"; the reply is {self.reply.fate}" if self.reply else "")

    @property
    def reply_is_missing(self) -> bool:
        return self.reply is not None and self.reply.status not in WHOLE


@dataclass(frozen=True)
class Why:
    present: bool
    """The next request holds the phrase itself, if only in the draft."""
    text: str
    findings: tuple[Mention, ...] = ()
    focus: Mention | None = None
    """The stored place that most needs bringing back, or else the likeliest source."""
    remedy: str | None = None
    """What brings it back: a strategy's name, or "pin" or "include" for the `focus`."""
    last_request: LastRequest | None = None


_ON_THE_LAST_REQUEST: dict[LastRequest, str] = {
    "overlooked": "The last request held it and the whole chat, so if the reply missed it, the "
    "model overlooked it. Ask more directly, or try a larger model.",
    "trimmed": "The last request held it, but not the whole chat, so the model may have lacked "
    "what it refers to.",
    "own mention": "The last request held only your own mention of it.",
    "absent": "It was not in the last request, so the last reply could not use it.",
}


def explain(
    phrase: str,
    plan: Plan,
    others: Mapping[str, Plan],
    last_request: str = "",
    chats: Sequence[OtherChat] = (),
) -> Why:
    """`others` are other strategies' plans, and `last_request` the text behind the last reply.

    The phrase is also sought in `chats`, whether or not this chat may recall from them.
    """
    history, blocks = plan.history, list(plan.blocks)
    exact = [_finding(place, plan, exact=True) for place in find_phrase(phrase, blocks)]
    last_turn = len(history.turns)

    def is_recent(finding: Mention) -> bool:
        """Asking about a thing, and the reply to that, are seldom where it was said."""
        place = finding.place
        return not place.file and (place.speaker == "draft" or finding.turn == last_turn)

    apart = []
    if all(map(is_recent, exact)):
        places = find_words(phrase, blocks, [finding.place for finding in exact])
        apart = [_finding(place, plan, exact=False) for place in places]
    findings = (*exact, *apart)
    # The user's own statement matters more than a reply that repeats it.
    focus = max(
        (finding for finding in findings if finding.message_id is not None),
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
    verdict = _last_request(phrase, plan, exact, last_request)
    elsewhere = [finding for chat in chats for finding in _in_other_chat(phrase, chat, plan)]
    sentences = [_presence([*exact, *(finding for finding in elsewhere if finding.sent)])]
    if elsewhere:
        names = list(dict.fromkeys(f"“{one_line(each.chat, 40)}”" for each in elsewhere))
        where = "another chat" if len(names) == 1 else "other chats"
        sentences.append(f"It is in {where}: {some_of(names, 3)}.")
    if apart:
        words = some_of(list(dict.fromkeys(w for each in apart for w in each.place.words)), 4)
        sentences.append(f"Word by word ({words}), it is in {counted(len(apart), 'place')}.")
    sentences += [
        _loss(focus, plan) if focus else "",
        _ON_THE_LAST_REQUEST[verdict] if verdict else "",
    ]
    text = " ".join(filter(None, sentences))
    present = any(finding.sent for finding in (*exact, *elsewhere))
    remedy = _remedy(focus, others) if focus else None
    if elsewhere and (not focus or not focus.exact or (is_recent(focus) and not remedy)):
        focus = max(elsewhere, key=lambda f: (f.sent, f.place.speaker == "user"))
        remedy = None if focus.sent else "pin"
    return Why(present, text, (*findings, *elsewhere), focus, remedy, verdict)


def _in_other_chat(phrase: str, chat: OtherChat, plan: Plan) -> list[Mention]:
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
    quoted = [block for block in plan.blocks.tail if block.source.chat == chat.id]
    found: list[Mention] = []
    for place in find_phrase(phrase, blocks):
        sent = is_sent(place, place.block, quoted)
        if sent or len(found) < MAX_PLACES_IN_OTHER_CHAT:
            status: Status | None = "recalled" if sent else None
            found.append(Mention(place, exact=True, sent=sent, status=status, chat=chat.name))
    return found


def _finding(place: Place, plan: Plan, *, exact: bool) -> Mention:
    history, blocks, index = plan.history, plan.blocks, place.index
    quoted = [block for block in blocks.tail if block.kind in QUOTED]
    if index is None or index >= len(history.messages):
        block = place.block
        return Mention(
            place, exact, is_sent(place, block, quoted), turn=block.source.turn if index else None
        )
    block, turn, reply = blocks.message(index), history.turn_at(index), None
    if place.speaker == "user" and not place.file:
        later = ((i, history.messages[i]) for i in range(index, turn.stop))
        replies = (i for i, m in later if m.role == "assistant" and not m.tool_calls)
        reply = next((Reply(history.ids[i], blocks.status(i)) for i in replies), None)
    return Mention(
        place=place,
        exact=exact,
        sent=is_sent(place, block, quoted),
        message_id=block.id,
        turn=turn.number,
        status=block.status,
        reply=reply,
    )


def _presence(exact: Sequence[Mention]) -> str:
    sent = [finding for finding in exact if finding.sent]
    if not exact:
        return "It is not in the next request, and nobody said it on this branch."
    if not sent:
        return "It is not in the next request."
    if len(sent) == 1 and sent[0].place.speaker == "draft" and not sent[0].place.file:
        return "Only your draft has it in the next request."
    if len(sent) == 1 and sent[0].place.speaker == "ledger":
        return "It is in the next request, but only in the list of earlier ids."
    if (
        len(exact) == 1
        and sent[0].place.speaker == "user"
        and sent[0].turn
        and not sent[0].place.file
    ):
        return f"The next request has it only in your own message of turn {sent[0].turn}."
    if len(exact) == 1:
        return "It is in the next request."
    return f"It is in the next request, in {len(sent):,} of its {len(exact):,} places."


def _loss(focus: Mention, plan: Plan) -> str:
    """What the request lacks of this place and its reply, and why."""
    place = focus.place
    if not focus.sent:
        who = {"user": "You said", "tool": "A tool returned", "output": "A program returned"}.get(
            place.speaker, "The model said"
        )
        said = f"{who} {'it' if focus.exact else 'that'}"
        said = f"{one_line(place.file, 40)} was attached" if place.file else said
        cause = _cause(focus.status, plan)
        if focus.status == "shortened" or (
            focus.status == "dropped" and (place.index or 0) >= plan.cut
        ):
            cause = f"in a message that {plan.strategy} {focus.status} to make room"
        return f"{said} in turn {focus.turn}, {cause}."
    if focus.reply and focus.reply_is_missing:
        return f"Your words in turn {focus.turn} are sent, but the reply is {focus.reply.fate}."
    return ""


def _cause(status: Status | None, plan: Plan) -> str:
    if status == "excluded":
        return "which you excluded"
    if status == "summarized":
        return f"which {plan.strategy} folded into a summary"
    if status != "dropped":
        return "and only other passages of it are sent"
    why_dropped = strategies()[plan.strategy].why_dropped
    return why_dropped(plan.selection) if why_dropped else f"which {plan.strategy} dropped"


def _last_request(
    phrase: str, plan: Plan, exact: Sequence[Mention], request: str
) -> LastRequest | None:
    """What the last reply had to go on, if it lacks the phrase."""
    history, wanted, sent = plan.history, searchable(phrase), searchable(request)
    if not (request and exact) or wanted in searchable(history.messages[-1].content):
        return None
    if wanted not in sent:
        return "absent" if any(f.sent and f.place.speaker != "draft" for f in exact) else None
    question = history.messages[history.turns[-1].start]
    if sent.count(wanted) <= searchable(question.content).count(wanted):
        return "own mention"
    texts = (
        text
        for message in history.messages[:-1]
        for text in (message.content, *(f.content for f in message.attachments if f.kind == "text"))
    )
    if not all(searchable(history.counter.escape_control_tokens(text)) in sent for text in texts):
        return "trimmed"
    return "overlooked" if history.messages[-1].state == "complete" else None


def _remedy(focus: Mention, others: Mapping[str, Plan]) -> str | None:
    if focus.status == "excluded":
        return "include"
    if focus.sent and not focus.reply_is_missing:
        return None
    # The strategy that sends the most verbatim is the likeliest to keep it on later turns too.
    for name, other in sorted(others.items(), key=lambda item: item[1].selection.start):
        there = _finding(focus.place, other, exact=focus.exact)
        if not other.excess and there.sent and not (focus.sent and there.reply_is_missing):
            return name
    return "pin"
