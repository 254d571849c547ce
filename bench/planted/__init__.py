"""Chats with facts planted among small talk and long replies, drawn from the TOML files here."""

import random
import tomllib
from dataclasses import dataclass
from pathlib import Path

LANGUAGES = ("en", "es", "zh")
TUNING = ("first", "second", "third", "fourth")
HELD_OUT = "held_out"
TURNS = 60
FACTS = 20
CORRECTED = 3
QUIET_TURNS = 4
"""The last turns hold no fact, so that none survives just by being recent."""


@dataclass(frozen=True)
class Planted:
    words: str
    question: str
    stale: str = ""


@dataclass(frozen=True)
class PlantedChat:
    language: str
    turns: list[tuple[str, str]]
    facts: list[Planted]


def make_chat(pool: str, language: str, seed: int) -> PlantedChat:
    table = tomllib.loads(Path(__file__).with_name(f"{pool}.toml").read_text("utf-8"))[language]
    lines = {name: text.strip().splitlines() for name, text in table.items()}
    chance = random.Random(f"{pool} {language} {seed}")
    space = "" if language == "zh" else " "
    slots = chance.sample(range(TURNS - QUIET_TURNS), FACTS + CORRECTED)
    said, facts = {}, []
    for line in chance.sample(lines["corrections"], CORRECTED):
        first, stale, correction, words, question = line.split(" | ")
        early, late = sorted((slots.pop(), slots.pop()))
        said |= {early: first, late: correction}
        facts.append(Planted(words, question, stale))
    for line in chance.sample(lines["facts"], FACTS - CORRECTED):
        statement, words, question = line.split(" | ")
        # Half of the facts share their message with small talk.
        talk = chance.choice(lines["talk"])
        parts = chance.choice([[statement], [statement], [talk, statement], [statement, talk]])
        said[slots.pop()] = space.join(parts)
        facts.append(Planted(words, question))
    talks = iter(chance.sample(lines["talk"], TURNS - len(said)))
    turns = [
        (said.get(turn) or next(talks), space.join(chance.sample(lines["reply"], 6)))
        for turn in range(TURNS)
    ]
    return PlantedChat(language, turns, facts)
