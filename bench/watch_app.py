"""The app of `ctxchat watch` over 10,000 calls, in a real terminal: its memory, and its keys.

The calls come one after another from the scripted server, in conversations of five, while the app
follows the newest. Memory is that of the app and the proxy together. Then the capture is reopened.
"""

import re
import sys
import tempfile

import httpx

from bench import keep
from bench.scripted import scripted
from harness.terminal import Terminal

WATCH = [sys.executable, "-m", "ctxchat", "watch"]
TURNS = 5
ADDRESS = re.compile(r"OLLAMA_HOST=(\S+)")
UP, HOME = "\x1b[A", "\x1b[H"


def converse(client, model, subject):
    messages = []
    for turn in range(TURNS):
        messages.append({"role": "user", "content": f"Order {subject} has {turn} boxes."})
        body = {"model": model, "messages": messages, "options": {"num_ctx": 4096}}
        client.post("/api/chat", json=body).raise_for_status()
        messages.append({"role": "assistant", "content": "Noted."})


def key_ms(terminal, key, call):
    """From a key to the call's heading in the panel."""
    terminal.quiet(0.1)
    sent = terminal.type(key)
    return 1000 * (terminal.when(f"Call {call} · gemma") - sent)


def main(quick=False):
    calls, memory = 500 if quick else 10_000, []
    with scripted([]) as server, tempfile.TemporaryDirectory() as home:
        env = {"CTXCHAT_HOME": home, "OLLAMA_HOST": server.url}
        with Terminal([*WATCH, "--port", "0"], env) as terminal:
            terminal.when("python app.py")
            with httpx.Client(base_url=ADDRESS.search(terminal.text)[1], trust_env=False) as client:
                for subject in range(1, calls // TURNS + 1):
                    converse(client, server.model, subject)
                    if subject * TURNS % (calls // 10) == 0:
                        terminal.when(f"Call {subject * TURNS} · gemma", patience=600)
                        memory.append(round(terminal.memory_mb))
            steps = [key_ms(terminal, UP, call) for call in range(calls - 1, calls - 31, -1)]
            to_first = key_ms(terminal, HOME, 1)
        with Terminal([*WATCH, "--open"], env) as terminal:
            times = terminal.when(f"Call {calls} · gemma", f" {calls:,} calls")
            shown, listed = (round(each - terminal.started, 2) for each in times)
    result = {
        "calls": calls,
        "memory_mb_by_tenth": memory,
        "key_to_call_ms": keep.spread(steps, 1),
        "home_to_first_call_ms": round(to_first),
        "reopened_newest_shown_s": shown,
        "reopened_all_listed_s": listed,
    }
    for name, figure in result.items():
        print(f"{name:<26} {figure}")
    if not quick:
        keep.save("watch_app", result)


if __name__ == "__main__":
    main("--quick" in sys.argv)
