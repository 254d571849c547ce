"""Handing a GGUF file or a safetensors folder to Ollama."""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import aclosing
from pathlib import Path

from ctxchat.backends.base import ModelManager
from ctxchat.backends.errors import BackendError, Unreachable
from ctxchat.core.errors import UsageError
from ctxchat.core.progress import OnProgress, Progress, Tracker
from ctxchat.provision.errors import ProvisionError

CHUNK_BYTES = 4 << 20
# Numbered subfolders hold the pooling layers of a sentence-transformers model.
_SAFETENSORS_PART = re.compile(
    r"(\d+_\w+/)?(\w[\w.-]*\.json|model[\w.-]*\.safetensors|tokenizer\.model)"
)
_GGUF = re.compile(r"\w[\w.+ -]*\.gguf", re.IGNORECASE)
_SHARD = re.compile(r"-\d{5}-of-\d{5}\.")
_PREFERRED_QUANTIZATIONS = ("q8_0", "q4_k_m", "q4_0", "q5_k_m", "q6_k", "f16")


def model_files(names: Iterable[str], source: str, *, prefer_gguf: bool = False) -> list[str]:
    """Those of a folder's or a repository's files that Ollama needs."""
    names = sorted(names)
    whole = [
        name
        for name in names
        if _GGUF.fullmatch(name) and "mmproj" not in name.lower() and not _SHARD.search(name)
    ]
    # Beside safetensors, a GGUF that names no quantization may be an adapter or calibration data.
    builds = [name for quant in _PREFERRED_QUANTIZATIONS for name in whole if quant in name.lower()]
    if prefer_gguf and builds:
        return builds[:1]
    parts = [name for name in names if _SAFETENSORS_PART.fullmatch(name)]
    if "config.json" in parts and any(name.endswith(".safetensors") for name in parts):
        return parts
    if whole:
        return (builds or whole)[:1]
    raise UsageError(
        f"{source} holds no model that Ollama can import. "
        "It needs a GGUF file in one piece, or config.json with model.safetensors."
    )


def files_at(path: Path) -> dict[str, Path]:
    """A local model's files, by the names that Ollama is told."""
    if path.is_dir():
        inside = [*path.glob("*"), *path.glob("*/*")]
        names = [file.relative_to(path).as_posix() for file in inside if file.is_file()]
        return {name: path / name for name in model_files(names, str(path))}
    if not path.is_file():
        raise UsageError(f"There is no model file or folder at {path}. Check the path.")
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise UsageError(f"{path} is not a GGUF file. Name one, or a model's whole folder.")
    return {"model.gguf": path}


async def check_importable(manager: ModelManager, files: Iterable[str], source: str) -> None:
    """Raise if the server would refuse these files, before any is downloaded or copied."""
    if "config.json" in files and not await manager.converts_safetensors():
        raise ProvisionError(
            f"{source} is in safetensors, which Ollama no longer converts from version 0.35.",
            "Name a GGUF build of it (a file, or a repository, often hf:OWNER/REPO-GGUF), "
            "or a model from https://ollama.com/library.",
        )


async def import_files(
    manager: ModelManager, name: str, files: Mapping[str, Path], progress: OnProgress
) -> None:
    """Upload a model's files to Ollama, and create a model of this name from them."""
    total = sum(path.stat().st_size for path in files.values())
    reading = _FileReader(Tracker("Reading the model", progress), total)
    digests = {}
    for file, path in files.items():
        digest = hashlib.sha256()
        async for chunk in reading.chunks(path):
            await asyncio.to_thread(digest.update, chunk)
        digests[file] = f"sha256:{digest.hexdigest()}"

    missing = [file for file in files if not await manager.has_file(digests[file])]
    total = sum(files[file].stat().st_size for file in missing)
    sending = _FileReader(Tracker("Copying it to Ollama", progress), total)
    for file in missing:
        await manager.upload_file(digests[file], sending.chunks(files[file]))

    # A GGUF is as its maker meant it, and an embedding model is small and loses accuracy.
    quantize = "q8_0" if "config.json" in files and "modules.json" not in files else None
    progress(Progress("Converting it for Ollama"))
    status = None
    try:
        async with aclosing(manager.create(name, digests, quantize)) as steps:
            async for step in steps:
                status = step.status
    except Unreachable:
        raise
    except BackendError as error:
        reason = error.reason or error.problem.rstrip(".")
        raise ProvisionError(
            f"Ollama could not import {name}: {reason}. "
            "Check the files and the free disk space, or try a GGUF build of the model."
        ) from None
    if status != "success":
        raise ProvisionError(f"Ollama broke off importing {name}. Try again.")


class _FileReader:
    """Reads files off the event loop, counting them towards one total."""

    def __init__(self, tracker: Tracker, total: int) -> None:
        self._tracker, self._total, self._done = tracker, total, 0

    async def chunks(self, path: Path) -> AsyncIterator[bytes]:
        with path.open("rb") as file:
            while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
                self._done += len(chunk)
                self._tracker.update(self._done, self._total)
                yield chunk
