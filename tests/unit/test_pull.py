"""Getting a model from Ollama's registry, from Hugging Face and from a file."""

import asyncio
import os
import threading
from collections import namedtuple

import pytest

from ctxchat.backends.base import ListedModel
from ctxchat.backends.errors import Unreachable
from ctxchat.backends.host import Host
from ctxchat.backends.ollama.backend import Ollama
from ctxchat.core.errors import UsageError
from ctxchat.core.paths import Paths
from ctxchat.core.progress import Tracker
from ctxchat.provision.errors import ProvisionError, RegistryUnreachable
from ctxchat.provision.models import hub, templates
from ctxchat.provision.models.catalog import FALLBACK
from ctxchat.provision.models.fetch import fetch_model
from ctxchat.provision.models.importing import model_files
from ctxchat.provision.models.names import model_name
from tests.registries import LAYERS, NO_NETWORK, SMALL_MODEL, Registries, use_hub

WEIGHTS = SMALL_MODEL["model.safetensors"]
FALLBACK_REPO = FALLBACK.spec.removeprefix("hf:")


@pytest.fixture
def places(monkeypatch):
    server = Registries(repos={"maker/small": SMALL_MODEL}).start()
    use_hub(monkeypatch, server)
    yield server
    server.stop()


@pytest.fixture
def steps():
    """Each report of progress."""
    return []


@pytest.fixture
async def get(places, steps):
    server = await Ollama.open(Host.parse(places.url))
    yield lambda spec: fetch_model(server, str(spec), Paths.find(), steps.append)
    await server.close()


async def halfway(places, work, steps, done):
    """The task of a download that is held in the middle, with `done` bytes reported."""
    places.halfway = threading.Event()
    task = asyncio.create_task(work)
    async with asyncio.timeout(20):
        while not (steps and steps[-1].done >= done):
            await asyncio.sleep(0.01)
    return task


async def cancel(task):
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_a_pull_adds_up_its_layers_and_is_done_once(places, get, steps):
    assert await get("gemma3:1b") == "gemma3:1b"
    downloading = [step for step in steps if step.total]
    assert [step.done for step in downloading] == sorted(step.done for step in downloading)
    assert (downloading[0].done, downloading[-1].done) == (0, sum(LAYERS.values()))
    assert downloading[-1].total == sum(LAYERS.values())
    assert (steps[0].label, steps[-1].label) == ("Looking up gemma3:1b", "Checking gemma3:1b")
    await get("Gemma3:1B")
    assert places.pulls == ["gemma3:1b"]


async def test_a_cancelled_pull_resumes(places, get, steps):
    await cancel(await halfway(places, get("gemma3:1b"), steps, 400_000_000))
    assert not places.models
    steps.clear()
    await get("gemma3:1b")
    assert next(step.done for step in steps if step.total) == 400_000_000
    assert "gemma3:1b" in places.models


async def test_a_pull_that_ends_early_is_no_success(places, get):
    places.halfway = "drop"
    with pytest.raises(ProvisionError, match=r"broke off.*resume"):
        await get("gemma3:1b")


async def test_a_server_that_dies_in_a_pull_is_not_blamed_on_the_registry(places, get, steps):
    task = await halfway(places, get("gemma3:1b"), steps, 400_000_000)
    places.stop()
    with pytest.raises(Unreachable, match="lost"):
        await task


@pytest.mark.parametrize(
    ("error", "kind", "words"),
    [
        (NO_NETWORK, RegistryUnreachable, "hf:OWNER/REPO"),
        ("pull model manifest: 403: denied by the proxy", RegistryUnreachable, "403"),
        ("max retries exceeded: unexpected EOF", RegistryUnreachable, "try again"),
        ("pull model manifest: file does not exist", ProvisionError, "no model called gemma3:1b"),
        ("write blobs/partial: no space left on device", ProvisionError, "no space left"),
        (
            "pull model manifest: 412: The model you are attempting to pull requires a newer "
            "version of Ollama.",
            ProvisionError,
            "gemma3:1b needs a newer version.*ollama.com/download.*private copy",
        ),
    ],
)
async def test_a_failed_pull_names_its_cause(places, get, error, kind, words):
    places.pull_error = error
    with pytest.raises(kind, match=words) as caught:
        await get("gemma3:1b")
    assert type(caught.value) is kind


