"""Writes this folder's files. It runs on commit 1d7b2bc only, from that checkout's root:

PYTHONPATH=src:. python PATH/TO/make.py
"""

import asyncio
import gzip
import json
import os
import shutil
import tempfile
from pathlib import Path

from ctxchat.paths import Paths
from ctxchat.records import Attachment, Draft
from tests.chats import run, run_json, small_talk

from ctxchat.chat.workspace import Workspace
from ctxchat.cli.main import COMMANDS, ctxchat
from ctxchat.config import load_config
from ctxchat.ui.actions import GROUPS
from tests.scripted import Scripted

HERE = Path(__file__).parent
PICTURE = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)


async def chat(server):
    workspace = await Workspace.open(Paths.find(), load_config(Paths.find()))
    session = workspace.create("trip 旅行", {"system": "Sé breve.", "budget": 900})
    conversation, texts = session.conversation, list(small_talk(8))
    files = (
        Attachment("notes.txt", "text", "端口是 5432\n"),
        Attachment("dot.png", "image", PICTURE),
    )
    for number, (said, reply) in enumerate(zip(texts[::2], texts[1::2], strict=True)):
        server.say(reply, thinking="Let me see." if number == 0 else "")
        await session.send(Draft(said, files if number == 1 else ()))
    await conversation.pin(conversation.messages[0].id, True)
    await conversation.add_note("Mi hija se llama Inés.")
    await conversation.exclude(conversation.messages[4].id, True)
    await session.compactor.now()
    await session.compactor.edit("The user plans a trip. 我不吃芝麻。")
    await session.send(Draft("Which train?"))
    server.say("The 9:15.")
    await session.regenerate(strategy="window")
    server.say("The 10:40, and then", end="length")
    await session.send(Draft("Which bus?"), conversation.messages[-2].id)
    await conversation.set_draft("an unsent draft")
    await workspace.create(None, {"strategy": "recall"}).send(Draft("A second chat. Hello!"))
    await workspace.store.set_memo("theme", json.dumps(["forest", "light"]))
    await workspace.close()


def flags(command):
    return sorted(
        name for p in command.params for name in (*p.opts, *p.secondary_opts) if name[0] == "-"
    )


def main():
    server, home = Scripted().start(), Path(tempfile.mkdtemp())
    os.environ.update(CTXCHAT_HOME=str(home), OLLAMA_HOST=server.url)
    shutil.copy(HERE / "config.toml", home)
    asyncio.run(chat(server))
    (HERE / "ctxchat.db.gz").write_bytes(gzip.compress((home / "ctxchat.db").read_bytes(), mtime=0))
    run("export", "trip 旅行", "-o", HERE / "export.json")
    run("export", "trip 旅行", "-o", HERE / "export.md")
    actions = [action for group in GROUPS.values() for action in group]
    calls = {
        "list": ["list"],
        "search": ["search", "ticket"],
        "preview": ["preview", "--chat", "trip 旅行", "And then?"],
        "ask": ["ask", "Hello"],
        "compare": ["compare", "name", "--runs", "1"],
    }
    interface = {
        "flags": {"": flags(ctxchat)} | {n: flags(ctxchat.get_command(None, n)) for n in COMMANDS},
        "actions": {a.name: {"keys": a.keys, "aliases": a.aliases} for a in actions},
        "json": {name: {"args": args, "printed": run_json(*args)} for name, args in calls.items()},
    }
    interface["json"]["compare"]["printed"]["hardware"] = "a laptop"
    (HERE / "interface.json").write_text(json.dumps(interface, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
