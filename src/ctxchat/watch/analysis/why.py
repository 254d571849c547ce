"""`/why PHRASE` on a watched call: where the phrase stands, and whether the model read it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ctxchat.backends.routes import UnreadableRequest
from ctxchat.core.display import counted, one_line
from ctxchat.core.errors import UsageError
from ctxchat.core.words import searchable
from ctxchat.watch.analysis.forms import Forms, dropped_positions, name_of, read_forms, text_of
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.report import Report

READ = "read"


@dataclass(frozen=True)
class Mention:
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
    mentions: tuple[Mention, ...] = ()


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
    if read and lost:
        sentences = [
            f"The model read it in {read[0].where}, but {lost[0].where} also has it, and that was "
            f"{lost[0].fate}."
        ]
    elif read:
        places = read[0].where if len(read) == 1 else counted(len(read), "place")
        sentences = [f"The model read it, in {places}."]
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
    elif not lost and wanted not in searchable(report.reply) and report.reply:
        sentences.append("If the reply missed it, the model overlooked it.")
    if report.why_estimated and (report.start or report.cut):
        sentences.append(f"Where the server trimmed is an estimate, since {report.why_estimated}.")
    return CallWhy(bool(read), " ".join(sentences), tuple(mentions))


def _last_seen(
    wanted: str, earlier: Iterable[tuple[Exchange, Report]], present: list[Mention]
) -> Mention | None:
    lines = {mention.text for mention in present}
    for exchange, report in earlier:
        places = [(m.where, m.text) for m in _in_request(wanted, exchange, report)]
        if wanted in searchable(report.reply):
            places.append(("the reply", _line(wanted, report.reply)))
        for where, text in places:
            if text not in lines:
                return Mention(f"call {report.id}, {where}", "not sent again", text, read=False)
    return None


def _in_request(wanted: str, exchange: Exchange, report: Report) -> Iterator[Mention]:
    try:
        forms = read_forms(exchange, as_ollama=report.as_ollama)
    except UnreadableRequest:
        return
    request, served = forms.client.request, forms.served.request.messages
    dropped = set(dropped_positions(served, report.start))

    def mention(where: str, text: str, fate: str) -> Mention:
        fate = "refused with the whole request" if fate == READ and report.read == 0 else fate
        return Mention(where, fate, _line(wanted, text), fate == READ)

    def fate_at(place: int) -> str:
        if place in dropped:
            return "dropped by the server"
        text = text_of(served[place])
        pieces = next(([text[:a], text[b:]] for p, a, b in report.cut if p == place), [text])
        return READ if any(wanted in searchable(each) for each in pieces) else "cut by the server"

    if wanted in searchable(request.raw_prompt or ""):
        fate = "perhaps cut by the server" if report.read != report.sent else READ
        yield mention("the prompt", request.raw_prompt or "", fate)
    for tool in request.tools:
        if wanted in searchable(tool.definition):
            yield mention(f"the tool {one_line(tool.name)}", tool.definition, READ)
    accounted = set()
    for position, message in enumerate(request.messages):
        if wanted in searchable(text := text_of(message)):
            place = forms.places.get(position)
            accounted.add(place)
            fate = "left out by our strategy" if place is None else fate_at(place)
            yield mention(name_of(forms.client, position), text, fate)
    for place in _added_by_us(wanted, forms):
        if place not in accounted:
            where = f"what our strategy put in the {served[place].role} message"
            yield mention(where, text_of(served[place]), fate_at(place))


def _added_by_us(wanted: str, forms: Forms) -> list[int]:
    messages = forms.served.request.messages if forms.rewritten else ()
    return [p for p, message in enumerate(messages) if wanted in searchable(text_of(message))]


def _line(wanted: str, text: str) -> str:
    line = next((each for each in text.splitlines() if wanted in searchable(each)), text)
    # Normalizing may change a line's length, so this is only near the phrase.
    begin = max(searchable(line).find(wanted) - 60, 0)
    return one_line("…" * bool(begin) + " ".join(line.split())[begin:], 200)