def test_speed_follows_the_last_seconds_and_ignores_what_was_there_already():
    steps, clock = [], iter([0, 1, 2, 12, 13, 13.01])
    tracker = Tracker("Downloading", steps.append, lambda: next(clock))
    for done in (500, 600, 700, 710, 720, 721):
        tracker.update(done, 1000)
    assert [step.speed for step in steps] == [None, 100, 100, 1, 10]
    assert steps[-1].seconds_left == 28


def test_a_download_that_stalls_after_a_burst_shows_how_far_it_came():
    steps = []
    tracker = Tracker("Downloading", steps.append, lambda: 0)
    for done in range(50_000):
        tracker.update(done, 100_000)
    assert [step.done for step in steps] == list(range(0, 50_000, 1000))


async def test_a_hub_model_is_imported_and_its_download_removed(places, get):
    assert await get("hf:maker/small") == "maker/small:hf"
    (recipe,) = places.recipes
    sent = {name: places.blobs[digest] for name, digest in recipe["files"].items()}
    assert sent == {"config.json": b"{}", "model.safetensors": WEIGHTS}
    assert not list(Paths.find().cache.rglob("*.safetensors"))
    # Nothing but the model is asked for, and always with the user's token.
    for _, path, headers in places.hub_calls:
        assert "maker/small" in path
        assert headers["Authorization"] == "Bearer test-token"
    places.hub_calls.clear()
    assert await get("maker/small:hf") == "maker/small:hf"
    assert not places.hub_calls


