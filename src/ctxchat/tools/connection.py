"""One MCP server's connection. Importing this takes over a second."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, nullcontext
from typing import Any

import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from ctxchat.core.display import byte_size, one_line, visible
from ctxchat.core.errors import CtxchatError
from ctxchat.core.mcp_server import McpServer
from ctxchat.core.tools import json_text
from ctxchat.tools.process import ServerProcess
from ctxchat.tools.secrets import Secrets, with_variables

MAX_RESULT_CHARACTERS = 100_000
MAX_EVENT_BYTES = 64_000_000
MAX_TOOLS = 2000
SHOWN_OF_STDERR = 400
_LOOPBACK = ("localhost", "127.0.0.1", "::1")

# The package would print tracebacks on the terminal, with whatever a server had sent.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
    logging.getLogger(_name).propagate = False


class Connection:
    """The library's client must end in the task that began it, so one task holds it open."""

    def __init__(self, server: McpServer) -> None:
        self.server = server
        self.secrets = Secrets(server)
        self.tools: list[types.Tool] = []
        self._client: Client | None = None
        self._process: ServerProcess | None = None
        self._refusal = ""
        """The status of the last HTTP request, if that failed."""
        self._problem = "it was stopped"
        self._settled, self._closing = asyncio.Event(), asyncio.Event()
        self._task = asyncio.create_task(self._hold())
        self._task.add_done_callback(lambda _: self._settled.set())

    @property
    def is_open(self) -> bool:
        has_died = self._client and self._process and self._process.has_ended
        return not (has_died or self._task.done() or self._closing.is_set())

    async def opened(self) -> Client:
        await self._settled.wait()
        if not self._client:
            problem = await self._with_stderr(self._problem)
            raise CtxchatError(f"The MCP server {self.server.name} did not start: {problem}")
        return self._client

    async def call(self, name: str, arguments: dict[str, Any]) -> str:
        """The tool's result, or what went wrong, as text for the model."""
        client = await self.opened()
        try:
            async with asyncio.timeout(self.server.timeout):
                result = await client.call_tool(name, arguments)
        except TimeoutError:
            return (
                f"Error: no result came within {self.server.timeout:g} s. It may yet take effect."
            )
        except (ConnectionClosedError, SessionNotFoundError) as error:
            self._closing.set()  # The next call starts the server anew.
            cause = await self._with_stderr(self._described(error))
            return f"Error: the server went away, so the call's outcome is unknown: {cause}"
        except MCPError as error:
            return f"Error: {self._described(error)}"
        except Exception as error:
            return f"Error: the tool's answer could not be read: {self._described(error)}"
        text = "\n".join(map(_as_text, result.content))
        if not text and result.structured_content is not None:
            text = json_text(result.structured_content)
        text = await asyncio.to_thread(self.secrets.masked, text)
        if (over := len(text) - MAX_RESULT_CHARACTERS) > 0:
            text = f"{text[:-over]}\n({over:,} more characters were cut off)"
        return f"Error: {text}" if result.is_error else text or "(the tool returned nothing)"

    async def close(self) -> None:
        if not (self._client or self._closing.is_set()):
            self._task.cancel()
        self._closing.set()
        await asyncio.wait([self._task])

    async def _hold(self) -> None:
        try:
            async with asyncio.timeout(self.server.timeout) as limit, AsyncExitStack() as stack:
                server = with_variables(self.server)
                client = await (self._reach if server.url else self._start)(server, stack)
                self.tools = [tool async for tool in _listed(client)]
                limit.reschedule(None)
                self._client = client
                self._settled.set()
                await self._closing.wait()
        except TimeoutError:
            self._problem = f"it did not answer within {self.server.timeout:g} s"
        except Exception as error:
            self._problem = self._described(error)

    async def _start(self, server: McpServer, stack: AsyncExitStack) -> Client:
        process = self._process = ServerProcess(server)
        stack.callback(process.end_descendants)
        command, *args = process.command
        how = StdioServerParameters(
            command=command, args=args, env=dict(server.env), cwd=server.cwd
        )
        with process.stderr:
            streams = await stack.enter_async_context(stdio_client(how, errlog=process.stderr))
        stack.callback(process.note_descendants)
        return await stack.enter_async_context(Client(nullcontext(streams)))

    async def _reach(self, server: McpServer, stack: AsyncExitStack) -> Client:
        async def note_status(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                self._refusal = f" (HTTP {response.status_code})" if response.is_error else ""

        http = httpx2.AsyncClient(
            headers=server.headers,
            timeout=None,
            trust_env=httpx2.URL(server.url).host not in _LOOPBACK,
            event_hooks={"response": [note_status]},
        )
        transport = streamable_http_client(
            server.url,
            http_client=await stack.enter_async_context(http),
            max_sse_event_size=MAX_EVENT_BYTES,
            keep_open_on_network_error=True,
        )
        return await stack.enter_async_context(Client(transport))

    def _described(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        text = self.secrets.masked(str(error) or type(error).__name__)
        return one_line(text, 1000) + self._refusal

    async def _with_stderr(self, problem: str) -> str:
        written = await asyncio.to_thread(self._process.last_output) if self._process else ""
        text = " ".join(self.secrets.masked(written).split())
        if len(text) > SHOWN_OF_STDERR:
            text = f"…{text[-SHOWN_OF_STDERR:]}"
        return f"{problem.rstrip('.')}." + (f" Its stderr ends: {visible(text)}" if text else "")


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
