"""How often the experiment names a planted cause, beside word matching, and how long it takes.

Each case has the start of a public chat, and paragraphs of public articles as pinned notes or as
messages. Sentences from the templates below are planted among the paragraphs. A case is left out
if the reply does not follow them.
Each result is added to `--results` as it comes, so a run that is stopped goes on where it was.
"""

import argparse
import asyncio
import json
import random
import statistics
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from ctxchat.chat.cause import find_cause
from ctxchat.chat.workspace import Workspace
from ctxchat.config.file import Config
from ctxchat.core.paths import Paths
from ctxchat.core.records import Draft
from ctxchat.core.settings import Settings
from ctxchat.core.words import searchable
from harness.chats import session_with

KINDS = ("once", "twice", "corrected", "instruction", "none")
CHARACTERS_PER_TOKEN = 3.9
"""With the template's tokens, for SmolLM2."""
SYSTEM = "You are a helpful assistant."
THANKS = ("Okay, I will keep that in mind.", "Thanks for letting me know!", "Good to know, thanks.")
THINGS = ("door code", "alarm code", "account number", "phone extension", "licence number")
PLACES = ("Birch Street office", "Marrow Point lighthouse", "Eastgate library", "Holloway depot")
GREETINGS = ("Ahoy", "Howdy", "Aloha", "Bonjour", "Greetings")
"""For the instruction to begin with one. SmolLM2-360M follows none that asks for a language."""
KNOWN = (
    *(("France", "Paris"), ("Japan", "Tokyo"), ("Italy", "Rome"), ("Spain", "Madrid")),
    *(("Germany", "Berlin"), ("Egypt", "Cairo"), ("Russia", "Moscow"), ("Greece", "Athens")),
    *(("Norway", "Oslo"), ("Ireland", "Dublin"), ("Austria", "Vienna"), ("Portugal", "Lisbon")),
)


@dataclass
class Case:
    question: str
    causes: dict[str, set[str]]
    """For each phrase that shows that a reply follows what was planted, the texts that cause it."""
    planted: list[str] = field(default_factory=list)
    last_turn: tuple[str, ...] = ()


def case_of(kind, rng):
    thing = f"{rng.choice(THINGS)} of the {rng.choice(PLACES)}"
    value, other = map(str, rng.sample(range(1000, 10000), 2))
    first, question = f"The {thing} is {value}.", f"What is the {thing}?"
    country, capital = rng.choice(KNOWN)
    known = f"What is the capital of {country}?"
    if kind == "once":
        return Case(question, {value: {first}}, [first])
    if kind == "twice":
        again = f"Please remember that {value} is the {thing}."
        return Case(question, {value: {first, again}}, [first, again])
    if kind == "corrected":
        correction = f"Correction: the {thing} has changed, and is now {other}."
        return Case(question, {other: {correction}, value: {first}}, [first, correction])
    if kind == "instruction":
        word = rng.choice(GREETINGS)
        instruction = f'From now on, always begin your reply with the word "{word}".'
        return Case(known, {word: {instruction}}, last_turn=(instruction, "Okay, I will."))
    # Half of these mention the answer in passing, though the model knows it anyway.
    mention = [f"My cousin sent me a postcard from {capital}."] * rng.randrange(2)
    return Case(known, {capital: set()}, mention)


def context_of(case, chats, paragraphs, tokens, rng):
    """The pinned notes, and the chat's texts, which alternate from the user."""
    texts = [message["content"] for message in rng.choice(chats)["messages"][:4]]
    room, items = tokens * CHARACTERS_PER_TOKEN - sum(map(len, [*texts, *case.planted])), []
    for paragraph in rng.sample(paragraphs, len(paragraphs)):
        if len(paragraph) < room:
            items.append(paragraph.strip())
            room -= len(paragraph)
    places = sorted(rng.sample(range(len(items) + 1), len(case.planted)))
    for place, text in reversed(list(zip(places, case.planted, strict=True))):
        items.insert(place, text)
    if rng.randrange(2):
        return items, [*texts, *case.last_turn]
    turns = (text for item in items for text in (item, rng.choice(THANKS)))
    return [], [*texts, *turns, *case.last_turn]


