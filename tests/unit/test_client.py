"""How long the Ollama client waits."""

import threading

import pytest

from ctxchat.backends.errors import Unreachable
from ctxchat.backends.host import Host
from ctxchat.backends.ollama.client import Ollama
from tests.scripted import MODEL

BODY = {"model": MODEL, "messages": [{"role": "user", "content": "Hi"}], "options": {"num_ctx": 99}}


async def reply(scripted, **patience):
    server = Ollama(Host.parse(scripted.url), **patience)
    try:
        return "".join([x["message"]["content"] async for x in server.stream("/api/chat", BODY)])
    finally:
        await server.close()


async def test_a_slow_model_is_waited_for(scripted):
    scripted.say("Slow but whole", delay=0.15)
    assert await reply(scripted, quiet_s=0.02) == "Slow but whole"


async def test_a_frozen_server_is_not(scripted):
    scripted.frozen = threading.Event()
    with pytest.raises(Unreachable, match="stopped answering"):
        await reply(scripted, quiet_s=0.02, probe_s=0.1)
    scripted.frozen.set()
