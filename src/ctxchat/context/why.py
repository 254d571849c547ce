"""`/why`: says whether a request has a phrase, what left it out and what brings it back.

The request is the next one, or the recorded one behind a reply.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ctxchat.context.mentions import QUESTION, Found, Mention, RequestParts, brings_back, search
from ctxchat.context.plan import Plan
from ctxchat.context.project import OtherChat
from ctxchat.context.strategies import strategies
from ctxchat.context.view import RequestView
from ctxchat.core.blocks import Block
from ctxchat.core.display import counted, one_line, some_of
from ctxchat.core.locating import is_written
from ctxchat.core.records import Message, Status
from ctxchat.core.words import searchable

_LOST_IN_TEMPLATE = "Sent, but the model's template leaves it out. Use another model or template."
LastRequest = Literal["overlooked", "trimmed", "own mention", "absent"]


@dataclass(frozen=True)
class Why:
    present: bool
    """The request holds the phrase itself, if only in the draft."""
    text: str
    findings: tuple[Mention, ...] = ()
    focus: Mention | None = None
    """The stored place that most needs bringing back, or else the likeliest source."""
    remedy: str | None = None
    """What brings it back: a strategy's name, or "pin" or "include" for the `focus`."""
    last_request: LastRequest | None = None
    checks: Mapping[str, str] | None = None
    """For a reply, the parts of `text` by their headings, in the order in which to debug."""
    is_trimmed: bool = False
    """The reply's request lacked a part of the chat."""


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
    request = RequestParts.planned(plan)
    found = search(phrase, request, plan, chats, last_turn=len(plan.history.turns))
    verdict = _last_request(phrase, plan, found.exact, last_request)
    sentences = [
        _presence([*found.exact, *(each for each in found.elsewhere if each.sent)]),
        *found.remarks,
        _loss(found.own, plan.strategy, plan) if found.own else "",
        _ON_THE_LAST_REQUEST[verdict] if verdict else "",
    ]
    text, focus = _joined(*sentences), found.focus
    remedy = _remedy(focus, others) if focus else None
    return Why(found.present, text, found.mentions, focus, remedy, verdict)


def explain_reply(
    phrase: str, reply: Message, sent: RequestView, plan: Plan, chats: Sequence[OtherChat] = ()
) -> Why:
    """`sent` is the reply's recorded request, and `plan` would ask for that reply again.

    Neither has the reply or anything after it. The phrase may be empty.
    """
    blocks = [block for block in sent.blocks if block.change != "left"]
    request = RequestParts.recorded(blocks, plan)
    found = search(phrase, request, plan, chats) if phrase else Found()
    left_out = _left_out(blocks, request)
    held = [each for each in (*found.exact, *found.elsewhere) if each.sent]
    presence = f"appears in {counted(len(held), 'place')}" if held else "is not in it"
    loss = _loss(found.own, sent.strategy) if found.own else ""
    checks = {
        "Sent": _joined(
            _contents(sent, blocks), phrase and f"“{one_line(phrase, 30)}” {presence}."
        ),
        "System prompt": _system_prompt(blocks, sent.prompt(), plan),
        "Left out": _joined(left_out or "Nothing.", *found.remarks, loss),
        "The model": _on_the_model(phrase, reply, held, found.focus, is_trimmed=bool(left_out)),
    }
    if checks["System prompt"] == _LOST_IN_TEMPLATE:
        checks["The model"] = "It never read the system prompt, so mend that first."
    text = " ".join(f"{heading}: {text}" for heading, text in checks.items())
    return Why(
        found.present, text, found.mentions, found.focus, checks=checks, is_trimmed=bool(left_out)
    )


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _contents(sent: RequestView, blocks: Sequence[Block]) -> str:
    kinds = [block.kind for block in blocks if block.counts]
    nouns = {"message": "other message", "note": "note", "passage": "passage", "tool": "tool"}
    parts = [counted(kinds.count(kind), noun) for kind, noun in nouns.items() if kind in kinds]
    if "summary" in kinds:
        parts.append("a summary")
    if "excerpt" in kinds:
        parts.append(f"{counted(kinds.count('excerpt'), 'passage')} of its files")
    size = f"{'' if sent.exact else '~'}{sent.tokens:,} tokens under {sent.strategy}"
    return f"{size}: {', '.join([QUESTION, *parts]) if parts else f'only {QUESTION}'}."


