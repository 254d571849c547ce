"""Reading a scenario from a TOML or text file."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NoReturn

from ctxchat.compare.scenario import Scenario, ScenarioTurn, every_strategy, strategy_list
from ctxchat.config.checks import expectation
from ctxchat.config.toml import read_toml
from ctxchat.core.decoding import decode_text
from ctxchat.core.display import byte_size, one_line
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.limits import MAX_DRAFT_BYTES
from ctxchat.core.records import Draft
from ctxchat.core.settings import SETTING_NAMES

_KEYS = ("turns", "about", "strategies", "notes", *SETTING_NAMES)
_TURN_KEYS = ("say", "expect", "reply", "pin")
_ALIASES = {"turn": "turns", "text": "say", "user": "say", "content": "say", "facts": "expect"}
_TOML = re.compile(r"^\s*(\[\[\s*turns?\s*\]\]|turns\s*=\s*\[)", re.IGNORECASE | re.MULTILINE)
_EXPECT = re.compile(r"expect\s*[:：](.*)", re.IGNORECASE)


def read_scenario(path: Path) -> Scenario:
    text = re.sub("\r\n?", "\n", _read(path))
    if path.suffix.lower() == ".toml" or _TOML.search(text):
        if not path.is_file():
            raise UsageError(f"TOML cannot be read from a pipe. Save {path} as a file first.")
        scenario = _Toml(path).scenario(read_toml(path))
    elif path.suffix.lower() in (".json", ".jsonl") or _is_json(text):
        raise UsageError(
            f"{path} is JSON, and a scenario is TOML or a turn on each line. "
            "If it holds a chat, bring it in with `ctxchat import`, then compare that chat."
        )
    else:
        scenario = Scenario(_name(path), _lines(path, text))
    if not scenario.turns:
        raise UsageError(f"{path} has no turns. Put one on each line, or use TOML's [[turns]].")
    return scenario


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_DRAFT_BYTES + 1)
        if len(data) > MAX_DRAFT_BYTES:
            raise UsageError(f"{path} is over {byte_size(MAX_DRAFT_BYTES)}. Use a part of it.")
        return decode_text(data, str(path))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}.") from error
    except CtxchatError as error:
        raise UsageError(str(error)) from error


def _name(path: Path) -> str:
    return one_line(path.stem)


def _is_json(text: str) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(text), list | dict)
    return False


def _lines(path: Path, text: str) -> tuple[ScenarioTurn, ...]:
    turns: list[ScenarioTurn] = []
    # DOS tools end a file with Ctrl+Z, and joined files carry a byte order mark each.
    for number, raw in enumerate(text.rstrip("\x1a").split("\n"), 1):
        line = raw.lstrip("\ufeff").strip()
        if not (expect := _EXPECT.fullmatch(line)):
            turns += [ScenarioTurn(Draft(line))] if line else []
            continue
        facts = [fact.strip() for fact in re.split("[;；]", expect[1]) if fact.strip()]
        if not (turns and facts):
            raise UsageError(
                f"{path}, line {number}: `expect:` goes below a turn and lists its facts, "
                "as in `expect: 2.31; 30 seconds`."
            )
        turns[-1] = ScenarioTurn(turns[-1].draft, tuple(dict.fromkeys([*turns[-1].expect, *facts])))
    return tuple(turns)


@dataclass(frozen=True)
class _Toml:
    path: Path

    def scenario(self, raw: Mapping[str, Any]) -> Scenario:
        table = self._table(raw, "", _KEYS)
        turns = table.pop("turns", [])
        if not isinstance(turns, list):
            self._fail("turns", "must be a list. Write each as [[turns]], with two brackets.")
        about = self._text("about", about) if (about := table.pop("about", "")) else ""
        notes = self._texts("notes", table.pop("notes", []))
        alone = table.pop("strategy", list(every_strategy()))
        try:
            strategies = strategy_list(self._texts("strategies", table.pop("strategies", alone)))
        except UsageError as error:
            raise UsageError(f"{self.path}: {str(error).removeprefix(f'{self.path}: ')}") from None
        for key, value in table.items():
            if expected := expectation(key, value):
                self._fail(key, f"must be {expected}, not {value!r}.")
        each = tuple(self._turn(f"turn {n}: ", turn) for n, turn in enumerate(turns, 1))
        return Scenario(_name(self.path), each, about, table, strategies, notes)

    def _turn(self, within: str, raw: object) -> ScenarioTurn:
        table = self._table(raw, within, _TURN_KEYS) if isinstance(raw, dict) else {"say": raw}
        if "say" not in table:
            self._fail(within + "say", 'is missing. Add the user\'s message: say = "Hello".')
        if not isinstance(pin := table.get("pin", False), bool):
            self._fail(within + "pin", f"must be true or false, not {pin!r}.")
        return ScenarioTurn(
            Draft(self._text(within + "say", table["say"])),
            self._texts(within + "expect", table.get("expect", [])),
            self._text(within + "reply", table["reply"]) if "reply" in table else None,
            pin,
        )

    def _table(self, raw: Mapping[str, Any], within: str, known: tuple[str, ...]) -> dict[str, Any]:
        table = {}
        for written, value in raw.items():
            key = written.strip().lower().replace("-", "_")
            key = _ALIASES.get(key, key)
            if key not in known:
                close = get_close_matches(key, known, 1)
                hint = f"Did you mean {close[0]}?" if close else f"Keys: {', '.join(known)}."
                if key in _KEYS:
                    hint = "Move it above the first [[turns]]."
                self._fail(within + written, f"is not a known key here. {hint}")
            if key in table:
                self._fail(within + written, "is set twice. Keep one.")
            table[key] = value
        return table

    def _texts(self, key: str, value: object) -> tuple[str, ...]:
        each = value if isinstance(value, list) else [value]
        # A whole number has one spelling, whereas 2.30 would be read as 2.3.
        texts = (str(item) if type(item) is int else self._text(key, item) for item in each)
        return tuple(dict.fromkeys(texts))

    def _text(self, key: str, value: object) -> str:
        if not isinstance(value, str):
            self._fail(key, f"must be text in quotes, not {one_line(str(value))}.")
        if not value.strip():
            self._fail(key, "is empty. Give it some text, or leave it out.")
        return value.strip()

    def _fail(self, key: str, cause: str) -> NoReturn:
        raise UsageError(f"{self.path}: {key} {cause}")
