"""A scripted Ollama, for faults and steady snapshots.

Its model has a ChatML template and a vocabulary small enough to count by hand: a token for each
byte, and one for each of the pairs in `PAIRS`, which cannot overlap.

`python -m tests.scripted` serves the benchmarks: see `main`.
"""

import argparse
import json
import os
import re
import socket
import ssl
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = "gemma3:1b"
SPECIALS = ["<|im_start|>", "<|im_end|>"]
PAIRS = [a + b for a in "bcdfghlmnprstvw" for b in "aeiouy"]
_TOKEN = re.compile("|".join([*map(re.escape, SPECIALS), *PAIRS, "."]).encode(), re.DOTALL)


def count(text):
    return len(_TOKEN.findall(text.encode()))


def render(messages):
    turns = (f"<|im_start|>{m['role']}\n{m['content']}<|im_end|>\n" for m in messages)
    return "".join(turns) + "<|im_start|>assistant\n"


def _vocabulary():
    plain = [*range(33, 127), *range(161, 173), *range(174, 256)]
    moved = [byte for byte in range(256) if byte not in plain]
    singles = [chr(b) if b in plain else chr(256 + moved.index(b)) for b in range(256)]
    return {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "gpt-2",
        "tokenizer.ggml.tokens": [*SPECIALS, *singles, *PAIRS],
        "tokenizer.ggml.token_type": [3] * len(SPECIALS) + [1] * (256 + len(PAIRS)),
        "tokenizer.ggml.merges": [" ".join(pair) for pair in PAIRS],
    }


@dataclass
class Model:
    window: int = 32768
    size: int = 815_000_000
    capabilities: tuple = ("completion",)
    system: str = ""
    vocabulary: bool = True
    cloud: bool = field(default=False, repr=False)
    attention: int | None = field(default=None, repr=False)
    listed: bool = field(default=True, repr=False)
    template: str = field(default="{{ .Messages }}", repr=False)


@dataclass
class Say:
    """One scripted answer to `/api/chat`."""

    text: str = "Noted."
    thinking: str = ""
    calls: tuple = ()
    """Tool calls, each as a name and its arguments."""
    chunk: int = 8
    """Characters a line."""
    delay: float = 0.0
    """Seconds between lines."""
    hold: threading.Event | None = None
    """After `hold_after` lines, wait for this."""
    hold_after: int = 1
    end: str | dict = "stop"
    """stop, length, error, silence (no `done`), garbage (not JSON), drop, or a last line."""
    status: int = 200
    error: str = "the runner has unexpectedly stopped"
    miscount: int | None = 0
    """Added to `prompt_eval_count`. None leaves the count out."""


