"""Search as you type over 100,000 messages, and recall's matches among 100,000 passages.

Words are made up and follow Zipf's law, as real ones do. Vectors are random, and the time to embed
the draft is not counted. The baseline is a LIKE scan.
"""

import argparse
import asyncio
import random
import tempfile
import time
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import numpy as np

from bench import keep
from ctxchat.backends.dialects.ollama import WIRE
from ctxchat.context.history import History
from ctxchat.core.model import ModelInfo
from ctxchat.core.records import Message, PassageId
from ctxchat.models.embedders import Embedder
from ctxchat.models.events import Reporter
from ctxchat.planning.saved import Saved
from ctxchat.planning.search import Search
from ctxchat.store.archive import load_chat
from ctxchat.store.chats import new_chat
from ctxchat.store.store import Store
from ctxchat.store.whole_chat import Archive
from ctxchat.tokens.counter import estimating_counter

CHATS = 10
HITS = 50
WORDS = 30_000
DIMENSIONS = 384
SYLLABLES = [a + b for a in "bcdfglmnprstv" for b in "aeiou"]
SCAN = "SELECT id FROM messages WHERE content LIKE ? AND content LIKE ? ORDER BY id DESC LIMIT ?"


class Writer:
    def __init__(self):
        chance = self._chance = random.Random(0)
        made = ("".join(chance.choices(SYLLABLES, k=chance.randint(2, 4))) for _ in range(WORDS))
        self._words = list(made)
        self._weights = list(accumulate(1 / rank for rank in range(1, WORDS + 1)))

    def text(self, words):
        return " ".join(self._chance.choices(self._words, cum_weights=self._weights, k=words))

    def chat(self, name, size):
        ways = (("assistant", 80), ("user", 20))
        messages = tuple(
            Message(n, n - 1 or None, ways[n % 2][0], self.text(ways[n % 2][1]))
            for n in range(1, size + 1)
        )
        return Archive(replace(new_chat(name), head_id=size), messages)


async def milliseconds(work):
    started = time.perf_counter()
    await work
    return (time.perf_counter() - started) * 1000


class RandomVectors(Saved):
    """As if the one passage of each message had been embedded in an earlier run."""

    def __init__(self):
        self._chance = np.random.default_rng(0)

    def vector(self):
        return self._chance.bytes(DIMENSIONS)

    async def vectors(self, model, messages):
        return {PassageId(id_, 0, 0): self.vector() for id_ in messages}


class Unused(Embedder):
    async def embed(self, texts, job, *, draft):
        raise AssertionError("Every passage has its vector.")


async def keystrokes(path, size, queries):
    """The seconds that indexing takes, and the times of each way to search the stored chats."""
    writer, store = Writer(), await Store.open(path)
    try:
        for number in range(CHATS):
            await load_chat(store, writer.chat(f"chat {number}", size))
        indexing = await milliseconds(store.search.catch_up())
        times = {"keystroke": [], "LIKE scan": []}
        for _ in range(queries):
            query = writer.text(2)
            for end in range(1, len(query) + 1):
                times["keystroke"].append(await milliseconds(store.search.find(query[:end], HITS)))
                first, _, second = query[:end].partition(" ")
                scan = store.db.rows(SCAN, (f"%{first}%", f"%{second}%", HITS))
                times["LIKE scan"].append(await milliseconds(scan))
    finally:
        await store.close()
    return indexing / 1000, times


async def matches(passages, queries):
    """The times of the planner's own search, in one chat of so many passages."""
    writer, saved, embedder = Writer(), RandomVectors(), Unused("random")
    messages = [
        Message(n, n - 1 or None, ("assistant", "user")[n % 2], writer.text(20))
        for n in range(1, passages + 1)
    ]
    history = History(messages, estimating_counter(ModelInfo("any", WIRE), "no model is needed"))
    search = Search(Reporter("", lambda event: None), saved)
    first = await search.find(writer.text(12), saved.vector(), history, embedder, wait=True)
    assert first.matches and not first.without_vectors
    ways = {
        "recall": (12, embedder),
        "recall, long draft": (300, embedder),
        "recall, words alone": (12, None),
    }
    times = {name: [] for name in ways}
    for name, (words, used) in ways.items():
        for _ in range(queries):
            found = search.find(writer.text(words), saved.vector(), history, used, wait=True)
            times[name].append(await milliseconds(found))
    return times


def main(quick):
    size, queries = (1_000, 5) if quick else (10_000, 30)
    with tempfile.TemporaryDirectory() as folder:
        indexing, times = asyncio.run(keystrokes(Path(folder, "chats.db"), size, queries))
    times |= asyncio.run(matches(CHATS * size, queries))
    times = {name: keep.spread(each, 1) for name, each in times.items()}
    print(f"{CHATS} chats of {size:,} messages, indexed once in {indexing:.1f} s")
    for name, ms in times.items():
        print(f"{name:<19} median {ms['median']:>6} ms  p95 {ms['p95']:>6} ms  max {ms['max']:>6}")
    if not quick:
        result = {"messages": CHATS * size, "indexing_s": round(indexing, 1), "ms": times}
        keep.save("search", result)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    main(parser.parse_args().quick)
