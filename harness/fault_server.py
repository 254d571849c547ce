"""A small MCP server over stdio whose tools go wrong in known ways. It starts in a few ms.

`python fault_server.py LEDGER [HOW]` adds a JSON line to the file LEDGER for its start and for
each call. HOW is `refuses` (it exits at once), `mute` (it never answers) or `noisy`.
"""

import json
import os
import sys
import threading
import time

PNG = {"type": "image", "mimeType": "image/png", "data": "AAAA" * 1000}


def text(value, **more):
    return {"result": {"content": [{"type": "text", "text": value}], **more}}


def slow(given):
    time.sleep(given.get("seconds", 3600))
    return text("done")


def die(given):
    print(f"out of memory, with {os.environ.get('API_KEY')}", file=sys.stderr, flush=True)
    os._exit(1)


def spawn(given):
    import subprocess

    command = [sys.executable, "-c", "import time; time.sleep(60)"]
    children = [subprocess.Popen(command, start_new_session=own) for own in (False, True)]
    return text(json.dumps([child.pid for child in children]))


TOOLS = {
    "echo": lambda given: text(given.get("text", "")),
    "fail": lambda given: text("no such file", isError=True),
    "reject": lambda given: {"error": {"code": -32000, "message": "bad arguments"}},
    "garble": lambda given: {"result": {"content": 3}},
    "picture": lambda given: {"result": {"content": [PNG]}},
    "flood": lambda given: text("word " * 400_000),
    "variable": lambda given: text(os.environ.get(given["name"], "")),
    "slow": slow,
    "die": die,
    "spawn": spawn,
}


def note(name, arguments):
    with open(sys.argv[1], "a", encoding="utf-8") as ledger:  # noqa: PTH123
        ledger.write(json.dumps({"pid": os.getpid(), "name": name, "arguments": arguments}) + "\n")


def answer(method, given):
    if method == "initialize":
        info = {"name": "faults", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
        return {"result": result | {"serverInfo": info}}
    if method == "tools/list":
        names = list(TOOLS)[5:] if given.get("cursor") else list(TOOLS)[:5]
        common = {"inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
        more = {} if given.get("cursor") else {"nextCursor": "rest"}
        return {"result": {"tools": [{"name": name, **common} for name in names], **more}}
    if method == "tools/call":
        note(given["name"], given.get("arguments"))
        return TOOLS[given["name"]](given.get("arguments") or {})
    return {"error": {"code": -32601, "message": "no such method"}}


def serve(how=""):
    note("start", None)
    if how == "refuses":
        sys.exit("starting\n" * 5000 + f"the key {os.environ.get('API_KEY')} is wrong\x1b[2J")
    if how == "noisy":
        print("Listening...", flush=True)
    writing = threading.Lock()

    def reply(request):
        found = answer(request["method"], request.get("params") or {})
        with writing:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **found}), flush=True)

    for request in map(json.loads, sys.stdin.buffer):
        if "id" in request and how != "mute":
            threading.Thread(target=reply, args=[request], daemon=True).start()


if __name__ == "__main__":
    serve(*sys.argv[2:])
