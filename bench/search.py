"""Search as you type over 100,000 messages, and recall's matches in a chat of 10,000.

Words are made up and follow Zipf's law, as real ones do. The baseline is a LIKE scan.
"""

import argparse
import asyncio
import random
import tempfile
import time
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from bench import keep
from ctxchat.backends.dialects.ollama import WIRE
from ctxchat.context.history import History
from ctxchat.context.recall.query import query_of
from ctxchat.context.recall.ranking import rank
from ctxchat.core.model import ModelInfo
from ctxchat.core.records import Message
from ctxchat.models.events import Reporter
from ctxchat.planning.indexer import Indexer
from ctxchat.planning.saved import Saved
from ctxchat.store.archive import dump_chat, load_chat
from ctxchat.store.chats import new_chat
from ctxchat.store.store import Store
from ctxchat.store.whole_chat import Archive
from ctxchat.tokens.counter import estimating_counter

CHATS = 10
HITS = 50
WORDS = 30_000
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


async def ranked(index, history, draft):
    query = query_of(draft, history)
    postings = index.postings(term.term for term in query)
    return rank(draft, history, query, postings, {})


async def measure(path, size, queries):
    writer, store = Writer(), await Store.open(path)
    try:
        chats = [await load_chat(store, writer.chat(f"chat {n}", size)) for n in range(CHATS)]
        indexing = await milliseconds(store.search.catch_up())
        times = {"keystroke": [], "LIKE scan": [], "recall": [], "recall, long draft": []}
        chat = chats[CHATS // 2]
        counter = estimating_counter(ModelInfo("any", WIRE), "no model is needed")
        history = History((await dump_chat(store, chat.id)).messages, counter)
        indexer = Indexer(Reporter(chat.id, lambda event: None), Saved())
        await indexer.catch_up(history.messages)
        for _ in range(queries):
            query = writer.text(2)
            for end in range(1, len(query) + 1):
                times["keystroke"].append(await milliseconds(store.search.find(query[:end], HITS)))
                first, _, second = query[:end].partition(" ")
                scan = store.db.rows(SCAN, (f"%{first}%", f"%{second}%", HITS))
                times["LIKE scan"].append(await milliseconds(scan))
            for name, words in (("recall", 12), ("recall, long draft", 300)):
                matches = ranked(indexer.index, history, writer.text(words))
                times[name].append(await milliseconds(matches))
    finally:
        await store.close()
    return indexing / 1000, {name: keep.spread(each, 1) for name, each in times.items()}


def main(quick):
    size, queries = (1_000, 5) if quick else (10_000, 30)
    with tempfile.TemporaryDirectory() as folder:
        indexing, times = asyncio.run(measure(Path(folder, "chats.db"), size, queries))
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
