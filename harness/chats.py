"""Chats and commands for tests."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager

from ctxchat.chat.workspace import Workspace
from ctxchat.core.paths import Paths
from ctxchat.core.records import Message
from ctxchat.models.events import Notice
from ctxchat.store.chats import new_chat

COMMAND = [sys.executable, "-m", "ctxchat"]
TOPICS = ["gardening", "sailing", "pottery", "cycling", "baking", "astronomy", "chess", "fishing"]


def small_talk(turns):
    """Texts that alternate from the user, each turn with a ticket number of its own."""
    for number in range(1, turns + 1):
        topic = TOPICS[number % len(TOPICS)]
        yield f"My {topic} ticket is T-{1000 + number}. Any thoughts?"
        yield f"Turn {number} is about {topic}, which rewards patience and steady practice."


async def stored_chat(store, texts, name="test", **settings):
    chat, parent = await store.chats.add(new_chat(name, settings)), None
    for index, text in enumerate(texts):
        role = ("user", "assistant")[index % 2]
        parent = (await store.messages.add(chat.id, Message(0, parent, role, text)))[0].id
    return await store.chats.get(chat.id)


async def session_with(workspace, texts, name="test", **settings):
    session = await workspace.session(await stored_chat(workspace.store, texts, name, **settings))
    await session.prepare()
    await session.conversation.load()
    return session


@asynccontextmanager
async def opened(config, **how):
    """Another instance in the same home."""
    workspace = await Workspace.open(Paths.find(), config, **how)
    try:
        yield workspace
    finally:
        await workspace.close()


def notices(workspace):
    """A list that gathers the text of each notice from now on."""
    texts = []
    workspace.listen(lambda event: isinstance(event, Notice) and texts.append(event.text))
    return texts


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.005)


def run(*args, stdin=b"", before=None, **env):
    """Run the real command in a process of its own. It never ends in a traceback.

    `before` is called in that process before the command starts.
    """
    stdin = stdin.encode() if isinstance(stdin, str) else stdin
    done = subprocess.run(
        [*COMMAND, *map(str, args)],
        input=stdin,
        capture_output=True,
        env=os.environ | env,
        preexec_fn=before,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    return done


def run_json(*args, **how):
    done = run(*args, "--json", **how)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
