"""`config.toml` and the environment."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NoReturn

from ctxchat.config.checks import expectation, with_changes
from ctxchat.config.toml import read_toml
from ctxchat.core.delays import Delays
from ctxchat.core.errors import UsageError
from ctxchat.core.paths import Paths
from ctxchat.core.settings import SETTING_NAMES, Settings

_OWN_KEYS = {"host": str, "theme": str, "background": bool, "keys": dict, "presets": dict}
_KINDS = {str: "text in quotes", bool: "true or false", dict: "a table"}


@dataclass(frozen=True)
class Config:
    settings: Settings = field(default_factory=Settings)
    host: str | None = None
    theme: str | None = None
    background: bool = True
    keys: Mapping[str, str] = field(default_factory=dict)
    """An action's name, and its keys with commas between them."""
    presets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    delays: Delays = field(default_factory=Delays)
    """Not a key of the file: a program that drives ctxchat may want shorter ones."""

    def preset(self, name: str) -> Mapping[str, Any]:
        if name.lower() not in self.presets:
            known = ", ".join(self.presets) or "none yet; add [presets.NAME] to config.toml"
            raise UsageError(f"There is no preset named {name!r}. Presets: {known}.")
        return self.presets[name.lower()]


def load_config(paths: Paths) -> Config:
    file = paths.config_file
    config = _Reader(file).config(read_toml(file)) if os.path.lexists(file) else Config()
    return replace(config, host=os.environ.get("OLLAMA_HOST", "").strip() or config.host)


@dataclass(frozen=True)
class _Reader:
    file: Path

    def config(self, raw: Mapping[str, Any]) -> Config:
        table = self._table(raw, "", (*SETTING_NAMES, *_OWN_KEYS))
        own = {key: table.pop(key) for key in _OWN_KEYS if key in table}
        for key, value in own.items():
            self._require(key, value, _OWN_KEYS[key])
        own["keys"] = self._keys(own.get("keys", {}))
        own["presets"] = self._presets(own.get("presets", {}))
        return Config(with_changes(Settings(), self._settings(table, "")), **own)

    def _keys(self, raw: Mapping[str, Any]) -> dict[str, str]:
        keys = {}
        for action, value in raw.items():
            each = value if isinstance(value, list) else [value]
            for key in each:
                self._require(f"keys.{action}", key, str)
            keys[action.lower()] = ",".join(each).lower().replace(" ", "")
        return keys

    def _presets(self, raw: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        presets = {}
        for name, table in raw.items():
            self._require(f"presets.{name}", table, dict)
            within = f"presets.{name}."
            presets[name.lower()] = self._settings(
                self._table(table, within, SETTING_NAMES), within
            )
        return presets

    def _table(self, raw: Mapping[str, Any], within: str, known: tuple[str, ...]) -> dict[str, Any]:
        table = {}
        for written, value in raw.items():
            key = written.lower().replace("-", "_")
            if key not in known:
                close = get_close_matches(key, known, 1)
                hint = f"Did you mean {close[0]}?" if close else f"Keys: {', '.join(known)}."
                self._fail(within + written, f"is not a known key. {hint}")
            if key in table:
                self._fail(within + written, "is set twice. Keep one.")
            table[key] = value
        return table

    def _settings(self, table: dict[str, Any], within: str) -> dict[str, Any]:
        if isinstance(table.get("strategy"), str):
            table["strategy"] = table["strategy"].strip().lower()
        for key, value in table.items():
            if expected := expectation(key, value):
                self._fail(within + key, f"must be {expected}, not {value!r}.")
        return table

    def _require(self, key: str, value: object, kind: type) -> None:
        if not isinstance(value, kind):
            self._fail(key, f"must be {_KINDS[kind]}, not {value!r}.")

    def _fail(self, key: str, cause: str) -> NoReturn:
        raise UsageError(f"{self.file}: {key} {cause}")
