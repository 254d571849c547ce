"""Themes: TOML files, ours and the user's."""

import json
import tomllib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from textual.color import Color, ColorParseError
from textual.theme import Theme

from ctxchat.chat.workspace import Workspace
from ctxchat.config.schema import read_table
from ctxchat.config.toml import faults_in, read_toml
from ctxchat.core.errors import CtxchatError, SettingError, UsageError
from ctxchat.core.log import tolerated

DEFAULT = "dark"
COLOURS = (
    *("background", "surface", "line", "foreground", "muted"),
    *("primary", "secondary", "accent", "success", "warning", "error"),
)


@dataclass
class Themes:
    usable: dict[str, Theme] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)
    """For each theme that cannot be used, the error in its file."""

    def get(self, name: str) -> Theme:
        key = name.strip().lower()
        if key in self.broken:
            raise UsageError(self.broken[key])
        if key not in self.usable:
            raise UsageError(f"There is no theme named {name!r}. Themes: {', '.join(self.usable)}.")
        return self.usable[key]


def built_in_folder() -> Path:
    package = Path(__file__).parents[1]
    return package / "themes" if (package / "themes").is_dir() else package.parents[1] / "themes"


def load_themes(own_folder: Path) -> Themes:
    """A user's theme may leave colours out. It then takes them from `dark` or `light`."""
    built_in = _files(built_in_folder())
    tables = {file.stem: tomllib.loads(file.read_text("utf-8")) for file in built_in}
    themes = Themes({name: _theme(name, table) for name, table in tables.items()})
    for file in _files(own_folder):
        name = file.stem.lower()
        try:
            table = _read_theme(file)
            base = tables["dark" if table.get("dark", True) else "light"]
            themes.usable[name] = _theme(name, base | table)
        except CtxchatError as error:
            themes.broken[name] = str(error)
    return themes


async def chosen_theme(workspace: Workspace) -> str:
    """The theme last picked in the app, unless `config.toml` has named another since."""
    pair = tuple[str | None, str | None]
    picked, configured = await workspace.store.json_memo("theme", (None, None), pair)
    own = workspace.config.theme
    return (picked if configured == own else None) or own or DEFAULT


async def remember_theme(workspace: Workspace, name: str) -> None:
    await workspace.store.set_memo("theme", json.dumps([name, workspace.config.theme]))


def _files(folder: Path) -> list[Path]:
    with tolerated("listing themes", OSError), suppress(FileNotFoundError):
        return sorted(file for file in folder.iterdir() if file.suffix.lower() == ".toml")
    return []


def _read_theme(file: Path) -> dict[str, Any]:
    with faults_in(file):
        table = read_table(read_toml(file), {"dark": bool, **dict.fromkeys(COLOURS, Any)})
        colours = {key: _hex_colour(key, value) for key, value in table.items() if key in COLOURS}
    if not table:
        raise UsageError(f'{file} is empty. Give it colours, such as primary = "#7fb0ff".')
    return table | colours


def _hex_colour(key: str, value: object) -> str:
    try:
        return Color.parse(str(value).strip().lower()).hex6
    except (ColorParseError, ValueError):
        raise SettingError(key, f'must be a colour such as "#7fb0ff", not {value!r}.') from None


def _theme(name: str, table: dict[str, Any]) -> Theme:
    own = {key: table[key] for key in COLOURS if key not in ("line", "muted")}
    line, muted = table["line"], table["muted"]
    variables = {
        "line": line,
        "muted": muted,
        "text-muted": muted,
        "scrollbar": line,
        "scrollbar-hover": muted,
        "scrollbar-active": muted,
        "input-cursor-background": table["primary"],
        "input-cursor-foreground": table["background"],
    }
    return Theme(name, **own, panel=table["surface"], dark=table["dark"], variables=variables)
