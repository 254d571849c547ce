"""The tools of every MCP server that the user has named. All chats share the servers."""

import asyncio
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ctxchat.core.errors import CtxchatError
from ctxchat.core.mcp_server import McpServer
from ctxchat.core.records import Tool
from ctxchat.core.tools import renamed, tool_of

if TYPE_CHECKING:
    from ctxchat.tools.connection import Connection


@dataclass(frozen=True)
class ServerTool:
    server: str
    own_name: str
    schema: Tool
    """As the model is offered it. Its name has the server's in front if two servers share it."""

    @property
    def key(self) -> str:
        return f"{self.server}/{self.own_name}"

    @property
    def names(self) -> set[str]:
        """What a user may call it."""
        return {self.own_name, self.key, self.schema.name}


class Toolbox:
    def __init__(self, servers: Sequence[McpServer]) -> None:
        self.servers = {server.name: server for server in servers}
        self.tools: tuple[ServerTool, ...] = ()
        """Empty until `start` has returned."""
        self.problems: dict[str, str] = {}
        """By name, why a server did not start."""
        self._connections: dict[str, Connection] = {}
        self._starting: asyncio.Task[None] | None = None

    @property
    def is_started(self) -> bool:
        return not self.servers or bool(self._starting and self._starting.done())

    async def start(self) -> None:
        """Start every server, once. One that fails is left out, and named in `problems`."""
        if self.servers:
            self._starting = self._starting or asyncio.create_task(self._start())
            await asyncio.shield(self._starting)

    async def call(self, tool: ServerTool, arguments: dict[str, Any]) -> str:
        """The result as text. A failure is a result too. A server that has died starts anew."""
        try:
            return await (await self._connection(tool.server)).call(tool.own_name, arguments)
        except CtxchatError as error:
            return f"Error: {error.problem}"

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
            await asyncio.wait([self._starting])
        await asyncio.gather(*(each.close() for each in self._connections.values()))

    async def _start(self) -> None:
        async def listed(name: str) -> list[ServerTool]:
            try:
                connection = await self._connection(name)
            except CtxchatError as error:
                self.problems[name] = error.problem
                return []
            by_name = {tool.name: tool for tool in connection.tools if tool.name}
            return [_offered(name, tool, connection) for tool in by_name.values()]

        found = [tool for each in await asyncio.gather(*map(listed, self.servers)) for tool in each]
        having = Counter(tool.own_name for tool in found)
        self.tools = tuple(_prefixed(tool) if having[tool.own_name] > 1 else tool for tool in found)

    async def _connection(self, name: str) -> "Connection":
        module = await asyncio.to_thread(import_module, "ctxchat.tools.connection")
        old = self._connections.get(name)
        if not (old and old.is_open):
            self._connections[name] = module.Connection(self.servers[name])
            if old:
                await old.close()
        await self._connections[name].opened()
        return self._connections[name]


def _offered(server: str, tool: Any, connection: "Connection") -> ServerTool:
    parameters = {key: value for key, value in tool.input_schema.items() if key != "$schema"}
    told = {"description": tool.description or "", "parameters": parameters}
    function = {"name": tool.name, **connection.secrets.masked(told)}
    return ServerTool(server, tool.name, tool_of({"type": "function", "function": function}))


def _prefixed(tool: ServerTool) -> ServerTool:
    name = re.sub(r"[^\w.-]", "_", f"{tool.server}_{tool.own_name}")
    return replace(tool, schema=renamed(tool.schema, name))
