"""The chat app under random input, while replies stream and summaries are written.

A run fails on a crash, a hang, an unexpected error that the app logs and shows as a notice, or a
message that left the composer and is neither in the database nor given back. Some replies call
tools, and their MCP server must end with the app. The seed fixes the choices but not the timing, so
a failure may take a few tries to repeat.

Each run is a process of its own, which harness/confinement.py keeps inside a temporary home.
"""

import asyncio
import faulthandler
import gc
import json
import logging
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter, deque
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from textual import events
from textual.geometry import Size

from ctxchat.chat.session import Session
from ctxchat.chat.workspace import Workspace
from ctxchat.config.file import Config
from ctxchat.core.delays import Delays
from ctxchat.core.log import log
from ctxchat.core.paths import Paths
from ctxchat.core.settings import Settings
from ctxchat.models.events import Busy
from ctxchat.store.store import Store
from ctxchat.ui.app import CtxchatApp
from ctxchat.ui.launch import Launch
from harness.chats import small_talk, stored_chat, until
from harness.confinement import confine
from harness.mcp_servers import Faults, still_running
from harness.random_steps import ALLOWED_TOOLS, FILES, SIZES, Steps

LAST_STEPS = 25
HANG_S = 120
DELAYS = Delays(after_opening=0, after_reply=0, after_change=0.05, after_typing=0.05)


