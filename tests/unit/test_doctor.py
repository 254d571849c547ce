import re
import sqlite3
from collections import namedtuple
from contextlib import closing
from dataclasses import replace

import pytest
from click.testing import CliRunner

from ctxchat.backends.base import ListedModel
from ctxchat.backends.host import Host
from ctxchat.backends.ollama.backend import Ollama
from ctxchat.cli import doctor as command
from ctxchat.cli.import_export import import_
from ctxchat.core.paths import Paths
from ctxchat.provision.models import choice
from ctxchat.provision.models.memory import Memory
from tests.registries import hide_ollama
from tests.scripted import MODEL, Model

TOPICS = [
    "config",
    "data",
    "cache",
    "log",
    "database",
    "embedder",
    "server",
    "model",
    "memory",
    "context limit",
    "counts",
]


@pytest.fixture
def doctor(scripted, monkeypatch, tmp_path, home):
    """Run it, and return each topic's state and text."""
    hide_ollama(monkeypatch, tmp_path / "bin")
    monkeypatch.setenv("CTXCHAT_DEFAULT_HOST", scripted.url)
    monkeypatch.setattr(choice, "machine_memory", lambda: Memory(8 * 10**9, 5 * 10**9))
    home.mkdir()

    def run(*arguments):
        result = CliRunner().invoke(command.doctor, arguments)
        lines = re.findall(r"(?m)^(\w+) +(\w+(?: \w+)?)  +(.*(?:\n .*)*)", result.stdout)
        found = {topic: f"{state}: {text}" for state, topic, text in lines}
        broken = ", ".join(topic for state, topic, _ in lines if state == "broken")
        verdict = f"Broken: {broken}. Each line above says what to do." if broken else "None"
        assert str(result.exception) == verdict
        return found

    return run


@pytest.fixture
def database(tmp_path, doctor):
    (tmp_path / "chat.json").write_text('[{"role": "user", "content": "Hi"}]')
    CliRunner().invoke(import_, [str(tmp_path / "chat.json")], catch_exceptions=False)
    return Paths.find().database


def troubles(found):
    return {topic: text for topic, text in found.items() if not text.startswith("ok")}


def only(found, topic):
    assert list(troubles(found)) == [topic]
    return found[topic]


def test_a_healthy_machine(doctor, database, scripted):
    found = doctor()
    assert list(found) == TOPICS
    assert not troubles(found)
    assert f"0.24.0 at {scripted.url}" in found["server"]
    assert MODEL in found["model"]
    assert "8,192 tokens as loaded; the model allows 32,768" in found["context limit"]
    assert "exact" in found["counts"]
    assert re.match(f"ok: {re.escape(str(database))}, .* healthy", found["database"])


def test_it_makes_no_database(doctor):
    assert not troubles(doctor())
    assert not Paths.find().database.exists()


def test_each_fault_of_the_server(doctor, scripted, closed_port, monkeypatch):
    assert "Cannot reach the server" in only(doctor("--host", closed_port), "server")
    assert "not a server's address" in only(doctor("--host", "ftp://x"), "server")
    scripted.version = "0.9.0"
    assert "Upgrade to 0.12.6" in only(doctor(), "server")
    scripted.stranger = True
    assert "not Ollama, nor is it OpenAI-compatible. Check --host" in only(
        doctor("--host", scripted.url), "server"
    )
    monkeypatch.setenv("CTXCHAT_DEFAULT_HOST", closed_port)
    assert "Run `ctxchat setup`" in only(doctor(), "server")


def test_a_server_elsewhere_is_noted(doctor, scripted, monkeypatch):
    parse = Host.parse
    monkeypatch.setattr(Host, "parse", lambda *given: replace(parse(*given), local=False))
    monkeypatch.setenv("no_proxy", "*")
    assert "chats leave this machine" in only(doctor("--host", scripted.url), "server")


def test_each_fault_of_the_model(doctor, scripted):
    assert "ctxchat setup --model other:1b" in only(doctor("--model", "other:1b"), "model")
    scripted.models = {"minilm": Model(capabilities=("embedding",))}
    assert "Name a chat model" in only(doctor("--model", "minilm"), "model")
    assert "Run `ctxchat setup`" in only(doctor(), "model")


def test_a_model_that_will_not_fit_is_not_loaded(doctor, scripted):
    scripted.models["gemma2:9b"] = Model(size=6 * 10**9)
    assert f"{MODEL} is installed and will fit" in only(doctor("--model", "gemma2:9b"), "memory")
    assert not scripted.loaded


def test_an_installed_gemma_that_will_not_fit_is_not_called_missing(doctor, scripted):
    scripted.models = {"gemma2:9b": Model(size=6 * 10**9)}
    assert "gemma2:9b" in only(doctor(), "model")


def test_a_window_that_the_server_shrank(doctor, monkeypatch):
    async def loaded(self):
        return [ListedModel(MODEL, window=4096)]

    monkeypatch.setattr(Ollama, "loaded", loaded)
    assert "4,096 of 8,192 tokens. Set num_ctx = 4096" in only(doctor(), "context limit")


def test_estimated_counts_say_why(doctor, scripted):
    scripted.models[MODEL].vocabulary = False
    assert only(doctor(), "counts").startswith("note: estimated, because the server gives no")


def test_a_bad_config_does_not_hide_the_rest(doctor, home):
    (home / "config.toml").write_text("num_ctz = 4096")
    found = doctor()
    assert "config.toml: num_ctz is not a known key. Did you mean num_ctx" in only(found, "config")
    assert list(found) == TOPICS


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (None, "is damaged.*Restore a backup"),
        ("PRAGMA user_version = 99", "Upgrade ctxchat"),
        ("DELETE FROM chats", "(?s)is damaged.*ctxchat export"),
    ],
)
def test_a_bad_database_is_named_and_left_alone(doctor, database, change, words):
    if change:
        with closing(sqlite3.connect(database, isolation_level=None)) as connection:
            connection.execute(change)
    else:
        database.write_bytes(b"not a database" * 100)
    before = database.read_bytes()
    assert re.search(words, only(doctor(), "database"))
    assert database.read_bytes() == before


def test_a_folder_that_cannot_be_used(doctor, home, monkeypatch):
    (home / "cache").write_text("a file in the way")
    assert "Make it a writable folder" in only(doctor(), "cache")
    monkeypatch.setattr(command.shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(900))
    assert re.match("broken: .* 900 bytes free. Free some space", doctor()["data"])
