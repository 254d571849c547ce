"""HTTP calls to one server, with JSON answers or streamed lines."""

import asyncio
import json
import socket
import ssl
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Mapping
from contextlib import aclosing
from typing import TYPE_CHECKING, Any, TypeVar

from ctxchat.backends.dialects.values import error_in, json_object
from ctxchat.backends.errors import BackendError, Denied, Redirected, Unreachable, WrongServer
from ctxchat.backends.host import KEY_VARIABLES, Host
from ctxchat.core.display import byte_size
from ctxchat.core.errors import CtxchatError
from ctxchat.core.request import Json

if TYPE_CHECKING:
    import httpx

CONNECT_S = 5.0
MAX_ITEM_BYTES = 100_000_000
"""The limit for one line or one JSON answer. It must hold a model's whole vocabulary."""
OLLAMA = "Ollama"

T = TypeVar("T")
Body = bytes | Mapping[str, Any] | AsyncIterable[bytes] | None
Refusal = Callable[[int, bytes, str, str | None], CtxchatError]
"""Makes the error for a status and a body, given also the server's address and the model."""


class Transport:
    """The connection to one server.

    After `quiet_s` without a line, the server has `probe_s` to answer on `health_path`.
    `product` is empty while the kind of server is not known. No redirect is followed.
    """

    def __init__(
        self,
        host: Host,
        product: str,
        health_path: str,
        refusal: Refusal,
        *,
        quiet_s: float = 10,
        probe_s: float = 20,
    ) -> None:
        self.host, self.product = host, product
        self.headers = {"Authorization": host.credentials.header} if host.credentials else {}
        self._health_path, self._refusal = health_path, refusal
        self._quiet_s, self._probe_s = quiet_s, probe_s
        self._http: httpx.AsyncClient | None = None

    async def close(self) -> None:
        client, self._http = self._http, None
        if client:
            await client.aclose()

    async def health(self) -> Json:
        try:
            async with asyncio.timeout(self._probe_s):
                return await self.call(self._health_path)
        except TimeoutError:
            raise Unreachable(
                f"{self._name('The server')} has stopped answering.",
                "Restart it, then try again.",
            ) from None

    async def call(self, path: str, body: Body = None) -> Json:
        """A GET, or a POST if there is a body, with one JSON object for an answer."""
        async with aclosing(self.lines(path, body)) as lines:
            answer = json_object(await joined(lines))
        if answer is None:
            raise self.wrong_server()
        return answer

    async def exists(self, path: str) -> bool:
        response = await self._open("HEAD", path, None)
        await response.aclose()
        return response.is_success

    async def lines(self, path: str, body: Body = None) -> AsyncGenerator[bytes, None]:
        """The lines of an answer that are not blank. Closing the generator cancels the call."""
        content = json.dumps(body).encode() if isinstance(body, Mapping) else body
        watch = path != self._health_path
        opening = self._open("GET" if body is None else "POST", path, content)
        response = await self._while_alive(opening, watch)
        import httpx

        lines = self._lines_of(response, watch)
        try:
            if not response.is_success:
                sent = json_object(content) if isinstance(content, bytes) else None
                model = sent.get("model") if sent else None
                raise self._refused(response.status_code, await joined(lines), model)
            async for line in lines:
                yield line
        except httpx.HTTPError:
            raise self._lost() from None
        finally:
            await lines.aclose()
            await response.aclose()

    async def _lines_of(
        self, response: "httpx.Response", watch: bool
    ) -> AsyncGenerator[bytes, None]:
        # Split on bytes: a text splitter also breaks at U+2028, which JSON strings may hold.
        chunks, rest = response.aiter_bytes(), bytearray()
        while (chunk := await self._while_alive(anext(chunks, None), watch)) is not None:
            rest += chunk
            if b"\n" in chunk:
                *lines, rest = rest.split(b"\n")
                for line in filter(bytearray.strip, lines):
                    yield bytes(line)
            _check_size(rest)
        if rest.strip():
            yield bytes(rest)

    def streamed_item(self, line: bytes) -> Json:
        """Parse one line of a stream. Raises if it holds an error, as one may under status 200."""
        if (item := json_object(line)) is None:
            sample = self.host.without_secrets(line)[:60].decode(errors="replace")
            raise BackendError(
                f"The server sent a line that is not JSON ({sample!r}).",
                "Check for a proxy in between, then try again.",
            )
        if error_in(item):
            raise self._refused(200, line, None)
        return item

    def wrong_server(self) -> WrongServer:
        if self.product == OLLAMA:
            return WrongServer(
                f"The server at {self.host.url} is not Ollama.", "Check --host and OLLAMA_HOST."
            )
        return WrongServer(
            f"The server at {self.host.url} is not OpenAI-compatible.", "Check --host."
        )

    def _refused(self, status: int, answer: bytes, model: str | None) -> CtxchatError:
        if 300 <= status < 400:
            return Redirected(
                f"{self.host.url} redirects elsewhere (HTTP {status}), which is not followed.",
                "Give the final address with --host.",
            )
        # When Ollama denies a model, it speaks for its cloud service.
        if status in (401, 403) and not (model and self.product == OLLAMA):
            return self._denied(status)
        return self._refusal(status, self.host.without_secrets(answer), self.host.url, model)

    def _denied(self, status: int) -> Denied:
        problem = f"The server at {self.host.url} refused access (HTTP {status})"
        if not (credentials := self.host.credentials):
            advice = f"Set {KEY_VARIABLES[0]}, or write the host as https://user:password@host."
            return Denied(f"{problem}, and no key or password was given.", advice, status)
        given = f"the key in {credentials.variable}" if credentials.variable else "that password"
        return Denied(f"{problem} with {given}.", "Check it, then try again.", status)

    def _name(self, unknown: str = "the server") -> str:
        return f"{self.product or unknown} at {self.host.url}"

    async def _while_alive(self, step: Awaitable[T], watch: bool) -> T:
        """Wait for `step`. With `watch`, give up when the server fails its health check."""
        if not watch:
            return await step
        task = asyncio.ensure_future(step)
        try:
            while not (await asyncio.wait([task], timeout=self._quiet_s))[0]:
                await self.health()
            return task.result()
        finally:
            if not task.done():
                task.cancel()
                await asyncio.gather(task, return_exceptions=True)

    async def _open(
        self, method: str, path: str, content: bytes | AsyncIterable[bytes] | None
    ) -> "httpx.Response":
        if self._http is None:
            # Importing httpx and loading certificates would stall the event loop.
            client = await asyncio.to_thread(self._connect)
            self._http = self._http or client
        import httpx

        request = self._http.build_request(
            method, self.host.url + path, content=content, headers=self.headers
        )
        try:
            return await self._http.send(request, stream=True)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise self._not_connected(error) from None
        except httpx.HTTPError:
            raise self._lost() from None

    def _connect(self) -> "httpx.AsyncClient":
        import httpx

        options: dict[str, Any] = {
            "headers": {"Content-Type": "application/json"},
            "timeout": httpx.Timeout(None, connect=CONNECT_S),
        }
        try:
            if self.host.local:
                options["transport"] = httpx.AsyncHTTPTransport(
                    verify=self.host.url.startswith("https"),
                    socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
                )
            return httpx.AsyncClient(trust_env=not self.host.local, **options)
        except OSError as error:
            problem = f"The trusted certificates cannot be read ({error.strerror})."
            raise Unreachable(problem, "Check SSL_CERT_FILE.") from None
        except (ImportError, ValueError) as error:
            raise Unreachable(
                f"The proxy set in the environment cannot be used for {self.host.url}: {error}"
            ) from None

    def _not_connected(self, error: BaseException) -> Unreachable:
        cause: BaseException | None = error
        while cause and not isinstance(cause, ssl.SSLError):
            cause = cause.__cause__ or cause.__context__
        if isinstance(cause, ssl.SSLCertVerificationError):
            return Unreachable(
                f"The certificate of {self.host.url} is not trusted: "
                f"{cause.verify_message.rstrip('.')}.",
                "If it is your own, name its authority's file in SSL_CERT_FILE.",
            )
        if cause:
            problem = f"No TLS connection could be made to {self.host.url}."
            return Unreachable(problem, "If the server has no certificate, write http://.")
        advice = "Start it, or check its address."
        if self.product == OLLAMA:
            advice = "Start it with `ollama serve`, or check --host and OLLAMA_HOST."
        return Unreachable(f"Cannot reach {self._name()}.", advice)

    def _lost(self) -> Unreachable:
        return Unreachable(
            f"The connection to {self._name()} was lost.",
            "Check that it is running, then try again.",
        )


async def joined(lines: AsyncIterable[bytes]) -> bytes:
    """The remaining lines of an answer as one."""
    whole = bytearray()
    async for line in lines:
        whole += line
        _check_size(whole)
    return bytes(whole)


def _check_size(item: bytearray) -> None:
    if len(item) > MAX_ITEM_BYTES:
        raise BackendError(
            f"The server sent over {byte_size(MAX_ITEM_BYTES)} in one piece, which is refused.",
            "Check --host, and the server's log.",
        )
