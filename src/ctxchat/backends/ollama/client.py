"""The official `ollama` client, on our transport. It is slow to import, so import this late."""

import os
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from typing import Any

from ctxchat.backends.http import Transport


@contextmanager
def _without_client_variables() -> Iterator[None]:
    """The package builds a client on import, which a SOCKS proxy or an odd host would crash."""
    names = [
        n
        for n in os.environ
        if n.upper() in ("OLLAMA_HOST", "ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY")
    ]
    hidden = {name: os.environ.pop(name) for name in names}
    try:
        yield
    finally:
        os.environ.update(hidden)


try:
    import ollama
except Exception:  # httpx raises any of several types for a variable that it cannot use.
    with _without_client_variables():
        import ollama


class Client(ollama.AsyncClient):
    """The package's client, with the private `_request` that all its calls use replaced.

    The package's own has no timeout, breaks a line at U+2028, and loses the cause of a failed
    connection. `tests/unit/test_client.py` holds the contract, and pyproject.toml the version.
    """

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def send(self, path: str, body: bytes) -> AsyncGenerator[dict[str, Any], None]:
        """Send exactly these bytes. The typed calls build their own, and drop fields both ways."""
        return self._lines(dict, path, body)

    async def _request(  # type: ignore[override]
        self, cls: Any, method: str, path: str, *, json: Any = None, stream: bool = False
    ) -> Any:
        if stream:
            return self._lines(cls, path, json)
        return self._typed(cls, await self._transport.call(path, json))

    async def _lines(self, cls: Any, path: str, body: Any) -> AsyncGenerator[Any, None]:
        async with aclosing(self._transport.lines(path, body)) as lines:
            async for line in lines:
                yield self._typed(cls, self._transport.streamed_item(line))

    def _typed(self, cls: Any, answer: dict[str, Any]) -> Any:
        try:
            return cls(**answer)
        except ValueError:
            raise self._transport.wrong_server() from None