@dataclass
class Scripted:
    """Replies come from `script`, then from `default`. Summary calls have their own of each."""

    version: str = "0.24.0"
    models: dict = field(default_factory=lambda: {MODEL: Model()})
    script: list = field(default_factory=list)
    default: Say = field(default_factory=Say)
    summaries: list = field(default_factory=list)
    default_summary: Say | None = None
    """None answers with the first words of each user message, which passes for a summary."""
    stranger: bool = False
    """Answer everything with a web page."""
    frozen: threading.Event | None = None
    """While this is unset, nothing is answered."""
    slow_warm_ups: threading.Event | None = None
    """While this is unset, warm-ups arrive but are not answered."""
    warm_up_error: str = ""
    cached: str | None = None
    """Set to "" for timings that leave out what the last call read, as a real server's do."""
    reports_cached: bool = False
    """With `cached`, give `prompt_eval_cached_count`, as Ollama does after 0.33."""
    displaced: list | None = None
    """With `cached`, set to [] to keep every prompt that was read, and reuse the closest."""
    keep_alive_s: float | None = None
    """Set to give `expires_at` in /api/ps."""
    expires: dict = field(default_factory=dict)
    default_window: int = 4096
    """That of a request which names none."""
    port: int = 0
    renderings: list = field(default_factory=list)
    replies: list = field(default_factory=list)
    summary_calls: list = field(default_factory=list)
    warm_ups: list = field(default_factory=list)
    embeddings: list = field(default_factory=list)
    """These four hold the bodies that arrived, as bytes."""
    last_reply_at: float | None = None
    loaded: dict = field(default_factory=dict)
    tls: ssl.SSLContext | None = None
    authorizations: list = field(default_factory=list)
    """The header of that name, from every request."""
    handler = None
    """Set by a subclass that speaks another API."""

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def last(self):
        """The last request for a reply."""
        return json.loads(self.replies[-1])

    def say(self, text="Noted.", **how):
        self.script.append(Say(text, **how))

    def hold(self, text="Noted.", **how):
        """Script a reply that pauses until the returned event is set."""
        self.say(text, hold=(event := threading.Event()), **how)
        return event

    def vary(self):
        """Add a model that thinks and one with no vocabulary, and write summaries slowly."""
        self.models["thinker:1b"] = Model(4096, capabilities=("completion", "thinking", "tools"))
        self.models["opaque:1b"] = Model(1024, vocabulary=False)
        self.default_summary = Say("The chat covered tickets, gardening and sailing.", delay=0.05)

    def use(self, name, window):
        """Note a call to a model. A test calls this to play another client."""
        self.loaded[name] = window
        if self.keep_alive_s is not None:
            # Calls come faster here than a real model's do.
            self.expires[name] = max(time.time() + self.keep_alive_s, self.expires.get(name, 0) + 1)

    def start(self):
        self._server = _Server(("127.0.0.1", self.port), self.handler or _Handler)
        if self.tls:
            self._server.socket = self.tls.wrap_socket(self._server.socket, server_side=True)
        self._server.owner, self._server.sockets = self, []
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def stop(self):
        """As if killed. `start` brings it back on the same port."""
        self._server.shutdown()
        self._server.server_close()
        self.loaded.clear()
        for connection in self._server.sockets:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.server.sockets.append(self.connection)

    def log_message(self, *args):
        pass

    def do_GET(self):
        self.do_POST()

    def do_POST(self):
        owner = self.owner = self.server.owner
        raw = self.rfile.read(length := int(self.headers.get("Content-Length", 0)))
        if len(raw) < length:
            raise ConnectionError("the client left in mid-request")
        owner.authorizations.append(self.headers["Authorization"])
        if owner.frozen:
            owner.frozen.wait(30)
        if owner.stranger:
            return self.answer(b"<html>It works!</html>")
        body = json.loads(raw or "{}")
        name = body.get("model", "").removesuffix(":latest")
        if name and name not in owner.models:
            return self.answer({"error": f"model '{name}' not found"}, 404)
        route = getattr(self, self.path.replace("/", "_").lstrip("_"), None)
        if route is None:
            return self.answer(b"404 page not found", 404)
        return route(body, raw, owner.models.get(name))

    def received(self, *_):
        owner = self.owner
        size = sum(map(len, [*owner.replies, *owner.summary_calls, *owner.warm_ups]))
        self.answer({"bytes": size, "last_reply_at": owner.last_reply_at})

    def api_version(self, *_):
        self.answer({"version": self.owner.version})

    def api_tags(self, *_):
        models = [
            {"name": name, "size": model.size, "digest": sha256(repr(model).encode()).hexdigest()}
            for name, model in self.owner.models.items()
            if model.listed
        ]
        self.answer({"models": [m | {"details": {"family": "gemma3"}} for m in models]})

    def api_ps(self, *_):
        models = [{"name": name, "context_length": n} for name, n in self.owner.loaded.items()]
        for model in models:
            if expires := self.owner.expires.get(model["name"]):
                model["expires_at"] = datetime.fromtimestamp(expires, UTC).isoformat()
        self.answer({"models": models})

    def api_show(self, body, raw, model):
        info = {"general.architecture": "gemma3", "gemma3.context_length": model.window}
        if model.attention:
            info["gemma3.attention.sliding_window"] = model.attention
        if body.get("verbose") and model.vocabulary:
            info |= _vocabulary()
        shown = {"model_info": info, "capabilities": model.capabilities, "system": model.system}
        shown |= {"remote_host": "https://cloud.example"} if model.cloud else {}
        self.answer(shown | {"template": model.template})

    def api_embed(self, body, raw, model):
        self.owner.embeddings.append(raw)
        vectors = [[text.count(letter) + 1 for letter in "aeiost"] for text in body["input"]]
        self.answer({"embeddings": vectors})

    def api_generate(self, body, raw, model):
        self.owner.use(body["model"], self.window(body))
        self.owner.warm_ups.append(raw)
        if self.owner.slow_warm_ups:
            self.owner.slow_warm_ups.wait(30)
        if self.owner.warm_up_error:
            return self.answer({"error": self.owner.warm_up_error}, 500)
        counts = _counts(count(body["prompt"]), 1) | self.reading(body["prompt"])
        return self.answer({"response": "", "done": True, **counts})

    def window(self, body):
        return body.get("options", {}).get("num_ctx", self.owner.default_window)

    def reading(self, prompt, reply=""):
        owner = self.owner
        if owner.cached is None:
            return {}
        held = [owner.cached, *(owner.displaced or ())]
        shared = max(len(os.path.commonprefix([text, prompt])) for text in held)  # noqa: RUF071
        if owner.displaced is not None:
            owner.displaced.append(owner.cached)
        owner.cached = prompt + reply
        reported = (
            {"prompt_eval_cached_count": count(prompt[:shared])} if owner.reports_cached else {}
        )
        return {"prompt_eval_duration": count(prompt[shared:]) * 2_000_000, **reported}

    def api_chat(self, body, raw, model):
        owner, messages = self.owner, body["messages"]
        owner.use(body["model"], self.window(body))
        if model.system and messages[0]["role"] != "system":
            messages = [{"role": "system", "content": model.system}, *messages]
        tokens = count(render(messages))
        if body.get("_debug_render_only"):
            owner.renderings.append(raw)
            return self.answer({"_debug_info": {"rendered_template": render(messages)}})
        if messages[-1]["content"].startswith("It's 12345"):  # The counter checks itself once.
            return self.answer({"done": True, **_counts(tokens, 1)})
        if messages[-1]["content"].startswith(("Summarize", "Resume", "请用中文")):
            owner.summary_calls.append(raw)
            say = owner.summaries.pop(0) if owner.summaries else owner.default_summary
            say = say or Say(_gist(messages[:-1]))
        else:
            owner.last_reply_at = time.monotonic()
            owner.replies.append(raw)
            say = owner.script.pop(0) if owner.script else owner.default
        if tokens > self.window(body):
            return self.answer({"error": "the input length exceeds the context length"}, 400)
        if say.status != 200:
            return self.answer({"error": say.error}, say.status)
        return self.stream(say, tokens, self.reading(render(messages), say.text))

    def stream(self, say, tokens, reading):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        pieces = [
            {key: text[i : i + say.chunk]}
            for key, text in (("thinking", say.thinking), ("content", say.text))
            for i in range(0, len(text), say.chunk)
        ]
        pieces += [
            {"tool_calls": [{"function": {"name": n, "arguments": a}}]} for n, a in say.calls
        ]
        started = time.monotonic()
        for number, piece in enumerate([*pieces, None]):
            if say.hold and number == min(say.hold_after, len(pieces)):
                say.hold.wait(30)
            if piece:
                time.sleep(max(started + number * say.delay - time.monotonic(), 0))
                self.line({"message": {"role": "assistant", "content": "", **piece}, "done": False})
        if say.end == "drop":
            self.close_connection = True
            return
        if say.end in ("stop", "length"):
            counts = _counts(tokens + (say.miscount or 0), count(say.text) + 1) | reading
            if say.miscount is None:
                del counts["prompt_eval_count"]
            self.line({"message": {"content": ""}, "done": True, "done_reason": say.end, **counts})
        elif isinstance(say.end, dict):
            self.line(say.end)
        elif say.end != "silence":
            self.line({"error": say.error} if say.end == "error" else b"<html>Bad gateway")
        self.wfile.write(b"0\r\n\r\n")

    def line(self, item):
        data = (item if isinstance(item, bytes) else json.dumps(item).encode()) + b"\n"
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def answer(self, item, status=200):
        data = item if isinstance(item, bytes) else json.dumps(item).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


