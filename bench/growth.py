"""The database's size as a chat grows, beside the text in it.

    python -m bench.growth [--quick]

One chat a row, against the scripted server, with the default window and budget. Background work
runs to its end after each turn, so summaries and warm-up calls are stored as in the app. Growth is
linear when the second half of the turns adds as much as the first: a square would add three times.
`full` stops at 400 turns, near the end of the largest window that Gemma has.
"""

import asyncio
import sys

from bench import keep
from bench.scripted import scripted
from harness.growth import WINDOW, grow, replies

TURNS, FULL_TURNS, QUICK_TURNS = 2000, 400, 200
ROWS = {
    "compact": {},
    "window": {"strategy": "window"},
    "window --last 10": {"strategy": "window", "last": 10},
    "recall": {"strategy": "recall"},
    "full": {"strategy": "full", "num_ctx": WINDOW},
}


def measure(settings, turns):
    with scripted(replies(turns), "--window", str(WINDOW), "--cache") as server:
        row = asyncio.run(grow(server.url, server.model, settings, turns))
        return row | {"sent_bytes": server.received()["bytes"]}


def main(quick):
    rows = {}
    print(f"{'':<18}turns  text MB  sent MB  file MB  file/text  2nd half/1st")
    for name, settings in ROWS.items():
        turns = QUICK_TURNS if quick else FULL_TURNS if name == "full" else TURNS
        row = rows[name] = measure(settings, turns)
        sizes = "".join(
            f"{row[f'{key}_bytes'] / 1e6:8.2f} " for key in ("text", "sent", "database")
        )
        ratios = f"{row['times_text']:10.1f} {row['second_half_over_first']:13.2f}"
        print(f"{name:<18}{turns:5} {sizes}{ratios}", flush=True)
    if not quick:
        keep.save("growth", {"rows": rows})


if __name__ == "__main__":
    main("--quick" in sys.argv)
