"""Scripted places to get things from: an Ollama that pulls and imports, and a Hugging Face.

`python -m tests.registries serve` acts as the `ollama` program.
"""

import json
import os
import sys
import threading
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from tests.scripted import Model, Scripted, _Handler

NO_NETWORK = (
    'pull model manifest: Get "https://registry.ollama.ai/v2/library/gemma3/manifests/1b": '
    "dial tcp: lookup registry.ollama.ai: no such host"
)
LAYERS = {"sha256:weights": 800_000_000, "sha256:template": 400}
REVISION = "abc123"
SMALL_MODEL = {
    "config.json": b"{}",
    "model.safetensors": bytes(range(256)) * 1200,
    "README.md": b"Not needed.",
}
EMBEDDER = {
    "config.json": b"{}",
    "1_Pooling/config.json": b"{}",
    "model.safetensors": bytes(range(256)) * 1200,
    "sentencepiece.bpe.model": b"pieces",
    "tokenizer.json": b"{}",
    "pytorch_model.bin": b"Not needed.",
}


@dataclass
class Registries(Scripted):
    """One server plays both parts. It starts with no model installed."""

    models: dict = field(default_factory=dict)
    library: tuple = ("gemma3:1b", "gemma3:4b", "gemma3:270m")
    pull_error: str | None = None
    create_error: str | None = None
    converts: bool = True
    """False for an Ollama from 0.35, which has no `q8_0`."""
    repos: dict = field(default_factory=dict)
    """Hugging Face's repositories, each with its files' contents by name."""
    ranges: bool = True
    halfway: threading.Event | str | None = None
    """In the middle of the next large download, wait for this event, or "drop" the connection."""
    bare: bool = False
    """Ollama recognises no template in what it imports."""
    pulled: dict = field(default_factory=dict)
    blobs: dict = field(default_factory=dict)
    pulls: list = field(default_factory=list)
    recipes: list = field(default_factory=list)
    hub_calls: list = field(default_factory=list)
    """The method, path and headers of each."""

    @property
    def handler(self):
        return _Serving

    def goes_on(self):
        halfway, self.halfway = self.halfway, None
        return halfway is None or (halfway != "drop" and halfway.wait(30))