def _counts(prompt, reply):
    """Steady timings: 500 tokens a second read, and 25 written."""
    return {
        "prompt_eval_count": prompt,
        "eval_count": reply,
        "load_duration": 50_000_000,
        "prompt_eval_duration": prompt * 2_000_000,
        "eval_duration": reply * 40_000_000,
    }


def _gist(messages):
    said = " ".join(m["content"] for m in messages if m["role"] == "user")
    topics = list(dict.fromkeys(re.findall(r"[^\W\d]{5,}", said.lower())))[:4]
    return f"The chat covered {', '.join(topics)}."


def main():
    """Read a JSON line of replies, print the address as one, and serve until stdin closes."""
    parser = argparse.ArgumentParser(description=main.__doc__)
    parser.add_argument("--window", type=int, default=Model.window)
    parser.add_argument("--cache", action="store_true", help="time only the text not read before")
    parser.add_argument("--varied", action="store_true", help="see `Scripted.vary`")
    given = parser.parse_args()
    server = Scripted(
        models={MODEL: Model(window=given.window)},
        script=[Say(**reply) for reply in json.loads(sys.stdin.readline())],
        cached="" if given.cache else None,
    ).start()
    if given.varied:
        server.vary()
    print(json.dumps({"url": server.url, "model": MODEL}), flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
