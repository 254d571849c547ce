"""What a request quotes of the files that it does not hold whole, under any strategy."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace

from ctxchat.context.documents.choosing import filled, in_order_of_use
from ctxchat.context.documents.intent import (
    about_whole_file,
    asks_for_old_version,
    asks_for_summary,
    is_named,
    speaks_of_a_file,
)
from ctxchat.context.documents.outline import outline
from ctxchat.context.documents.pointers import names_a_place, pointed_at
from ctxchat.context.documents.reading import quoted_notes, reading_of
from ctxchat.context.history import History
from ctxchat.context.input import OUTLINE_REASON, ContextInput, Quotation, Reading, Selection
from ctxchat.context.recall.index import DRAFT_ID, draft_history
from ctxchat.context.recall.library import Library
from ctxchat.context.recall.quoting import tokens_of
from ctxchat.context.recall.versions import FileId, old_versions
from ctxchat.context.strategy import Strategy
from ctxchat.core.records import Attachment, Match, PassageId

HISTORY_SHARE = 0.3
"""The share of the room that stays with the history, if it has that much to send."""
MINOR_SHARE = 0.3
"""What stored files get of their room when the draft is more likely about something else."""
OUTLINE_SHARE = 0.7
MIN_SCORE = 0.15
"""Below this, the draft is taken not to be about a stored file."""
DOUBTFUL_PASSAGES = 2
"""What a draft gets of stored files when no match is sure."""
BESIDE_BEST = 0.25
"""A passage must have this share of the best one's score."""
RECENT_TURNS = 3
"""For so long after a file's turn, "summarize this" surely means the file."""
OPENING_PASSAGES = 60
MAX_POINTED_FILES = 3
"""Among more files, "line 150" means the one that is named, or that matches best."""


@dataclass(frozen=True)
class Excerpts:
    own: tuple[Quotation, ...] = ()
    """From the draft's files."""
    stored: tuple[Quotation, ...] = ()
    files: frozenset[FileId] = frozenset()
    """The stored files that were considered, which the strategy need not quote from."""
    tokens: int = 0
    reading: Reading | None = None

    def making_room(self, context: ContextInput) -> ContextInput:
        """What the strategy is given."""
        if not (self.tokens or self.files):
            return context
        matches = tuple(m for m in context.matches if m.passage[:2] not in self.files)
        return context.with_candidates(matches=matches, excerpt_tokens=self.tokens)

    def added_to(self, selection: Selection, history: History) -> Selection:
        if not self.tokens:
            return selection
        # A file's passage brings what was said of it later, which may be sent anyway.
        cut = history.first_message(selection.start)
        needed = (q for q in self.stored if q.file or history.position.get(q.message_id, -1) < cut)
        distinct = {(q.message_id, q.file, q.span): q for q in (*needed, *selection.recalled)}
        recalled = sorted(distinct.values(), key=lambda each: each.message_id)
        return replace(selection, recalled=tuple(recalled), excerpts=self.own, reading=self.reading)


def wants_matches(context: ContextInput) -> bool:
    """Whether a stored file goes as passages, which it does under any strategy."""
    history = context.history
    files = (file for index in history.with_files for file in history.messages[index].attachments)
    return not context.draft.blank and any(file.as_passages for file in files)


def excerpts(context: ContextInput, strategy: Strategy, less: int = 0) -> Excerpts:
    """`less` is how many tokens of their usual room to leave unused."""
    history, own_files = context.history, context.draft.passage_files
    old = frozenset() if asks_for_old_version(context.draft.text) else old_versions(context)
    elsewhere = _asked_for_elsewhere(context, old) if strategy.recalls(context) else {}
    if context.draft.blank or not (own_files or history.with_files or elsewhere):
        return Excerpts(files=old)
    usual = strategy.select(context.with_candidates(matches=()), context.room)
    files = elsewhere or _stored_files(context, usual, strategy.recalls(context))
    considered, files = old.union(files), {id_: f for id_, f in files.items() if id_ not in old}
    room = _room(context, usual, strategy.budgeted) - less
    reading = reading_of(context, _to_summarize(context, files), room)
    notes = quoted_notes(context, context.candidates.file_notes)
    if reading and notes and (tokens := tokens_of(context, notes)) <= room:
        if elsewhere:
            notes = tuple(_from_file(context, next(iter(elsewhere)), note) for note in notes)
        return Excerpts(notes, (), considered, tokens, replace(reading, is_done=True))
    stored = _from_stored(context, files, room) if files else ()
    if not strategy.recalls(context):
        # A file's passage brings what was said of it later, which may be in another chat.
        stored = tuple(quotation for quotation in stored if not quotation.chat)
    stored_tokens = tokens_of(context, stored)
    own = _from_draft(context, room - stored_tokens) if own_files else ()
    return Excerpts(own, stored, considered, stored_tokens + tokens_of(context, own), reading)


