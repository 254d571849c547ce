"""The proxy's server, byte for byte, between a client and a server that the test plays."""

import asyncio
import gzip
from dataclasses import dataclass, field

import pytest

from ctxchat.watch.proxy.compression import zstd
from ctxchat.watch.proxy.guard import OriginGuard
from ctxchat.watch.proxy.messages import Began, Ended, Rewritten, Setup, Trouble, UnreadCall
from ctxchat.watch.proxy.server import ProxyServer
from tests.raw_http import Network, chunk, head, network

LIMIT = 1000
STREAM = head("HTTP/1.1 200 OK", "Transfer-Encoding: chunked")


@dataclass
class Rig:
    network: Network
    told: asyncio.Queue = field(default_factory=asyncio.Queue)

    async def start(self, **setup):
        given = {"routes": ("/api/chat",), "max_body_bytes": LIMIT} | setup
        self.proxy = ProxyServer(
            Setup(f"http://{self.network.address}", True, 0, **given), self.told.put_nowait
        )
        self.port = await self.proxy.listen()

    async def send(self, line, *headers, body=b"", host="localhost"):
        client = await self.network.connect(self.port)
        length = [f"Content-Length: {len(body)}"] if body else []
        client.send(head(f"{line} HTTP/1.1", f"Host: {host}", *headers, *length), body)
        return client

    async def chat(self, *headers, target="/api/chat"):
        """Both ends of a call whose request has arrived."""
        client = await self.send(f"POST {target}", *headers, body=b"{}")
        server = await self.network.accept()
        await server.until(b"{}")
        return client, server

    async def next(self, kind):
        while not isinstance(message := await asyncio.wait_for(self.told.get(), 20), kind):
            pass
        return message


@pytest.fixture
async def rig(request):
    async with network() as made:
        rig = Rig(made)
        await rig.start(**getattr(request, "param", {}))
        yield rig
        await rig.proxy.close()


