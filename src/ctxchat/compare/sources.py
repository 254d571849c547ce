"""Reading the scenario that the user named: a built-in one, a TOML or text file, or a chat."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ctxchat.compare.scenario import Scenario, ScenarioTurn, contains_fact, strategy_list
from ctxchat.config.checks import checked, settings_schema
from ctxchat.config.schema import QuotedText, as_list, check, read_table
from ctxchat.config.toml import faults_in, parse_toml, read_text
from ctxchat.context.history import split_turns
from ctxchat.core.display import one_line
from ctxchat.core.errors import CtxchatError, SettingError, UsageError
from ctxchat.core.paths import Paths
from ctxchat.core.records import Chat, Draft
from ctxchat.core.settings import SETTING_NAMES
from ctxchat.store.store import Store

_FOLDER = Path(__file__).with_name("scenarios")
_SCENARIO = {"turns": Any, "about": QuotedText, "strategies": Any, "strategy": Any, "notes": Any}
_TURN: dict[str, Any] = {"say": QuotedText, "reply": QuotedText, "pin": bool}
_TURN |= {"expect": Any, "reject": Any, "graded": bool}
_ALIASES = {"turn": "turns", "text": "say", "user": "say", "content": "say", "facts": "expect"}
_TOML = re.compile(r"^\s*(\[\[\s*turns?\s*\]\]|turns\s*=\s*\[)", re.IGNORECASE | re.MULTILINE)
_CHECK = re.compile(r"(expect|reject)\s*[:：](.*)", re.IGNORECASE)


def built_in() -> list[str]:
    """The names of the scenarios that come with ctxchat."""
    return sorted(file.stem for file in _FOLDER.glob("*.toml"))


async def find_scenario(spec: str, paths: Paths) -> Scenario:
    """The scenario that `spec` names: a built-in one, else a file, else a stored chat."""
    if spec in built_in():
        return read_scenario(_FOLDER / f"{spec}.toml")
    if os.path.lexists(spec) and not Path(spec).is_dir():
        return read_scenario(Path(spec))
    if paths.database.exists():
        async with await Store.open(paths.database) as store:
            if chat := await store.chats.find(spec):
                return await _from_chat(store, chat)
    if spec.lower() in built_in():
        return await find_scenario(spec.lower(), paths)
    raise UsageError(
        f"There is no scenario, file or chat named {spec!r}. "
        f"Built in: {', '.join(built_in())}. For your chats, see `ctxchat list`."
    )


async def _from_chat(store: Store, chat: Chat) -> Scenario:
    """The user's side of the current branch, with the chat's settings, pins and exclusions."""
    messages = await store.messages.branch(chat.head_id)
    notes = [note.text for note in await store.notes.of_chat(chat.id)]
    turns = []
    for turn in split_turns(messages):
        own = messages[turn.start : turn.stop]
        if any(message.excluded for message in own):
            continue
        for message in own:
            if message.role == "user" and not message.as_draft.blank:
                turns.append(ScenarioTurn(message.as_draft, pin=message.pinned))
            elif message.pinned:
                # The model answers anew, so the pinned reply can go only as a note.
                notes.append(message.content)
    if not turns:
        raise CtxchatError(f"The chat {chat.name!r} has no message to send. Choose another.")
    settings = {name: value for name, value in chat.settings.items() if name != "strategy"}
    return Scenario(chat.name, tuple(turns), settings=settings, notes=tuple(notes))


def read_scenario(path: Path) -> Scenario:
    text, name = read_text(path), one_line(path.stem)
    if path.suffix.lower() == ".toml" or _TOML.search(text):
        with faults_in(path):
            scenario = _from_toml(name, parse_toml(text, path), path.parent)
    elif path.suffix.lower() in (".json", ".jsonl") or _is_json(text):
        raise UsageError(
            f"{path} is JSON, and a scenario is TOML or a turn on each line. "
            "If it holds a chat, bring it in with `ctxchat import`, then compare that chat."
        )
    else:
        scenario = Scenario(name, _from_lines(path, text))
    if not scenario.turns:
        raise UsageError(f"{path} has no turns. Put one on each line, or use TOML's [[turns]].")
    for number, turn in enumerate(scenario.turns, 1):
        if any(contains_fact(fact, text) for fact in turn.expect for text in turn.reject):
            raise UsageError(f"{path}, turn {number} rejects what it expects. Remove one of them.")
    return scenario


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), list | dict)
    except (ValueError, RecursionError):
        return False


def _from_lines(path: Path, text: str) -> tuple[ScenarioTurn, ...]:
    turns: list[ScenarioTurn] = []
    # Files that were joined carry a byte order mark each.
    for number, raw in enumerate(text.split("\n"), 1):
        line = raw.lstrip("\ufeff").strip()
        if not line:
            continue
        found = _CHECK.fullmatch(line)
        if not found:
            turns.append(ScenarioTurn(Draft(line)))
            continue
        key = found[1].lower()
        facts = [fact.strip() for fact in re.split("[;；]", found[2]) if fact.strip()]
        if not (turns and facts):
            raise UsageError(
                f"{path}, line {number}: `{key}:` goes below a turn and lists its facts, "
                f"as in `{key}: 2.31; 30 seconds`."
            )
        merged: Any = tuple(dict.fromkeys([*getattr(turns[-1], key), *facts]))
        turns[-1] = replace(turns[-1], **{key: merged})
    return tuple(turns)


def _from_toml(name: str, raw: Mapping[str, Any], folder: Path) -> Scenario:
    table = read_table(raw, {**settings_schema(), **_SCENARIO}, aliases=_ALIASES)
    written = table.pop("turns", [])
    if not isinstance(written, list):
        raise SettingError(
            "turns", "must be a list.", "Write each as [[turns]], with two brackets."
        )
    turns = tuple(_turn(f"turn {number}: ", turn) for number, turn in enumerate(written, 1))
    about = table.pop("about", "").strip()
    notes = _texts("notes", table.pop("notes", []))
    names = _texts("strategies", table.pop("strategies", table.pop("strategy", "all")))
    try:
        strategies = strategy_list(names)
    except UsageError as error:
        raise SettingError("strategies:", error.problem, error.advice) from None
    return Scenario(name, turns, about, checked(table, folder), strategies, notes)


def _turn(within: str, raw: object) -> ScenarioTurn:
    given = raw if isinstance(raw, dict) else {"say": raw}
    if misplaced := given.keys() & {*SETTING_NAMES, *_SCENARIO}:
        advice = "Move it above the first [[turns]]."
        raise SettingError(within + min(misplaced), "is not a known key here.", advice)
    table = read_table(given, _TURN, within, _ALIASES)
    if "say" not in table:
        raise SettingError(within + "say", "is missing.", 'Add the user\'s message: say = "Hello".')
    return ScenarioTurn(
        Draft(_text(within + "say", table["say"])),
        expect=_texts(within + "expect", table.get("expect")),
        reply=_text(within + "reply", table["reply"]) if "reply" in table else None,
        pin=table.get("pin", False),
        reject=_texts(within + "reject", table.get("reject")),
        graded=table.get("graded", True),
    )


def _texts(key: str, value: object) -> tuple[str, ...]:
    # A whole number has one spelling, whereas 2.30 would be read as 2.3.
    texts = (str(item) if type(item) is int else _text(key, item) for item in as_list(value))
    return tuple(dict.fromkeys(texts))


def _text(key: str, value: object) -> str:
    check(key, QuotedText, value)
    if text := str(value).strip():
        return text
    raise SettingError(key, "is empty.", "Give it some text, or leave it out.")
