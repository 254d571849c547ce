"""Downloading a model's files from Hugging Face.

huggingface_hub supplies the address, the token and the HTTP session. The transfer is ours,
because its own cannot be cancelled from a task and starts a broken-off file again from nothing.
"""

import asyncio
import re
import shutil
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ctxchat.core.display import byte_size, one_line
from ctxchat.core.errors import CtxchatError
from ctxchat.core.progress import OnProgress, Progress, Tracker
from ctxchat.core.writing import write_private
from ctxchat.provision.errors import ProvisionError
from ctxchat.provision.models.importing import model_files

ChooseFiles = Callable[[list[str], str], list[str]]
"""Picks from a repository's file names. The second argument names the repository, for errors."""
_FOR_OLLAMA = partial(model_files, prefer_gguf=True)


@dataclass(frozen=True)
class RemoteFile:
    """A file on Hugging Face."""

    name: str
    url: str
    size: int


@dataclass(frozen=True)
class HubModel:
    """The files of a repository that make one model."""

    repo: str
    revision: str
    files: list[RemoteFile]


async def look_up(repo: str, progress: OnProgress, choose: ChooseFiles = _FOR_OLLAMA) -> HubModel:
    """Find which files of a repository make its model, and their sizes."""
    progress(Progress(f"Looking up {repo} on Hugging Face"))
    async with _session(repo) as session:
        return await _find_files(session, repo, choose)


async def download(model: HubModel, folder: Path, progress: OnProgress) -> dict[str, Path]:
    """Fetch what `folder` still lacks of a model, and return its files by name."""
    repo, files = model.repo, model.files
    async with _session(repo) as session:
        # Half a file of one revision must never be continued with another's bytes.
        paths = {file.name: folder / model.revision / file.name for file in files}
        total = sum(file.size for file in files)
        done = sum(_size(path) for path in paths.values())
        if total - done > (free := shutil.disk_usage(folder).free):
            raise ProvisionError(
                f"{repo} needs {byte_size(total - done)} in {folder}, which has "
                f"{byte_size(free)} free. Free some space, then try again."
            )
        tracker = Tracker(f"Downloading {repo}", progress)
        for file in files:
            async for gained in _fetch(session, repo, file, paths[file.name]):
                done += gained
                tracker.update(done, total)
    return paths


async def download_named(repo: str, folder: Path, needed: str, optional: Sequence[str]) -> None:
    """Fetch a few small files. `needed` is written last, so its presence means all are there."""
    from huggingface_hub import hf_hub_url

    async with _session(repo) as session:
        for name in (*optional, needed):
            response = await session.get(hf_hub_url(repo, name))
            if name == needed or response.status_code not in (403, 404):
                content = _checked(response, repo).content
                try:
                    await asyncio.to_thread(write_private, folder / name, content)
                except OSError as error:
                    raise ProvisionError(f"Cannot write to {folder}: {error.strerror}.") from None


@asynccontextmanager
async def _session(repo: str) -> AsyncIterator[Any]:
    """An HTTP session whose failures are raised as `ProvisionError`."""
    try:
        async with await asyncio.to_thread(_new_session) as session:
            yield session
    except CtxchatError:
        raise
    except Exception as error:  # Which HTTP library raises it depends on the hub's version.
        if isinstance(error, OSError) and error.errno:
            raise
        reason = one_line(str(error), 200) or type(error).__name__
        raise ProvisionError(
            f"Could not download {repo} from Hugging Face: {reason}\n"
            "Check the network and HF_ENDPOINT, then try again. What has arrived is kept."
        ) from None


def _new_session() -> Any:
    from huggingface_hub import constants, get_async_session, get_token

    session = get_async_session()
    session.timeout = max(constants.HF_HUB_DOWNLOAD_TIMEOUT, 30)
    session.follow_redirects = True
    # Compressed transfer would make sizes and byte ranges disagree with the file.
    session.headers["Accept-Encoding"] = "identity"
    # The hub's own `build_hf_headers` would also call home, for telemetry.
    if not constants.HF_HUB_DISABLE_IMPLICIT_TOKEN and (token := get_token()):
        session.headers["Authorization"] = f"Bearer {token}"
    return session


async def _find_files(session: Any, repo: str, choose: ChooseFiles) -> HubModel:
    from huggingface_hub import constants, hf_hub_url

    info = _checked(await session.get(f"{constants.ENDPOINT}/api/models/{repo}"), repo).json()
    revision = info["sha"]
    if not re.fullmatch(r"[0-9a-f]+", revision):
        raise ValueError("the answer names no revision")
    files = []
    names = [entry["rfilename"] for entry in info["siblings"]]
    for name in choose(names, f"hf:{repo}"):
        url = hf_hub_url(repo, name, revision=revision)
        headers = _checked(await session.head(url), repo).headers
        files.append(RemoteFile(name, url, int(headers["Content-Length"])))
    return HubModel(repo, revision, files)


async def _fetch(session: Any, repo: str, file: RemoteFile, path: Path) -> AsyncIterator[int]:
    """Complete one file, yielding each change in its size."""
    have = _size(path)
    if have == file.size and path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    headers = {"Range": f"bytes={have}-"} if 0 < have < file.size else {}
    async with session.stream("GET", file.url, headers=headers) as response:
        resumed = _checked(response, repo).status_code == 206
        yield 0 if resumed else -have
        with path.open("ab" if resumed else "wb") as target:
            async for chunk in response.aiter_bytes():
                target.write(chunk)
                yield len(chunk)
    if _size(path) != file.size:
        raise ValueError(f"{file.name} arrived incomplete")


def _checked(response: Any, repo: str) -> Any:
    """The response, if it is a success."""
    if response.status_code in (401, 403, 404):
        raise ProvisionError(
            f"Hugging Face would not serve {repo} (HTTP {response.status_code}). Check the name. "
            "If the model is gated or private, accept its terms there and set HF_TOKEN."
        )
    if not response.is_success:
        raise ValueError(f"HTTP {response.status_code}")
    return response


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