def _system_prompt(blocks: Sequence[Block], prompt: str | None, plan: Plan) -> str:
    """`prompt` is the request after the model's template, if that is known."""
    block = next((block for block in blocks if block.kind == "system"), None)
    if not block:
        return "There was none." + (" One has been set since." if plan.context.system else "")
    if prompt is not None and not is_written(block.sent, prompt):
        return _LOST_IN_TEMPLATE
    changed = "" if block.sent == plan.context.system else " It has changed since."
    return f"Sent: “{one_line(block.text, 40)}”{changed}"


def _left_out(blocks: Sequence[Block], request: RequestParts) -> str:
    """Empty if the request held everything."""
    parts = []
    for status in ("summarized", "dropped", "excluded"):
        if runs := [b.label for b in blocks if (b.kind, b.status) == ("turns", status)]:
            count = sum(block.status == status for block in request.messages)
            parts.append(f"{runs[0] if len(runs) == 1 else counted(count, 'message')} {status}")
    for status, how in (("shortened", "shortened"), ("recalled", "only quoted")):
        if count := sum((b.kind, b.status) == ("message", status) for b in blocks):
            parts.append(f"{counted(count, 'message')} {how}")
    for kind in ("note", "tool"):
        if count := sum(b.kind == kind and not b.counts for b in blocks):
            parts.append(counted(count, kind))
    files = (file for block in (*request.messages, *request.tail) for file in block.files)
    if names := [one_line(file.name, 30) for file in files if file.as_passages]:
        parts.append(f"all but passages of {some_of(names, 2)}")
    text = ", ".join(parts)
    return text and f"{text[0].upper()}{text[1:]}."


def _on_the_model(
    phrase: str, reply: Message, held: Sequence[Mention], focus: Mention | None, *, is_trimmed: bool
) -> str:
    """How far the model is to blame, given what it was sent."""
    if phrase and searchable(phrase) in searchable(reply.content):
        if held:
            return "The reply has it too. Only the experiment can show where it took it from."
        return "The reply has it, so the model reworded something or wrote it unprompted."
    if phrase and not any(each.place.speaker != "draft" or each.place.file for each in held):
        if focus and not focus.is_missing:
            return "It had only some of these words to go on."
        return "It had only your own mention of it." if held else "It could not use what it lacked."
    if reply.state != "complete":
        return "It did not finish its reply."
    if not phrase:
        if is_trimmed:
            return "It did not see the whole chat, so check first whether it lacked something."
        return "It had the whole chat, so look for the cause in what was sent, or in the model."
    if is_trimmed:
        return (
            "It had the phrase but not the whole chat, so it may have lacked what that refers to."
        )
    return "It had the whole chat, and overlooked it. Ask more directly, or try a larger model."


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


def _loss(focus: Mention, strategy: str, plan: Plan | None = None) -> str:
    """What the request lacks of this place and its reply, and why. A recorded one has no plan."""
    place = focus.place
    if not focus.sent:
        who = {"user": "You said", "tool": "A tool returned", "output": "A program returned"}.get(
            place.speaker, "The model said"
        )
        said = f"{who} {'it' if focus.exact else 'that'}"
        said = f"{one_line(place.file, 40)} was attached" if place.file else said
        cause = _cause(focus.status, strategy, plan)
        if focus.status == "shortened" or (
            focus.status == "dropped" and plan and (place.index or 0) >= plan.cut
        ):
            cause = f"in a message that {strategy} {focus.status} to make room"
        return f"{said} in turn {focus.turn}, {cause}."
    if focus.reply and focus.reply_is_missing:
        return f"Your words in turn {focus.turn} are sent, but their reply is {focus.reply.fate}."
    return ""


def _cause(status: Status | None, strategy: str, plan: Plan | None) -> str:
    if status == "excluded":
        return "which you excluded"
    if status == "summarized":
        return f"which {strategy} summarized"
    if status != "dropped":
        return "and only other passages of it are sent"
    if plan and (why_dropped := strategies()[strategy].why_dropped):
        return why_dropped(plan.selection)
    return f"which {strategy} dropped"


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
    if not focus.is_missing:
        return None
    if focus.chat:
        return "pin"
    # The strategy that sends the most verbatim is the likeliest to keep it on later turns too.
    names = sorted(others, key=lambda name: others[name].selection.start)
    return next((name for name in names if brings_back(focus, others[name])), "pin")
