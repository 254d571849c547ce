"""Writes this folder's files. It runs on commit 90801e5 only, from that checkout's root:

PYTHONPATH=src:. python PATH/TO/make.py
"""

import asyncio
import dataclasses
import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import ctxchat
from ctxchat.chat.workspace import Workspace
from ctxchat.cli.main import COMMANDS
from ctxchat.cli.main import ctxchat as root_command
from ctxchat.config.file import load_config
from ctxchat.core.paths import Paths
from ctxchat.core.records import Attachment, Draft
from ctxchat.ui.actions import action_groups
from ctxchat.ui.watch.actions import _GROUPS as WATCH_GROUPS
from harness.chats import small_talk
from tests.releases.plugins import install_plugin
from tests.scripted import MODEL, Model, Scripted

HERE = Path(__file__).parent
CHAT = "trip 旅行"
PICTURE = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)
MANUAL = "\n\n".join(
    [f"## Part {n}\n\nCheck valve {n} for rust, and note its pressure." for n in range(80)]
    + ["## Hangar\n\nThe hangar opens at 06:40.\n"]
)
TOOL = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "Today's weather",
        "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
    },
}
CALL = {"id": "call_1", "function": {"name": "weather", "arguments": {"city": "Oslo"}}}
TOOL_TALK = [
    {"role": "user", "content": "Is it cold in Oslo?"},
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "tool_name": "weather", "tool_call_id": "call_1", "content": "-7 °C, snow"},
    {"role": "assistant", "content": "Yes, it is -7 °C."},
]
TALK = [
    {"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(small_talk(8))
]
CLIENT = """
import contextlib, json, os, sys, urllib.request
for route, body in json.loads(sys.argv[1]):
    with contextlib.suppress(urllib.error.HTTPError):
        urllib.request.urlopen(os.environ["OLLAMA_HOST"] + route, json.dumps(body).encode()).read()
"""


def run(*args, stdin=""):
    command = [sys.executable, "-m", "ctxchat", *map(str, args)]
    return subprocess.run(command, input=stdin.encode(), stdout=subprocess.PIPE, check=True).stdout


def request(messages, num_ctx=4096, **more):
    return {"model": MODEL, "messages": messages, "options": {"num_ctx": num_ctx}, **more}


async def store_chats(server):
    workspace = await Workspace.open(Paths.find(), load_config(Paths.find()))
    session = workspace.create(CHAT, {"system": "Sé breve.", "budget": 900})
    conversation = session.conversation
    files = (
        Attachment("notes.txt", "text", "端口是 5432\n"),
        Attachment("dot.png", "image", PICTURE),
    )
    for number, (said, reply) in enumerate(zip(TALK[::2], TALK[1::2], strict=True)):
        server.say(reply["content"], thinking="Let me see." if number == 0 else "")
        await session.send(Draft(said["content"], files if number == 1 else ()))
    await conversation.pin(conversation.messages[0].id, True)
    await conversation.add_note("Mi hija se llama Inés.")
    await conversation.exclude(conversation.messages[4].id, True)
    await session.summaries.fold_now()
    await session.summaries.edit("The user plans a trip. 我不吃芝麻。")
    await session.send(Draft("Which train?"))
    server.say("The 9:15.")
    await session.regenerate(strategy="window")
    server.say("The 10:40, and then", end="length")
    await session.send(Draft("Which bus?"), conversation.messages[-2].id)
    await conversation.set_draft("an unsent draft")

    session = workspace.create("manual", {"budget": 900})
    manual = Attachment("manual.md", "text", MANUAL, as_passages=True)
    await session.send(Draft("When does the hangar open?", (manual,)))
    rota = Attachment("rota.txt", "text", "Ana has the night shift.\n")
    await session.conversation.set_draft("Who works tonight?", (rota,))
    await workspace.store.set_memo("theme", json.dumps(["forest", "light"]))
    await workspace.close()


def store_tool_chat(server):
    run("import", "-", "--chat", "tools", stdin=json.dumps(request(TOOL_TALK, tools=[TOOL])))
    server.say("", calls=[("weather", {"city": "Bergen"})])
    run("ask", "--chat", "tools", "And in Bergen?")


def store_captures():
    """One capture as the program sent it, and one with a call that `--strategy` trimmed."""
    changed = [{"role": "system", "content": "Be brief."}, *TALK[:5]]
    plain = [
        ("/api/chat", request(TALK[:1])),
        ("/api/chat", request(TALK[:3])),
        ("/api/chat", request(changed)),
        ("/api/generate", {"model": MODEL, "prompt": "Name a river."}),
        ("/api/chat", request(TOOL_TALK[:3], tools=[TOOL])),
        ("/api/chat", request(TALK[:-1], num_ctx=256)),
    ]
    trimmed = [("/api/chat", request(TALK[:1])), ("/api/chat", request(TALK[:-1]))]
    client = ["--", sys.executable, "-c", CLIENT]
    run("watch", "--port", 0, *client, json.dumps(plain))
    run(
        "watch", "--port", 0, "--strategy", "compact", "--budget", 700, *client, json.dumps(trimmed)
    )
    listed = json.loads(run("watch", "--list", "--json"))
    printed = {each["id"]: run("watch", "--open", each["id"], "--json") for each in listed}
    calls = {id_: list(map(json.loads, lines.splitlines())) for id_, lines in printed.items()}
    return {"list": listed, "calls": calls}


def flags(command):
    return sorted(
        name for p in command.params for name in (*p.opts, *p.secondary_opts) if name[0] == "-"
    )


def actions(groups):
    return {a.name: {"keys": a.keys, "aliases": a.aliases} for g in groups.values() for a in g}


def printed_by(args, stdin=""):
    as_json = [] if args[0] == "fit" else ["--json"]
    return {"args": args, "stdin": stdin, "printed": json.loads(run(*args, *as_json, stdin=stdin))}


def plugin_results():
    results = {}
    for name in ("sliding", "digest"):
        settings = ["--strategy", name, "--budget", "700"]
        results[f"preview {name}"] = printed_by(["preview", "--chat", CHAT, *settings, "And then?"])
        results[f"fit {name}"] = printed_by(["fit", *settings], json.dumps(TALK[:-1]))
    return results


def python_interface():
    arguments = {"messages": TALK[:-1], "model": MODEL, "strategy": "window", "budget": 700}
    return {
        "names": ctxchat.__all__,
        "strategy_fields": [field.name for field in dataclasses.fields(ctxchat.Strategy)],
        "fit_settings": list(sys.modules[ctxchat.fit.__module__].FitSettings.__annotations__),
        "fit": {"arguments": arguments, "result": dataclasses.asdict(ctxchat.fit(**arguments))},
    }


def write_json(name, value):
    (HERE / name).write_text(json.dumps(value, ensure_ascii=False) + "\n", "utf-8")


def main():
    server = Scripted(models={MODEL: Model(capabilities=("completion", "tools"))}).start()
    home, site = Path(tempfile.mkdtemp()), Path(tempfile.mkdtemp())
    os.environ.update(CTXCHAT_HOME=str(home), OLLAMA_HOST=server.url)
    shutil.copy(HERE / "config.toml", home)
    asyncio.run(store_chats(server))
    store_tool_chat(server)
    write_json("captures.json", store_captures())
    for name in ("ctxchat.db", "captures.db"):
        assert not (home / f"{name}-wal").exists()
        (HERE / f"{name}.gz").write_bytes(gzip.compress((home / name).read_bytes(), mtime=0))
    for chat, name in {CHAT: "export", "tools": "export-tools", "manual": "export-manual"}.items():
        run("export", chat, "-o", HERE / f"{name}.json")
        run("export", chat, "-o", HERE / f"{name}.md")

    overflowing = json.dumps(request(TALK[:-1], num_ctx=256))
    calls = {
        "list": printed_by(["list"]),
        "search": printed_by(["search", "ticket"]),
        "preview": printed_by(["preview", "--chat", CHAT, "And then?"]),
        "preview of tools": printed_by(["preview", "--chat", "tools", "And then?"]),
        "preview of passages": printed_by(["preview", "--chat", "manual", "The hangar opens?"]),
        "ask": printed_by(["ask", "Hello"]),
        "why": printed_by(["why", "T-1002", "--chat", CHAT]),
        "fit": printed_by(
            ["fit", "--strategy", "window", "--budget", "700"], json.dumps(TALK[:-1])
        ),
        "inspect": printed_by(["inspect", "-", "--why", "T-1001"], overflowing),
        "compare": printed_by(["compare", "name", "--runs", "1"]),
    }
    calls["compare"]["printed"]["hardware"] = "a laptop"
    install_plugin(HERE / "plugin.py", site)
    os.environ["PYTHONPATH"] += os.pathsep + str(site)
    commands = {name: root_command.get_command(None, name) for name in COMMANDS}
    interface = {
        "flags": {name: flags(each) for name, each in {"": root_command, **commands}.items()},
        "actions": actions(action_groups()),
        "watch_actions": actions(WATCH_GROUPS),
        "json": calls,
        "python": python_interface(),
        "plugin": plugin_results(),
    }
    write_json("interface.json", interface)


if __name__ == "__main__":
    main()
