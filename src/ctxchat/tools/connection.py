"""One MCP server's connection. Importing this takes over a second."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from ctxchat.core.display import byte_size, one_line
from ctxchat.core.errors import CtxchatError
from ctxchat.core.masking import masked
from ctxchat.core.mcp_server import McpServer
from ctxchat.core.surrogates import repaired
from ctxchat.core.tools import json_text

MAX_RESULT_CHARACTERS = 100_000
MAX_TOOLS = 2000


class Connection:
    """The library's client must end in the task that began it, so one task holds it open."""

    def __init__(self, server: McpServer) -> None:
        self.server = server
        self.tools: list[types.Tool] = []
        self._client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._closing = asyncio.Event()
        self._task = asyncio.create_task(self._hold())

    @property
    def is_open(self) -> bool:
        return not (self._task.done() or self._closing.is_set())

    async def opened(self) -> Client:
        return await asyncio.shield(self._client)

    async def call(self, name: str, arguments: dict[str, Any]) -> str:
        """The tool's result, or what went wrong, as text for the model."""
        try:
            async with asyncio.timeout(self.server.timeout):
                result = await (await self.opened()).call_tool(name, arguments)
        except TimeoutError:
            return (
                f"Error: no result came within {self.server.timeout:g} s. It may yet take effect."
            )
        except Exception as error:
            self._closing.set()  # The next call starts the server anew.
            return f"Error: the call failed, and its outcome is unknown. {self._described(error)}"
        text = "\n".join(map(_as_text, result.content))
        if not text and result.structured_content is not None:
            text = json_text(result.structured_content)
        text = self._masked(text)
        if (over := len(text) - MAX_RESULT_CHARACTERS) > 0:
            text = f"{text[:-over]}\n({over:,} more characters were cut off)"
        return f"Error: {text}" if result.is_error else text or "(the tool returned nothing)"

    async def close(self) -> None:
        self._closing.set()
        if not self._client.done():
            self._task.cancel()
        await asyncio.wait([self._task])

    async def _hold(self) -> None:
        problem = "it was stopped"
        try:
            async with (
                asyncio.timeout(self.server.timeout) as limit,
                _client(self.server) as client,
            ):
                self.tools = [tool async for tool in _listed(client)]
                limit.reschedule(None)
                self._client.set_result(client)
                await self._closing.wait()
        except TimeoutError:
            problem = f"it did not answer within {self.server.timeout:g} s"
        except Exception as error:
            problem = self._described(error)
        finally:
            if not self._client.done():
                text = f"The MCP server {self.server.name} did not start: {problem}."
                self._client.set_exception(CtxchatError(text))

    def _described(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        return one_line(self._masked(str(error) or type(error).__name__), 300)

    def _masked(self, text: str) -> str:
        secrets = (*self.server.env.values(), *self.server.headers.values())
        return masked(repaired(text).encode(), (each.encode() for each in secrets)).decode()


@asynccontextmanager
async def _client(server: McpServer) -> AsyncIterator[Client]:
    async with AsyncExitStack() as stack:
        if server.url:
            http = httpx2.AsyncClient(headers=server.headers, timeout=None)
            transport = streamable_http_client(
                server.url, http_client=await stack.enter_async_context(http)
            )
        else:
            process = StdioServerParameters(
                command=server.command, args=list(server.args), env=dict(server.env), cwd=server.cwd
            )
            transport = stdio_client(
                process, errlog=stack.enter_context(Path(os.devnull).open("w"))
            )
        yield await stack.enter_async_context(Client(transport))


async def _listed(client: Client) -> AsyncIterator[types.Tool]:
    cursor, count = None, 0
    while count < MAX_TOOLS:
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            yield tool
        cursor, count = page.next_cursor, count + max(len(page.tools), 1)
        if not cursor:
            return


def _as_text(part: types.ContentBlock) -> str:
    if isinstance(part, types.TextContent):
        return part.text
    if isinstance(part, types.ImageContent | types.AudioContent):
        return f"({part.mime_type} of {byte_size(len(part.data) * 3 // 4)}, which is not shown)"
    if isinstance(part, types.EmbeddedResource):
        return getattr(part.resource, "text", f"(the file {part.resource.uri}, which is not text)")
    return f"(a link to {part.uri})"
