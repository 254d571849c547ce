"""Real clients on a real server send and get the same bytes through the proxy as without it.

A tap on each side of the proxy records the connection's bytes. Two answers of a model differ in
their times and ids, so each is held against itself: as the server wrote it, and as the client got
it. Requests are also held against those of a direct call.
"""

import asyncio
import os
import subprocess
from contextlib import asynccontextmanager, suppress

import h11
import ollama
import openai
import pytest

from ctxchat.config.file import Config
from ctxchat.core.paths import Paths
from ctxchat.watch.watcher import Watcher
from harness import real

MESSAGES = [{"role": "user", "content": "Count from one to ten, ünd 你好."}]
OPTIONS = {"temperature": 0, "num_predict": 6}


class Tap:
    """Relays TCP to a port, and keeps the bytes of each connection."""

    def __init__(self):
        self.connections = []

    def calls(self):
        """Each request and its answer, but for what belongs to one connection."""
        # The analyst's own connections pass the tap behind the proxy too.
        clients = [each for each in self.connections if b"python-httpx" not in each[0]]
        return sorted(call for connection in clients for call in _calls(*connection))


@asynccontextmanager
async def tapped(url):
    tap, writers, relays = Tap(), [], []

    async def pump(reader, writer, kept):
        with suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                kept += data
                writer.write(data)
        writer.close()

    async def relay(client_reader, client_writer):
        reader, writer = await asyncio.open_connection("127.0.0.1", int(url.rpartition(":")[2]))
        relays.append(asyncio.current_task())
        writers.extend([writer, client_writer])
        tap.connections.append(kept := (bytearray(), bytearray()))
        await asyncio.gather(
            pump(client_reader, writer, kept[0]), pump(reader, client_writer, kept[1])
        )

    server = await asyncio.start_server(relay, "127.0.0.1", 0)
    tap.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    yield tap
    server.close()
    for writer in writers:
        writer.close()
    await asyncio.gather(*relays)


def _calls(sent, received):
    server, client = h11.Connection(h11.SERVER), h11.Connection(h11.CLIENT)
    server.receive_data(bytes(sent))
    client.receive_data(bytes(received))
    while isinstance(request := server.next_event(), h11.Request):
        asked = request.method, request.target, _headers(request), _rest(server, request, client)
        answer = client.next_event()
        yield (
            asked,
            (answer.status_code, answer.reason, _headers(answer), _rest(client, answer, server)),
        )
        if server.our_state is not h11.DONE:
            return
        server.start_next_cycle()
        client.start_next_cycle()


def _rest(reading, head, other):
    """A message's body. The other end is told of the message too, to keep its state."""
    body = b""
    other.send(head)
    while isinstance(event := reading.next_event(), h11.Data):
        body += event.data
        other.send(event)
    if isinstance(event, h11.EndOfMessage):
        other.send(event)
    return body


def _headers(message):
    hop = b"host", b"connection", b"transfer-encoding"
    return [(name, value) for name, value in message.headers.raw_items() if name.lower() not in hop]


def with_ollama(url, model):
    client = ollama.Client(url, trust_env=False)
    with pytest.raises(ollama.ResponseError) as missing:
        client.chat("no-such-model", MESSAGES)
    stream = client.chat(model, MESSAGES, options=OPTIONS, stream=True)
    streamed = "".join(part.message.content for part in stream)
    return (
        missing.value.error,
        streamed,
        client.generate(model, "One, two,", options=OPTIONS).response,
    )


def with_openai(url, model):
    with openai.OpenAI(base_url=f"{url}/v1", api_key="a-key-of-sorts") as client:
        asked = {"model": model, "messages": MESSAGES, "temperature": 0, "max_tokens": 6}
        stream = client.chat.completions.create(**asked, stream=True)
        streamed = "".join(part.choices[0].delta.content or "" for part in stream)
        return streamed, client.chat.completions.create(**asked).choices[0].message.content


def with_ollama_run(url, model):
    env = os.environ | {"OLLAMA_HOST": url, "HOME": os.environ["CTXCHAT_HOME"]}
    command = [real.program(), "run", model, MESSAGES[0]["content"]]
    return subprocess.run(command, env=env, input=b"", capture_output=True, check=True).stdout


async def test_the_bytes_each_way_equal_a_direct_call_s(real_server, smol):
    model = "smol-brief"
    ollama.Client(real_server.url, trust_env=False).create(model, from_=smol, parameters=OPTIONS)
    async with tapped(real_server.url) as direct, tapped(real_server.url) as behind:
        watcher = await Watcher.start(Paths.find(), Config(host=behind.url), port=0)
        try:
            async with tapped(watcher.url) as before:
                for use in (with_ollama, with_openai, with_ollama_run):
                    expected = await asyncio.to_thread(use, direct.url, model)
                    got = await asyncio.to_thread(use, before.url, model)
                    assert got == expected
                    calls = before.calls()
                    assert calls
                    assert [asked for asked, _ in calls] == [asked for asked, _ in direct.calls()]
                    assert calls == behind.calls()
            await watcher.finish()
            reports = await watcher.reports()
            faults = [(await watcher.exchange(report.id)).fault for report in reports]
        finally:
            await watcher.close()
    assert faults == [""] * 6
    assert all(report.reply for report in reports[1:])