class _Serving(_Handler):
    def do_HEAD(self):
        self.do_POST()

    def do_POST(self):
        self.owner = self.server.owner
        if self.path.startswith("/hub/"):
            return self.hub(self.path.removeprefix("/hub/"))
        if self.path.startswith("/api/blobs/"):
            return self.blob(self.path.removeprefix("/api/blobs/"))
        if self.path not in ("/api/pull", "/api/create"):
            return super().do_POST()
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if body.get("quantize") == "q8_0" and not self.owner.converts:
            return self.answer({"error": 'unsupported quantize type "q8_0"'}, 400)
        self.start_answer(200, {"Transfer-Encoding": "chunked"})
        for item in self.pull(body["model"]) if self.path == "/api/pull" else self.create(body):
            self.line(item)
        return self.wfile.write(b"0\r\n\r\n")

    def api_show(self, body, raw, model):
        if not self.owner.bare or "template" in self.owner.recipes[-1]:
            return super().api_show(body, raw, model)
        info = {"tokenizer.ggml.tokens": ["<|im_start|>", "<|im_end|>"]}
        return self.answer(
            {"template": "{{ .Prompt }}", "capabilities": ["completion"], "model_info": info}
        )

    def pull(self, name):
        owner = self.owner
        owner.pulls.append(name)
        yield {"status": "pulling manifest"}
        if owner.pull_error or name not in owner.library:
            yield {"error": owner.pull_error or "pull model manifest: file does not exist"}
            return
        for layer, size in LAYERS.items():
            for done in range(owner.pulled.get(layer, 0), size + 1, size // 4):
                owner.pulled[layer] = done
                line = {"status": f"pulling {layer}", "digest": layer, "total": size}
                yield line | ({"completed": done} if done else {})
                if done == size // 2 and not owner.goes_on():
                    return
        yield {"status": "verifying sha256 digest"}
        owner.models[name] = Model()
        yield {"status": "success"}

    def create(self, recipe):
        if set(recipe.get("files", {}).values()) - set(self.owner.blobs):
            if not self.owner.create_error:
                yield {"status": "converting model"}
            yield {"error": self.owner.create_error or "open config.json: no such file"}
            return
        self.owner.recipes.append(recipe)
        yield {"status": "converting model"}
        if self.owner.create_error:
            yield {"error": self.owner.create_error}
            return
        self.owner.models[recipe["model"]] = Model()
        yield {"status": "success"}

    def blob(self, digest):
        if self.command == "HEAD":
            return self.start_answer(200 if digest in self.owner.blobs else 404)
        data = b""
        while size := int(self.rfile.readline(), 16):
            data += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        if digest != f"sha256:{sha256(data).hexdigest()}":
            return self.answer({"error": "digest mismatch"}, 400)
        self.owner.blobs[digest] = data
        return self.start_answer(201)

    def hub(self, path):
        owner = self.owner
        owner.hub_calls.append((self.command, path, dict(self.headers)))
        if files := owner.repos.get(path.removeprefix("api/models/")):
            return self.answer({"sha": REVISION, "siblings": [{"rfilename": n} for n in files]})
        path = path.replace("/resolve/main/", f"/resolve/{REVISION}/")
        repo, _, name = path.partition(f"/resolve/{REVISION}/")
        if (data := owner.repos.get(repo, {}).get(name)) is None:
            return self.start_answer(404)
        wanted = self.headers.get("Range") if owner.ranges else None
        data = data[int(wanted.removeprefix("bytes=").removesuffix("-")) if wanted else 0 :]
        self.start_answer(206 if wanted else 200, {"Content-Length": len(data)})
        if self.command == "HEAD":
            return None
        self.wfile.write(data[: len(data) // 2])
        if len(data) > 1000 and not owner.goes_on():
            self.close_connection = True
            return None
        return self.wfile.write(data[len(data) // 2 :])

    def start_answer(self, status, headers=None):
        self.send_response(status)
        for name, value in (headers or {"Content-Length": 0}).items():
            self.send_header(name, str(value))
        self.end_headers()


def use_hub(monkeypatch, server):
    """As HF_ENDPOINT does, which huggingface_hub reads only when it is imported."""
    from huggingface_hub import constants

    template = f"{server.url}/hub/{{repo_id}}/resolve/{{revision}}/{{filename}}"
    monkeypatch.setattr(constants, "ENDPOINT", f"{server.url}/hub")
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", False)
    monkeypatch.setenv("HF_TOKEN", "test-token")


def use_empty_hub_cache(monkeypatch, folder):
    """The built-in embedding model is wanted, and not downloaded."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(folder))
    monkeypatch.delenv("CTXCHAT_EMBED_MODEL")


def hide_ollama(monkeypatch, folder):
    """Leave `folder` as the only place where an installed Ollama can be found."""
    folder.mkdir(exist_ok=True)
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setattr("ctxchat.provision.server.install.usual_places", list)


def write_program(folder, version="0.24.0"):
    """An `ollama` in `folder`. Each start adds its OLLAMA_HOST to the file `starts` beside it."""
    folder.mkdir(parents=True, exist_ok=True)
    program = folder / "ollama"
    program.write_text(
        f'#!/bin/sh\necho "$OLLAMA_HOST" >> "{folder}/starts"\ncd "{Path(__file__).parents[1]}"\n'
        f'exec "{sys.executable}" -m tests.registries "$1" {version}\n'
    )
    program.chmod(0o755)
    return program


if __name__ == "__main__":
    assert sys.argv[1] == "serve"
    Registries(version=sys.argv[2], port=int(os.environ["OLLAMA_HOST"].rpartition(":")[2])).start()
    threading.Event().wait(120)