def _asked_for_elsewhere(context: ContextInput, old: Set[FileId]) -> dict[FileId, Attachment]:
    """Another chat's file that the draft names, to ask for all of it or for a place in it."""
    history, draft, library = context.history, context.draft, Library(context.history)
    if draft.attachments or not history.project:
        return {}
    files = history.memo("text files", library.text_files)
    named = {id_: file for id_, file in _named(files, draft.text).items() if id_ not in old}
    if not named or any(message_id in history.position for message_id, _ in named):
        return {}
    names = (file.name for file in named.values())
    if not (names_a_place(draft.text) or about_whole_file(draft.text, names)):
        return {}
    latest, _ = list(named)[-1]
    return {id_: file for id_, file in named.items() if id_[0] == latest}


def _from_file(context: ContextInput, id_: FileId, quotation: Quotation) -> Quotation:
    """With the file's chat and message, if that chat is another."""
    chat = Library(context.history).other_chat(PassageId(*id_, 0))
    if not chat:
        return quotation
    source = f"{chat.name} · {quotation.source}"
    return replace(quotation, message_id=id_[0], chat=chat.id, source=source)


def _to_summarize(context: ContextInput, stored: dict[FileId, Attachment]) -> list[Attachment]:
    """The files of which the draft surely asks for a summary."""
    draft = context.draft
    names = (file.name for file in (*draft.attachments, *stored.values()))
    if draft.steps or not asks_for_summary(draft.text, names, attached=bool(draft.attachments)):
        return []
    if draft.attachments:
        return list((_named(_drafted(context), draft.text) or _drafted(context)).values())
    is_sure = stored and (_is_recent(context) or _refers_to(stored, draft.text))
    return list(_meant(context, stored).values()) if is_sure else []


def _stored_files(
    context: ContextInput, usual: Selection, recalls: bool
) -> dict[FileId, Attachment]:
    """Those that stand as a short line, and those of trimmed turns if the strategy recalls."""
    history, files = context.history, {}
    for index in history.with_files:
        message = history.messages[index]
        sent = index >= history.first_message(usual.start) or (message.pinned and usual.pins)
        for number, file in enumerate(message.attachments, 1):
            if file.kind == "text" and (file.as_passages if sent else recalls):
                files[message.id, number] = file
    return files


def _room(context: ContextInput, usual: Selection, budgeted: bool) -> int:
    history, limits = context.history, context.limits
    pins = history.pin_tokens(len(history.live)) if usual.pins else 0
    free = context.room - context.draft_tokens - pins
    turns = history.turn_tokens(0 if budgeted else usual.start)
    room = free - min(turns, int(free * HISTORY_SHARE))
    in_window = free + limits.window - limits.reserve - limits.budget - turns
    return room if budgeted else min(room, in_window)


def _drafted(context: ContextInput) -> dict[FileId, Attachment]:
    return {(DRAFT_ID, number): file for number, file in enumerate(context.draft.passage_files, 1)}


def _from_draft(context: ContextInput, room: int) -> tuple[Quotation, ...]:
    files, text, found = _drafted(context), context.draft.text, context.candidates
    history = found.draft_files or draft_history(list(files.values()), context.history.counter)
    alone = replace(context, history=history).with_candidates(revisions=None)
    names = [file.name for file in files.values()]
    if not (asks_for_summary(text, names, attached=True) or about_whole_file(text, names)):
        if pointed := _pointed(text, files, found.draft_matches):
            return _at_places(alone, pointed, found.draft_matches, room)
        if found.draft_matches:
            return _best(alone, found.draft_matches, room)
    return _overview(alone, _named(files, text) or files, room)


