"""Git's ignore rules, as they apply to the files of an attached folder."""

import os
import re
from pathlib import Path

from pathspec import GitIgnoreSpec

Rules = tuple[tuple[Path, GitIgnoreSpec], ...]
"""Each ignore file in force, with the folder that it applies to, the innermost first."""


class IgnoreRules:
    """The rules for paths under `root`. One that ignores `root` itself is dropped, since the user
    asked for that folder."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._by_folder: dict[Path, Rules] = {}

    def ignores(self, path: Path, is_folder: bool) -> bool:
        for folder, spec in self._rules_in(path.parent):
            verdict = spec.check_file(_relative(path, folder, is_folder)).include
            if verdict is not None:
                return verdict
        return False

    def _rules_in(self, folder: Path) -> Rules:
        """The rules of a folder and of its parents, up to the top of its repository, if any."""
        if folder not in self._by_folder:
            rules = self._read(folder / ".gitignore", folder)
            if os.path.lexists(folder / ".git"):
                rules += self._read(_git_folder(folder) / "info/exclude", folder)
            elif folder != folder.parent:
                rules += self._rules_in(folder.parent)
            self._by_folder[folder] = rules
        return self._by_folder[folder]

    def _read(self, file: Path, folder: Path) -> Rules:
        lines = [line for line in _lines(file) if _is_pattern(line)]
        if folder in self._root.parents:
            root = _relative(self._root, folder, is_folder=True)
            lines = [line for line in lines if not _compile([line]).match_file(root)]
        return ((folder, _compile(lines)),) if lines else ()


def _compile(lines: list[str]) -> GitIgnoreSpec:
    # RE2 takes linear time. Python's own engine takes for ever on a pattern like `*a*a*a*a*a*b`.
    return GitIgnoreSpec.from_lines(lines, backend="re2")


def _relative(path: Path, folder: Path, is_folder: bool) -> str:
    name = os.fsencode(path.relative_to(folder).as_posix()).decode(errors="replace")
    return f"{name}/" if is_folder else name


def _lines(file: Path) -> list[str]:
    if not os.path.isfile(file):  # noqa: PTH113 (Path's own raises without permission)
        return []
    return file.read_text("utf-8-sig", "replace").splitlines()


def _is_pattern(line: str) -> bool:
    """Whether a line is a valid pattern. Git skips a malformed one, where the library raises."""
    try:
        spec = GitIgnoreSpec.from_lines([line], backend="simple")
    except (ValueError, re.error):
        return False
    return any(pattern.include is not None for pattern in spec.patterns)


def _git_folder(top: Path) -> Path:
    """A repository's own data. In a worktree or a submodule, `.git` is a file that points to it."""
    folder = top / ".git"
    if pointer := _lines(folder):
        folder = top / pointer[0].removeprefix("gitdir: ")
    if shared := _lines(folder / "commondir"):
        folder /= shared[0]
    return folder
