"""Ollama's HTTP API.

This speaks HTTP itself, because a request's bytes must go out exactly as the panel showed them,
and the official client serialises its own and lacks `truncate` and `shift`.
"""

import asyncio
import json
import re
import socket
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Mapping, Sequence
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from ctxchat.backends.errors import BackendError, CutOff, NotOllama, TooOld, Unreachable
from ctxchat.backends.host import Host
from ctxchat.backends.ollama.refusals import refusal
from ctxchat.core.records import ModelInfo, PromptMessage

if TYPE_CHECKING:
    import httpx

OLDEST = (0, 12, 6)
CONNECT_S = 5.0
UNLOAD_S = 20.0

Json = dict[str, Any]
T = TypeVar("T")


class Ollama:
    """After `quiet_s` without a line, the server has `probe_s` to show that it is still alive."""

    def __init__(self, host: Host, *, quiet_s: float = 10, probe_s: float = 20) -> None:
        self.host, self._quiet_s, self._probe_s = host, quiet_s, probe_s
        self._http: httpx.AsyncClient | None = None

    async def close(self) -> None:
        if self._http:
            await self._http.aclose()
            self._http = None

    async def version(self) -> str:
        """The server's version. Raises unless it is an Ollama that can be told not to trim."""
        version = (await self.call("/api/version", timeout=self._probe_s)).get("version")
        if not isinstance(version, str):
            raise self._not_ollama()
        number = tuple(int(part) for part in re.findall(r"\d+", version)[:3])
        # A build from source calls itself 0.0.0.
        if any(number) and number < OLDEST:
            raise TooOld(
                f"Ollama {version} at {self.host.url} is too old: it would trim chats silently. "
                f"Upgrade to {'.'.join(map(str, OLDEST))} or later, then try again."
            )
        return version

    async def installed(self) -> list[Json]:
        return list((await self.call("/api/tags")).get("models") or [])

    async def loaded(self) -> list[Json]:
        return list((await self.call("/api/ps")).get("models") or [])

    async def show(self, model: str, *, verbose: bool = False) -> Json:
        return await self.call("/api/show", {"model": model, "verbose": verbose})

    async def describe(self, model: str) -> ModelInfo:
        shown, listed = await self.show(model), entry_for(model, await self.installed())
        info = shown.get("model_info") or {}
        architecture = info.get("general.architecture", "")
        return ModelInfo(
            name=model,
            digest=listed.get("digest", ""),
            architecture=architecture,
            size=listed.get("size", 0),
            max_window=info.get(f"{architecture}.context_length"),
            attention_window=info.get(f"{architecture}.attention.sliding_window"),
            capabilities=frozenset(shown.get("capabilities") or ()),
            system=shown.get("system", ""),
            messages=tuple(
                PromptMessage(m["role"], m["content"]) for m in shown.get("messages") or ()
            ),
            template=shown.get("template", ""),
            remote=bool(shown.get("remote_host") or listed.get("remote_host")),
            details={k: v for k, v in info.items() if isinstance(v, str | int | float)},
        )

    async def embed(self, model: str, texts: Sequence[str]) -> list[list[float]]:
        answer = await self.call("/api/embed", {"model": model, "input": list(texts)})
        vectors: list[list[float]] = answer.get("embeddings") or []
        if len(vectors) != len(texts):
            raise BackendError(f"{model} gave no embeddings. Name an embedding model instead.")
        return vectors

    async def unload(self, load: Json) -> None:
        """`load` is the body that would load the model. One that another client uses stays."""
        answer = [line async for line in self.stream("/api/generate", load | {"keep_alive": 0})]
        if answer and answer[-1].get("done_reason") == "unload":
            with suppress(TimeoutError):
                async with asyncio.timeout(UNLOAD_S):
                    while any(same_model(m["name"], load["model"]) for m in await self.loaded()):
                        await asyncio.sleep(0.05)

    async def has_blob(self, digest: str) -> bool:
        response = await self._open("HEAD", f"/api/blobs/{digest}", None)
        await response.aclose()
        return response.is_success

    async def upload_blob(self, digest: str, content: AsyncIterable[bytes]) -> None:
        response = await self._open("POST", f"/api/blobs/{digest}", content)
        body = await response.aread()
        if not response.is_success:
            raise refusal(response.status_code, body, self.host.url, None)

    async def call(
        self, path: str, body: bytes | Mapping[str, Any] | None = None, timeout: float | None = None
    ) -> Json:
        """A call with one JSON object for an answer."""
        try:
            async with asyncio.timeout(timeout), aclosing(self._lines(path, body)) as lines:
                text = b"".join([line async for line in lines])
        except TimeoutError:
            raise Unreachable(
                f"Ollama at {self.host.url} has stopped answering. Restart it, then try again."
            ) from None
        try:
            answer = json.loads(text)
        except ValueError:
            raise self._not_ollama() from None
        if not isinstance(answer, dict):
            raise self._not_ollama()
        return answer

    async def stream(
        self, path: str, body: bytes | Mapping[str, Any]
    ) -> AsyncGenerator[Json, None]:
        """Each line of a streamed answer. Closing the generator cancels the call."""
        async with aclosing(self._lines(path, body)) as lines:
            async for line in lines:
                try:
                    item = json.loads(line)
                except ValueError:
                    item = None
                if not isinstance(item, dict):
                    sample = line[:60].decode(errors="replace")
                    raise BackendError(
                        f"The server sent a line that is not JSON ({sample!r}). "
                        "Check for a proxy in between, then try again."
                    )
                if "error" in item:
                    raise refusal(200, line, self.host.url, None)
                yield item

    async def generate(self, path: str, body: bytes) -> AsyncGenerator[Json, None]:
        """A model's answer, whose last line always has `done`."""
        done = False
        async with aclosing(self.stream(path, body)) as items:
            async for item in items:
                done = bool(item.get("done"))
                yield item
        if not done:
            raise CutOff(
                "The reply was cut off: Ollama ended it early, as it does when a model "
                "repeats itself. Try again."
            )

    async def _lines(
        self, path: str, body: bytes | Mapping[str, Any] | None
    ) -> AsyncGenerator[bytes, None]:
        import httpx

        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        watch = path != "/api/version"
        response = await self._while_alive(
            self._open("GET" if body is None else "POST", path, content), watch
        )
        try:
            if not response.is_success:
                model = _model_in(content)
                raise refusal(response.status_code, await response.aread(), self.host.url, model)
            # Split on bytes: a text splitter also breaks at U+2028, which JSON strings may hold.
            chunks, rest = response.aiter_bytes(), bytearray()
            while (chunk := await self._while_alive(anext(chunks, None), watch)) is not None:
                rest += chunk
                if b"\n" in chunk:
                    *lines, rest = rest.split(b"\n")
                    for line in lines:
                        if line.strip():
                            yield bytes(line)
            if rest.strip():
                yield bytes(rest)
        except httpx.HTTPError:
            raise self._lost() from None
        finally:
            await response.aclose()

    async def _while_alive(self, step: Awaitable[T], watch: bool) -> T:
        """Wait for as long as the server lives: a slow model is no fault, a frozen server is."""
        if not watch:
            return await step
        task = asyncio.ensure_future(step)
        try:
            while not (await asyncio.wait([task], timeout=self._quiet_s))[0]:
                await self.call("/api/version", timeout=self._probe_s)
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

        request = self._http.build_request(method, self.host.url + path, content=content)
        try:
            return await self._http.send(request, stream=True)
        except (httpx.ConnectError, httpx.ConnectTimeout):
            raise Unreachable(
                f"Cannot reach Ollama at {self.host.url}. "
                "Start it with `ollama serve`, or check --host and OLLAMA_HOST."
            ) from None
        except httpx.HTTPError:
            raise self._lost() from None

    def _connect(self) -> "httpx.AsyncClient":
        import httpx

        options: dict[str, Any] = {
            "headers": {"Content-Type": "application/json"},
            "timeout": httpx.Timeout(None, connect=CONNECT_S),
        }
        if self.host.local:
            options["transport"] = httpx.AsyncHTTPTransport(
                verify=self.host.url.startswith("https"),
                socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
            )
        try:
            return httpx.AsyncClient(trust_env=not self.host.local, **options)
        except (ImportError, ValueError) as error:
            raise Unreachable(
                f"The proxy set in the environment cannot be used for {self.host.url}: {error}"
            ) from None

    def _lost(self) -> Unreachable:
        return Unreachable(
            f"The connection to Ollama at {self.host.url} was lost. "
            "Check that it is running, then try again."
        )

    def _not_ollama(self) -> NotOllama:
        return NotOllama(
            f"The server at {self.host.url} is not Ollama. Check --host and OLLAMA_HOST."
        )


def same_model(one: str, other: str) -> bool:
    return one.lower().removesuffix(":latest") == other.lower().removesuffix(":latest")


def entry_for(model: str, entries: Sequence[Json]) -> Json:
    """A model's entry among those installed or loaded. Empty if it has none."""
    return next((entry for entry in entries if same_model(entry.get("name", ""), model)), {})


def _model_in(content: bytes | None) -> str | None:
    model = json.loads(content).get("model") if content else None
    return model if isinstance(model, str) else None
