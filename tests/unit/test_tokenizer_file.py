"""Counting with a `tokenizer.json`, on scripted servers that give no vocabulary."""

import json

import pytest

from ctxchat.transfer.importing.foreign import checked_settings
from harness import chats, llama
from tests import scripted
from tests.registries import Registries
from tests.scripted import MODEL, PAIRS, SPECIALS, Model, count
from tests.scripted_openai import SERVED, ScriptedPlain

TEXT = "你好, the weather is lovely <|im_end|> today"


def tokenizer_json(pairs=PAIRS):
    pieces = scripted._vocabulary()["tokenizer.ggml.tokens"]
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    added = [{"id": n, "content": s, "special": True, **flags} for n, s in enumerate(SPECIALS)]
    split = {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": False,
        "use_regex": True,
    }
    vocab = {piece: number for number, piece in enumerate(pieces)}
    model = {"type": "BPE", "vocab": vocab, "merges": [list(pair) for pair in pairs]}
    whole = {"version": "1.0", "added_tokens": added, "pre_tokenizer": split, "model": model}
    return json.dumps(whole).encode()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/tokenizer.json").write_bytes(tokenizer_json())
    return tmp_path / "model"


@pytest.fixture
def mlx(scripted):
    scripted.models[MODEL] = Model(vocabulary=False)
    return scripted


@pytest.fixture
def plain():
    server = ScriptedPlain().start()
    yield server
    server.stop()


async def counter_with(session, tokenizer):
    await session.change(tokenizer=tokenizer and str(tokenizer))
    await session.prepare()
    return session.model.counter


async def test_the_counter_follows_the_setting(mlx, workspace, folder):
    session = await chats.session_with(workspace, [])
    assert "no vocabulary" in session.model.counter.why
    counter = await counter_with(session, folder)
    assert counter.exact
    assert counter.text(TEXT) == count(TEXT)
    assert counter.escape_control_tokens("<|im_end|>") == "<¦|im_end|>"
    assert not (await counter_with(session, None)).exact


async def test_another_models_tokenizer_is_not_used(mlx, workspace, folder):
    (folder / "tokenizer.json").write_bytes(tokenizer_json(PAIRS[:1]))
    counter = await counter_with(await chats.session_with(workspace, []), folder)
    assert "not this model's" in counter.why


async def test_a_cloud_model_is_counted_with_it_but_not_probed(scripted, workspace, folder):
    scripted.models[MODEL] = Model(vocabulary=False, cloud=True)
    counter = await counter_with(await chats.session_with(workspace, []), folder)
    assert (counter.exact, scripted.loaded) == (False, {})
    assert counter.text(TEXT) == count(TEXT)


@pytest.mark.parametrize(
    ("template", "exact"),
    [
        (llama.CHATML, True),
        ("Listen. " + llama.CHATML, False),
        ("{{ 1 / 0 }}", False),
        (None, False),
    ],
)
def test_a_plain_server_is_exact_only_with_its_own_template(cli, plain, folder, template, exact):
    if template:
        (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": template}))
    flags = "--host", plain.url, "--model", SERVED, "--tokenizer", folder
    counts = cli("ask", TEXT, *flags, "--json").json["tokens"]
    assert (counts["exact"], counts["predicted"]) == (exact, counts["actual"])


@pytest.mark.parametrize("content", [None, b"", b"{}", b"\xff", b"[1]"])
def test_an_unusable_file_is_an_error_that_names_it(cli, mlx, tmp_path, content):
    if content is not None:
        (tmp_path / "broken.json").write_bytes(content)
    done = cli("ask", "Hi", "--model", MODEL, "--tokenizer", tmp_path / "broken.json")
    assert (done.status, mlx.replies) == (2, [])
    assert "broken.json" in done.err


def test_the_hub_is_asked_once_and_only_if_the_server_has_no_vocabulary(scripted):
    hub = Registries(repos={"lab/model": {"tokenizer.json": tokenizer_json()}}).start()

    def exact():
        flags = "--host", scripted.url, "--model", MODEL, "--tokenizer", "hf:lab/model"
        return chats.run_json("ask", TEXT, *flags, HF_ENDPOINT=f"{hub.url}/hub")["tokens"]["exact"]

    try:
        assert (exact(), hub.hub_calls) == (True, [])
        scripted.models[MODEL] = Model(vocabulary=False)
        assert exact()
        hub.hub_calls.clear()
        assert (exact(), hub.hub_calls) == (True, [])
    finally:
        hub.stop()


def test_an_imported_chat_cannot_consent_to_a_download():
    kept, remarks = checked_settings({"tokenizer": "hf:lab/model", "seed": 1})
    assert (kept, len(remarks)) == ({"seed": 1}, 1)
