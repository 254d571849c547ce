"""What `watch` costs a client: its first byte, 20 streams at once, and memory over 10,000 calls.

The server is scripted, so that the proxy's part is not lost in a model's. Analysis and captures
are on throughout. The client is `http.client`, which adds the least of its own.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import psutil

from bench import keep
from bench.scripted import scripted
from harness import talk

STREAMS = 20
STREAMED = " ".join(f"word{number}" for number in range(400))
TURNS = 20
"""A conversation grows to this many turns, and then another begins."""


class Watch:
    """`ctxchat watch --json`, with a count of the lines that it has printed."""

    def __init__(self, process, home):
        self.process, self.home = process, home
        self.url = re.search(r"http://[\d.:]+", process.stderr.readline())[0]
        self.calls = self.reported = self.exact = 0
        threading.Thread(target=self._read, daemon=True).start()

    def catch_up(self):
        while self.reported < self.calls:
            assert self.process.poll() is None, self.process.stderr.read()
            time.sleep(0.01)

    def memory_mb(self):
        """Resident, of the analysing process and of the proxy's."""
        own = psutil.Process(self.process.pid)
        children = sum(child.memory_info().rss for child in own.children())
        return round(own.memory_info().rss / 1e6, 1), round(children / 1e6, 1)

    def captured_mb(self):
        return round((self.home / "captures.db").stat().st_size / 1e6, 1)

    def _read(self):
        for line in self.process.stdout:
            self.exact += json.loads(line)["tokens"]["exact"]
            self.reported += 1


@contextmanager
def watching(server):
    command = [sys.executable, "-m", "ctxchat", "watch", "--json", "--port", "0"]
    with (
        tempfile.TemporaryDirectory() as home,
        subprocess.Popen(
            [*command, "--host", server.url],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            env=os.environ | {"CTXCHAT_HOME": home},
        ) as process,
    ):
        try:
            yield Watch(process, Path(home))
        finally:
            process.terminate()
            process.wait()


def connect(url):
    return closing(HTTPConnection(url.removeprefix("http://")))


def request(server, number):
    """The `number`th call of a client whose conversations grow."""
    first = number - number % TURNS
    messages = [{"role": "system", "content": "You are a careful assistant."}]
    for turn in range(first, number + 1):
        messages.append({"role": "user", "content": f"{turn}. {talk.question(turn)}"})
        messages.append({"role": "assistant", "content": "Noted."})
    body = {"model": server.model, "messages": messages[:-1], "options": {"num_ctx": 8192}}
    return json.dumps(body).encode()


def call(connection, body):
    """Milliseconds to the first byte of the answer's body, and the reply's text."""
    sent = time.perf_counter()
    connection.request("POST", "/api/chat", body)
    answer = connection.getresponse()
    first = answer.read(1)
    waited = (time.perf_counter() - sent) * 1000
    lines = [json.loads(line) for line in (first + answer.read()).splitlines()]
    assert lines[-1]["done"]
    return waited, "".join(line["message"]["content"] for line in lines)


def first_byte(calls):
    """Each request goes both ways, and which way is first alternates."""
    with scripted([]) as server, watching(server) as watch:
        with connect(server.url) as direct, connect(watch.url) as proxied:
            call(proxied, request(server, 0))
            watch.calls = 1
            watch.catch_up()
            waits = {direct: [], proxied: []}
            for number in range(calls):
                for connection in (direct, proxied) if number % 2 else (proxied, direct):
                    waits[connection].append(call(connection, request(server, number))[0])
        added = [through - straight for straight, through in zip(*waits.values(), strict=True)]
    result = {"direct_ms": waits[direct], "proxied_ms": waits[proxied], "added_ms": added}
    return {name: keep.spread(values, 2) for name, values in result.items()}


def streams():
    replies = [{"text": f"{n} {STREAMED}", "delay": 0.005} for n in range(STREAMS)]

    def one(number):
        with connect(watch.url) as connection:
            return call(connection, request(server, number * TURNS))[1]

    with scripted(replies) as server, watching(server) as watch:
        started = time.monotonic()
        with ThreadPoolExecutor(STREAMS) as pool:
            received = set(pool.map(one, range(STREAMS)))
        seconds = time.monotonic() - started
        watch.calls = STREAMS
        watch.catch_up()
    whole = len(received & {reply["text"] for reply in replies})
    return {"whole": whole, "of": STREAMS, "reported": watch.reported, "s": round(seconds, 1)}


def memory(calls):
    """Read after each tenth of the calls, once their analysis has caught up."""
    readings, started = [], time.monotonic()
    with scripted([]) as server, watching(server) as watch, connect(watch.url) as connection:
        for watch.calls in range(1, calls + 1):
            call(connection, request(server, watch.calls - 1))
            if watch.calls % (calls // 10) == 0:
                watch.catch_up()
                readings.append(watch.memory_mb())
        captured = watch.captured_mb()
    analysing, proxy = zip(*readings, strict=True)
    totals = [sum(reading) for reading in readings]
    return {
        "calls": calls,
        "counted_exactly": watch.exact,
        "analysing_mb": analysing,
        "proxy_mb": proxy,
        "last_half_growth_mb": round(totals[-1] - totals[4], 1),
        "median_mb": round(statistics.median(totals), 1),
        "captures_mb": captured,
        "s": round(time.monotonic() - started),
    }


def main(quick):
    parts = {
        "first_byte": lambda: first_byte(100 if quick else 1000),
        "streams": streams,
        "memory": lambda: memory(500 if quick else 10_000),
    }
    result = {}
    for name, measure in parts.items():
        result[name] = measure()
        print(name, json.dumps(result[name]), flush=True)
    if not quick:
        keep.save("proxy", result)
