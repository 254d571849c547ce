"""What models are called, and which one suits a machine."""

from dataclasses import replace

import pytest

from ctxchat.backends.dialects.ollama import WIRE
from ctxchat.backends.host import Host
from ctxchat.backends.ollama.backend import Ollama
from ctxchat.core.errors import UsageError
from ctxchat.core.model import ModelInfo
from ctxchat.provision.models import catalog, choice
from ctxchat.provision.models.catalog import offers
from ctxchat.provision.models.choice import choose_model, list_models, memory_warning
from ctxchat.provision.models.memory import Memory, cgroup_limits, machine_memory, memory_needed
from ctxchat.provision.models.names import hub_repo, local_path, model_name
from tests.scripted import Model

GB = 1_000_000_000


@pytest.fixture
def memory(monkeypatch):
    def have(total, free=None):
        for module in (catalog, choice):
            found = Memory(int(total * GB), int((free or total) * GB))
            monkeypatch.setattr(module, "machine_memory", lambda found=found: found)

    return have


@pytest.fixture
async def server(scripted):
    scripted.models = {
        "gemma3:1b": Model(size=GB),
        "gemma3:4b": Model(size=3 * GB),
        "gemma3:12b": Model(size=8 * GB),
        "embeddinggemma": Model(size=GB // 2, capabilities=("embedding",)),
    }
    server = await Ollama.open(Host.parse(scripted.url))
    yield server
    await server.close()


@pytest.mark.parametrize(
    ("spec", "name"),
    [
        (" gemma3:4b ", "gemma3:4b"),
        ("someone/model", "someone/model"),
        ("hf.co/maker/model-GGUF:Q4_K_M", "hf.co/maker/model-GGUF:Q4_K_M"),
        ("hf.co/maker/model:model.gguf", "hf.co/maker/model:model.gguf"),
        ("hf:Maker/Small-1.7B", "Maker/Small-1.7B:hf"),
        ("HF:a.b/small/", "a-b/small:hf"),
    ],
)
def test_a_name_is_its_own_name(spec, name):
    assert model_name(spec) == name == model_name(name)


def test_the_name_of_a_hub_model_leads_back_to_its_repository():
    assert hub_repo(model_name("hf:Maker/Small-1.7B")) == "Maker/Small-1.7B"
    assert hub_repo("gemma3:4b") is None


@pytest.mark.parametrize("spec", ["hf:", "hf:small", "hf:a/b/c", "hf:../b", "hf:a b/c"])
def test_a_malformed_hub_name_is_refused(spec):
    with pytest.raises(UsageError, match="hf:OWNER/REPO"):
        model_name(spec)


def test_a_file_has_one_name_from_anywhere_and_shares_it_with_no_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = model_name("Mi modelo 模型.gguf")
    assert name.startswith("mi-modelo:local-")
    assert name == model_name(str(tmp_path / "Mi modelo 模型.gguf")) == model_name(name)
    assert name != model_name("./other/Mi modelo 模型.gguf")


def test_a_folder_hides_a_tag_only_if_it_holds_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gemma3").mkdir()
    assert local_path("gemma3") is None
    (tmp_path / "gemma3" / "config.json").touch()
    assert local_path("gemma3") == tmp_path.resolve() / "gemma3"


@pytest.mark.parametrize(
    ("total", "specs"),
    [
        (2, ["gemma3:270m"]),
        (4, ["gemma3:1b"]),
        (8, ["gemma3:1b", "gemma2:2b", "gemma3:4b"]),
        (16, ["gemma3:1b", "gemma2:2b", "gemma3:4b", "gemma4:e2b"]),
    ],
)
def test_offers_suit_the_memory(memory, monkeypatch, total, specs):
    monkeypatch.setattr(catalog.platform, "machine", lambda: "x86_64")
    memory(total)
    assert [offer.spec for offer in offers()] == specs


@pytest.mark.parametrize(("free", "chosen"), [(32, "gemma3:4b"), (3, "gemma3:1b"), (1, None)])
async def test_the_default_is_the_largest_brisk_gemma_that_fits(server, memory, free, chosen):
    memory(32, free)
    assert await choose_model(server, None) == chosen


async def test_the_model_last_used_comes_first_while_it_is_installed(server, memory):
    memory(32)
    assert await choose_model(server, "gemma3:12b") == "gemma3:12b"
    assert await choose_model(server, "removed:7b") == "gemma3:4b"


async def test_the_list_says_what_fits_and_what_can_chat(server, memory):
    memory(8, 5)
    listed = {model.name: (model.fits, model.chat) for model in await list_models(server, 8192)}
    assert listed == {
        "embeddinggemma": (True, False),
        "gemma3:12b": (False, True),
        "gemma3:1b": (True, True),
        "gemma3:4b": (True, True),
    }


async def test_another_machine_is_marked_and_not_judged_by_our_memory(server, memory):
    memory(1)
    server.host = replace(server.host, local=False)
    assert {(m.remote, m.fits) for m in await list_models(server, 8192)} == {(True, None)}
    assert await memory_warning(server, await server.describe("gemma3:12b"), 8192) is None
    assert await choose_model(server, None) == "gemma3:4b"


async def test_a_warning_names_what_will_fit(server, scripted, memory):
    large, medium = await server.describe("gemma3:12b"), await server.describe("gemma3:4b")
    memory(8, 5)
    assert await memory_warning(server, medium, 8192) is None
    assert "gemma3:4b is installed and will fit" in await memory_warning(server, large, 8192)
    assert "--num-ctx 8192" in await memory_warning(server, medium, 32768)
    memory(8, 1.5)
    assert "setup --model gemma3:1b" in await memory_warning(server, large, 8192)
    memory(8, 0.3)
    assert "Close other programs" in await memory_warning(server, large, 8192)
    scripted.loaded["gemma3:12b"] = 8192
    assert await memory_warning(server, large, 8192) is None


async def test_a_warning_never_offers_the_model_it_warns_of(server, scripted, memory):
    scripted.models = {"gemma3:1b": Model(size=GB)}
    memory(8, 2)
    warning = await memory_warning(server, await server.describe("gemma3:1b"), 32768)
    assert "gemma3:1b will fit" not in warning


def test_memory_grows_with_the_window_up_to_the_models_own():
    shape = {"block_count": 30, "attention.head_count_kv": 3, "attention.key_length": 64}
    details = {f"llama.{key}": value for key, value in shape.items()}
    model = ModelInfo("m", WIRE, architecture="llama", size=GB, max_window=8192, details=details)
    assert memory_needed(model, 4096) - memory_needed(model, 2048) == 2048 * 2 * 2 * 30 * 3 * 64
    assert memory_needed(model, 100_000) == memory_needed(model, 8192)


def test_a_containers_limit_counts_and_its_file_cache_does_not(tmp_path):
    (tmp_path / "box/inner").mkdir(parents=True)
    (tmp_path / "membership").write_text("0::/box/inner\n")
    (tmp_path / "box/inner/memory.max").write_text("max\n")
    (tmp_path / "box/memory.max").write_text("4000\n")
    (tmp_path / "box/memory.stat").write_text("anon 1000\nfile 2500\n")
    assert cgroup_limits(tmp_path, tmp_path / "membership") == [Memory(4000, 3000)]
    assert 0 < machine_memory().free <= machine_memory().total
