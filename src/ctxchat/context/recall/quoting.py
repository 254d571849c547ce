"""Filling a request's room with the best passages, each with what the user said later of it."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from itertools import groupby, islice

from ctxchat.context.input import ContextInput, Quotation
from ctxchat.context.recall.library import Library
from ctxchat.context.recall.lines import citation, divisions
from ctxchat.context.recall.query import follows_up
from ctxchat.context.recall.splitting import Passage, title_of
from ctxchat.context.recall.versions import version_labels
from ctxchat.context.tool_forms import speaker_of
from ctxchat.context.wording import RECALL_END, RECALL_HEADING
from ctxchat.core.display import one_line
from ctxchat.core.records import Match, PassageId

LATER = "said later, and may change a passage"
WIDELY_REVISED = 2
"""For so many of the best passages, any later statement is sought, and not only a new figure."""
THIS_CHAT_TODAY = "(in this chat, today)\n"
GAP = "… "
"""Marks a passage that does not go on from the one above it."""
MAX_PINNED = 40
LONGEST_TITLE = 48
MAX_MISSES = 12
"""After this many passages in a row that do not fit, the room counts as full."""


def quotations(
    context: ContextInput, matches: Iterable[Match], start: int, room: int
) -> tuple[Quotation, ...]:
    """As many of `matches` as fit, of those that pins and the turns from `start` on do not hold."""
    library, versions = Library(context.history), version_labels(context)
    room -= frame_tokens(context)
    taken: dict[PassageId, Match] = {}
    origins, misses = {""}, 0
    for group in _groups(context, matches, start, taken):
        unsent = (each for each in group if not is_sent(context, each.passage, start))
        new = {each.passage: each for each in unsent if each.passage not in taken}
        headings = {_origin(library, id_) for id_ in new} - origins
        tokens = sum(_tokens(library, id_, versions.get(id_[:2], "")) for id_ in new)
        tokens += sum(map(context.history.counter.text, headings))
        if tokens <= room:
            taken |= new
            room, origins, misses = room - tokens, origins | headings, 0
        elif (misses := misses + 1) == MAX_MISSES:
            break
    by_source = groupby(sorted(taken, key=library.order), key=lambda id_: id_[:2])
    quoted = [
        quotation
        for source, ids in by_source
        for quotation in _quoted(library, list(ids), taken, versions.get(source, ""))
    ]
    return tuple(_with_origins(library, quoted))


def _groups(
    context: ContextInput, matches: Iterable[Match], start: int, taken: Container[PassageId]
) -> Iterator[list[Match]]:
    """What is quoted together or not at all. The caller adds to `taken` as it goes."""
    revisions = context.candidates.revisions
    for place, match in enumerate(matches):
        if match.passage in taken or is_sent(context, match.passage, start):
            continue
        widely = place < WIDELY_REVISED
        later = revisions.of(match.passage, widely) if revisions else []
        yield [match, *(Match(id_, 0, reason=LATER) for id_ in later)]
        if revisions and widely and match.passage in taken:
            for id_ in revisions.guesses(match.passage)[: WIDELY_REVISED - place]:
                yield [Match(id_, 0, reason=LATER)]


def frame_tokens(context: ContextInput) -> int:
    return context.history.counter.text(f"{RECALL_HEADING}\n\n\n{RECALL_END}\n")


def tokens_of(context: ContextInput, quoted: Sequence[Quotation]) -> int:
    if not quoted:
        return 0
    return frame_tokens(context) + sum(quotation.tokens + 1 for quotation in quoted)


def is_sent(context: ContextInput, id_: PassageId, start: int) -> bool:
    """Whether the passage goes anyway: in a pin, or in the live turns from `start` on."""
    history = context.history
    index = history.position.get(id_.message_id)
    if index is None:
        return False
    message = history.messages[index]
    left_out = id_.file and message.attachments[id_.file - 1].as_passages
    whole = context.candidates.sent_whole
    is_whole = index >= history.first_message(start) if whole is None else index in whole
    return (is_whole or message.pinned) and not left_out


def needs_latest_turn(context: ContextInput) -> bool:
    """Whether the draft follows up the latest turn, by leaning on it or by matching it best."""
    latest, best = len(context.history.live) - 1, context.matches[:1]
    return follows_up(context.draft.text) or any(is_sent(context, m.passage, latest) for m in best)


def pin_revisions(context: ContextInput) -> list[Match]:
    """These come before any match, since a pin is sent whatever the draft."""
    history, revisions = context.history, context.candidates.revisions
    if not revisions:
        return []
    library = Library(history)
    pinned = (id_ for i in history.pins for id_ in library.passages_of(history.messages[i]))
    later: set[PassageId] = set()
    for id_ in islice(pinned, MAX_PINNED):
        later.update(revisions.of(id_, True), revisions.guesses(id_)[:1])
    return [Match(id_, 0, reason="said later of a pin") for id_ in sorted(later, reverse=True)]


def _origin(library: Library, id_: PassageId) -> str:
    """The line that stands over passages from another chat or another day. Otherwise empty."""
    chat, day = library.other_chat(id_), _day(library.message(id_).created)
    parts = [f'in the chat "{one_line(chat.name, 40)}"'] if chat else []
    parts += [f"on {day}"] if day and day != library.history.today else []
    return f"({' '.join(parts)})\n" if parts else ""


def _day(created: float) -> date | None:
    """In the local time zone. An import can bring a time that is no date at all."""
    try:
        return date.fromtimestamp(created) if created > 0 else None
    except (OverflowError, OSError, ValueError):
        return None


def _with_origins(library: Library, quoted: Iterable[Quotation]) -> Iterator[Quotation]:
    counter, last = library.history.counter, ""
    for quotation in quoted:
        origin = _origin(library, PassageId(quotation.message_id, 0, 0))
        if origin == last:
            yield quotation
            continue
        heading = counter.escape_control_tokens(origin or THIS_CHAT_TODAY)
        sent = heading + quotation.sent.removeprefix(GAP)
        yield replace(quotation, sent=sent, tokens=counter.text(sent))
        last = origin


def _titles(text: str, passage: Passage, quoted: str) -> Iterator[str]:
    """The heading, or the class and function, that a passage is in, unless it is quoted too."""
    for span in (passage.heading, passage.lead if passage.kind == "code" else None):
        if span and text[slice(*span)] not in quoted:
            title = title_of(text, span)
            if any(span[0] == each.start for each in divisions(text)):
                title = title.partition(": ")[2]  # The citation has the slide's number.
            if title:
                yield one_line(title, LONGEST_TITLE)


def _tokens(library: Library, id_: PassageId, version: str) -> int:
    def count() -> int:
        return next(_quoted(library, [id_], {}, version)).tokens + 1

    return library.history.memo(("passage", id_, version), count)


def _quoted(
    library: Library, ids: Sequence[PassageId], matches: Mapping[PassageId, Match], version: str
) -> Iterator[Quotation]:
    """One source's passages, with neighbours joined into one quotation."""
    (text, name), passages = library.source(ids[0]), library.siblings(ids[0])
    counter, chat, leads = library.history.counter, library.other_chat(ids[0]), set()
    for _, pairs in groupby(enumerate(ids), key=lambda pair: pair[1].number - pair[0]):
        run = [id_ for _, id_ in pairs]
        first, last = passages[run[0].number], passages[run[-1].number]
        quoted = text[first.start : last.stop]
        if first.lead and first.lead not in leads:
            leads.add(first.lead)
            joint = "\n…\n" if text[first.lead[1] : first.start].strip() else "\n"
            quoted = text[slice(*first.lead)] + joint + quoted
        if first.kind == "table" and first.lead is None:
            leads.add((first.start, first.stop))  # A header that is a passage goes only once.
        if name:
            source = ", ".join(
                filter(None, [citation(text, name, first.start, last.stop), version])
            )
            label = f"[{', '.join([source, *_titles(text, first, quoted)])}]\n"
        else:
            speaker = speaker_of(library.message(run[0]))
            source = speaker if chat else f"[{library.turn(run[0])}] {speaker}"
            gap = "" if library.neighbour(run[0], -1) in matches else GAP
            label = f"{gap}{speaker}: "
        found = [matches[id_] for id_ in run if id_ in matches]
        words = tuple(dict.fromkeys(word for match in found for word in match.words))
        reason = next((match.reason for match in found if match.reason), "")
        whole = counter.escape_control_tokens(label + quoted)
        yield Quotation(
            message_id=run[0].message_id,
            file=name,
            source=f"{chat.name} · {source}" if chat else source,
            text=quoted,
            sent=whole,
            tokens=counter.text(whole),
            words=words,
            reason=reason,
            span=(first.start, last.stop),
            chat=chat.id if chat else "",
        )
