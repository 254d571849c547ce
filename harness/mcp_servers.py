"""MCP servers for tests and benchmarks. The real ones are installed under `real.CACHE`, once."""

import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
from filelock import FileLock

from ctxchat.core.mcp_server import McpServer
from harness import real

TIME = "mcp-server-time==2026.10.19"
FILESYSTEM = "@modelcontextprotocol/server-filesystem@2026.8.31"

_OVER_HTTP = """
import socket, sys, uvicorn
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("web")

@server.tool()
def header(name: str, context: Context) -> str:
    return " / ".join(reversed(context.request_context.request.headers.get(name, "").split()))

@server.tool(structured_output=False)
def flood() -> str:
    return "word " * 400_000

uvicorn.run(server.streamable_http_app(), port=int(sys.argv[1]), log_level="error")
"""


class Faults:
    """harness/fault_server.py, and what its ledger says."""

    def __init__(self, ledger):
        self.ledger = Path(ledger)
        self.args = ("-I", str(Path(__file__).with_name("fault_server.py")), str(ledger))

    def server(self, *how, name="faults", **more):
        return McpServer(name, sys.executable, (*self.args, *how), **more)

    def file(self, *how, **more):
        """A file for `--mcp`."""
        entry = {"command": sys.executable, "args": [*self.args, *how], **more}
        path = self.ledger.with_name("mcp.json")
        path.write_text(json.dumps({"mcpServers": {"faults": entry}}))
        return path

    @property
    def calls(self):
        return [(e["name"], e["arguments"]) for e in self._entries() if e["name"] != "start"]

    @property
    def pids(self):
        return [entry["pid"] for entry in self._entries() if entry["name"] == "start"]

    def _entries(self):
        lines = self.ledger.read_text().split("\n")[:-1] if self.ledger.exists() else []
        return list(map(json.loads, lines))


def still_running(pids, patience=10):
    """Those of these processes that do not end within `patience` seconds."""
    deadline = time.monotonic() + patience
    while (running := list(filter(_is_running, pids))) and time.monotonic() < deadline:
        time.sleep(0.02)
    return running


def time_server():
    """It has its own folder for each Python, since it may need another version of `mcp`."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", TIME, "--target"]
    folder = _installed(f"{TIME}-{sys.implementation.cache_tag}", pip)
    start = "import runpy, site, sys; site.addsitedir(sys.argv.pop(1)); "
    start += "runpy.run_module('mcp_server_time', run_name='__main__')"
    return McpServer("time", sys.executable, ("-I", "-S", "-c", start, str(folder)))


def filesystem_server(root):
    npm = [shutil.which("npm"), "install", "--ignore-scripts", "--no-audit", FILESYSTEM, "--prefix"]
    script = _installed(FILESYSTEM, npm) / "node_modules" / FILESYSTEM.rpartition("@")[0]
    return McpServer("files", "node", (str(script / "dist/index.js"), str(root)))


@contextmanager
def http_server():
    """The URL of a server made with the `mcp` package."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    with subprocess.Popen([sys.executable, "-c", _OVER_HTTP, str(port)]) as process:
        try:
            while not _is_listening(port):
                assert process.poll() is None, "The server did not start."
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            process.kill()


def _installed(package, command):
    folder = real.CACHE / "mcp" / package.rpartition("/")[2].replace("==", "@")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / ".finished").exists():
            subprocess.run([*command, folder], check=True)
            (folder / ".finished").touch()
    return folder


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
