"""Setting up against a real Ollama. `make install-check` does it from nothing."""

import json
import subprocess
import sys

import psutil
import pytest

from ctxchat.backends.host import Host
from ctxchat.backends.ollama.backend import Ollama
from ctxchat.core.paths import Paths
from ctxchat.provision.errors import ProvisionError, RegistryUnreachable
from ctxchat.provision.models.fetch import fetch_model
from ctxchat.provision.server.connect import server_folder
from harness import real


@pytest.fixture
def ctxchat(real_server, smol, tmp_path):
    """The command, on a machine where Ollama is installed but not running."""
    environ = real.environment(tmp_path) | {
        "PATH": str(real.program().parent),
        "OLLAMA_MODELS": str(real_server.home / "models"),
        "OLLAMA_NOPRUNE": "1",
        "CTXCHAT_IDLE_SECONDS": "30",
    }

    def run(*arguments):
        done = subprocess.run(
            [sys.executable, "-m", "ctxchat", *arguments],
            env=environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    yield run
    server_folder(Paths.find()).stop_server()


@pytest.fixture
async def get(ollama_url):
    server = await Ollama.open(Host.parse(ollama_url))
    yield lambda spec: fetch_model(server, spec, Paths.find(), print)
    await server.close()


def test_setup_ask_and_doctor_share_one_server_on_loopback(ctxchat):
    assert "is ready" in ctxchat("setup", "--yes", "--model", real.SMOL)
    started = server_folder(Paths.find()).read()
    answer = json.loads(ctxchat("ask", "Say hello.", "--json", "--max-reply", "4"))
    assert answer["reply"].strip()
    assert answer["tokens"]["exact"]
    assert answer["tokens"]["predicted"] == answer["tokens"]["actual"]
    findings = ctxchat("doctor")
    assert "8,192 tokens as loaded" in findings
    assert "exact, from the model's own vocabulary" in findings

    assert server_folder(Paths.find()).read() == started
    server = psutil.Process(started.pid)
    family = [server, *server.children(recursive=True)]
    sockets = [each for process in family for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


async def test_a_registry_that_is_down_is_told_from_other_faults(get, closed_port):
    with pytest.raises(RegistryUnreachable):
        await get(f"{closed_port}/library/gemma3:1b")


async def test_a_damaged_model_file_is_refused_in_words(get, tmp_path):
    (tmp_path / "cut.gguf").write_bytes(b"GGUF\x03\x00\x00\x00\x01")
    with pytest.raises(ProvisionError, match="could not import cut:local"):
        await get(str(tmp_path / "cut.gguf"))


async def test_the_server_itself_says_that_it_converts_safetensors(ollama_url, monkeypatch):
    monkeypatch.setattr("ctxchat.backends.ollama.backend.MLX_IMPORTS", (0,))
    async with await Ollama.open(Host.parse(ollama_url)) as server:
        before = await server.models()
        assert await server.manager.converts_safetensors()
        assert {m.name for m in await server.models()} == {m.name for m in before}
