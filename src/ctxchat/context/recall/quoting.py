"""Filling a request's room with the best passages, each with its later corrections."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from ctxchat.context.input import ContextInput, Quotation
from ctxchat.context.recall.corrections import kinship
from ctxchat.context.recall.library import Library
from ctxchat.context.recall.lines import citation
from ctxchat.context.wording import RECALL_END, RECALL_HEADING
from ctxchat.core.records import Match, PassageId

RELATED = 0.5
"""From this `kinship` on, a passage is not sent without the correction."""
MOST_MISSES = 12
"""After this many passages in a row that do not fit, the room counts as full."""


def quotations(
    context: ContextInput, matches: Iterable[Match], start: int, room: int
) -> tuple[Quotation, ...]:
    """As many of `matches` as fit, of those that the turns from `start` on do not hold."""
    history, library = context.history, Library(context.history)
    room -= frame_tokens(context)
    taken: dict[PassageId, Match] = {}
    misses = 0

    def is_sent(id_: PassageId) -> bool:
        verbatim = history.position[id_.message_id] >= history.first_message(start)
        message = library.message(id_)
        left_out = id_.file and message.attachments[id_.file - 1].as_passages
        return id_ in taken or ((verbatim or message.pinned) and not left_out)

    for match in matches:
        if is_sent(match.passage):
            continue
        fixes = _corrections(library, match.passage, context.corrections)
        group = [match, *(Match(id_, 0, reason="a later correction") for id_ in fixes)]
        group = [each for each in group if not is_sent(each.passage)]
        tokens = sum(_tokens(library, each.passage) for each in group)
        if tokens <= room:
            taken |= {each.passage: each for each in group}
            room, misses = room - tokens, 0
        elif (misses := misses + 1) == MOST_MISSES:
            break
    by_source = groupby(sorted(taken), key=lambda id_: id_[:2])
    return tuple(q for _, ids in by_source for q in _quoted(library, list(ids), taken))


def frame_tokens(context: ContextInput) -> int:
    return context.history.counter.text(f"{RECALL_HEADING}\n\n\n{RECALL_END}\n")


def tokens_of(context: ContextInput, quoted: Sequence[Quotation]) -> int:
    return sum(quotation.tokens + 1 for quotation in quoted) + frame_tokens(context) * bool(quoted)


def _corrections(library: Library, id_: PassageId, known: Sequence[PassageId]) -> list[PassageId]:
    """The passages that correct this one, and those that correct them in turn."""

    def find() -> list[PassageId]:
        found = [id_]
        for later in known:
            if later > id_ and library.exists(later):
                text, turn = library.text(later), library.turn(later)
                kin = (kinship(text, library.text(old), turn - library.turn(old)) for old in found)
                if any(value >= RELATED for value in kin):
                    found.append(later)
        return found[1:]

    return library.history.memo(("corrections", id_, len(known)), find)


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
            source = f"[{library.turn(run[0])}] {library.message(run[0]).role}"
            label = f"{source}: "
        found = [matches[id_] for id_ in run if id_ in matches]
        words = tuple(dict.fromkeys(word for match in found for word in match.words))
        reason = next((match.reason for match in found if match.reason), "")
        whole = counter.defuse(label + quoted)
        yield Quotation(
            run[0].message_id, name, source, quoted, whole, counter.text(whole), words, reason
        )
