"""Evidence recall on LoCoMo: how often every message that a question needs is in the request.

The data is not ours to ship (snap-research/LoCoMo, CC BY-NC 4.0). Give the path of its JSON file
as an argument, or in CTXCHAT_LOCOMO.
"""

import argparse
import asyncio
import json
import os
import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from bench import keep
from ctxchat.chat.workspace import Workspace
from ctxchat.config.file import Config
from ctxchat.core.paths import Paths
from ctxchat.core.records import Draft, Message
from ctxchat.core.settings import Settings
from harness import real

BUDGET = 2048
UNANSWERABLE = 5
QUICK_QUESTIONS = 40


def messages(sample):
    """The role and the text of each message, by its id in the data."""
    talk = sample["conversation"]
    sessions = sorted(int(key[8:]) for key in talk if re.fullmatch(r"session_\d+", key))
    return {
        line["dia_id"]: (
            "user" if line["speaker"] == talk["speaker_a"] else "assistant",
            f"{line['speaker']}: {line['text']}",
        )
        for number in sessions
        for line in talk[f"session_{number}"]
    }


def questions(sample, said):
    """Each question that can be scored, with its category and the texts of its evidence."""
    return [
        (item["question"], item["category"], [said[name][1].strip() for name in item["evidence"]])
        for item in sample["qa"]
        if item["category"] != UNANSWERABLE
        and item["evidence"]
        and all(name in said for name in item["evidence"])
    ]


async def stored(workspace, said):
    session = workspace.create()
    conversation = session.conversation
    for role, text in said.values():
        await conversation.append(Message(0, conversation.chat.head_id, role, text))
    return session


async def measure(server, home, samples, quick):
    config = Config(Settings(model=server.smol(), budget=BUDGET), host=server.url)
    ways = {
        "window": {"strategy": "window"},
        "recall": {"strategy": "recall"},
        "recall with MiniLM": {"strategy": "recall", "embed_model": server.minilm()},
    }
    tallies = defaultdict(Counter)
    workspace = await Workspace.open(Paths.under(home), config, keep_chats=False)
    try:
        for sample in samples:
            said = messages(sample)
            session = await stored(workspace, said)
            asked = questions(sample, said)[: QUICK_QUESTIONS if quick else None]
            for name, settings in ways.items():
                await session.change(**settings)
                for question, _, evidence in asked:
                    plan = await session.settled_plan(Draft(question))
                    assert plan.exact and plan.tokens <= BUDGET
                    sent = "\n".join(wire.content for wire in plan.request.messages)
                    tallies[name]["questions"] += 1
                    tallies[name]["found"] += all(text in sent for text in evidence)
    finally:
        await workspace.close()
    return tallies


def main(quick, path=None):
    if not (path := path or os.environ.get("CTXCHAT_LOCOMO")):
        print("LoCoMo is skipped. Set CTXCHAT_LOCOMO to the path of its JSON file.")
        return
    samples = json.loads(Path(path).read_text("utf-8"))[: 1 if quick else None]
    with real.ollama() as server, tempfile.TemporaryDirectory() as home:
        tallies = asyncio.run(measure(server, Path(home), samples, quick))
    for name, tally in tallies.items():
        found, asked = tally["found"], tally["questions"]
        print(f"{name:<19} {found:>4}/{asked} ({found / asked:.1%})")
    if not quick:
        keep.save("locomo", {"conversations": len(samples), "budget": BUDGET, "results": tallies})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", nargs="?")
    parser.add_argument("--quick", action="store_true")
    given = parser.parse_args()
    main(given.quick, given.path)
