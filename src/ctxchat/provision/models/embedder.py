"""Getting the built-in embedding model into Hugging Face's own cache."""

import asyncio
import shutil
from dataclasses import replace
from pathlib import Path

from ctxchat.core.display import byte_size
from ctxchat.core.progress import OnProgress
from ctxchat.embedder import files
from ctxchat.provision.errors import ProvisionError
from ctxchat.provision.models.hub import download, look_up

ASKED_MEMO = "asked about the embedder"
PURPOSE = "An embedding model finds earlier passages by meaning. It runs on this machine."


def missing_embedder(setting: str | None) -> str | None:
    """The repository that the `embed_model` setting names, if that is not downloaded."""
    repo = files.repository_for(setting)
    return repo if repo and not files.folder_of(repo) else None


def download_size(repo: str) -> int | None:
    """In bytes. Only the default model's is known without asking Hugging Face."""
    return files.DEFAULT_BYTES if repo == files.DEFAULT else None


def with_size(repo: str) -> str:
    size = download_size(repo)
    return f"{repo} ({byte_size(size)})" if size else repo


async def get_embedder(repo: str, progress: OnProgress) -> Path:
    """Download what the encoder needs, and return its folder. A later call goes on from there."""
    from huggingface_hub import constants

    from ctxchat.provision.locks import locked

    cache, name = Path(constants.HF_HUB_CACHE), f"models--{repo.replace('/', '--')}"
    model = await look_up(repo, progress, _needed)
    snapshot, incomplete = cache / name / "snapshots" / model.revision, cache / name / "incomplete"
    try:
        async with locked(cache / ".locks" / name / "ctxchat.lock"):
            for folder in (snapshot, incomplete, cache / name / "refs"):
                folder.mkdir(parents=True, exist_ok=True)
            lacking = [file for file in model.files if not (snapshot / file.name).exists()]
            # Other programs take any file in a snapshot to be whole.
            arrived = await download(replace(model, files=lacking), incomplete, progress)
            for file, path in arrived.items():
                (snapshot / file).parent.mkdir(exist_ok=True)
                path.replace(snapshot / file)
            (cache / name / "refs/main").write_text(model.revision)
            await asyncio.to_thread(shutil.rmtree, incomplete, ignore_errors=True)
    except OSError as error:
        raise ProvisionError(
            f"Could not get {repo}: {error.strerror or error} ({error.filename or cache}).",
            "Check the permissions and the free disk space, or set HF_HOME to another folder.",
        ) from None
    return snapshot


def _needed(names: list[str], source: str) -> list[str]:
    tokenizer = next((name for name in files.TOKENIZERS if name in names), files.TOKENIZERS[-1])
    needed = [*files.REQUIRED, tokenizer]
    if absent := [name for name in needed if name not in names]:
        raise ProvisionError(
            f"{source} has no {absent[0]}.",
            "Name a BERT or XLM-RoBERTa model that is saved for sentence-transformers.",
        )
    return needed