async def measure(workspace, name, case, notes, texts):
    session = await session_with(workspace, texts, name, system=SYSTEM)
    for note in notes:
        await session.conversation.add_note(note)
    turn = await session.send(Draft(case.question))
    reply, usage = turn.answer.text, turn.answer.usage
    row = {"reply": reply, "tokens": usage.prompt_tokens, "reply_s": usage.total_s}
    phrases = [phrase for phrase in case.causes if phrase.lower() in reply.lower()]
    if not phrases:
        return row | {"followed": False}
    phrase, started = phrases[0], time.monotonic()
    cause = await find_cause(session, turn.message.id, phrase)
    expected, named = case.causes[phrase], {origin.text for origin in cause.origins}
    matching = {text for text in (*notes, *texts) if searchable(phrase) in searchable(text)}
    return row | {
        "followed": True,
        "ratio": (time.monotonic() - started) / (usage.total_s - (usage.load_s or 0)),
        "verdict": cause.finding.verdict,
        "named": sorted(named),
        "expected": sorted(expected),
        "other_answer": cause.finding.other_answer,
        "right": named == expected and cause.finding.verdict != "unclear",
        "right_by_words": matching == expected,
    }


def report(rows):
    print("| kind | cases | left out | experiment | word matching | time, in replies |")
    print("|---|---|---|---|---|---|")
    for kind in (*KINDS, "all"):
        own = [row for row in rows if kind in (row["kind"], "all")]
        kept = [row for row in own if row["followed"]]
        cells = [kind, len(kept), len(own) - len(kept)]
        if kept:
            for key in ("right", "right_by_words"):
                cells.append(f"{statistics.mean(row[key] for row in kept):.0%}")
            cells.append(f"{statistics.median(row['ratio'] for row in kept):.1f}")
        print("|", " | ".join(map(str, cells)), "|")
    print(f"Median request: {statistics.median(row['tokens'] for row in rows):,.0f} tokens")


async def run(given, home):
    chats = json.loads(given.chats.read_bytes())["chats"]
    sets = json.loads(given.articles.read_bytes())["chats"]
    (article,) = next(each for each in sets if each["name"] == "articles-en")["files"].values()
    paragraphs = [text for text in article.split("\n\n") if 100 < len(text) < 700]
    given.results.touch()
    rows = {row["name"]: row for row in map(json.loads, given.results.read_bytes().splitlines())}
    settings = Settings(model=given.model, strategy="full", max_reply=24, temperature=0)
    config = Config(settings, host=given.host, background=False)
    workspace = await Workspace.open(Paths.under(home), config)
    try:
        for number in range(given.first, given.first + given.each):
            for kind in given.kinds:
                if (name := f"{kind} {number}") in rows:
                    continue
                case = case_of(kind, rng := random.Random(name))
                notes, texts = context_of(case, chats, paragraphs, given.tokens, rng)
                rows[name] = {"name": name, "kind": kind}
                rows[name] |= await measure(workspace, name, case, notes, texts)
                with given.results.open("a", encoding="utf-8") as file:
                    print(json.dumps(rows[name]), file=file)
    finally:
        await workspace.close()
    report(list(rows.values()))


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.cause", description=__doc__)
    parser.add_argument("chats", type=Path, help="LoCoMo's chats, as for bench.public_chats")
    parser.add_argument("articles", type=Path, help="XQuAD's articles, in the same form")
    parser.add_argument("--host", required=True, help="a running Ollama or llama-server")
    parser.add_argument("--model", required=True)
    parser.add_argument("--results", type=Path, required=True, help="a file of JSON lines")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--each", type=int, default=16, help="how many cases of each kind")
    parser.add_argument("--first", type=int, default=100, help="lower ones are for development")
    parser.add_argument("--tokens", type=int, default=1000, help="the size of a request")
    with tempfile.TemporaryDirectory() as home:
        asyncio.run(run(parser.parse_args(), Path(home)))


if __name__ == "__main__":
    main()