def run(url, model, seed, steps, size):
    """The run's counts. Its `failure` is empty, or has the seed, the cause and the last steps."""
    with tempfile.TemporaryDirectory(prefix="ctxchat-random-") as home:
        given = json.dumps([home, url, model, seed, steps, size])
        done = subprocess.run(
            [sys.executable, "-m", "harness.random_run", given],
            cwd=Path(__file__).parents[1],
            env=os.environ | {"TEXTUAL_FPS": "10"},  # Painting is much of a step's cost.
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        taken = Path(home, ".steps")
        lines = taken.read_text().splitlines() if taken.exists() else []
    if done.returncode == 0:
        return json.loads(done.stdout) | {"failure": ""}
    last = "\n".join(deque(lines, LAST_STEPS))
    failure = f"Seed {seed}, {size}, failed at step {len(lines)}.\n{done.stderr[-4000:]}\n{last}"
    return {"steps": len(lines), "failure": failure}


class _App(CtxchatApp, inherit_bindings=False):
    def exit(self, *args, **how):
        """The run goes on past Ctrl+Q."""

    def _fatal_error(self):
        self.panic()  # `run_test` raises the error, and Textual takes seconds to draw it.


class _Faults(logging.Handler):
    """Errors that the app survives: those it logs as bugs, and those that no task awaited."""

    def __init__(self):
        super().__init__(logging.ERROR)
        self.found = []
        log.addHandler(self)
        asyncio.get_running_loop().set_exception_handler(self._unawaited)

    def emit(self, record):
        self.found.append(f"{record.getMessage().splitlines()[0]}\n{traceback.format_exc()}")

    def _unawaited(self, loop, context):
        cause = traceback.format_exception(context.get("exception"))
        self.found.append("".join([context["message"], "\n", *cause]))

    def check(self):
        assert not self.found, self.found[0]


class _Ledger:
    """Each message that Enter took from the composer, and what became of it."""

    def __init__(self, ui):
        self.accepted, self.deleted, self.given_back = [], set(), 0
        self._owed, self._put_back = [], []
        send, delete, set_draft = Session.send, Workspace.delete, ui.composer.set_draft

        async def watched_send(session, draft, *args, **how):
            entered = ui.drafts.pending.get(session) is draft
            try:
                return await send(session, draft, *args, **how)
            finally:
                # A later step that is refused has no question, though the first one stored it.
                turn = session.last_turn
                if entered and turn and (turn.question or turn.plan.context.draft.steps):
                    self.accepted.append((session.chat.id, draft.text))
                elif entered:
                    self._owed.append((session, draft.text))

        async def watched_delete(workspace, chat_id):
            self.deleted.add(chat_id)
            return await delete(workspace, chat_id)

        def watched_set_draft(draft):
            # The next key may erase the text, so it is looked for as it returns.
            set_draft(draft)
            if self._owed:
                self._put_back.append(ui.composer.value)

        Session.send, Workspace.delete = watched_send, watched_delete
        ui.composer.set_draft = watched_set_draft

    async def check_given_back(self):
        while self._owed:
            session, text = self._owed[0]
            try:
                await until(lambda: self._is_back(session, text))  # noqa: B023
            except TimeoutError:
                raise AssertionError(f"Neither stored nor given back: {text[-80:]!a}") from None
            del self._owed[0]
            self.given_back += 1
        self._put_back.clear()

    def _is_back(self, session, text):
        places = (*self._put_back, session.chat.draft)
        return session.chat.id in self.deleted or any(text.strip() in place for place in places)

    def check_stored(self, database):
        with closing(sqlite3.connect(database)) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            assert not db.execute("PRAGMA foreign_key_check").fetchall()
            stored = set(db.execute("SELECT chat_id, content FROM messages WHERE role = 'user'"))
        for chat_id, text in self.accepted:
            kept = chat_id in self.deleted or (chat_id, text) in stored
            assert kept, f"Accepted, and not in the database: {text[-80:]!a}"


def _key(name):
    return events.Key(name, {"space": " ", "enter": "\r", "tab": "\t"}.get(name))


def _mouse(kind, at, button=1):
    return kind(None, *at, 0, 0, button, False, False, False)


def _events(step, ui):
    match step.kind, step.what:
        case "keys", names:
            return [_key(name) for name in names]
        case "paste", (text,):
            return [events.Paste(text)]
        case "enter", (text,):
            ui.composer.select_all()
            return [events.Paste(text), _key("enter")]
        case "click", (at, times):
            return [_mouse(kind, at) for kind in (events.MouseDown, events.MouseUp) * times]
        case "drag", (start, end):
            moves = [_mouse(kind, end) for kind in (events.MouseMove, events.MouseUp)]
            return [_mouse(events.MouseDown, start), *moves]
        case "scroll", (at, way):
            return [_mouse(events.MouseScrollUp if way == "up" else events.MouseScrollDown, at, 0)]
        case "resize", size:
            ui.screen.app._driver._size = size  # As Pilot does, which then waits too long.
            return [events.Resize(Size(*size), Size(*size))]
    return []


async def _prepare(home, url, model):
    for name, data in FILES.items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_bytes(data)
    paths = Paths.under(home / ".ctxchat")
    store = await Store.open(paths.database)
    await stored_chat(store, small_talk(30), "long")
    await stored_chat(store, small_talk(3), "short")
    await store.close()
    settings = Settings(model=model, num_ctx=2048, budget=700)
    presets = {"roomy": {"num_ctx": 8192, "budget": 1500}, "plain": {"strategy": "window"}}
    tools = {"mcp": (_tool_server(home).server(),), "allow": ALLOWED_TOOLS}
    config = Config(settings, host=url, presets=presets, delays=DELAYS, **tools)
    return Launch(paths, config, chat="long")


def _tool_server(home):
    return Faults(home / ".ledger.jsonl")


async def _run(home, url, model, seed, steps, size):
    launch, faults, counts = await _prepare(home, url, model), _Faults(), Counter(steps=steps)
    app = _App(launch)

    def count_folds(event):
        if isinstance(event, Busy) and event.activity and event.activity.phase == "summarizing":
            counts["summary calls"] += 1

    async with app.run_test(size=SIZES[size]):
        await until(lambda: app.chat and app.chat.session.ready)
        await app.chat.workspace.toolbox.start()
        assert not app.chat.workspace.toolbox.problems, app.chat.workspace.toolbox.problems
        gc.freeze()
        ui = app.chat
        ui.workspace.listen(count_folds)
        ledger, source = _Ledger(ui), Steps(seed, ui, SIZES[size])
        with (home / ".steps").open("w", buffering=1) as taken:
            for _ in range(steps):
                faulthandler.dump_traceback_later(HANG_S, exit=True, file=sys.__stderr__)
                step, activity = source.next(), ui.session.activity
                print(f"{type(app.screen).__name__}: {step}", file=taken)
                counts["while replying"] += ui.session.replying
                counts["while folding"] += bool(activity and activity.phase == "summarizing")
                counts["while a call waits"] += bool(ui.session.tools.waiting)
                counts["in a dialog"] += not ui.screen.is_active
                for event in _events(step, ui):
                    app.post_message(event)
                await asyncio.sleep(step.what[0] if step.kind == "wait" else 0.001)
                await until(lambda: app.input.idle or app.return_code is not None)
                if app.return_code is not None:
                    break
                faults.check()
                await ledger.check_given_back()
        # As Ctrl+Q does. `run_test` would remove the widgets under commands that still run.
        CtxchatApp.exit(app)
        await until(lambda: not app.is_running)
    gc.collect()
    faults.check()
    assert not app.return_code
    ledger.check_stored(launch.paths.database)
    assert not still_running(_tool_server(home).pids[-1:]), "The MCP server outlived the app."
    counts["tool runs"] = len(_tool_server(home).calls)
    counts.update({"messages accepted": len(ledger.accepted), "given back": ledger.given_back})
    return {**counts, "cpu_s": round(time.process_time(), 1)}


def _main(home, url, *rest):
    home = Path(home).resolve()
    os.environ["CTXCHAT_HOME"] = str(home / ".ctxchat")
    gc.set_threshold(20_000)
    confine(home, urlsplit(url).port, [sys.executable, *_tool_server(home).args])
    print(json.dumps(asyncio.run(_run(home, url, *rest))))


if __name__ == "__main__":
    _main(*json.loads(sys.argv[1]))
