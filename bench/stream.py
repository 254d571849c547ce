"""A 20,000-token reply at 200 tokens a second: how far the screen lags, and typing meanwhile.

No model here writes that fast, so the scripted server does. Each token is a number.
"""

import random
import re
import sys
import time

from bench import keep
from bench.homes import home_with
from bench.scripted import scripted
from harness.chats import COMMAND
from harness.terminal import Terminal

RATE = 200
WIDTH = 8
COMPARED = 1000
_CODES = re.compile(rb"\x1b\[[\d;?]*[A-Za-z]")


def reply(tokens):
    """Paragraphs, lists and code, in tokens of equal length."""
    parts, chance = [], random.Random(1)
    while len(parts) < tokens:
        opening, between, closing = chance.choice(
            [("", " ", "\n\n"), ("- ", "\n- ", "\n\n"), ("```py\n", "\n", "\n```\n\n")]
        )
        parts += [opening.rjust(WIDTH, "\n")] if opening else []
        for number in range(chance.randrange(40, 400)):
            gap = between if number % 8 == 7 else " "
            word = f"t{len(parts):05}"
            parts += [word + gap.rjust(2)] if len(gap) < 3 else [word + "  ", gap.rjust(WIDTH)]
        parts.append(closing.rjust(WIDTH))
    return "".join(parts[:tokens])


def main(quick):
    tokens = 3000 if quick else 20_000
    # The first reply is for the call that sets up the home.
    replies, keys = [{}, {"text": reply(tokens), "chunk": WIDTH, "delay": 1 / RATE}], []
    with (
        scripted(replies) as server,
        home_with(server.url, server.model, config="background = false\nnum_ctx = 32768") as env,
        Terminal(COMMAND, env) as terminal,
    ):
        terminal.when("tokens, exact")
        sent = terminal.type("Go\r")
        while (began := server.received()["last_reply_at"]) < sent:
            time.sleep(0.05)
        typed, chance = "", random.Random(2)
        while time.monotonic() - began < tokens / RATE:
            time.sleep(chance.uniform(0.15, 0.3))
            if len(typed) > 40:
                terminal.type("\x15")
                typed = ""
                continue
            typed += (key := chance.choice("QWXZJKVY"))
            keys.append((terminal.type(key), typed.encode()))
        time.sleep(1)
        chunks = [terminal.chunks.get() for _ in range(terminal.chunks.qsize())]

    chunks = [(arrived, _CODES.sub(b"", data)) for arrived, data in chunks]
    shown = {}
    for arrived, data in chunks:
        for number in re.findall(rb"t(\d{5})", data):
            shown.setdefault(int(number), arrived)
    echoes = [
        (sent - began, next(t for t, data in chunks if t > sent and text in data) - sent)
        for sent, text in keys
        if len(text) > 2
    ]
    result = {}
    for name, first in (("first", 0), ("last", tokens - COMPARED)):
        span = range(first, first + COMPARED)
        lags = [(shown[n] - began - n / RATE) * 1000 for n in span if n in shown]
        waits = [wait * 1000 for at, wait in echoes if int(at * RATE) in span]
        result[name] = {"lag_ms": keep.spread(lags, 1), "echo_ms": keep.spread(waits, 1)}
        print(f"{name} {COMPARED:,} tokens: {result[name]}")
    if not quick:
        keep.save("stream", {"tokens": tokens, **result})


if __name__ == "__main__":
    main("--quick" in sys.argv)
