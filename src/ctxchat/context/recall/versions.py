"""Files that were attached again under the same name. The latest is the current version."""

from collections.abc import Iterator

from ctxchat.context.input import ContextInput
from ctxchat.context.recall.index import DRAFT_ID
from ctxchat.context.recall.library import Library

FileId = tuple[int, int]
"""A message's id, and which of its attachments, from 1."""
Versions = dict[FileId, str]
"""The contents of one name's files, oldest first."""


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
        file.name: {(DRAFT_ID, number): file.content}
        for number, file in enumerate(context.draft.attachments, 1)
    }
    for name, versions in stored.items():
        if len(versions := versions | drafted.get(name, {})) > 1:
            yield versions


def _by_name(library: Library) -> dict[str, Versions]:
    files: dict[str, Versions] = {}
    held = (
        m for m in library.messages if m.attachments and m.id != DRAFT_ID and library.holds(m.id)
    )
    for message in sorted(held, key=lambda message: message.id):
        for number, file in enumerate(message.attachments, 1):
            if file.kind == "text":
                files.setdefault(file.name, {})[message.id, number] = file.content
    return files
