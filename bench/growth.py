"""The database's size as a chat grows, beside the text in it.

    python -m bench.growth [--quick]

One chat a row, against the scripted server, with the default window and budget. Background work
runs to its end after each turn, so summaries and warm-up calls are stored as in the app. Growth is
linear when the second half of the turns adds as much as the first: a square would add three times.
`full` stops at 400 turns, near the end of the largest window that Gemma has.
"""

import asyncio
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from bench import keep
from bench.talk import answer, question
from ctxchat.chat.workspace import Workspace
from ctxchat.config.file import Config
from ctxchat.core.paths import Paths
from ctxchat.core.records import Draft
from ctxchat.core.settings import Settings
from tests.scripted import MODEL, Model, Scripted

TURNS, FULL_TURNS, QUICK_TURNS = 2000, 400, 200
WINDOW = 131_072
ROWS = {
    "compact": {},
    "window": {"strategy": "window"},
    "window --last 10": {"strategy": "window", "last": 10},
    "recall": {"strategy": "recall"},
    "full": {"strategy": "full", "num_ctx": WINDOW},
}


async def size(store):
    await store.search.catch_up()
    await store.db.flush()
    return store.db.path.stat().st_size


async def grow(settings, turns):
    server = Scripted(models={MODEL: Model(window=WINDOW)}, cached="").start()
    with tempfile.TemporaryDirectory() as home, patch("ctxchat.chat.session.AFTER_REPLY_S", 0):
        config = Config(Settings(model=MODEL, **settings), host=server.url)
        workspace = await Workspace.open(Paths.under(Path(home)), config)
        session, sizes, text, sent = workspace.create(), [await size(workspace.store)], 0, 0
        await workspace.focus(session)
        for turn in range(1, turns + 1):
            server.say(reply := answer(turn, 4), chunk=1000)
            await session.send(Draft(question(turn)))
            await workspace.wait_until_idle()
            text += len(question(turn)) + len(reply)
            for bodies in (server.replies, server.summary_calls, server.warm_ups):
                sent += sum(map(len, bodies))
                bodies.clear()
            if turn in (turns // 2, turns):
                sizes.append(await size(workspace.store))
        calls = await workspace.store.db.rows("SELECT kind, count(*) FROM calls GROUP BY kind")
        await workspace.close()
    server.stop()
    empty, half, whole = sizes
    return {
        "turns": turns,
        "text_bytes": text,
        "sent_bytes": sent,
        "database_bytes": whole,
        "times_text": round(whole / text, 1),
        "second_half_over_first": round((whole - half) / (half - empty), 2),
        "calls": dict(map(tuple, calls)),
    }


def main(quick):
    rows = {}
    print(f"{'':<18}turns  text MB  sent MB  file MB  file/text  2nd half/1st")
    for name, settings in ROWS.items():
        turns = QUICK_TURNS if quick else FULL_TURNS if name == "full" else TURNS
        row = rows[name] = asyncio.run(grow(settings, turns))
        sizes = "".join(
            f"{row[f'{key}_bytes'] / 1e6:8.2f} " for key in ("text", "sent", "database")
        )
        ratios = f"{row['times_text']:10.1f} {row['second_half_over_first']:13.2f}"
        print(f"{name:<18}{turns:5} {sizes}{ratios}", flush=True)
    if not quick:
        keep.save("growth", {"rows": rows})


if __name__ == "__main__":
    main("--quick" in sys.argv)
