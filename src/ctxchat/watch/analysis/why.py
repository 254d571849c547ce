"""`/why PHRASE` on a watched call: where the phrase appears, and whether the model read it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ctxchat.backends.dialects.values import as_text
from ctxchat.backends.routes import UnreadableRequest
from ctxchat.context.places import Place, find_phrase, is_sent
from ctxchat.core.blocks import BY_SERVER, Block
from ctxchat.core.display import counted, one_line
from ctxchat.core.errors import UsageError
from ctxchat.core.words import searchable
from ctxchat.watch.analysis.blocks import blocks_of
from ctxchat.watch.analysis.forms import name_of, read_forms
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.report import Report

READ = "read"
ASSUMED = "assumed to be read"
NOT_KNOWN = "not known to have read it"
LEFT_OUT = "left out by our strategy"


@dataclass(frozen=True)
class CallMention:
    where: str
    """Such as "message 3 (user)"."""
    fate: str
    """Such as "read" or "dropped by the server"."""
    text: str
    """The line that holds the phrase."""
    read: bool


@dataclass(frozen=True)
class CallWhy:
    read: bool
    """The model read the phrase in this call."""
    text: str
    mentions: tuple[CallMention, ...] = ()


def why_in_call(
    phrase: str,
    exchange: Exchange,
    report: Report,
    earlier: Iterable[tuple[Exchange, Report]] = (),
) -> CallWhy:
    """`earlier` are the conversation's calls before this one, newest first. It does no I/O."""
    if not (wanted := searchable(phrase)):
        raise UsageError("Name what the model forgot, as in /why order number.")
    mentions = list(_in_request(wanted, exchange, report))
    read, lost = [m for m in mentions if m.read], [m for m in mentions if not m.read]
    did_read = "read" if report.located else "is assumed to have read"
    if read and lost:
        sentences = [
            f"The model {did_read} it in {read[0].where}, but {lost[0].where} also has it, and "
            f"that was {lost[0].fate}."
        ]
    elif read:
        places = read[0].where if len(read) == 1 else counted(len(read), "place")
        sentences = [f"The model {did_read} it, in {places}."]
    elif lost and lost[0].fate == NOT_KNOWN:
        sentences = [f"It is in {lost[0].where}, but the model is {NOT_KNOWN}."]
    elif lost:
        sentences = [f"The model did not read it: it is in {lost[0].where}, {lost[0].fate}."]
    else:
        sentences = ["It is not in this request, so the model could not know of it."]
    # The question that asks about a thing is seldom where it was said.
    if not lost and len(read) <= 1 and (past := _last_seen(wanted, earlier, read)):
        mentions.append(past)
        only = "also" if read else "only"
        sentences.append(f"It was {only} in {past.where}, which the client did not send again.")
    elif not mentions:
        sentences.append("Nor was it in an earlier call of this conversation.")
    elif not lost and report.located and wanted not in searchable(report.reply) and report.reply:
        sentences.append("If the reply missed it, the model overlooked it.")
    if report.why_estimated and (report.start or report.cut):
        sentences.append(f"Where the server trimmed is an estimate, since {report.why_estimated}.")
    return CallWhy(bool(read), " ".join(sentences), tuple(mentions))


def _last_seen(
    wanted: str, earlier: Iterable[tuple[Exchange, Report]], present: list[CallMention]
) -> CallMention | None:
    lines = {mention.text for mention in present}
    for exchange, report in earlier:
        places = [(m.where, m.text) for m in _in_request(wanted, exchange, report)]
        reply = Block(kind="message", label="assistant", text=report.reply)
        places += [("the reply", place.text) for place in find_phrase(wanted, [reply])]
        for where, text in places:
            if text not in lines:
                return CallMention(f"call {report.id}, {where}", "not sent again", text, read=False)
    return None


def _in_request(wanted: str, exchange: Exchange, report: Report) -> Iterator[CallMention]:
    try:
        forms = read_forms(exchange, as_ollama=report.as_ollama)
    except UnreadableRequest:
        return
    # To a client, the passages that we add are places of their own.
    blocks = [
        replace(b, kind="summary") if b.kind == "passage" else b for b in blocks_of(forms, report)
    ]
    for place in find_phrase(wanted, blocks):
        fate = _fate(wanted, place, report)
        yield CallMention(_where(place.block), fate, place.text, fate in (READ, ASSUMED))
    for name in forms.served.ignored:
        field = Block(kind="message", label=name, text=as_text(forms.served.sent[name]))
        for place in find_phrase(wanted, [field]):
            yield CallMention(f"the field `{name}`", "ignored by the server", place.text, False)


def _fate(wanted: str, place: Place, report: Report) -> str:
    block = place.block
    # A tool that counts as sent may still have lost minor keywords.
    held = wanted in searchable(block.sent) if block.kind == "tool" else is_sent(place, block)
    if not held:
        if block.status in ("sent", "partly rendered"):
            return "not rendered"
        return block.status if block.status in BY_SERVER else LEFT_OUT
    if report.read is None:
        return NOT_KNOWN
    if report.read == 0:
        return "refused with the whole request"
    return READ if report.located else ASSUMED


def _where(block: Block) -> str:
    if block.kind == "tool":
        return f"the tool {one_line(block.label)}"
    if block.kind != "message":
        return f"what our strategy added ({one_line(block.label)})"
    return "the prompt" if block.label == "text" else name_of(block.source.message, block.label)
