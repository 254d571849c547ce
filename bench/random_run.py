"""`python -m bench.random_run`: the app under random input. The method is in harness/."""

import argparse
import os
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from bench import keep
from bench.scripted import scripted
from harness.random_run import run
from harness.random_steps import replies

SEEDS, QUICK_SEEDS = range(1, 21), range(1, 3)
STEPS = 1000
"""For each seed. An odd seed runs at 80x24, and an even one at 140x40."""


def one(seed):
    with scripted(replies(seed, STEPS), "--varied") as server:
        result = run(server.url, server.model, seed, STEPS, "small" if seed % 2 else "wide")
    print(result["failure"] or f"seed {seed}: {result['steps']:,} steps", flush=True)
    return result


def measure(seeds, jobs):
    started, totals = time.monotonic(), Counter()
    with ThreadPoolExecutor(jobs) as pool:
        for result in pool.map(one, seeds):
            totals["failures"] += bool(result.pop("failure"))
            totals.update(result)
    totals["seconds"] = time.monotonic() - started
    for name, count in totals.items():
        print(f"{name:<20}{count:>8,.0f}")
    if totals["failures"]:
        sys.exit("To run a seed again: python -m bench.random_run SEED")
    return {name: round(count) for name, count in totals.items()}


def main(quick):
    result = measure(QUICK_SEEDS if quick else SEEDS, os.cpu_count())
    if not quick:
        keep.save("random_run", result)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, help="only these, one at a time")
    parser.add_argument("--quick", action="store_true", help="a short form that keeps no result")
    given = parser.parse_args()
    if given.seeds:
        measure(given.seeds, 1)
    else:
        main(given.quick)
