"""How much of each file a request holds, where it does not hold it whole."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ctxchat.context.input import OUTLINE_REASON, ContextInput, Quotation, Selection
from ctxchat.context.recall.index import DRAFT_ID
from ctxchat.context.recall.library import Library
from ctxchat.core.display import counted
from ctxchat.core.records import PassageId


@dataclass(frozen=True)
class Coverage:
    name: str
    turn: int | None
    """`None` for a file of the draft or of another chat."""
    characters: int
    sent_characters: int
    passages: tuple[str, ...]
    """Each one's file and lines."""
    outline: bool


def coverage(context: ContextInput, selection: Selection) -> list[Coverage]:
    """For each file that stands as a short line in the request, or that is quoted."""
    history, quoted = context.history, defaultdict[tuple[int, str], list[Quotation]](list)
    for each in (*selection.recalled, *selection.excerpts):
        quoted[each.message_id, each.file].append(each)
    owners: list[tuple[int, int | None, bool]] = []
    attachments = {DRAFT_ID: context.draft.attachments}
    for index in history.with_files:
        message = history.messages[index]
        sent = index >= history.first_message(selection.start) or (
            message.pinned and selection.pins
        )
        owners.append((message.id, history.turn_at(index).number, sent))
        attachments[message.id] = message.attachments
    library = Library(history)
    for id_ in dict.fromkeys(each.message_id for each in selection.recalled if each.chat):
        owners.append((id_, None, False))
        attachments[id_] = library.message(PassageId(id_, 0, 0)).attachments
    found = []
    for id_, turn, sent in (*owners, (DRAFT_ID, None, True)):
        for file in attachments[id_]:
            parts = quoted[id_, file.name]
            if parts or (sent and file.as_passages):
                passages = [part for part in parts if part.reason != OUTLINE_REASON]
                size = len(file.content)
                shown = min(sum(len(part.text) for part in passages), size)
                sources = tuple(part.source for part in passages)
                found.append(Coverage(file.name, turn, size, shown, sources, parts != passages))
    return found


def described(files: Sequence[Coverage]) -> str:
    """As in "4% of notes.md is sent, in 12 passages"."""
    if not files:
        return ""
    name = files[0].name if len(files) == 1 else counted(len(files), "file")
    passages, outlined = sum(len(f.passages) for f in files), any(f.outline for f in files)
    if not passages:
        return f"only an outline of {name} is sent" if outlined else f"none of {name} is sent"
    share = sum(f.sent_characters for f in files) / sum(f.characters for f in files)
    amount = "under 1%" if share < 0.01 else f"{share:.0%}"
    also = ", with an outline" if outlined else ""
    return f"{amount} of {name} is sent, in {counted(passages, 'passage')}{also}"
