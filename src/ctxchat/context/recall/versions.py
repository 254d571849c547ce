"""Files that were attached again. The latest is the current version.

In one chat, the same name makes the same file. Across a project's chats, nearly all of its
lines must be the same too, since any folder can have a `notes.txt`.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ctxchat.context.input import ContextInput
from ctxchat.context.project import OtherChat
from ctxchat.context.recall.index import DRAFT_ID
from ctxchat.context.recall.library import Library
from ctxchat.core.records import PassageId

SAME_LINES = 0.9

FileId = tuple[int, int]
"""A message's id, and which of its attachments, from 1."""
Versions = dict[FileId, str]
"""The contents of one file, oldest first."""


class _Attached(NamedTuple):
    id: FileId
    chat: OtherChat | None
    content: str


def old_versions(context: ContextInput) -> frozenset[FileId]:
    return frozenset(id_ for versions in _repeated(context) for id_ in list(versions)[:-1])


def version_labels(context: ContextInput) -> dict[FileId, str]:
    """The words that tell apart files of one name whose contents differ."""
    labels: dict[FileId, str] = {}
    for versions in _repeated(context):
        *old, _ = reversed(dict.fromkeys(reversed(versions.values())))
        names = {text: f"old version {n}" for n, text in enumerate(old, 1)}
        if old:
            labels |= {id_: names.get(text, "current version") for id_, text in versions.items()}
    return labels


def _repeated(context: ContextInput) -> Iterator[Versions]:
    stored = context.history.memo("files by name", _by_name, Library(context.history))
    drafted = {
        file.name: [_Attached((DRAFT_ID, number), None, file.content)]
        for number, file in enumerate(context.draft.attachments, 1)
    }
    for name, namesakes in stored.items():
        if len(namesakes := namesakes + drafted.get(name, [])) > 1:
            yield from (versions for versions in _files_among(namesakes) if len(versions) > 1)


def _files_among(namesakes: Sequence[_Attached]) -> Iterator[Versions]:
    files: list[list[_Attached]] = []
    for new in namesakes:
        for versions in reversed(files):
            if any(old.chat is new.chat for old in versions) or _alike(
                versions[-1].content, new.content
            ):
                versions.append(new)
                break
        else:
            files.append([new])
    return ({each.id: each.content for each in versions} for versions in files)


@lru_cache(maxsize=1024)
def _alike(old: str, new: str) -> bool:
    """Whether nearly all of the old text's lines are still there. A template shares many."""
    lines = set(filter(str.strip, old.splitlines()))
    return len(lines.intersection(new.splitlines())) >= SAME_LINES * len(lines)


def _by_name(library: Library) -> dict[str, list[_Attached]]:
    files: dict[str, list[_Attached]] = {}
    for id_, file in library.text_files().items():
        if id_[0] != DRAFT_ID:
            chat = library.other_chat(PassageId(*id_, 0))
            files.setdefault(file.name, []).append(_Attached(id_, chat, file.content))
    return files
