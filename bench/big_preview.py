"""The CPU time of a huge chat's first `compact` preview, as a whole process.

A preview under `recall` goes first, so the chat is indexed and counted but has no summary.
"""

import json
import resource
import sys

from bench import keep
from bench.homes import OTHER, THIS, chat_of, command, homes_with
from bench.scripted import scripted

RULE = "We must add no dependencies."
RULE_AT = 1000
"""Which message states it: early, though not among the very first."""


def cpu_of_children():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def preview(env, strategy):
    before = cpu_of_children()
    shown = command(env, "preview", "Go on.", "--chat", "big", "--strategy", strategy, "--json")
    return round(cpu_of_children() - before, 2), shown


def main(quick, against=None):
    chat, results = chat_of(4000 if quick else 100_000), {}
    chat[RULE_AT]["content"] = RULE
    with scripted([]) as server, homes_with(server.url, server.model, (), "", against) as homes:
        for name, env in homes.items():
            command(env, "import", "-", "--chat", "big", stdin=json.dumps(chat))
            indexing, _ = preview(env, "recall")
            first, shown = preview(env, "compact")
            results[name] = {"indexing_s": indexing, "first_s": first, "rule_sent": RULE in shown}
            print(f"{name:6}{len(chat):,} messages: {results[name]}", flush=True)
    if against:
        print(f"{results[THIS]['first_s'] / results[OTHER]['first_s']:.1%} of the other's time")
    if not quick:
        keep.save("big_preview", {"messages": len(chat), "checkouts": results})


if __name__ == "__main__":
    main("--quick" in sys.argv)
