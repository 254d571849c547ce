"""A chat with all that belongs to it, as plain data that refers to no database."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ctxchat.core.records import Attachment, Call, Chat, Message, Summary


@dataclass(frozen=True, slots=True)
class ArchivedSummary:
    """A summary, with when it was written and whether it is still used."""

    summary: Summary
    created: float = 0.0
    retired: bool = False


@dataclass(frozen=True, slots=True)
class ArchivedCall:
    """A call, with the place of its request body."""

    call: Call
    link: int
    """The last link of its body. `store.calls` explains pieces and links."""


@dataclass(frozen=True, slots=True)
class Archive:
    """A chat to export, import or fork. Each list is numbered from 1, parents first."""

    chat: Chat
    messages: tuple[Message, ...] = ()
    notes: tuple[str, ...] = ()
    summaries: tuple[ArchivedSummary, ...] = ()
    calls: tuple[ArchivedCall, ...] = ()
    pieces: tuple[str, ...] = ()
    """The parts of the request bodies, each once."""
    links: tuple[tuple[int, int], ...] = ()
    """The number of a piece, and of the link before it. A body starts after link 0."""
    draft_attachments: tuple[Attachment, ...] = ()
    """The files of the unsent draft, whose text is in `chat`."""

    def branch(self, last_id: int | None) -> list[Message]:
        found = []
        while last_id is not None:
            found.append(self.messages[last_id - 1])
            last_id = found[-1].parent_id
        return found[::-1]


def renumbered(archive: Archive) -> Archive:
    """Number messages, calls and summaries from 1, dropping references to any that are absent."""
    ids: dict[int | None, int] = {m.id: n for n, m in enumerate(archive.messages, 1)}
    calls: dict[int | None, int] = {
        archived.call.id: n for n, archived in enumerate(archive.calls, 1)
    }
    summaries: list[ArchivedSummary] = []
    for archived in archive.summaries:
        if archived.summary.last_id in ids:
            summary = replace(
                archived.summary,
                id=len(summaries) + 1,
                last_id=ids[archived.summary.last_id],
                without=tuple(ids[each] for each in archived.summary.without if each in ids),
            )
            summaries.append(replace(archived, summary=summary))
    return replace(
        archive,
        chat=replace(archive.chat, head_id=ids.get(archive.chat.head_id)),
        messages=tuple(
            replace(m, id=ids[m.id], parent_id=ids.get(m.parent_id), call_id=calls.get(m.call_id))
            for m in archive.messages
        ),
        summaries=tuple(summaries),
        calls=tuple(replace(k, call=replace(k.call, id=calls[k.call.id])) for k in archive.calls),
    )


def only_branch(archive: Archive, last_id: int) -> Archive:
    """The branch that ends at a message, with its own summaries and calls and no other text."""
    branch = archive.branch(last_id)
    part = replace(archive, chat=replace(archive.chat, head_id=last_id), messages=tuple(branch))
    return renumbered(_with_calls(part, _calls_of(archive, branch)))


def _calls_of(archive: Archive, branch: Sequence[Message]) -> list[ArchivedCall]:
    """The calls that wrote the branch's replies and its summaries."""
    ids, replies = {m.id for m in branch}, {m.call_id for m in branch}

    def wanted(call: Call) -> bool:
        if call.kind != "summary":
            return call.id in replies
        # Nothing ties a summary to its calls but that it is the first one stored after them.
        later = (
            archived.summary for archived in archive.summaries if archived.created >= call.created
        )
        return (summary := next(later, None)) is not None and summary.last_id in ids

    return [archived for archived in archive.calls if wanted(archived.call)]


def _with_calls(archive: Archive, calls: Sequence[ArchivedCall]) -> Archive:
    """Keep only these calls, and only the links and pieces that their bodies need."""
    needed: set[int] = set()
    for archived in calls:
        link = archived.link
        while link and link not in needed:
            needed.add(link)
            link = archive.links[link - 1][1]
    links = [archive.links[link - 1] for link in sorted(needed)]
    pieces = sorted({piece for piece, _ in links})
    piece_at, link_at = numbering(pieces), numbering(sorted(needed))
    return replace(
        archive,
        calls=tuple(replace(archived, link=link_at[archived.link]) for archived in calls),
        pieces=tuple(archive.pieces[piece - 1] for piece in pieces),
        links=tuple((piece_at[piece], link_at[previous]) for piece, previous in links),
    )


def numbering(ids: Iterable[int]) -> dict[int, int]:
    """The number of each id, counting from 1. Zero stays zero."""
    return {old: new for new, old in enumerate([0, *ids])}
