"""Our use of the `ollama` package, whose private `_request` we replace, and how long we wait."""

import asyncio
import threading

import httpx
import pytest

from ctxchat.backends.errors import Unreachable
from ctxchat.backends.host import Host
from ctxchat.backends.ollama.backend import Ollama
from ctxchat.core.records import PromptMessage
from ctxchat.core.request import Request
from harness.chats import run
from tests.scripted import MODEL

REQUEST = Request(Ollama.wire, MODEL, (PromptMessage("user", "Hi"),), window=99)


def opened(scripted, **patience):
    return Ollama.open(Host.parse(scripted.url), **patience)


async def reply(server):
    return "".join([chunk.text async for chunk in server.stream(REQUEST)])


async def test_typed_calls_and_exact_bodies_both_go_through_our_transport(scripted):
    async with await opened(scripted) as server:
        scripted.say("a\u2028b\x85c")
        assert await reply(server) == "a\u2028b\x85c" and scripted.replies == [REQUEST.body]
        assert [model.name for model in await server.models()] == [MODEL]
        assert [model.window for model in await server.loaded()] == [99]
        assert await server.embed(MODEL, ["a"]) == [[2, 1, 1, 1, 1, 1]]


@pytest.mark.parametrize("variable", ["ALL_PROXY", "https_proxy"])
def test_a_socks_proxy_in_the_environment_does_not_stop_a_local_chat(scripted, variable):
    flags = ["--host", scripted.url, "--model", MODEL]
    assert run("ask", "Hi", *flags, **{variable: "socks5h://127.0.0.1:9"}).stdout == "Noted.\n"


async def test_a_slow_model_is_waited_for(scripted):
    scripted.say("Slow but whole", delay=0.15)
    async with await opened(scripted, quiet_s=0.02) as server:
        assert await reply(server) == "Slow but whole"


async def test_a_frozen_server_is_not(scripted):
    async with await opened(scripted, quiet_s=0.02, probe_s=1) as server:
        scripted.frozen = threading.Event()
        with pytest.raises(Unreachable, match="stopped answering"):
            await reply(server)
    scripted.frozen.set()


async def test_a_call_that_begins_while_the_client_closes_gets_another(scripted, monkeypatch):
    closed, may_return = asyncio.Event(), asyncio.Event()
    aclose = httpx.AsyncClient.aclose

    async def slow_aclose(client):
        await aclose(client)
        closed.set()
        await may_return.wait()

    async with await opened(scripted) as server:
        monkeypatch.setattr(httpx.AsyncClient, "aclose", slow_aclose)
        closing = asyncio.create_task(server.close())
        await closed.wait()
        try:
            assert [model.name for model in await server.models()] == [MODEL]
        finally:
            may_return.set()
            await closing