@pytest.mark.parametrize(
    ("line", "body"),
    [
        ("POST /api/chat?a=%2f+b&&c", b"{ not json \xff"),
        ("GET /v9//new/%2e%2e/a%0Ab%20", b""),
        ("DELETE /api/delete", b'{"model":"x"}'),
        ("OPTIONS /api/chat", b""),
        ("PUT /", b"x" * (LIMIT + 1)),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
async def test_only_the_host_header_changes(rig, line, body):
    headers = "x-odd: 1", "x-odd: café", "authorization: Bearer k", "Content-Encoding: gzip"
    client = await rig.send(line, *headers, body=body)
    server = await rig.network.accept()
    length = [f"Content-Length: {len(body)}"] if body else []
    assert await server.head() == head(
        f"{line} HTTP/1.1", f"Host: {rig.network.address}", *headers, *length
    )
    assert await server.take(len(body)) == body
    cookies = "Set-Cookie: a=1", "Set-Cookie: b=2"
    answer = head("HTTP/1.1 307 Go on", "Location: /x", *cookies, "Content-Length: 2") + b"no"
    server.send(answer)
    assert await client.take(len(answer)) == answer


@pytest.mark.parametrize(
    ("line", "answer"),
    [
        ("HEAD /", head("HTTP/1.1 200 OK", "Server: x", "Content-Length: 17")),
        ("HEAD /api/blobs/x", head("HTTP/1.1 404 Not Found", "Content-Length: 9")),
        ("OPTIONS /", head("HTTP/1.1 204 No Content", "Vary: Origin")),
    ],
)
async def test_an_answer_without_a_body_leaves_both_connections_usable(rig, line, answer):
    client = await rig.send(line)
    server = await rig.network.accept()
    for _ in range(2):
        await server.head()
        server.send(answer)
        assert await client.head() == answer
        client.send(head(f"{line} HTTP/1.1", "Host: localhost"))


async def test_each_chunk_passes_before_the_next_is_written(rig):
    client, server = await rig.chat("User-Agent: agent/1")
    server.send(STREAM)
    assert await client.head() == STREAM
    for part in (chunk(b"one\n"), chunk(b"two\n"), chunk(b"")):
        server.send(part)
        assert await client.take(len(part)) == part
    ended = await rig.next(Ended)
    call = ended.exchange
    assert (call.client, call.body, call.status) == ("agent/1", b"{}", 200)
    assert (call.answer, call.fault, ended.hung_up) == (b"one\ntwo\n", "", False)


async def test_a_compressed_answer_passes_as_it_is_and_is_kept_readable(rig):
    client, server = await rig.chat()
    packed = gzip.compress(b"hello")
    answer = head("HTTP/1.1 200 OK", "Content-Encoding: gzip", f"Content-Length: {len(packed)}")
    server.send(answer, packed)
    assert await client.take(len(answer + packed)) == answer + packed
    assert (await rig.next(Ended)).exchange.answer == b"hello"


async def test_an_answer_past_the_limit_passes_whole(rig):
    client, server = await rig.chat()
    answer = head("HTTP/1.1 200 OK", f"Content-Length: {LIMIT * 3}") + b"x" * LIMIT * 3
    server.send(answer)
    assert await client.take(len(answer)) == answer
    call = (await rig.next(Ended)).exchange
    assert len(call.answer) == LIMIT
    assert "only 1.0 kB of it is kept" in call.fault


async def test_an_upload_streams_past_the_limit(rig):
    client = await rig.send("POST /api/blobs/x", "Transfer-Encoding: chunked")
    server = await rig.network.accept()
    for letter in b"abc":
        client.send(chunk(bytes([letter]) * LIMIT))
        await server.until(bytes([letter]) * LIMIT)
    client.send(chunk(b""))
    await server.until(b"0\r\n\r\n")


@pytest.mark.parametrize("expect", [(), ("Expect: 100-continue",)])
async def test_a_body_past_the_limit_is_refused_before_it_is_sent(rig, expect):
    client = await rig.send("POST /api/chat", f"Content-Length: {10**10}", *expect)
    assert b" 413 " in await client.head()
    assert b"over 1.0 kB" in await client.until(b"}")
    assert rig.network.arrivals.empty()


async def test_a_body_of_unknown_length_is_refused_once_it_passes_the_limit(rig):
    client = await rig.send("POST /api/chat", "Transfer-Encoding: chunked")
    client.send(chunk(b"x" * (LIMIT + 2)))
    assert b" 413 " in await client.head()


async def test_a_client_that_asks_first_is_told_to_continue(rig):
    client = await rig.send("POST /api/chat", "Content-Length: 2", "Expect: 100-continue")
    assert b" 100 " in await client.head()
    client.send(b"{}")
    await (await rig.network.accept()).until(b"{}")


@pytest.mark.parametrize("written", [b"", STREAM + chunk(b"one\n")])
async def test_when_the_client_hangs_up_so_does_the_proxy(rig, written):
    client, server = await rig.chat()
    server.send(written)
    await client.take(len(written))
    client.close()
    assert await server.rest() == b""
    assert (await rig.next(Ended)).hung_up


async def test_a_server_that_dies_in_mid_stream_breaks_the_client_s_stream_too(rig):
    client, server = await rig.chat()
    server.send(STREAM, chunk(b"one\n"), chunk(b"last words\n"))
    server.close()
    received = await client.rest()
    assert received.endswith(b"last words\n\r\n")
    assert "broke off" in (await rig.next(Trouble)).text
    ended = await rig.next(Ended)
    assert (ended.exchange.answer, ended.hung_up) == (b"one\nlast words\n", False)


async def test_a_slow_client_gets_all_that_a_dying_server_wrote(rig):
    client, server = await rig.chat()
    server.send(STREAM, chunk(b"~" * 12_000_000))
    server.close()
    assert (await client.rest()).count(b"~") == 12_000_000


async def test_a_server_that_gives_no_answer_is_a_502(rig):
    client, server = await rig.chat()
    server.close()
    assert b" 502 " in await client.head()
    assert b"without an answer" in await client.until(b"}")
    assert (await rig.next(Ended)).exchange.status is None
    rig.network.server.close()
    client = await rig.send("GET /api/tags")
    assert b"Cannot reach the server" in await client.until(b"}")


async def test_credentials_pass_and_are_not_in_the_copy(rig):
    headers = "Authorization: Bearer first-secret", "x-api-key: second-secret"
    client, server = await rig.chat(*headers, target="/api/chat?key=third-secret")
    quoted = b"bad key: first-secret second-secret third-secret"
    server.send(head("HTTP/1.1 401 No", f"Content-Length: {len(quoted)}"), quoted)
    await client.until(quoted)
    assert "secret" not in repr([await rig.next(Began), await rig.next(Ended)])


@pytest.mark.parametrize(
    ("line", "kept"),
    [(b'{"content": "whatever"}', b"whatever"), (b'{"error": "bad key whatever"}', b"***")],
)
async def test_a_key_is_struck_from_an_error_in_a_stream_but_not_from_a_reply(rig, line, kept):
    _, server = await rig.chat("Authorization: Bearer whatever")
    server.send(STREAM, chunk(line), chunk(b""))
    assert kept in (await rig.next(Ended)).exchange.answer


async def test_a_call_that_our_own_end_cuts_off_is_not_blamed_on_the_client(rig):
    await rig.chat()
    await rig.proxy.close()
    ended = await rig.next(Ended)
    assert "watch was stopped" in ended.exchange.fault
    assert not ended.hung_up


@pytest.mark.parametrize("rig", [{"rewrite": True}], indirect=True)
async def test_a_rewritten_body_goes_with_its_own_length(rig):
    client = await rig.send("POST /api/chat", body=b'{"long": 1}')
    rig.proxy.rewritten(Rewritten((await rig.next(Began)).exchange.id, b"{}"))
    server = await rig.network.accept()
    assert b"Content-Length: 2\r\n" in await server.head()
    assert await server.take(2) == b"{}"
    client.close()
    call = (await rig.next(Ended)).exchange
    assert (call.body, call.forwarded) == (b'{"long": 1}', b"{}")


@pytest.mark.parametrize("rig", [{"rewrite": True}], indirect=True)
@pytest.mark.parametrize("rewritten", [None, b"{}"])
@pytest.mark.parametrize(("encoding", "pack"), [("gzip", gzip.compress), ("zstd", zstd.compress)])
async def test_a_compressed_request_is_read_and_goes_plain_only_if_rewritten(
    rig, encoding, pack, rewritten
):
    packed = pack(b'{"a": 1}')
    await rig.send("POST /api/chat", f"Content-Encoding: {encoding}", body=packed)
    call = (await rig.next(Began)).exchange
    assert call.body == b'{"a": 1}'
    rig.proxy.rewritten(Rewritten(call.id, rewritten))
    server = await rig.network.accept()
    assert (b"Content-Encoding" in await server.head()) == (rewritten is None)
    assert await server.take(len(rewritten or packed)) == (rewritten or packed)


async def test_a_request_that_unpacks_past_the_limit_is_refused(rig):
    packed = zstd.compress(b"x" * LIMIT * 100)
    client = await rig.send("POST /api/chat", "Content-Encoding: zstd", body=packed)
    assert b" 413 " in await client.head()


@pytest.mark.parametrize(
    ("header", "query", "quoted"),
    [
        ("Authorization: Basic YWRhOnNlc2FtZQ==", "", b"wrong password sesame"),
        ("Authorization: Bearer sesame/open", "", rb"sesame\/open sesame%2Fopen"),
        ("Accept: */*", "?key=sesame%2Fa+b", b"sesame%2Fa+b sesame/a+b"),
    ],
)
async def test_a_secret_is_masked_however_an_error_spells_it(rig, header, query, quoted):
    _, server = await rig.chat(header, target=f"/api/chat{query}")
    server.send(head("HTTP/1.1 401 No", f"Content-Length: {len(quoted)}"), quoted)
    answer = (await rig.next(Ended)).exchange.answer
    assert b"***" in answer and b"sesame" not in answer


async def test_a_call_that_is_not_captured_still_counts_as_in_flight(rig):
    _, server = await rig.chat(target="/api/embed")
    assert (await rig.next(UnreadCall)).in_flight
    server.send(head("HTTP/1.1 200 OK", "Content-Length: 0"))
    assert not (await rig.next(UnreadCall)).in_flight


@pytest.mark.parametrize(
    ("host", "headers"), [("site.example", ()), ("localhost", ("Origin: https://site.example",))]
)
async def test_a_web_page_is_refused(rig, host, headers):
    client = await rig.send("GET /api/tags", *headers, host=host)
    assert b" 403 " in await client.head()
    assert rig.network.arrivals.empty()


@pytest.mark.parametrize(
    ("host", "origin", "allowed"),
    [
        ("127.0.0.1:11435", "", True),
        ("[::1]:11435", "http://localhost:3000", True),
        ("host.docker.internal:11435", "vscode-webview://abc", True),
        ("LOCALHOST", "https://app.mine.example", True),
        ("localhost", "chrome-extension://abc", True),
        ("localhost.site.example", "", False),
        ("[broken", "", False),
        ("localhost", "http://localhost.site.example", False),
        ("localhost", "https://mine.example.site.example", False),
        ("localhost", "null", False),
    ],
)
def test_the_guard_allows_what_ollama_does(host, origin, allowed):
    guard = OriginGuard("https://*.mine.example, chrome-extension://*")
    assert (not guard.objection(host, origin)) == allowed
