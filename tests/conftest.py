import gc
import io
import json
import os
import socket
import sys
import threading
from dataclasses import dataclass

import pytest
from hypothesis import settings

from ctxchat.chat.workspace import Workspace
from ctxchat.cli.main import main
from ctxchat.config.file import Config
from ctxchat.context.summary.folding import Fold
from ctxchat.core.delays import Delays
from ctxchat.core.paths import Paths
from ctxchat.core.settings import Settings
from ctxchat.embedder.files import DEFAULT, REQUIRED, TOKENIZERS, folder_of
from ctxchat.store.store import Store
from harness.mcp_servers import Faults
from tests.scripted import MODEL, Scripted
from tests.scripted_openai import ScriptedPlain, ScriptedVllm

BRISK = Delays(after_opening=0, after_reply=0, after_change=0, after_typing=0, reconnect=0.02)

settings.register_profile("steady", derandomize=True, deadline=None, database=None)
settings.load_profile("steady")

# Set here, so that fixtures of any scope and their subprocesses match by words alone too.
os.environ["CTXCHAT_EMBED_MODEL"] = "none"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes all the live tests, so that one model runs at a time."""
    for item in items:
        if item.path.parent.name == "live":
            item.add_marker(pytest.mark.xdist_group("live"))


def pytest_collection_finish():
    """Collect garbage as seldom as the command does, and never among the tests' own modules."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def closed_port():
    """An address where nothing listens, held so that nothing starts to."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, closed_port):
    """No test reaches the user's own chats, config or server."""
    monkeypatch.setenv("CTXCHAT_HOME", os.fspath(tmp_path / "ctxchat-home"))
    monkeypatch.setenv("CTXCHAT_DEFAULT_HOST", closed_port)
    monkeypatch.delenv("OLLAMA_HOST", raising=False)
    for name in ("NO_COLOR", "CTXCHAT_API_KEY", "OLLAMA_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "ctxchat-home"


@pytest.fixture
def embedder(monkeypatch):
    """Turns the built-in embedding model on. It is downloaded if this machine lacks it."""
    if not folder_of(DEFAULT):
        from huggingface_hub import hf_hub_download

        for name in (*REQUIRED, TOKENIZERS[0]):
            hf_hub_download(DEFAULT, name)
    monkeypatch.delenv("CTXCHAT_EMBED_MODEL")


@pytest.fixture
def scripted():
    server = Scripted().start()
    yield server
    server.stop()


class Folds(list):
    """The range of turns that each summary of quoted lines took in. No server sees those."""

    held = None

    def hold(self):
        """Have the next one pause until the returned event is set."""
        self.held = threading.Event()
        return self.held


@pytest.fixture
def folds(monkeypatch):
    made, with_extracts = Folds(), Fold.with_extracts

    def watched(fold, summary, first, stop, *why):
        held, made.held = made.held, None
        made.append(range(first, stop))
        if held:
            held.wait(30)
        return with_extracts(fold, summary, first, stop, *why)

    monkeypatch.setattr(Fold, "with_extracts", watched)
    return made


@pytest.fixture
def faults(tmp_path):
    return Faults(tmp_path / "ledger.jsonl")


@pytest.fixture
def vllm():
    server = ScriptedVllm().start()
    yield server
    server.stop()


@pytest.fixture
def plain():
    server = ScriptedPlain().start()
    yield server
    server.stop()


@pytest.fixture
async def store():
    store = await Store.open(None)
    yield store
    assert await store.check() == []
    await store.close()


@pytest.fixture
def config(scripted):
    return Config(Settings(model=MODEL), host=scripted.url, delays=BRISK)


@pytest.fixture
async def workspace(config):
    workspace = await Workspace.open(Paths.find(), config)
    yield workspace
    await workspace.close()


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(scripted, monkeypatch, capsys):
    """Runs the command in this process, against the scripted server."""
    monkeypatch.setenv("OLLAMA_HOST", scripted.url)

    def run(*args, stdin=b""):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "argv", ["ctxchat", *map(str, args)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        with pytest.raises(SystemExit) as ended:
            main()
        return Done(ended.value.code, *capsys.readouterr())

    return run
