"""A setting whose value is JSON, written in place or in a file, and kept as JSON text."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ctxchat.config.toml import read_text
from ctxchat.core.errors import SettingError, UsageError


@dataclass(frozen=True)
class JsonSetting:
    """Reads and writes the JSON of one setting, and words its errors."""

    name: str
    needs: str
    """What the JSON must be, as in "a JSON schema"."""
    allowed: str
    """The values allowed, in words, for the error when a file cannot be read."""
    advice: str = ""

    def parsed(self, text: str, source: str) -> Any:
        try:
            return json.loads(text)
        except RecursionError:
            raise self.unusable(source, "is nested too deeply to be read") from None
        except ValueError as error:
            raise self.unusable(source, f"is not valid JSON: {error}") from None

    def from_file(self, name: str, folder: Path) -> tuple[Any, str]:
        """The file's value, and its path."""
        # Path's own `expanduser` raises for an unknown user.
        path = folder / os.path.expanduser(name.strip("\"'"))  # noqa: PTH111
        try:
            content = read_text(path)
        except UsageError as error:
            fault = f"must be {self.allowed}. {error.problem}"
            raise SettingError(self.name, fault, error.advice) from None
        return self.parsed(content, str(path)), str(path)

    def serialized(self, value: Any, source: str) -> str:
        try:
            return json.dumps(value, ensure_ascii=False, allow_nan=False).encode().decode()
        except (TypeError, ValueError, RecursionError):
            raise self.unusable(source, "has a value that JSON cannot hold") from None

    def unusable(self, source: str, fault: str, advice: str = "") -> SettingError:
        """The error for a value that this setting cannot use."""
        fault = f"needs {self.needs}, but {source} {fault}."
        return SettingError(self.name, fault, advice or self.advice)
