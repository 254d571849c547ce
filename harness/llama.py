"""A real llama.cpp for tests and benchmarks, from conda-forge, kept under `real.CACHE`.

with llama.server(real.GEMMA, template=llama.GEMMA, window=2048) as url:
    ...
"""

import asyncio
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock

from harness import real

START_S = 120

# The same text as the templates that Ollama gets, in Jinja.
GEMMA = (
    "{{ bos_token }}{% for message in messages %}"
    "{{ '<start_of_turn>' + ('model' if message.role == 'assistant' else 'user') + '\\n' }}"
    "{{ message.content + '<end_of_turn>\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<start_of_turn>model\\n' }}{% endif %}"
)
CHATML = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)
CHATML_TOOLS = (
    "{% set system = messages[0].content if messages[0].role == 'system' else '' %}"
    "{% if system or tools %}{{ '<|im_start|>system\\n' + system }}"
    "{% if tools %}{{ '\\nYou can call these functions:\\n' }}"
    "{% for tool in tools %}{{ tool | tojson }}{{ '\\n' }}{% endfor %}{% endif %}"
    "{{ '<|im_end|>\\n' }}{% endif %}"
    "{% for message in messages %}{% if message.role == 'user' %}"
    "{{ '<|im_start|>user\\n' + message.content + '<|im_end|>\\n' }}"
    "{% elif message.role == 'assistant' %}"
    "{{ '<|im_start|>assistant\\n' + (message.content or '') }}"
    "{% for call in message.tool_calls or [] %}"
    """{{ '<tool_call>\\n{"name": "' + call.function.name + '", "arguments": ' }}"""
    "{{ call.function.arguments | tojson }}{{ '}\\n</tool_call>' }}{% endfor %}"
    "{{ '<|im_end|>\\n' }}{% elif message.role == 'tool' %}"
    "{{ '<|im_start|>user\\n<tool_response>\\n' + message.content }}"
    "{{ '\\n</tool_response><|im_end|>\\n' }}{% endif %}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)


def program(name="llama-server"):
    """The path of one of llama.cpp's programs. They are installed on first use."""
    prefix = real.CACHE / "llama.cpp"
    real.CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if not (prefix / ".finished").exists():
            shutil.rmtree(prefix, ignore_errors=True)
            with ThreadPoolExecutor(1) as pool:
                pool.submit(asyncio.run, _install(prefix)).result()
            (prefix / ".finished").touch()
    places = os.pathsep.join(str(prefix / place) for place in ("bin", "Library/bin"))
    return Path(shutil.which(name, path=places))


def gguf_of(ollama, name):
    """The GGUF file that holds a model of a `real.Server`, for as long as that runs."""
    models = ollama.home / "models"
    layers = json.loads((models / real.manifest_path(name)).read_bytes())["layers"]
    (digest,) = (layer["digest"] for layer in layers if layer["mediaType"].endswith(".model"))
    return models / "blobs" / digest.replace(":", "-")


@contextmanager
def server(gguf, *, template=None, window=4096, name=None, flags=()):
    """Run `llama-server` with one thread and one slot, and give its URL once the model is loaded.

    `template` is Jinja, in place of the file's own. With no `gguf`, the server is a router.
    If this process is killed, the server follows.
    """
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        command = [program(), "--host", "127.0.0.1", "--port", port, "--jinja"]
        command += ["--ctx-size", window, "--threads", 1, "--parallel", 1, "--no-warmup", *flags]
        if gguf:
            command += ["--model", gguf]
        if name:
            command += ["--alias", name]
        if template:
            Path(folder, "template.jinja").write_text(template, encoding="utf-8")
            command += ["--chat-template-file", Path(folder, "template.jinja")]
        kept = {key: value for key, value in os.environ.items() if not key.startswith("LLAMA_")}
        log = Path(folder, "log")
        with (
            log.open("wb") as output,
            subprocess.Popen(
                [sys.executable, "-m", "harness.llama", *map(str, command)],
                cwd=Path(__file__).parent.parent,
                env=kept | {"LLAMA_CACHE": folder, "OMP_NUM_THREADS": "1"},
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            ) as guard,
        ):
            url = f"http://127.0.0.1:{port}"
            _wait_until_ready(url, guard, log)
            yield url


async def _install(prefix):
    import rattler

    with tempfile.TemporaryDirectory(dir=real.CACHE) as cache:
        records = await rattler.solve(
            ["conda-forge"],
            ["llama.cpp * cpu*"],
            gateway=rattler.Gateway(cache_dir=Path(cache, "index")),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=Path(cache), show_progress=False)


def _wait_until_ready(url, process, log):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + START_S
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), direct.open(f"{url}/health", timeout=5):
            return
        time.sleep(0.05)
    raise RuntimeError(f"llama-server did not start:\n{log.read_text('utf-8', 'replace')[-2000:]}")


def _guard(command):
    """Run `command` until our input closes, which it does however the parent process ends."""
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)

    def stop():
        os.read(0, 1)
        for model in psutil.Process(child.pid).children():  # A router has a process for each.
            with suppress(psutil.Error):
                model.kill()
        child.kill()

    threading.Thread(target=stop, daemon=True).start()
    child.wait()


if __name__ == "__main__":
    _guard(sys.argv[1:])
