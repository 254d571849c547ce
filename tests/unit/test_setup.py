import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from ctxchat.cli import setup as command
from ctxchat.core.errors import CtxchatError
from ctxchat.core.paths import Paths
from ctxchat.embedder.files import DEFAULT, folder_of
from ctxchat.provision.errors import RegistryUnreachable
from ctxchat.provision.models import catalog, choice
from ctxchat.provision.models.catalog import FALLBACK
from ctxchat.provision.models.memory import Memory
from ctxchat.provision.plan import plan_downloads
from ctxchat.provision.server.connect import server_folder
from tests.registries import (
    EMBEDDER,
    NO_NETWORK,
    SMALL_MODEL,
    Registries,
    hide_ollama,
    use_empty_hub_cache,
    use_hub,
    write_program,
)
from tests.scripted import Model


@pytest.fixture(autouse=True)
def laptop(monkeypatch, tmp_path):
    hide_ollama(monkeypatch, tmp_path / "bin")
    monkeypatch.setattr(catalog.platform, "machine", lambda: "x86_64")
    for module in (catalog, choice):
        monkeypatch.setattr(module, "machine_memory", lambda: Memory(8 * 10**9, 5 * 10**9))


@pytest.fixture
def places(monkeypatch):
    """An Ollama that is running in the usual place, with no models."""
    server = Registries(repos={"maker/small": SMALL_MODEL, FALLBACK.spec[3:]: SMALL_MODEL}).start()
    use_hub(monkeypatch, server)
    monkeypatch.setenv("CTXCHAT_DEFAULT_HOST", server.url)
    yield server
    server.stop()


@pytest.fixture
def installs(monkeypatch, tmp_path):
    done = []

    async def install(paths, progress):
        done.append(write_program(tmp_path / "bin"))

    monkeypatch.setattr(command, "install_ollama", install)
    yield done
    server_folder(Paths.find()).stop_server()


@pytest.fixture
def setup(monkeypatch):
    def run(*arguments, typed=None):
        monkeypatch.setattr(command, "on_terminal", lambda stream: typed is not None)
        return CliRunner().invoke(command.setup, arguments, input=typed, catch_exceptions=False)

    return run


