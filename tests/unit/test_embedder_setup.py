"""Choosing, getting and checking the embedding model, and waiting for its vectors."""

import asyncio
from dataclasses import replace

import pytest
from huggingface_hub import scan_cache_dir

from ctxchat.cli.common import options
from ctxchat.core.delays import Delays
from ctxchat.core.paths import Paths
from ctxchat.embedder.files import DEFAULT, REQUIRED, folder_of
from ctxchat.provision.models.embedder import ASKED_MEMO
from ctxchat.store.store import Store
from harness.chats import small_talk
from tests.driver import seed
from tests.registries import EMBEDDER, SMALL_MODEL, Registries, use_empty_hub_cache, use_hub
from tests.scripted import MODEL, Model

LONG_CHAT = ("--chat", "test", "--model", MODEL, "--strategy", "recall", "--budget", 400)


@pytest.fixture
def scripted(monkeypatch, tmp_path):
    repos = {DEFAULT: EMBEDDER, "maker/other": EMBEDDER, "maker/chat": SMALL_MODEL}
    models = {MODEL: Model(), "served": Model(capabilities=("embedding",))}
    server = Registries(models=models, repos=repos).start()
    use_hub(monkeypatch, server)
    use_empty_hub_cache(monkeypatch, tmp_path / "hub")
    yield server
    server.stop()


@pytest.fixture
def setup(cli):
    return lambda *arguments, **how: cli("setup", "--model", MODEL, *arguments, **how)


def test_setup_fetches_only_what_is_needed_into_the_hubs_cache(setup, scripted, tmp_path):
    done = setup("--yes")
    assert done.status == 0 and "of 307.2 kB" in done.err
    cache = scan_cache_dir(tmp_path / "hub")
    ((revision,),) = (repo.revisions for repo in cache.repos)
    names = {file.file_path.relative_to(folder_of(DEFAULT)).as_posix() for file in revision.files}
    assert names == {*REQUIRED, "sentencepiece.bpe.model"} and not cache.warnings
    scripted.hub_calls.clear()
    assert setup("--yes").status == 0 and not scripted.hub_calls


def test_a_failed_download_leaves_no_half_model_and_is_resumed(setup, scripted):
    scripted.halfway = "drop"
    done = setup("--yes")
    assert done.status == 0 and "by words alone" in done.err and not folder_of(DEFAULT)
    setup("--yes")
    assert (folder_of(DEFAULT) / "model.safetensors").read_bytes() == EMBEDDER["model.safetensors"]
    assert any("Range" in headers for *_, headers in scripted.hub_calls)


def test_a_cache_that_cannot_be_written_is_told_of(setup, tmp_path):
    (tmp_path / "hub").write_text("A file.")
    done = setup("--yes")
    assert done.status == 0 and "HF_HOME" in done.err


@pytest.mark.parametrize("asked", [False, True])
def test_nothing_is_fetched_without_consent(setup, scripted, monkeypatch, asked):
    async def remembered():
        async with await Store.open(Paths.find().database) as store:
            return bool(await store.memo(ASKED_MEMO))

    monkeypatch.setattr("ctxchat.cli.setup.on_terminal", lambda stream: asked)
    done = setup(stdin="n\n")
    assert done.status == 0 and "219.0 MB" in done.err and not scripted.hub_calls
    assert asyncio.run(remembered()) == asked
    assert setup("--yes").status == 0 and folder_of(DEFAULT)


@pytest.mark.parametrize("name", ["none", "served", "hf:maker/other"])
def test_setup_fetches_the_model_that_is_named(setup, name):
    assert setup("--yes", "--embed-model", name).status == 0
    assert not folder_of(DEFAULT) and bool(folder_of("maker/other")) == name.startswith("hf:")


def test_a_model_of_another_kind_is_not_downloaded(setup, scripted):
    done = setup("--yes", "--embed-model", "hf:maker/chat")
    assert done.status == 1 and "sentence-transformers" in done.err
    assert len(scripted.hub_calls) == 1


@pytest.mark.parametrize("name", ["hf:", "hf:solo", "hf:a/b/c", "hf:../b", "HF:a/b", " "])
@pytest.mark.parametrize("command", [("setup",), ("ask", "Hi")])
def test_a_name_in_the_wrong_form_is_refused(cli, command, name):
    done = cli(*command, "--embed-model", name)
    assert done.status == 2 and "none, hf:OWNER/REPO" in done.err


def test_doctor_tells_a_missing_model_from_a_damaged_one(cli, setup):
    assert "note   embedder" in cli("doctor", "--model", MODEL).out
    setup("--yes")
    assert "broken embedder" in cli("doctor", "--model", MODEL).out


def test_other_commands_say_how_to_get_it_and_download_nothing(cli, scripted):
    asyncio.run(seed(small_talk(20)))
    assert "`ctxchat setup`" in cli("ask", "Which ticket?", *LONG_CHAT).err
    for name in ("hf:maker/other", "hf:a/b..c"):
        assert f"--embed-model {name}`" in cli("ask", "Hi", *LONG_CHAT, "--embed-model", name).err
    assert "words alone" not in cli("ask", "Hi", *LONG_CHAT, "--embed-model", "none").err
    piped = '[{"role": "user", "content": "Hi"}]'
    assert cli("fit", "--model", MODEL, stdin=piped).status == 0 and not scripted.hub_calls


@pytest.mark.parametrize("command", [("ask",), ("preview",), ("why", "T-1001", "--draft")])
def test_wait_for_index_outlasts_the_usual_wait(cli, scripted, monkeypatch, command):
    load, hurried = options.load_config, Delays(for_vectors=-1)
    monkeypatch.setattr(options, "load_config", lambda paths: replace(load(paths), delays=hurried))
    asyncio.run(seed(small_talk(40)))
    arguments = (*command, "Which boat?", *LONG_CHAT, "--embed-model", "served")
    assert cli(*arguments).status == 0 and b"T-1001" not in b"".join(scripted.embeddings)
    done = cli(*arguments, "--wait-for-index")
    assert done.status == 0 and "Embedding: 0 of 8" in done.err
    assert b"T-1001" in b"".join(scripted.embeddings)
