"""`config.toml` and the environment."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from ctxchat.config.checks import checked, missing_strategy, settings_schema
from ctxchat.config.mcp import servers_in
from ctxchat.config.schema import QuotedText, Table, as_list, check, read_table
from ctxchat.config.toml import faults_in, read_toml
from ctxchat.core.delays import Delays
from ctxchat.core.errors import SettingError, UsageError
from ctxchat.core.mcp_server import McpServer
from ctxchat.core.paths import Paths
from ctxchat.core.settings import SETTING_NAMES, Settings

BACKENDS = ("ollama", "openai")

_OTHER_KEYS = {
    "host": QuotedText,
    "backend": Literal[BACKENDS],
    "theme": QuotedText,
    "background": bool,
    "kitty_keyboard": bool,
    "keys": Table,
    "presets": Table,
    "mcp": Table,
}


@dataclass(frozen=True)
class Config:
    """The contents of `config.toml`, checked."""

    settings: Settings = field(default_factory=Settings)
    host: str | None = field(default=None, repr=False)
    """The server's URL, which may hold a password."""
    backend: str | None = None
    """The kind of server. With `None`, the host is asked."""
    theme: str | None = None
    background: bool = True
    keys: Mapping[str, str] = field(default_factory=dict)
    """An action's name, and its keys with commas between them."""
    presets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    mcp: tuple[McpServer, ...] = ()
    allow: tuple[str, ...] = ()
    """Not a key of the file: the tools that `--allow` lets run without asking."""
    warnings: tuple[str, ...] = ()
    """Notices about entries of the file that were ignored."""
    kitty_keyboard: bool | None = None
    """Whether to use the kitty keyboard protocol. With `None`, it depends on the terminal."""
    delays: Delays = field(default_factory=Delays)
    """Not a key of the file: a program that drives ctxchat may want shorter ones."""

    def preset(self, name: str) -> Mapping[str, Any]:
        if name.lower() not in self.presets:
            known = ", ".join(self.presets) or "none yet; add [presets.NAME] to config.toml"
            raise UsageError(f"There is no preset named {name!r}. Presets: {known}.")
        return self.presets[name.lower()]


def read_config_file(paths: Paths) -> Config:
    """The config as the file has it, or the defaults if there is no file."""
    file = paths.config_file
    with faults_in(file):
        return _config(read_toml(file), file.parent) if os.path.lexists(file) else Config()


def load_config(paths: Paths) -> Config:
    """The config, with the host from the environment if that names one."""
    config = read_config_file(paths)
    return replace(config, host=os.environ.get("OLLAMA_HOST", "").strip() or config.host)


def _config(raw: Mapping[str, Any], folder: Path) -> Config:
    warnings: list[str] = []

    def installed(table: Mapping[str, Any], source: str) -> dict[str, Any]:
        """The table, without a strategy whose plugin is gone."""
        kept = {}
        for key, value in table.items():
            if key.strip().lower() == "strategy" and (notice := missing_strategy(value, source)):
                warnings.append(notice)
            else:
                kept[key] = value
        return kept

    table = read_table(installed(raw, "The config"), {**settings_schema(), **_OTHER_KEYS})
    settings = checked({name: table.pop(name) for name in SETTING_NAMES if name in table}, folder)
    keys, presets = {}, {}
    for action, value in table.pop("keys", {}).items():
        for key in as_list(value):
            check(f"keys.{action}", QuotedText, key)
        keys[action.lower()] = ",".join(as_list(value)).lower().replace(" ", "")
    for name, preset in table.pop("presets", {}).items():
        check(f"presets.{name}", Table, preset)
        preset = installed(preset, f"The preset {name}")
        values = read_table(preset, settings_schema(), f"presets.{name}.")
        try:
            presets[name.lower()] = checked(values, folder)
        except SettingError as error:
            raise SettingError(f"presets.{name}: {error.name}", error.fault, error.advice) from None
    table["mcp"] = servers_in(table.get("mcp", {}), "mcp", folder)
    return Config(
        Settings(**settings), keys=keys, presets=presets, warnings=tuple(warnings), **table
    )
