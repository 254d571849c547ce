"""What survives `kill -9` at a random moment of a streaming chat.

A process chats without end, as the app does: it saves a draft, sends it, streams the reply, and
folds and warms in between. It reports whatever a user would have seen. It is killed, the database
is checked against those reports, and the next process goes on in the same chat. One kill in ten is
aimed at the start, while the database is being opened. The server should answer with `replies`.

Some turns call a tool, whose MCP server notes each run in a ledger of its own.
"""

import json
import random
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from importlib import import_module
from itertools import count, pairwise
from pathlib import Path

from ctxchat.chat.workspace import Workspace
from ctxchat.config.file import Config
from ctxchat.core.paths import Paths
from ctxchat.core.records import Draft
from ctxchat.core.settings import Settings
from ctxchat.models.events import Changed, Delta
from harness.mcp_servers import Faults, still_running
from harness.talk import answer, question

LONGEST_LIFE_S = 3.0
FAULTS = (
    *("damaged", "messages missing", "drafts missing", "replies short by over a second"),
    *("tool runs not stored", "tool runs repeated", "MCP servers left running"),
)
CHILD = "import asyncio, sys, harness.kills as k; asyncio.run(k.chat(*sys.argv[1:]))"


def replies(kills):
    """Short ones put many kills between turns, and long ones outlast the allowed second."""
    chance = random.Random(0)
    texts = (answer(n, chance.choice([1] * 9 + [12])) for n in range(kills * 50))
    return [
        {"text": "", "calls": [["slow", {"seconds": 0.3, "number": number}]]}
        if number % 3 == 0
        else {"text": text, "chunk": 12, "delay": 0.04}
        for number, text in enumerate(texts)
    ]


def report(kind, *details):
    print(json.dumps([kind, time.time(), *details]), flush=True)


def faults_in(home):
    return Faults(Path(home, "ledger.jsonl"))


async def chat(home, url, model, life):
    import_module("ctxchat.tools.connection")  # It would take half of a life.
    report("started")
    servers = (faults_in(home).server(),)
    config = Config(Settings(model=model, budget=1500), host=url, mcp=servers, allow=("slow",))
    workspace = await Workspace.open(Paths.under(Path(home)), config)
    stored = await workspace.store.chats.find("kills")
    session = await workspace.session(stored) if stored else workspace.create("kills")
    await workspace.focus(session)

    def on_event(event):
        if isinstance(event, Delta):
            report("delta", text, event.text)
        elif isinstance(event, Changed):
            for message in session.conversation.messages[-1:]:
                if message.role == "user":
                    report("accepted", message.content)
                elif message.role == "tool":
                    report("result" if message.state == "complete" else "tool running")

    workspace.listen(on_event)
    for turn in count():
        text = f"{question(turn)} ({life}.{turn})"
        await session.conversation.set_draft(text)
        report("draft", text)
        await session.send(Draft(text))
        report("replied")
        if turn % 4 == 3:
            await workspace.wait_until_idle()


def live_and_die(home, url, model, life, seconds):
    """The reports of one process, and when it was killed."""
    command = [sys.executable, "-c", CHILD, home, url, model, str(life)]
    root = Path(__file__).parents[1]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=root) as process:
        started = process.stdout.readline()
        with ThreadPoolExecutor(1) as pool:
            output = pool.submit(process.stdout.read)
            with suppress(subprocess.TimeoutExpired):
                raise RuntimeError(f"The chat ended by itself, with status {process.wait(seconds)}")
            killed = time.time()
            process.kill()
    lines = (started + output.result()).split(b"\n")[:-1]
    return [json.loads(line) for line in lines], killed


def stored_state(database):
    """Whether the file is sound, each text on the branch mapped to the next, and the draft."""
    if not database.exists():
        return True, {}, ""
    with closing(sqlite3.connect(database)) as connection:
        sound = connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        sound = sound and not connection.execute("PRAGMA foreign_key_check").fetchall()
        if not connection.execute("SELECT 1 FROM sqlite_master").fetchall():
            return sound, {}, ""
        branch = connection.execute(
            """WITH RECURSIVE branch(id) AS (SELECT head_id FROM chats
                 UNION ALL SELECT parent_id FROM messages JOIN branch USING (id))
               SELECT content FROM branch JOIN messages USING (id)
               WHERE role != 'tool' AND content != '' ORDER BY id"""
        )
        texts = [row[0] for row in branch]
        draft = connection.execute("SELECT draft FROM chats").fetchone() or [""]
        return sound, dict(pairwise([*texts, ""])), draft[0]


def answered_calls(database):
    """The stored calls that have a result, be it of unknown outcome, as one text."""
    with closing(sqlite3.connect(database)) as connection:
        rows = connection.execute(
            """SELECT call.tool_calls FROM messages AS call
               JOIN messages AS result ON result.parent_id = call.id AND result.role = 'tool'"""
        )
        return " ".join(row[0] for row in rows)


def tool_faults(home):
    """Runs that no stored result stands for, runs that were repeated, and servers that live on."""
    server = faults_in(home)
    runs = [arguments["number"] for _, arguments in server.calls]
    calls = answered_calls(Paths.under(Path(home)).database) if runs else ""
    stored = set(map(int, re.findall(r"number\W+(\d+)", calls)))
    return set(runs) - stored, len(runs) > len(set(runs)), still_running(server.pids[-1:])


def lost_seconds(reports, killed, messages):
    """How long before the kill the oldest text was shown that is not stored."""
    shown = {}
    for _, when, asked, text in (entry for entry in reports if entry[0] == "delta"):
        shown[asked] = shown.get(asked, "") + text
        if not messages.get(asked, "").startswith(shown[asked]):
            return max(killed - when, 0)
    return 0


def measure(url, model, kills, seed=0):
    chance = random.Random(seed)
    faults, moments, losses, accepted = dict.fromkeys(FAULTS, 0), Counter(), [], set()
    with tempfile.TemporaryDirectory() as home:
        for life in range(10 * kills):
            if life >= kills and accepted:  # On a busy machine, a few short lives may send nothing.
                break
            seconds = chance.uniform(0, 0.05 if life % 10 == 0 else LONGEST_LIFE_S)
            reports, killed = live_and_die(home, url, model, life, seconds)
            sound, messages, draft = stored_state(Paths.under(Path(home)).database)
            accepted |= {entry[2] for entry in reports if entry[0] == "accepted"}
            drafts = [entry[2] for entry in reports if entry[0] == "draft"]
            texts = set(messages)
            losses.append(lost_seconds(reports, killed, messages))
            moments[reports[-1][0]] += 1
            found = (not sound, accepted - texts, {*drafts} - texts - {draft}, losses[-1] > 1)
            for name, fault in zip(FAULTS, (*found, *tool_faults(home)), strict=True):
                faults[name] += bool(fault)
        tool_runs = len(faults_in(home).calls)
    return {
        "kills": len(losses),
        "faults": faults,
        "messages_accepted": len(accepted),
        "tool_runs": tool_runs,
        "last_report_before_kill": dict(moments),
        "reply_lost_s": losses,
    }
