"""Finding what caused some words of one of a chat's replies."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from ctxchat.backends.kinds import parse_request
from ctxchat.cause.pieces import Piece, Pieces
from ctxchat.cause.search import Cause, Confirm, Origin, ask_if_remote, search, seconds_for
from ctxchat.cause.subject import needs_replay
from ctxchat.chat.past_calls import blocks_of_call
from ctxchat.chat.session import Session
from ctxchat.context.history import split_turns
from ctxchat.core.blocks import Block
from ctxchat.core.display import one_line
from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Call, Message
from ctxchat.core.request import Request
from ctxchat.core.words import searchable, terms
from ctxchat.models.connection import Model
from ctxchat.models.events import Activity
from ctxchat.models.job import Job
from ctxchat.models.speeds import Speeds

MIN_SHARED_TERMS = 0.6
"""The share of its words that a summary's own line must have in common with a message."""

_SPEAKERS = {"user": "you", "assistant": "the model", "tool": "a tool's output"}
_FIXED = {
    "system": "the system prompt",
    "note": "a pinned note",
    "summary": "the summary",
    "ledger": "the list of earlier ids",
}


@dataclass(frozen=True)
class _Recorded:
    """A reply, and the request behind it."""

    reply: Message
    earlier: Sequence[Message]
    call: Call
    request: Request
    blocks: Sequence[Block]


async def estimate_seconds(session: Session, message_id: int) -> float | None:
    """About how long `find_cause` takes for this reply. This calls no model."""
    return _seconds(session, await _recorded(session, message_id))


def _seconds(session: Session, recorded: _Recorded) -> float | None:
    model = session.model
    speeds = model.speeds if model.info.name == recorded.call.model else Speeds()
    current = session.connection.current
    is_by_replay = current is not None and needs_replay(
        current.server, model.info, recorded.request
    )
    return seconds_for(recorded.call.usage, speeds, is_by_replay=is_by_replay)


async def find_cause(
    session: Session, message_id: int, phrase: str, confirm: Confirm | None = None
) -> Cause:
    """Experiment on the request behind a reply. A blank phrase stands for the reply's opening.

    Nothing leaves this machine unless `confirm` agrees. A stop or a send raises `Interrupted`.
    """
    recorded = await _recorded(session, message_id)
    reply, name, settings = recorded.reply.content, recorded.call.model, session.settings
    model = await session.connection.model(name, settings.thinking, settings.tokenizer)
    if session.connection.leaves_machine(model):
        await _require_still_permitted(session, recorded, model)
        await ask_if_remote(session.connection, model, confirm)
    request = replace(recorded.request, wire=model.info.wire, window=recorded.call.window)
    pieces, seconds = Pieces(request, recorded.blocks), _seconds(session, recorded)

    async def work(job: Job) -> Cause:
        started = time.monotonic()

        def progress(share: float) -> None:
            activity = Activity("experimenting", round(100 * share), seconds, started)
            session.conversation.reporter.show(activity)

        call = job.call(model, recorded.call.strategy)
        origin_of = partial(_origin, messages=recorded.earlier)
        return await search(call, pieces, reply, phrase, origin_of, progress)

    return await session.run_user_job(work)


async def _recorded(session: Session, message_id: int) -> _Recorded:
    conversation, calls = session.conversation, session.conversation.store.calls
    await conversation.load()
    *earlier, reply = conversation.messages[: conversation.index(message_id) + 1]
    if reply.role != "assistant" or reply.state == "streaming":
        raise CtxchatError("Only a finished reply has a cause to find.")
    call = await calls.get(reply.call_id) if reply.call_id else None
    request = call and parse_request(await calls.body(call.id))
    if not (call and request and request.messages):
        raise CtxchatError(
            "The request behind that reply was not recorded.", "Have it answered again first."
        )
    return _Recorded(reply, earlier, call, request, blocks_of_call(call, request, None))


async def _require_still_permitted(session: Session, recorded: _Recorded, model: Model) -> None:
    """Raises if the request holds text that a new request could not take to another machine."""
    await session.conversation.reread_project()
    await session.sharing.available(afresh=True)
    shared = await session.sharing.permitted(session.settings, model)
    quotable = {message.id for chat in shared.chats for message in chat.messages}
    escaped = model.counter.escape_control_tokens
    notes = {form for note in shared.notes for form in (note.text, escaped(note.text))}
    sent = [block for block in recorded.blocks if block.counts]
    if any(
        (block.source.chat and block.source.message_id not in quotable)
        or (block.label == "remembered" and block.text not in notes)
        for block in sent
    ):
        what = "passages of other chats, or remembered notes, that may not go there now"
    elif _may_hold_excluded(recorded):
        what = "text that you have since excluded"
    else:
        return
    raise CtxchatError(
        f"The model is on another machine, and the request behind that reply may hold {what}.",
        "Nothing was sent. Have it answered again, and find the cause of the new reply.",
    )


def _may_hold_excluded(recorded: _Recorded) -> bool:
    messages, blocks = recorded.earlier, recorded.blocks
    excluded = {at for at, message in enumerate(messages) if message.excluded}
    for block in blocks:
        if block.status == "excluded" and block.source.span:
            excluded -= set(range(*block.source.span))
    # These do not say which messages they were made from.
    if not recorded.call.blocks or any(b.kind in ("summary", "ledger", "excerpt") for b in blocks):
        return bool(excluded)
    return any(block.counts and block.source.message in excluded for block in blocks)


def _origin(piece: Piece, messages: Sequence[Message]) -> Origin:
    block, index = piece.block, piece.block.source.message
    if block.source.chat:
        return Origin(f"another chat ({one_line(block.label, 60)})", piece.text)
    if block.kind == "summary":
        index = _traced(piece.text, messages)
    elif block.kind == "file":
        index = max((at for at, m in enumerate(messages) if m.role == "user"), default=None)
    file = one_line(block.source.file, 60)
    if index is None or index >= len(messages):
        fixed = "a remembered note" if block.label == "remembered" else _FIXED.get(block.kind)
        return Origin(fixed or file or f"a message ({block.label})", piece.text)
    message = messages[index]
    turn = next(turn.number for turn in split_turns(messages) if index < turn.stop)
    source = f"turn {turn}, {file or _SPEAKERS[message.role]}"
    if block.kind == "summary":
        source = f"the summary, from {source}"
    elif block.kind == "passage":
        source = f"a recalled passage of {source}"
    return Origin(source, piece.text, message.id)


def _traced(line: str, messages: Sequence[Message]) -> int | None:
    """The message that a summary's line quotes, or else the first that has most of its words."""
    numbered = re.match(r"\[(\d{1,9})\] ", line)
    text = line[numbered.end() :] if numbered else line
    turns = [t for t in split_turns(messages)[:-1] if not numbered or t.number == int(numbered[1])]
    places = [at for turn in turns for at in range(turn.start, turn.stop)]
    quoted, wanted = searchable(text), terms(text)
    for at in places:
        if quoted in searchable(messages[at].content):
            return at
    shared = {at: len(wanted & terms(messages[at].content)) for at in places}
    best = max(shared, key=shared.__getitem__, default=None)
    if best is None or not (numbered or shared[best] >= max(MIN_SHARED_TERMS * len(wanted), 1)):
        return None
    return best
