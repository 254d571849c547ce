"""Passing every request to the server and its answer back, unchanged and unbuffered."""

import asyncio
import itertools
import os
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import aiohttp
from aiohttp import web
from aiohttp.typedefs import RawHeaders
from multidict import CIMultiDict
from yarl import URL

from ctxchat.core.display import byte_size, one_line
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.proxy.call_copy import CallCopy, secrets_in
from ctxchat.watch.proxy.compression import decompressed
from ctxchat.watch.proxy.guard import OriginGuard
from ctxchat.watch.proxy.messages import (
    STOPPED,
    Began,
    Ended,
    FromProxy,
    Rewritten,
    Setup,
    Trouble,
    UnreadCall,
)

LOOPBACK = "127.0.0.1"
CONNECT_S = 10
IDLE_CONNECTION_S = 2
"""Less than servers allow, so that no request is sent down a connection as they close it."""
MAX_HEADER_BYTES = 1 << 20

_HOP_BY_HOP = (
    "Connection",
    "Keep-Alive",
    "Proxy-Authenticate",
    "Proxy-Authorization",
    "Proxy-Connection",
    "TE",
    "Trailer",
    "Transfer-Encoding",
    "Upgrade",
)
_ADDED_TO_REQUESTS = "Accept", "Accept-Encoding", "Content-Type", "User-Agent"
_ADDED_TO_ANSWERS = "Content-Type", "Date", "Server"


class _Relayed(web.StreamResponse):
    """The server's answer, with its own status and headers."""

    def __init__(self, answer: aiohttp.ClientResponse) -> None:
        headers = _end_to_end(answer.raw_headers)
        super().__init__(status=answer.status, reason=answer.reason, headers=headers)
        self.absent = [name for name in _ADDED_TO_ANSWERS if name not in headers]


class ProxyServer:
    """The HTTP proxy. Its loop carries the traffic, so nothing here may block, nor may `tell`."""

    def __init__(self, setup: Setup, tell: Callable[[FromProxy], None]) -> None:
        self._setup, self._tell = setup, tell
        self._guard = OriginGuard(os.environ.get("OLLAMA_ORIGINS", ""))
        self._ids = itertools.count(1)
        self._in_flight = 0
        self._closing = False
        self._rewrites: dict[int, asyncio.Future[bytes | None]] = {}
        self._outer_proxy = None if setup.upstream_is_local else _proxy_for(URL(setup.upstream))
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=IDLE_CONNECTION_S),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_S),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=_ADDED_TO_REQUESTS,
            auto_decompress=False,
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
        )
        app = web.Application(client_max_size=setup.max_body_bytes + 1)
        app.router.add_route("*", r"/{path:[\s\S]*}", self._handle, expect_handler=self._expect)
        app.on_response_prepare.append(_remove_added_headers)
        self._runner = web.AppRunner(
            app,
            access_log=None,
            handler_cancellation=True,
            auto_decompress=False,
            shutdown_timeout=0.1,
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
        )

    async def listen(self) -> int:
        """Start to listen, and return the port."""
        await self._runner.setup()
        await web.TCPSite(self._runner, LOOPBACK, self._setup.port).start()
        return int(self._runner.addresses[0][1])

    async def close(self) -> None:
        self._closing = True
        await self._runner.cleanup()
        await self._session.close()

    def rewritten(self, message: Rewritten) -> None:
        if (waiting := self._rewrites.get(message.id)) and not waiting.done():
            waiting.set_result(message.body)

    async def _expect(self, request: web.Request) -> web.StreamResponse | None:
        """Answer `Expect: 100-continue`, so that a refusal comes before the body is sent."""
        if (refusal := self._refusal(request)) is None:
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            request.writer.output_size = 0
        return refusal

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        if (refusal := self._refusal(request)) is not None:
            return refusal
        if not self._is_captured(request):
            with self._counted(request):
                return await self._relay(request, request.content if request.body_exists else None)
        try:
            body = await request.read()
        except web.HTTPRequestEntityTooLarge:
            return self._too_large(request)
        return await self._capture(request, body)

    def _is_captured(self, request: web.Request) -> bool:
        return request.method == "POST" and request.path in self._setup.routes

    def _refusal(self, request: web.Request) -> web.Response | None:
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin", "")
        if objection := self._guard.objection(host, origin):
            return self._refuse(403, f"A request was refused, since {objection}")
        length = request.content_length or 0
        if self._is_captured(request) and length > self._setup.max_body_bytes:
            return self._too_large(request)
        return None

    def _too_large(self, request: web.Request) -> web.Response:
        limit = byte_size(self._setup.max_body_bytes)
        problem = f"A request to {request.path} was refused, since its body is over {limit}."
        return self._refuse(413, f"{problem} Send less, or call the server directly.")

    def _refuse(self, status: int, text: str) -> web.Response:
        self._tell(Trouble(text))
        refusal = _error(status, text)
        refusal.force_close()
        return refusal

    @contextmanager
    def _counted(self, request: web.Request) -> Iterator[None]:
        """Report an uncaptured POST while it is in flight, since it may run a model."""
        counts = request.method == "POST" and not request.path.startswith(self._setup.no_model)
        if counts and not self._in_flight:
            self._tell(UnreadCall(True))
        self._in_flight += counts
        try:
            yield
        finally:
            self._in_flight -= counts
            if counts and not self._in_flight:
                self._tell(UnreadCall(False))

    async def _capture(self, request: web.Request, body: bytes) -> web.StreamResponse:
        limit = self._setup.max_body_bytes
        readable = decompressed(body, request.headers.get("Content-Encoding", ""), limit) or body
        if len(readable) > limit:
            return self._too_large(request)
        call = Exchange(
            id=next(self._ids),
            route=request.path,
            client=one_line(request.headers.get("User-Agent", ""), 200),
            started=time.time(),
            body=readable,
        )
        secrets = secrets_in(request.headers.items(), request.rel_url.raw_query_string)
        copy = CallCopy(call, limit, secrets)
        hung_up = False
        self._tell(Began(call))
        try:
            if self._setup.rewrite:
                self._rewrites[call.id] = asyncio.get_running_loop().create_future()
                copy.forwarded = await self._rewrites[call.id]
            return await self._relay(request, copy.forwarded or body, copy)
        except (asyncio.CancelledError, ConnectionError):
            if self._closing and not (copy.fault or copy.whole):
                copy.fault = STOPPED
            hung_up = not (copy.fault or copy.whole)
            raise
        finally:
            self._rewrites.pop(call.id, None)
            self._tell(Ended(copy.exchange(), hung_up))

    async def _relay(
        self,
        request: web.Request,
        body: bytes | aiohttp.StreamReader | None,
        copy: CallCopy | None = None,
    ) -> web.StreamResponse:
        upstream = self._setup.upstream
        headers = _end_to_end(request.raw_headers, "Host", "Expect")
        if copy and copy.forwarded is not None:
            headers.popall("Content-Length", None)
            headers.popall("Content-Encoding", None)
        try:
            answer = await self._session.request(
                request.method,
                URL(upstream + request.rel_url.raw_path_qs, encoded=True),
                headers=headers,
                data=body,
                allow_redirects=False,
                proxy=self._outer_proxy,
            )
        except (aiohttp.ClientError, OSError) as error:
            return _error(502, self._failed(copy, _no_answer(upstream, error)))
        # Leaving this block early closes the connection, which has the server stop its work.
        async with answer:
            if copy:
                copy.status = answer.status
                copy.encoding = answer.headers.get("Content-Encoding", "").lower()
            relayed = _Relayed(answer)
            await relayed.prepare(request)
            broke_off = False
            while not (broke_off or answer.content.at_eof()):
                chunk, broke_off = await _next_chunk(answer.content)
                if copy and chunk:
                    copy.add(chunk, is_last=answer.content.at_eof() and not broke_off)
                await relayed.write(chunk)
        if broke_off:
            self._failed(copy, f"The server at {upstream} broke off in the middle of its answer.")
            # Ending the answer in good order would pass a part off as the whole.
            if request.transport:
                request.transport.close()
        else:
            await relayed.write_eof()
        return relayed

    def _failed(self, copy: CallCopy | None, text: str) -> str:
        if copy:
            copy.fault = text
        self._tell(Trouble(text))
        return text


