"""Scripted OpenAI-compatible servers, with the scripted Ollama's template, vocabulary and script.

`ScriptedVllm` follows vLLM's source. `ScriptedPlain` has only the routes that any server has.
"""

import json
import time
from dataclasses import dataclass, field

from tests import scripted
from tests.scripted import PAIRS, SPECIALS, Model, Say, Scripted, count

SERVED = "lab/chat-model"
PIECES = [*map(str.encode, SPECIALS), *(bytes([b]) for b in range(256)), *map(str.encode, PAIRS)]
_IDS = {piece: number for number, piece in enumerate(PIECES)}


def tokens(text):
    return [_IDS[piece] for piece in scripted._TOKEN.findall(text.encode())]


def render(body, model):
    def text(content):
        return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)

    prompt = scripted.render([m | {"content": text(m["content"])} for m in body["messages"]])
    thinks = body.get("chat_template_kwargs", {}).get("enable_thinking", True)
    return prompt + ("<think></think>" if "thinking" in model.capabilities and not thinks else "")


class _Plain(scripted._Handler):
    routes = ("/v1/models", "/v1/chat/completions", "/v1/embeddings")
    thinking_field = "reasoning_content"

    def do_POST(self):
        owner = self.owner = self.server.owner
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        given = self.headers.get("Authorization")
        owner.seen.append((self.path, given, raw))
        if owner.redirect:
            self.send_response(307)
            self.send_header("Location", owner.redirect + self.path)
            self.send_header("Content-Length", "0")
            return self.end_headers()
        if owner.loading:
            return self.refuse("Loading model", 503)
        if owner.authorization and self.path.startswith("/v1") and given != owner.authorization:
            return self.answer({"error": f"Unauthorized: {given}"}, 401)
        if self.path not in self.routes:
            return self.answer({"detail": "Not Found"}, 404)
        body = json.loads(raw or "{}")
        if (name := body.get("model")) and name not in owner.models:
            return self.refuse(f"The model `{name}` does not exist.", 404)
        return getattr(self, self.path[1:].replace("/", "_"))(body, raw, owner.models.get(name))

    def refuse(self, message, status):
        self.answer({"error": {"message": message, "param": None, "code": status}}, status)

    def card(self, name, model):
        window = {"context_length": model.window} if self.owner.tells_window else {}
        return {"id": name, "object": "model", "owned_by": "organization_owner", **window}

    def v1_models(self, *_):
        cards = [self.card(name, model) for name, model in self.owner.models.items()]
        self.answer({"object": "list", "data": cards})

    def v1_embeddings(self, body, raw, model):
        self.owner.embeddings.append(raw)
        vectors = [[text.count(letter) + 1 for letter in "aeiost"] for text in body["input"]]
        self.answer({"data": [{"index": i, "embedding": v} for i, v in enumerate(vectors)]})

    def v1_chat_completions(self, body, raw, model):
        owner, size = self.owner, count(render(body, model))
        last = str(body["messages"][-1]["content"])
        if last.startswith("It's 12345"):  # The counter checks itself once.
            say = Say(".")
        elif last.startswith(("Summarize", "Resume", "请用中文")):
            owner.summary_calls.append(raw)
            say = owner.summaries.pop(0) if owner.summaries else owner.default_summary
            say = say or Say(scripted._gist(body["messages"][:-1]))
        else:
            owner.last_reply_at = time.monotonic()
            owner.replies.append(raw)
            say = owner.script.pop(0) if owner.script else owner.default
        if (asked := size + body.get("max_tokens", 1)) > model.window:
            limit = f"This model's maximum context length is {model.window} tokens."
            return self.refuse(f"{limit} However, you requested {asked} tokens.", 400)
        if say.status != 200:
            return self.refuse(say.error, say.status)
        return self.events(say, size, body.get("stream_options", {}).get("include_usage"))

    def events(self, say, size, with_usage):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.line(b": keep-alive\r\n\r")
        deltas = [
            {key: text[i : i + say.chunk]}
            for key, text in ((self.thinking_field, say.thinking), ("content", say.text))
            for i in range(0, len(text), say.chunk)
        ]
        for index, (name, arguments) in enumerate(say.calls):
            first = {"index": index, "id": f"call_{index}", "function": {"name": name}}
            rest = [{"index": index, "function": {"arguments": c}} for c in json.dumps(arguments)]
            deltas += [{"tool_calls": [piece]} for piece in (first, *rest)]
        for number, delta in enumerate([{"role": "assistant", "content": ""}, *deltas]):
            self.event({"choices": [{"index": 0, "delta": delta, "finish_reason": None}]})
            if say.hold and number == min(say.hold_after, len(deltas)):
                say.hold.wait(30)
            time.sleep(say.delay)
        if say.end == "drop":
            self.close_connection = True
            return
        if say.end == "error":
            self.event({"error": {"message": say.error, "code": 500}})
        elif say.end == "garbage":
            self.line(b"<html>Bad gateway")
        elif say.end != "silence":
            self.event({"choices": [{"index": 0, "delta": {}, "finish_reason": say.end}]})
            if with_usage and say.miscount is not None:
                usage = {"prompt_tokens": size + say.miscount}
                usage["completion_tokens"] = count(say.text) + 1
                self.event({"choices": [], "usage": usage})
        self.line(b"data: [DONE]\n")
        self.wfile.write(b"0\r\n\r\n")

    def event(self, item):
        self.line(b"data: %s\n" % json.dumps(item, ensure_ascii=False).encode())


class _Vllm(_Plain):
    routes = (*_Plain.routes, "/version", "/tokenize", "/detokenize")
    thinking_field = "reasoning"

    def card(self, name, model):
        return {"id": name, "owned_by": "vllm", "root": name, "max_model_len": model.window}

    def version(self, *_):
        self.answer({"version": self.owner.version})

    def tokenize(self, body, raw, model):
        found = tokens(render(body, model) if "messages" in body else body["prompt"])
        self.answer({"count": len(found), "max_model_len": model.window, "tokens": found})

    def detokenize(self, body, raw, model):
        text = b"".join(PIECES[number] for number in body["tokens"])
        self.answer({"prompt": text.decode(errors="replace")})


@dataclass
class ScriptedPlain(Scripted):
    models: dict = field(default_factory=lambda: {SERVED: Model(window=8192)})
    tells_window: bool = True
    authorization: str | None = None
    """The header that `/v1` routes need. A refusal quotes the one that it got."""
    loading: bool = False
    redirect: str | None = None
    seen: list = field(default_factory=list)
    """Every request's path, Authorization header and body."""
    handler = _Plain


@dataclass
class ScriptedVllm(ScriptedPlain):
    version: str = "0.15.0"
    handler = _Vllm
