"""Finding the files of a folder, or those that match a glob, as git would list them."""

import os
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from ctxchat.transfer.attachments.ignore_rules import IgnoreRules
from ctxchat.transfer.attachments.secrets import LIKELY_SECRET, has_secret_name


class Entry(NamedTuple):
    """A file that was found, or a file or folder that is left out."""

    path: Path
    left_out: str = ""
    """The reason, if it is left out."""


def walk(root: Path, glob: Sequence[str], proceed: Callable[[], bool]) -> Iterator[Entry]:
    """The files under `root` by name, and with the parts of a `glob` only those that match.

    `proceed` is asked before each file or folder is looked at.
    """
    pending, checks = [root], _Checks(root)
    while pending:
        folder = pending.pop()
        try:
            paths = sorted(folder.iterdir())
        except OSError:
            yield Entry(folder, "unreadable")
            continue
        folders = []
        for path in paths:
            if not proceed():
                return
            is_folder = os.path.isdir(path)  # noqa: PTH112 (Path's own raises without permission)
            if glob and not _matches(glob, path.relative_to(root).parts, is_folder):
                continue
            if reason := checks.reason_to_skip(path, is_folder, allow_hidden=bool(glob)):
                yield Entry(path, reason)
            elif is_folder:
                folders.append(path)
            else:
                yield Entry(path)
        pending += reversed(folders)


class _Checks:
    """Decides what to leave out of one attached folder."""

    def __init__(self, root: Path) -> None:
        self._root, self._real_root = root, root.resolve()
        # A folder that is named through a link is under the rules of both places.
        self._rules = {place: IgnoreRules(place) for place in (root, self._real_root)}

    def reason_to_skip(self, path: Path, is_folder: bool, *, allow_hidden: bool) -> str:
        reason = self._reason_by_name(path.relative_to(self._root), is_folder, allow_hidden)
        if reason or not os.path.islink(path):  # noqa: PTH114
            return reason
        target = Path(os.path.realpath(path))
        if not target.is_relative_to(self._real_root):
            return "a link that leads outside"
        if is_folder:
            return "a link to a folder"
        target = target.relative_to(self._real_root)
        for step in [*reversed(target.parents[:-1]), target]:
            if reason := self._reason_by_name(step, step != target, allow_hidden=False):
                return f"a link to a file that is left out: {reason}"
        return ""

    def _reason_by_name(self, relative: Path, is_folder: bool, allow_hidden: bool) -> str:
        if relative.name == ".git":
            return "git's own data"
        if any(rules.ignores(root / relative, is_folder) for root, rules in self._rules.items()):
            return "in .gitignore"
        if relative.name.startswith(".") and not allow_hidden:
            return "hidden"
        if not is_folder and has_secret_name(relative.name):
            return LIKELY_SECRET
        return ""


def _matches(glob: Sequence[str], parts: Sequence[str], is_folder: bool) -> bool:
    """Whether a file matches, or a folder may hold one that does. As in a shell, `*` and `**`
    match no hidden name."""
    if not parts:
        return bool(glob) == is_folder
    if not glob:
        return False
    visible = not parts[0].startswith(".")
    if glob[0] == "**":
        ends_here = len(glob) == len(parts) == 1
        deeper = visible and (ends_here or _matches(glob, parts[1:], is_folder))
        return deeper or _matches(glob[1:], parts, is_folder)
    named = (visible or glob[0].startswith(".")) and fnmatch(parts[0], glob[0])
    return named and _matches(glob[1:], parts[1:], is_folder)
