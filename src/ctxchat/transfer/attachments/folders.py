"""Finding the files of a folder, or those that match a glob, as git would list them."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

Rules = tuple[tuple[Path, GitIgnoreSpec], ...]
"""Each `.gitignore` in force, with its folder, the innermost first."""


class Entry(NamedTuple):
    path: Path
    left_out: str = ""
    """Why, if it is. A folder that is left out is one entry."""


def walk(root: Path, glob: Sequence[str], proceed: Callable[[], bool]) -> Iterator[Entry]:
    """The files under `root` by name, and with the parts of a `glob` only those that match.

    `proceed` is asked before each file or folder is looked at.
    """
    pending, real_root = [(root, _inherited_rules(root))], root.resolve()
    while pending:
        folder, rules = pending.pop()
        try:
            paths = sorted(folder.iterdir())
        except OSError:
            yield Entry(folder, "unreadable")
            continue
        rules, folders = _own_rules(folder) + rules, []
        for path in paths:
            if not proceed():
                return
            is_folder = os.path.isdir(path)  # noqa: PTH112 (Path's own raises without permission)
            if glob and not _matches(glob, path.relative_to(root).parts, is_folder):
                continue
            if reason := _reason_to_skip(path, is_folder, rules, real_root):
                yield Entry(path, reason)
            elif not glob and path.name.startswith("."):  # Such as `.env`, which holds secrets.
                yield Entry(path, "hidden")
            elif is_folder:
                folders.append((path, rules))
            else:
                yield Entry(path)
        pending += reversed(folders)


def _reason_to_skip(path: Path, is_folder: bool, rules: Rules, real_root: Path) -> str:
    if path.name == ".git":
        return "git's own data"
    if _ignored(path, is_folder, rules):
        return "in .gitignore"
    if os.path.islink(path):  # noqa: PTH114
        if not Path(os.path.realpath(path)).is_relative_to(real_root):
            return "a link that leads outside"
        if is_folder:
            return "a link to a folder"
    return ""


def _ignored(path: Path, is_folder: bool, rules: Rules) -> bool:
    for folder, spec in rules:
        verdict = spec.check_file(path.relative_to(folder).as_posix() + "/" * is_folder).include
        if verdict is not None:
            return verdict
    return False


def _own_rules(folder: Path) -> Rules:
    file = folder / ".gitignore"
    if not os.path.isfile(file):  # noqa: PTH113
        return ()
    lines = file.read_text("utf-8-sig", "surrogateescape").splitlines()
    return ((folder, GitIgnoreSpec.from_lines(filter(_is_pattern, lines))),)


def _is_pattern(line: str) -> bool:
    """Git passes over a malformed line, where the library raises."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _inherited_rules(root: Path) -> Rules:
    """Those of the folders above, in the same repository, unless they ignore `root` itself."""
    rules: Rules = ()
    for depth, folder in enumerate([root, *root.parents]):
        if os.path.lexists(folder / ".git"):
            rules = tuple(rule for above in root.parents[:depth] for rule in _own_rules(above))
            break
    return () if _ignored(root, True, rules) else rules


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
