"""How long `ctxchat.fit` takes on a long history that grows by a turn between calls.

The server is scripted. A call that makes a summary is counted apart, and not timed.
"""

import os
import statistics
import sys
import tempfile
import time

import ctxchat
from bench import keep
from bench.homes import chat_of
from bench.scripted import scripted
from ctxchat.fitting.loop import LOOP

MESSAGES = 1000
TARGET_MS = 50


def measure(server, strategy, turns):
    chat, times, folds, covered = chat_of(MESSAGES + 2 * turns + 2), [], 0, None
    for stop in range(MESSAGES + 1, len(chat) + 1, 2):
        started = time.perf_counter()
        fitted = ctxchat.fit(chat[:stop], server.model, strategy=strategy, host=server.url)
        elapsed = (time.perf_counter() - started) * 1000
        # A fold is the one thing that moves the border of the summary.
        before, covered = covered, fitted.trimming.partition(" in the summary")[0]
        if strategy == "compact" and before and before != covered:
            folds += 1
        else:
            times.append(elapsed)
    first, *again = times
    return {
        "first_ms": round(first),
        "median_ms": round(statistics.median(again), 1),
        "p95_ms": round(statistics.quantiles(again, n=20)[-1], 1),
        "most_ms": round(max(again), 1),
        "folds": folds,
    }


def main(quick):
    turns, results = 20 if quick else 100, {}
    with tempfile.TemporaryDirectory() as home, scripted([]) as server:
        os.environ["CTXCHAT_HOME"] = home
        ctxchat.fit(chat_of(2)[:1], server.model, host=server.url)
        for strategy in ("compact", "recall", "window"):
            results[strategy] = measure(server, strategy, turns)
            print(f"{strategy:8}{results[strategy]}", flush=True)
        LOOP.close()
    print(f"The target is {TARGET_MS} ms at most when no summary is due.")
    if not quick:
        keep.save("fit", {"messages": MESSAGES, "turns": turns, "strategies": results})


if __name__ == "__main__":
    main("--quick" in sys.argv)