def _from_stored(
    context: ContextInput, files: dict[FileId, Attachment], room: int
) -> tuple[Quotation, ...]:
    history, draft = context.history, context.draft
    named, minor = _named(files, draft.text), int(room * MINOR_SHARE)
    is_recent, is_referred_to = _is_recent(context), _refers_to(files, draft.text)
    if about_whole_file(draft.text, (f.name for f in (*named.values(), *draft.attachments))):
        if draft.attachments or not (meant := _meant(context, files)):
            return ()
        return _overview(context, meant, room if is_recent or is_referred_to else minor)
    matches = [match for match in context.matches if match.passage[:2] in files]
    if (named or not draft.attachments) and (pointed := _pointed(draft.text, files, matches)):
        return _at_places(context, pointed, matches, minor if draft.attachments else room)
    if not matches or matches[0].score < max(MIN_SCORE, context.matches[0].score * BESIDE_BEST):
        return ()
    if not (is_referred_to or any(match.is_sure for match in matches)):
        # Some passage is always the nearest in meaning, whatever the draft is about.
        matches = [match for match in matches[:DOUBTFUL_PASSAGES] if match.words or is_recent]
        if not matches:
            return ()
    # A message that is sent anyway, such as the question before, is no rival.
    recent_from = history.first_message(max(len(history.live) - RECENT_TURNS, 0))
    said = (match for match in context.matches if not match.passage.file)
    older = (
        match for match in said if history.position.get(match.passage.message_id, -1) < recent_from
    )
    outranked = (rival := next(older, None)) is not None and rival.score > matches[0].score
    return _best(context, matches, minor if outranked or draft.attachments else room)


def _is_recent(context: ContextInput) -> bool:
    """Whether files were attached in the last few turns."""
    history = context.history
    ages = (len(history.live) - history.live_before(index) for index in history.with_files[-1:])
    return any(age <= RECENT_TURNS for age in ages)


def _refers_to(files: dict[FileId, Attachment], draft: str) -> bool:
    return bool(_named(files, draft)) or speaks_of_a_file(draft)


def _meant(context: ContextInput, files: dict[FileId, Attachment]) -> dict[FileId, Attachment]:
    """The stored files that the draft names, or else those that were attached last."""
    if named := _named(files, context.draft.text):
        return named
    latest = context.history.ids[context.history.with_files[-1]]
    return {id_: file for id_, file in files.items() if id_[0] == latest}


def _pointed(draft: str, files: dict[FileId, Attachment], matches: Sequence[Match]) -> list[Match]:
    if not (named := _named(files, draft)) and len(files) > MAX_POINTED_FILES:
        files = {match.passage[:2]: files[match.passage[:2]] for match in matches[:1]}
    return pointed_at(draft, named or files)


def _at_places(
    context: ContextInput, pointed: Sequence[Match], matches: Sequence[Match], room: int
) -> tuple[Quotation, ...]:
    """The places that the draft names, and then the passages that its other words surely mean."""
    sure = in_order_of_use(context, [match for match in matches if match.is_sure])
    return filled(context, [*pointed, *sure], room)


def _named(files: dict[FileId, Attachment], draft: str) -> dict[FileId, Attachment]:
    return {id_: file for id_, file in files.items() if is_named(file.name, draft[:1000])}


def _best(context: ContextInput, matches: Sequence[Match], room: int) -> tuple[Quotation, ...]:
    good = [match for match in matches if match.score >= matches[0].score * BESIDE_BEST]
    return filled(context, in_order_of_use(context, good), room)


def _overview(
    context: ContextInput, files: dict[FileId, Attachment], room: int
) -> tuple[Quotation, ...]:
    """The outline, and then the opening of the file, or of a folder's README."""

    def work_out() -> tuple[Quotation, ...]:
        counter, listed = context.history.counter, list(files.values())
        first = next((id_ for id_, f in files.items() if _is_readme(f)), next(iter(files)))
        name = listed[0].name if len(listed) == 1 else f"{len(listed):,} files"
        label = f"[outline of {name}, with line numbers]\n"
        most = int(room * OUTLINE_SHARE) - counter.text(label)
        head: tuple[Quotation, ...] = ()
        if text := outline(listed, most, counter.text):
            sent = counter.escape_control_tokens(label + text)
            quotation = Quotation(
                message_id=first[0],
                file=listed[0].name,
                source=f"outline of {name}",
                text=text,
                sent=sent,
                tokens=counter.text(sent),
                words=(),
                reason=OUTLINE_REASON,
            )
            head = (_from_file(context, first, quotation),)
        count = min(len(Library(context.history).siblings(PassageId(*first, 0))), OPENING_PASSAGES)
        opening = [Match(PassageId(*first, n), 1.0, reason="the opening") for n in range(count)]
        left = room - sum(each.tokens + 1 for each in head)
        return (*head, *filled(context, opening, left))

    # In steps, so that typing seldom works it out again.
    room = room // 32 * 32
    return context.history.memo(("overview", tuple(files), room), work_out) if room > 0 else ()


def _is_readme(file: Attachment) -> bool:
    return file.name.rpartition("/")[2].lower().startswith("readme")