def ctxchat(*arguments, **environ):
    done = subprocess.run(
        [sys.executable, "-m", "ctxchat", *arguments],
        env=os.environ | environ,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("spec", ["gemma3:4b", "hf:maker/small", "model.gguf", "./folder"])
def test_the_model_that_was_set_up_works_by_the_same_name(
    places, setup, tmp_path, monkeypatch, spec
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.gguf").write_bytes(b"GGUF")
    (tmp_path / "folder").mkdir()
    for name, data in SMALL_MODEL.items():
        (tmp_path / "folder" / name).write_bytes(data)
    result = setup("--yes", "--model", spec)
    (name,) = places.models
    assert result.stdout == f"{name} is ready. Run `ctxchat` to chat.\n"
    assert ctxchat("ask", "Hi", "--model", spec) == "Noted.\n"
    assert places.last["model"] == name


def test_without_the_registry_the_defaults_end_in_a_model_from_hf_endpoint(places):
    places.pull_error = NO_NETWORK
    ctxchat("setup", "--yes", HF_ENDPOINT=f"{places.url}/hub")
    assert ctxchat("ask", "Hi") == "Noted.\n"
    assert places.last["model"] == f"{FALLBACK.spec[3:]}:hf"


def test_enter_takes_each_default_and_each_question_gives_the_size(places, setup):
    places.pull_error = NO_NETWORK
    said = setup(typed="\n\n").stderr
    assert "1. gemma3:1b, 800.0 MB to download" in said
    assert "cannot reach its model registry" in said
    assert f"1. {FALLBACK.spec}, 730.0 MB to download" in said
    assert len(places.models) == 1


@pytest.mark.parametrize(
    ("typed", "name"), [("9\n3\n", "gemma3:4b"), ("hf:maker/small\n", "maker/small:hf")]
)
def test_another_model_can_be_picked(places, setup, typed, name):
    setup(typed=typed)
    assert list(places.models) == [name]


@pytest.mark.parametrize("typed", [None, "n\n"])
@pytest.mark.parametrize("named", [(), ("--model", "gemma3:4b"), ("--model", "hf:maker/small")])
def test_no_model_is_downloaded_without_consent(places, setup, named, typed):
    with pytest.raises(CtxchatError, match="downloaded" if typed else "--yes"):
        setup(*named, typed=typed)
    assert not places.pulls + places.hub_calls


def test_what_needs_no_download_needs_no_consent(places, setup, tmp_path):
    places.models["gemma3:1b"] = Model()
    assert "gemma3:1b is ready" in setup().stdout
    (tmp_path / "m.gguf").write_bytes(b"GGUF")
    assert "is ready" in setup("--model", str(tmp_path / "m.gguf")).stdout
    assert setup().stdout.startswith("m:local-")


def test_a_named_model_is_never_swapped_for_the_fallback(places, setup):
    places.pull_error = NO_NETWORK
    with pytest.raises(RegistryUnreachable):
        setup("--yes", "--model", "gemma3:4b")
    assert not places.hub_calls


def test_an_embedding_model_does_not_become_the_chat_model(places, setup):
    places.models = {"gemma3:1b": Model(), "minilm": Model(capabilities=("embedding",))}
    assert "--embed-model" in setup("--model", "minilm").stdout
    assert "gemma3:1b is ready" in setup().stdout


def test_a_model_too_large_for_the_machine_is_warned_of(places, setup):
    places.models = {"gemma3:1b": Model(), "gemma2:9b": Model(size=6 * 10**9)}
    assert "gemma3:1b is installed and will fit" in setup("--model", "gemma2:9b").stderr


@pytest.mark.parametrize("typed", [None, "n\n"])
def test_ollama_is_not_installed_without_consent(setup, installs, typed):
    with pytest.raises(CtxchatError, match="downloaded" if typed else "--yes"):
        setup(typed=typed)
    assert not installs


@pytest.mark.skipif(sys.platform == "win32", reason="the program is a shell script")
@pytest.mark.parametrize(("typed", "name"), [("\n", "gemma3:1b"), ("3\n", "gemma3:4b")])
def test_one_answer_gets_a_bare_machine_ollama_and_both_models(
    places, setup, installs, closed_port, monkeypatch, tmp_path, typed, name
):
    monkeypatch.setenv("CTXCHAT_DEFAULT_HOST", closed_port)
    places.repos[DEFAULT] = EMBEDDER
    use_empty_hub_cache(monkeypatch, tmp_path / "hub")
    result = setup(typed=typed)
    plan, _ = result.stderr.split("Download all, about 1.1 GB?")
    assert "https://ollama.com/download" in plan and "from conda-forge" in plan
    assert all(f": {size}\n" in plan for size in ("80.0 MB", "800.0 MB", "219.0 MB"))
    assert len(installs) == 1 and folder_of(DEFAULT)
    assert f"{name} is ready" in result.stdout


def test_the_fallback_needs_consent_of_its_own(places, setup):
    places.pull_error = NO_NETWORK
    with pytest.raises(CtxchatError, match="downloaded"):
        setup(typed="2\nn\n")
    assert not places.hub_calls


def test_a_plan_lists_no_local_file_and_invents_no_total():
    plan = plan_downloads("./model.gguf", "maker/other", with_ollama=False)
    assert len(plan.sizes) == 1 and plan.total == "size unknown"


@pytest.mark.parametrize("by", ["flag", "variable", "config"])
def test_nothing_is_installed_for_a_named_host(setup, installs, closed_port, monkeypatch, home, by):
    if by == "variable":
        monkeypatch.setenv("OLLAMA_HOST", closed_port)
    if by == "config":
        home.mkdir()
        (home / "config.toml").write_text(f'host = "{closed_port}"')
    with pytest.raises(CtxchatError, match="Cannot reach the server"):
        setup("--yes", *(["--host", closed_port] if by == "flag" else []))
    assert not installs
