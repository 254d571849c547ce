"""Filling a request's room with the best passages, each with its later corrections."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from ctxchat.context.input import ContextInput, Quotation
from ctxchat.context.recall.library import Library
from ctxchat.context.recall.lines import citation
from ctxchat.context.recall.query import follows_up
from ctxchat.context.recall.revisions import Revisions
from ctxchat.context.tool_forms import speaker_of
from ctxchat.context.wording import RECALL_END, RECALL_HEADING
from ctxchat.core.records import Match, PassageId

CORRECTS = "a later correction"
MAX_MISSES = 12
"""After this many passages in a row that do not fit, the room counts as full."""


def quotations(
    context: ContextInput, matches: Iterable[Match], start: int, room: int
) -> tuple[Quotation, ...]:
    """As many of `matches` as fit, of those that pins and the turns from `start` on do not hold."""
    library, revisions = Library(context.history), _revisions(context)
    room -= frame_tokens(context)
    taken: dict[PassageId, Match] = {}
    misses = 0
    for match in matches:
        if match.passage in taken or is_sent(context, match.passage, start):
            continue
        fixes = (Match(id_, 0, reason=CORRECTS) for id_ in revisions.of(match.passage))
        group = {each.passage: each for each in (match, *fixes) if each.passage not in taken}
        group = {id_: each for id_, each in group.items() if not is_sent(context, id_, start)}
        tokens = sum(_tokens(library, id_) for id_ in group)
        if tokens <= room:
            taken |= group
            room, misses = room - tokens, 0
        elif (misses := misses + 1) == MAX_MISSES:
            break
    by_source = groupby(sorted(taken), key=lambda id_: id_[:2])
    return tuple(q for _, ids in by_source for q in _quoted(library, list(ids), taken))


def frame_tokens(context: ContextInput) -> int:
    return context.history.counter.text(f"{RECALL_HEADING}\n\n\n{RECALL_END}\n")


def tokens_of(context: ContextInput, quoted: Sequence[Quotation]) -> int:
    return sum(quotation.tokens + 1 for quotation in quoted) + frame_tokens(context) * bool(quoted)


def is_sent(context: ContextInput, id_: PassageId, start: int) -> bool:
    """Whether the passage goes anyway: in a pin, or in the live turns from `start` on."""
    history = context.history
    index = history.position[id_.message_id]
    message = history.messages[index]
    left_out = id_.file and message.attachments[id_.file - 1].as_passages
    whole = context.candidates.sent_whole
    is_whole = index >= history.first_message(start) if whole is None else index in whole
    return (is_whole or message.pinned) and not left_out


def needs_latest_turn(context: ContextInput) -> bool:
    """Whether the draft follows up the latest turn, by leaning on it or by matching it best."""
    latest, best = len(context.history.live) - 1, context.matches[:1]
    return follows_up(context.draft.text) or any(is_sent(context, m.passage, latest) for m in best)


def pin_corrections(context: ContextInput) -> list[Match]:
    """These come before any match, since a pin is sent whatever the draft."""
    history, library = context.history, Library(context.history)

    def find() -> list[Match]:
        pinned = (id_ for i in history.pins for id_ in library.passages_of(history.messages[i]))
        fixes = {fix for id_ in pinned for fix in _revisions(context).of(id_)}
        return [Match(id_, 0, reason="corrects a pin") for id_ in sorted(fixes, reverse=True)]

    return history.memo(("pin corrections", len(context.candidates.corrections)), find)


def _revisions(context: ContextInput) -> Revisions:
    history, marked = context.history, context.candidates.corrections
    return history.memo(("revisions", len(marked)), lambda: Revisions(Library(history), marked))


def _tokens(library: Library, id_: PassageId) -> int:
    def count() -> int:
        return next(_quoted(library, [id_], {})).tokens + 1

    return library.history.memo(("passage", id_), count)


def _quoted(
    library: Library, ids: Sequence[PassageId], matches: Mapping[PassageId, Match]
) -> Iterator[Quotation]:
    """One source's passages, with neighbours joined into one quotation."""
    (text, name), passages = library.source(ids[0]), library.siblings(ids[0])
    counter, leads = library.history.counter, set()
    for _, pairs in groupby(enumerate(ids), key=lambda pair: pair[1].number - pair[0]):
        run = [id_ for _, id_ in pairs]
        first, last = passages[run[0].number], passages[run[-1].number]
        quoted = text[first.start : last.stop]
        if first.lead and first.lead not in leads:
            leads.add(first.lead)
            joint = "\n…\n" if text[first.lead[1] : first.start].strip() else "\n"
            quoted = text[slice(*first.lead)] + joint + quoted
        if name:
            source = citation(text, name, first.start, last.stop)
            label = f"[{source}]\n"
        else:
            source = f"[{library.turn(run[0])}] {speaker_of(library.message(run[0]))}"
            label = f"{source}: "
        found = [matches[id_] for id_ in run if id_ in matches]
        words = tuple(dict.fromkeys(word for match in found for word in match.words))
        reason = next((match.reason for match in found if match.reason), "")
        whole = counter.escape_control_tokens(label + quoted)
        yield Quotation(
            message_id=run[0].message_id,
            file=name,
            source=source,
            text=quoted,
            sent=whole,
            tokens=counter.text(whole),
            words=words,
            reason=reason,
            span=(first.start, last.stop),
        )