@pytest.mark.parametrize("ranges", [True, False])
async def test_a_cancelled_hub_download_resumes(places, get, steps, ranges):
    places.ranges = ranges
    await cancel(await halfway(places, get("hf:maker/small"), steps, len(WEIGHTS) // 2 + 2))
    await get("hf:maker/small")
    assert places.hub_calls[-1][2]["Range"] == f"bytes={len(WEIGHTS) // 2}-"
    assert WEIGHTS in places.blobs.values()
    assert all(step.done <= step.total for step in steps if step.total)


async def test_a_broken_hub_download_is_named_and_resumes(places, get):
    places.halfway = "drop"
    with pytest.raises(ProvisionError, match="What has arrived is kept"):
        await get("hf:maker/small")
    assert not places.recipes
    await get("hf:maker/small")
    assert WEIGHTS in places.blobs.values()


async def test_two_who_want_one_hub_model_download_it_once(places, get):
    await asyncio.gather(get("hf:maker/small"), get("hf:maker/small"))
    assert len(places.recipes) == 1


async def test_what_the_hub_cannot_give(places, get, monkeypatch, closed_port):
    with pytest.raises(ProvisionError, match=r"HTTP 404.*HF_TOKEN"):
        await get("hf:maker/absent")
    places.repos["maker/pickled"] = {"config.json": b"{}", "pytorch_model.bin": b"x"}
    with pytest.raises(UsageError, match="no model that Ollama can import"):
        await get("hf:maker/pickled")
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", f"http://{closed_port}")
    with pytest.raises(ProvisionError, match="HF_ENDPOINT"):
        await get("hf:maker/small")


async def test_a_download_too_large_for_the_disk_is_not_begun(places, get, monkeypatch):
    monkeypatch.setattr(hub.shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(1000))
    with pytest.raises(ProvisionError, match="Free some space"):
        await get("hf:maker/small")
    assert [path for method, path, _ in places.hub_calls if method == "GET"] == [
        "api/models/maker/small"
    ]


async def test_a_local_file_is_imported_again_only_once_it_has_changed(
    places, get, tmp_path, monkeypatch
):
    file = tmp_path / "My model.GGUF"
    file.write_bytes(b"GGUF one")
    os.utime(file, (1e9, 1e9))
    name = await get(file)
    assert places.blobs[places.recipes[0]["files"]["model.gguf"]] == b"GGUF one"

    async def imported_in_2020(server):
        return [ListedModel(name, modified=1.58e9)]

    monkeypatch.setattr(Ollama, "models", imported_in_2020)
    assert await get(file) == name
    assert len(places.recipes) == 1
    file.write_bytes(b"GGUF two")
    await get(file)
    assert places.blobs[places.recipes[1]["files"]["model.gguf"]] == b"GGUF two"


async def test_what_is_no_model_file(places, get, tmp_path):
    (tmp_path / "page.gguf").write_text("<html>")
    for spec, words in [
        (tmp_path / "page.gguf", "not a GGUF file"),
        (tmp_path / "absent.gguf", "no model file or folder"),
        (tmp_path / "ctxchat-home", "no model"),
        (model_name(str(tmp_path / "gone.gguf")), "setup --model PATH"),
    ]:
        with pytest.raises(UsageError, match=words):
            await get(spec)
    assert not places.pulls + places.recipes


async def test_a_model_that_ollama_cannot_convert(places, get):
    places.create_error = 'unsupported architecture "Mamba"'
    with pytest.raises(ProvisionError, match=r"Mamba.*GGUF build"):
        await get("hf:maker/small")


async def test_a_model_without_a_template_gets_the_one_of_its_vocabulary(places, get):
    places.bare = True
    await get("hf:maker/small")
    await get("hf:maker/small")
    assert [recipe.get("template") for recipe in places.recipes] == [
        None,
        templates.CHATML.template,
    ]


def test_only_the_files_that_make_a_model_are_taken():
    names = ["config.json", "model.safetensors", "../x.json", "onnx/model.safetensors", "run.py"]
    assert model_files(names, "it") == ["config.json", "model.safetensors"]
    builds = ["m-F16.gguf", "m-Q4_K_M.gguf", "mmproj-Q8_0.gguf", "m-Q8_0-00001-of-00002.gguf"]
    assert model_files(builds, "it") == ["m-Q4_K_M.gguf"]


def downloaded(places):
    return [path for method, path, _ in places.hub_calls if method == "GET" and "resolve" in path]


@pytest.mark.parametrize("converts", [True, False])
async def test_a_repositorys_own_gguf_comes_before_its_safetensors(places, get, converts):
    places.converts = converts
    places.repos["maker/both"] = SMALL_MODEL | {"m-q8_0.gguf": b"GGUF", "imatrix.gguf": b"no"}
    assert await get("hf:maker/both") == "maker/both:hf"
    assert list(places.blobs.values()) == [b"GGUF"]
    assert len(downloaded(places)) == 1


def test_a_gguf_that_may_be_another_model_does_not_displace_safetensors():
    parts = ["config.json", "model.safetensors"]
    assert model_files([*parts, "imatrix.gguf"], "a repository", prefer_gguf=True) == parts
    assert model_files([*parts, "last-week-q8_0.gguf"], "a folder") == parts


@pytest.mark.parametrize("converts", [True, False])
async def test_the_fallback_comes_as_gguf_under_its_released_name(places, get, converts):
    places.converts = converts
    places.repos = {FALLBACK_REPO: SMALL_MODEL, f"{FALLBACK_REPO}-GGUF": {"m-q8_0.gguf": b"GGUF"}}
    assert await get(FALLBACK.spec) == "HuggingFaceTB/SmolLM2-360M-Instruct:hf"
    assert list(places.blobs.values()) == [b"GGUF"]
    places.hub_calls.clear()
    await get(FALLBACK.spec)
    assert not places.hub_calls


async def test_a_mirror_without_the_fallbacks_gguf(places, get):
    places.repos, places.converts = {FALLBACK_REPO: SMALL_MODEL}, False
    with pytest.raises(ProvisionError, match=r"would not serve \S+-GGUF"):
        await get(FALLBACK.spec)
    assert not downloaded(places)
    places.converts = True
    await get(FALLBACK.spec)
    assert WEIGHTS in places.blobs.values()


async def test_safetensors_that_would_be_refused_are_not_transferred(places, get, tmp_path):
    places.converts = False
    for name, data in SMALL_MODEL.items():
        (tmp_path / name).write_bytes(data)
    for spec in ("hf:maker/small", tmp_path):
        with pytest.raises(ProvisionError, match=r"no longer converts.*GGUF build"):
            await get(spec)
    assert not (downloaded(places) or places.blobs or places.models)


@pytest.mark.parametrize(
    ("version", "error", "converts"),
    [("0.40.0", None, True), ("0.34.9", "not now", True), ("0.35.0", "not now", False)],
)
async def test_the_version_decides_only_if_the_probe_does_not(places, version, error, converts):
    places.version, places.create_error = version, error
    async with await Ollama.open(Host.parse(places.url)) as server:
        assert await server.manager.converts_safetensors() is converts
