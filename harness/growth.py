"""A chat that grows turn by turn, and the size of its database."""

import tempfile
from pathlib import Path

from ctxchat.chat.workspace import Workspace
from ctxchat.config.file import Config
from ctxchat.core.delays import Delays
from ctxchat.core.paths import Paths
from ctxchat.core.records import Draft
from ctxchat.core.settings import Settings
from harness.talk import answer, question

WINDOW = 131_072
"""The largest that Gemma has."""


def replies(turns):
    """What the server should answer."""
    return [{"text": answer(turn, 4), "chunk": 1000} for turn in range(1, turns + 1)]


async def size(store):
    await store.search.catch_up()
    await store.db.flush()
    return store.db.path.stat().st_size


async def grow(url, model, settings, turns):
    with tempfile.TemporaryDirectory() as home:
        config = Config(Settings(model=model, **settings), host=url, delays=Delays(after_reply=0))
        workspace = await Workspace.open(Paths.under(Path(home)), config)
        session, sizes, text = workspace.create(), [await size(workspace.store)], 0
        await workspace.focus(session)
        for turn in range(1, turns + 1):
            await session.send(Draft(question(turn)))
            await workspace.wait_until_idle()
            text += len(question(turn)) + len(answer(turn, 4))
            if turn in (turns // 2, turns):
                sizes.append(await size(workspace.store))
        calls = await workspace.store.db.rows("SELECT kind, count(*) FROM calls GROUP BY kind")
        await workspace.close()
    empty, half, whole = sizes
    return {
        "turns": turns,
        "text_bytes": text,
        "database_bytes": whole,
        "times_text": round(whole / text, 1),
        "second_half_over_first": round((whole - half) / (half - empty), 2),
        "calls": dict(map(tuple, calls)),
    }
