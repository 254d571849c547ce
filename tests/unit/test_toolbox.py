"""The toolbox against real MCP servers, and against one that goes wrong."""

import asyncio
import json
import os
import shutil
from contextlib import asynccontextmanager

import psutil
import pytest

from ctxchat.core.mcp_server import McpServer
from ctxchat.tools.toolbox import Toolbox
from harness import mcp_servers
from harness.mcp_servers import still_running

KEY = {"API_KEY": "sk-0123456789"}
posix = pytest.mark.skipif(os.name != "posix", reason="needs process groups")


@asynccontextmanager
async def started(*servers):
    toolbox = Toolbox(servers)
    try:
        await toolbox.start()
        yield toolbox
    finally:
        await toolbox.close()


async def call(toolbox, tool, /, **arguments):
    assert not toolbox.problems
    return await toolbox.call(next(t for t in toolbox.tools if tool in t.names), arguments)


async def test_the_time_server_from_pypi():
    async with started(mcp_servers.time_server()) as box:
        zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
        assert "T21:00:00+09:00" in await call(box, "convert_time", time="12:00", **zones)
        assert (await call(box, "get_current_time", timezone="Mars")).startswith("Error: ")


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
async def test_the_filesystem_server_from_npm(tmp_path):
    (note := tmp_path / "note.txt").write_text("Tromsø", "utf-8")
    (picture := tmp_path / "dot.png").write_bytes(b"\x89PNG" * 30)
    async with started(mcp_servers.filesystem_server(tmp_path)) as box:
        assert "note.txt" in await call(box, "list_directory", path=str(tmp_path))
        assert await call(box, "read_text_file", path=str(note)) == "Tromsø"
        assert "image/png of 120" in await call(box, "read_media_file", path=str(picture))
        assert (await call(box, "read_text_file")).startswith("Error: ")


async def test_a_server_over_http(monkeypatch):
    monkeypatch.setenv("TOKEN", "t0k3n")
    headers = {"Authorization": "Bearer ${env:TOKEN}"}
    with mcp_servers.http_server() as url:
        box = Toolbox([McpServer("web", url=url, headers=headers)])
        await box.start()
        assert await call(box, "header", name="authorization") == "*** / Bearer"
        assert "more characters were cut off" in await call(box, "flood")
        async with started(McpServer("web", url=f"{url}/wrong")) as wrong:
            assert "HTTP 404" in wrong.problems["web"]
    assert "outcome is unknown" in await call(box, "header", name="host")
    assert "did not start" in await call(box, "header", name="host")
    await box.close()


async def test_a_tools_fault_is_a_clear_result_and_its_server_goes_on(faults, capfd):
    async with started(faults.server("noisy", env=KEY | {"DEBUG": "1"})) as box:
        assert await call(box, "fail") == "Error: no such file"
        assert await call(box, "reject") == "Error: bad arguments"
        assert "could not be read" in await call(box, "garble")
        assert (await call(box, "picture")).startswith("(image/png of 3")
        assert (await call(box, "flood")).endswith("(1,900,000 more characters were cut off)")
        assert await call(box, "echo") == "(the tool returned nothing)"
        assert [await call(box, "variable", name=n) for n in ("API_KEY", "DEBUG")] == ["***", "1"]
    assert len(faults.pids) == 1 and capfd.readouterr().err == ""


async def test_a_tool_that_hangs_is_given_up(faults):
    async with started(faults.server(timeout=2)) as box:
        assert "no result came within 2 s" in await call(box, "slow")
        assert await call(box, "echo", text="hi") == "hi" and len(faults.pids) == 1


@posix
async def test_a_server_that_died_is_started_again(faults):
    async with started(faults.server(env=KEY)) as box:
        result = await call(box, "die")
        assert "outcome is unknown" in result and "out of memory, with ***" in result
        assert await call(box, "echo", text="hi") == "hi"
        psutil.Process(faults.pids[-1]).kill()
        while psutil.pid_exists(faults.pids[-1]):
            await asyncio.sleep(0.01)
        assert await call(box, "echo", text="hi") == "hi" and len(faults.pids) == 3


async def test_servers_that_will_not_start_say_why_and_leave_the_others(faults, closed_port):
    async with started(
        faults.server("refuses", name="refuses", env=KEY),
        faults.server("mute", name="mute", timeout=0.5),
        faults.server(name="unset", env={"KEY": "${env:NOT_SET}"}),
        McpServer("missing", "no-such-program --key hunter2"),
        McpServer("away", url=f"http://me:hunter2@{closed_port}/mcp"),
        faults.server(),
    ) as box:
        assert box.problems["refuses"].endswith("the key *** is wrong␛[2J")
        assert len(box.problems["refuses"]) < 600
        assert "did not answer within 0.5 s" in box.problems["mute"]
        assert "NOT_SET is not set" in box.problems["unset"]
        assert "no-such-program was not found" in box.problems["missing"]
        assert "away" in box.problems and "hunter2" not in str(box.problems)
        assert {tool.server for tool in box.tools} == {"faults"}
    assert not still_running(faults.pids)


async def test_closing_during_the_start_ends_the_server(faults):
    box = Toolbox([faults.server("mute")])
    starting = asyncio.create_task(box.start())
    while not faults.pids:
        await asyncio.sleep(0.01)
    starting.cancel()
    await box.close()
    assert not still_running(faults.pids, 0)


@posix
async def test_a_servers_children_end_with_it(faults):
    async with started(faults.server()) as box:
        children = json.loads(await call(box, "spawn"))
    assert not still_running([*faults.pids, *children], 2)


async def test_a_name_that_two_servers_share_gets_each_ones_in_front(faults):
    async with started(faults.server(name="a"), faults.server(name="b c")) as box:
        assert await call(box, "a_echo", text="1") == await call(box, "b_c_echo", text="1") == "1"
