"""A small MCP server over stdio. Its arguments: a file to log calls in, and how many more tools."""

import json
import sys
from pathlib import Path

log, more = Path(sys.argv[1]), int(sys.argv[2])
ABOUT = {"read": "Read a file.", "hang": "Never answer."}
ABOUT |= {f"spare_{n}": f"Look up the weather in region number {n}." for n in range(more)}
TOOLS = [
    {"name": name, "description": about, "inputSchema": {"type": "object"}}
    for name, about in ABOUT.items()
]

for line in sys.stdin:
    request = json.loads(line)
    method, params = request.get("method"), request.get("params", {})
    answer = {"error": {"code": -32601, "message": "No such method"}}
    if method == "initialize":
        info = {"capabilities": {"tools": {}}, "serverInfo": {"name": "files", "version": "1"}}
        answer = {"result": info | {"protocolVersion": params["protocolVersion"]}}
    elif method == "tools/list":
        answer = {"result": {"tools": TOOLS}}
    elif method == "tools/call":
        with log.open("a") as file:
            print(params["name"], file=file)
        if params["name"] == "hang":
            continue
        text = "".join(f"line {n} of the file\n" for n in range(12))
        answer = {"result": {"content": [{"type": "text", "text": text}]}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer), flush=True)
