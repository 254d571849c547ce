"""A chat's settings, with the panel following each change."""

import json
from collections.abc import Callable
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid
from textual.widgets import Label

from ctxchat.config.checks import with_changes
from ctxchat.config.reply_format import format_label
from ctxchat.config.tools import tools_label
from ctxchat.core.display import one_line
from ctxchat.core.errors import SettingError
from ctxchat.core.model import ModelInfo, limits_for
from ctxchat.core.settings import Settings
from ctxchat.ui.dialogs.dialog import Dialog
from ctxchat.ui.layout import SIDE_BY_SIDE_COLUMNS
from ctxchat.ui.widgets.fields import Field, TextBox

FIELDS = {
    "num_ctx": "context limit",
    "budget": "budget",
    "max_reply": "reply limit",
    "last": "last messages",
    "temperature": "temperature",
    "seed": "seed",
    "keep_alive": "keep alive",
    "think_level": "think level",
}
_UNSET = {
    "seed": "random",
    "max_reply": "none",
    "last": "any",
    "temperature": "model's",
    "keep_alive": "server's",
    "think_level": "none",
}
"""What an empty field means."""
_WHOLE_NUMBERS = ("num_ctx", "budget", "max_reply", "last", "seed")


def typed_value(name: str, text: str) -> Any:
    """A setting's value from what was typed. What does not parse is left for the check to name."""
    text = text.strip()
    if not text:
        return None
    if name in ("think", "recall"):
        return {"on": True, "true": True, "off": False, "false": False}.get(text.lower(), text)
    if name == "think_level":
        return text.lower()
    try:
        if name == "temperature":
            return float(text)
        return int(text.replace(",", "")) if name in _WHOLE_NUMBERS else text
    except ValueError:
        return text


def shown_value(name: str, value: Any) -> str:
    """A setting's value on one line."""
    if name == "recall":
        return "on" if value else "off"
    if name == "options":
        pairs = (f"{key}={json.dumps(each, ensure_ascii=False)}" for key, each in value.items())
        return one_line(" ".join(pairs), 200)
    if name == "tools" and value:
        return one_line(tools_label(value), 200)
    return format_label(value) if name == "format" and value else str(value)


class SettingsDialog(Dialog[dict[str, Any]]):
    """Closes with the changes. `preview` is given the settings as they would be, on each edit."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "save", priority=True)]

    def __init__(
        self,
        settings: Settings,
        defaults: Settings,
        model: ModelInfo,
        preview: Callable[[Settings], None],
    ) -> None:
        super().__init__("Settings", "Tab moves · Ctrl+S saves · Esc closes")
        self._settings, self._defaults, self._model = settings, defaults, model
        self._preview = preview
        self.HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (SIDE_BY_SIDE_COLUMNS, "wide")]

    def body(self) -> ComposeResult:
        settings = self._settings
        own = "the model's own" if self._model.system else "none"
        yield Label("system prompt")
        yield TextBox(settings.system or "", placeholder=own)
        with Grid():
            for name, label in FIELDS.items():
                value = getattr(settings, name)
                yield Label(label)
                yield Field("" if value is None else str(value), id=name)
        for name in ("format", "tools", "options"):
            if value := getattr(settings, name):
                yield Label(f"{name:14}{shown_value(name, value)}", markup=False, classes="set")

    def on_mount(self) -> None:
        box = self.query_one(TextBox)
        box.move_cursor(box.document.end)
        self._check()

    def on_input_changed(self) -> None:
        self._check()

    def on_text_area_changed(self) -> None:
        self._check()

    def on_input_submitted(self) -> None:
        self.action_save()

    def action_save(self) -> None:
        if (changes := self._check()) is not None:
            self.close(changes)

    def _check(self) -> dict[str, Any] | None:
        """Check and preview what is typed. Returns the changes, or `None` if one is invalid."""
        values = {
            name: typed_value(name, self.query_one(f"#{name}", Field).value) for name in FIELDS
        }
        system = self.query_one(TextBox).value
        if system != (self._settings.system or ""):
            # Emptied, it must also beat a system prompt from the config.
            values["system"] = system if system.strip() else "" if self._defaults.system else None
        changes = {k: v for k, v in values.items() if v != getattr(self._settings, k)}
        in_force = {k: getattr(self._defaults, k) if v is None else v for k, v in changes.items()}
        try:
            settings = with_changes(self._settings, in_force)
        except SettingError as error:
            self.show_error(f"{FIELDS.get(error.name, error.name)} {error.fault}")
            return None
        limits = limits_for(settings, self._model)
        for name, unset in {**_UNSET, "budget": limits.budget, "num_ctx": limits.window}.items():
            default = getattr(self._defaults, name)
            self.query_one(f"#{name}", Field).placeholder = str(
                unset if default is None else default
            )
        clamped = settings.num_ctx not in (None, limits.window)
        self.show_error(f"The context limit will be {limits.window:,}." if clamped else "")
        self._preview(settings)
        return changes
