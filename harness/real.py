"""A real Ollama and real models for tests and benchmarks, never the user's own.

    with real.ollama() as server:
        model = server.smol()    # its name on the server at server.url

Each use has its own port, home and models. The program and the imported models are kept under
`CACHE` and linked in, so only the first run downloads. CTXCHAT_TEST_OLLAMA picks a version.
"""

import asyncio
import hashlib
import json
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
from filelock import FileLock

from ctxchat.backends.host import Host
from ctxchat.backends.ollama.backend import Ollama
from ctxchat.core.paths import Paths
from ctxchat.provision.models import templates
from ctxchat.provision.models.fetch import fetch_model
from ctxchat.provision.models.names import model_name
from ctxchat.provision.server.folder import ServerFolder
from ctxchat.provision.server.install import install_ollama
from ctxchat.provision.server.shared import join

SMOL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
SMOL360 = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"
MINILM = "hf:sentence-transformers/all-MiniLM-L6-v2"
GEMMA = os.environ.get("CTXCHAT_TEST_GEMMA") or None
NO_GEMMA = "set CTXCHAT_TEST_GEMMA to the path of a Gemma 3 GGUF file"

# ChatML with tools in the system turn, calls as JSON and each result in a turn of the user's.
TOOLS_TEMPLATE = (
    "{{ if or .System .Tools }}<|im_start|>system\n{{ .System }}"
    "{{ if .Tools }}\nYou can call these functions:\n{{ range .Tools }}{{ json . }}\n{{ end }}"
    "{{ end }}<|im_end|>\n{{ end }}"
    '{{ range .Messages }}{{ if eq .Role "user" }}<|im_start|>user\n{{ .Content }}<|im_end|>\n'
    '{{ else if eq .Role "assistant" }}<|im_start|>assistant\n{{ .Content }}'
    "{{ if .ToolCalls }}{{ range .ToolCalls }}<tool_call>\n"
    '{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}\n'
    "</tool_call>{{ end }}{{ end }}<|im_end|>\n"
    '{{ else if eq .Role "tool" }}<|im_start|>user\n<tool_response>\n{{ .Content }}\n'
    "</tool_response><|im_end|>\n{{ end }}{{ end }}<|im_start|>assistant\n"
)

VERSION = os.environ.get("CTXCHAT_TEST_OLLAMA") or None
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ctxchat-tests"


def program():
    """The path of the tests' own copy of Ollama, installed on first use."""
    paths = Paths.under(CACHE / f"ollama-{VERSION or 'newest'}")
    return _run(install_ollama(paths, _quiet, VERSION))


def environment(home):
    """This process's variables, with everything that Ollama reads or writes moved to `home`."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("OLLAMA_")}
    return kept | {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "OLLAMA_MODELS": str(home / "models"),
        "OLLAMA_NO_CLOUD": "1",
    }


@dataclass(frozen=True)
class Server:
    url: str
    version: str
    home: Path
    threads: int | None

    def smol(self):
        return self.model(SMOL)

    def smol_tools(self, name="smol-tools", template=TOOLS_TEMPLATE):
        """SmolLM2 under a template that takes tools. It is too small to call one."""
        self._derive(name, self.smol(), template=template)
        return name

    def smol360(self):
        return self.model(SMOL360)

    def minilm(self):
        return self.model(MINILM)

    def gemma(self):
        """None without CTXCHAT_TEST_GEMMA."""
        return GEMMA and self.model(GEMMA)

    def model(self, spec):
        """Put a model on this server, from the cache if it is there, and return its name."""
        name = model_name(spec)
        key = hashlib.sha256(f"{name} {templates.CHATML} {templates.GEMMA}".encode()).hexdigest()
        kept = CACHE / "models" / self.version / key[:16]
        kept.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{kept}.lock"):
            _copy_model(name, kept, self.home / "models")
            _run(self._get(spec))
            _copy_model(name, self.home / "models", kept)
        if self.threads:
            self._derive(name, name, parameters={"num_thread": self.threads})
        return name

    def _derive(self, name, source, **changes):
        recipe = {"model": name, "from": source, "stream": False, **changes}
        url = f"{self.url}/api/create"
        httpx.post(url, json=recipe, timeout=60, trust_env=False).raise_for_status()

    async def _get(self, spec):
        server = await Ollama.open(Host.parse(self.url))
        try:
            await fetch_model(server, spec, Paths.under(CACHE), _quiet)
        finally:
            await server.close()


@contextmanager
def ollama(threads=None):
    """Run a server with no models yet. If this process is killed, the server soon follows.

    A model that has a thread for every core all but stops when anything else runs, so the tests
    give each `threads=1`.
    """
    binary = program()
    (CACHE / "runs").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE / "runs", ignore_cleanup_errors=True) as name:
        home = Path(name)
        folder = ServerFolder(home / "server")

        async def start():
            environ = environment(home) | {"CTXCHAT_IDLE_SECONDS": "5"}
            client, lease = await join(folder, lambda: binary, environ)
            await client.close()
            return Server(client.host.url, client.version, home, threads), lease

        server, lease = _run(start())
        try:
            yield server
        finally:
            folder.stop_server()
            lease.release()


def manifest_path(name):
    """Where a model's manifest is, within one of Ollama's model folders."""
    model, _, tag = name.partition(":")
    owned = model if "/" in model else f"library/{model}"
    return Path("manifests/registry.ollama.ai", owned, tag or "latest")


def _copy_model(name, source, target):
    """Copy between two of Ollama's model folders. The manifest goes last: it makes the model."""
    manifest = manifest_path(name)
    if not (source / manifest).exists() or (target / manifest).exists():
        return
    content = json.loads((source / manifest).read_bytes())
    (target / "blobs").mkdir(parents=True, exist_ok=True)
    for layer in [content["config"], *content["layers"]]:
        blob = Path("blobs", layer["digest"].replace(":", "-"))
        with suppress(FileExistsError):
            os.link(source / blob, target / blob)
    (target / manifest).parent.mkdir(parents=True, exist_ok=True)
    Path(shutil.copyfile(source / manifest, target / "manifest.partial")).replace(target / manifest)


def _run(coroutine):
    """On a thread of its own, so that callers may be inside an event loop."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


def _quiet(progress):
    pass