async def _next_chunk(content: aiohttp.StreamReader) -> tuple[bytes, bool]:
    """What has arrived of an answer, and whether the answer broke off after it."""
    try:
        return await content.readany(), False
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError):
        # aiohttp raises ahead of the bytes that it still holds, which may say what went wrong.
        content.set_exception(None)  # type: ignore[arg-type]
        return content.read_nowait(), True


def _no_answer(upstream: str, error: Exception) -> str:
    """Why a call got no answer. aiohttp's own words may hold a URL with a key in its query."""
    if isinstance(error, aiohttp.ClientSSLError):
        return f"No trusted TLS connection could be made to {upstream}. Check SSL_CERT_FILE."
    if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
        return f"Cannot reach the server at {upstream}. Start it, or check --host."
    return f"The server at {upstream} closed the connection without an answer. See its log."


def _error(status: int, text: str) -> web.Response:
    return web.json_response({"error": f"ctxchat watch: {text}"}, status=status)


def _end_to_end(headers: RawHeaders, *also_without: str) -> CIMultiDict[str]:
    """The headers as they were spelled, without those that describe one connection only."""
    kept = CIMultiDict((name.decode(), value.decode(errors="replace")) for name, value in headers)
    named = ",".join(kept.getall("Connection", ())).split(",")
    for name in (*_HOP_BY_HOP, *also_without, *named):
        kept.popall(name.strip(), None)
    return kept


async def _remove_added_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name in response.absent if isinstance(response, _Relayed) else ():
        response.headers.popall(name, None)


def _proxy_for(url: URL) -> str | None:
    """The environment's proxy for `url`. aiohttp's `trust_env` would add `.netrc` logins too."""
    if urllib.request.proxy_bypass(url.host_port_subcomponent or ""):
        return None
    return urllib.request.getproxies().get(url.scheme)
