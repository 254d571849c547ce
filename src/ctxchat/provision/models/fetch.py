"""Getting a model into Ollama, from wherever it is."""

import asyncio
import shutil
from pathlib import Path

from ctxchat.backends.base import Backend, ListedModel, ModelManager, entry_for
from ctxchat.core.errors import UsageError
from ctxchat.core.paths import Paths, private_folder
from ctxchat.core.progress import OnProgress
from ctxchat.provision.errors import ProvisionError
from ctxchat.provision.models.catalog import GGUF_BUILDS
from ctxchat.provision.models.choice import name_on
from ctxchat.provision.models.hub import HubModel, download, look_up
from ctxchat.provision.models.importing import check_importable, files_at, import_files
from ctxchat.provision.models.names import came_from_a_file, hub_repo, local_path
from ctxchat.provision.models.pull import pull
from ctxchat.provision.models.templates import ensure_template


async def fetch_model(server: Backend, spec: str, paths: Paths, progress: OnProgress) -> str:
    """Pull or import a model unless it is there, and return its name.

    Cancel the task to stop. The next call goes on from what has been downloaded.
    """
    name, repo, path = name_on(server, spec), hub_repo(spec), local_path(spec)
    listed = entry_for(name, await server.models())
    if (manager := server.manager) is None:
        if listed:
            return name
        raise UsageError(
            f"{server.product} at {server.host.url} does not serve {name}, and cannot get it.",
            "Start it with that model, or leave out --model.",
        )
    if not listed and not path and came_from_a_file(name):
        raise UsageError(
            f"{name} is a model from a file, which no registry has. "
            "Import it with `ctxchat setup --model PATH`."
        )
    try:
        if repo:
            if not listed:
                await _from_hub(server, manager, name, repo, paths, progress)
        elif path:
            if not listed or _changed_since(path, listed):
                files = files_at(path)
                await check_importable(manager, files, str(path))
                await import_files(manager, name, files, progress)
        else:
            if not listed:
                await pull(manager, name, progress)
            return name
    except OSError as error:
        raise ProvisionError(
            f"Could not get {spec}: {error.strerror or error} ({error.filename or paths.cache}). "
            "Check the permissions and the free disk space, then try again."
        ) from None
    # Also for a model that is there, since an earlier call may have been cancelled just here.
    await ensure_template(server, manager, name)
    return name


async def _from_hub(
    server: Backend, manager: ModelManager, name: str, repo: str, paths: Paths, progress: OnProgress
) -> None:
    from ctxchat.provision.locks import locked

    downloads = private_folder(paths.cache / "downloads")
    folder = downloads / repo.replace("/", "--")
    async with locked(downloads / f"{folder.name}.lock"):
        if entry_for(name, await server.models()):
            return
        model = await _best_build(manager, repo, progress)
        await check_importable(manager, [file.name for file in model.files], f"hf:{repo}")
        files = await download(model, private_folder(folder), progress)
        await import_files(manager, name, files, progress)
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)


async def _best_build(manager: ModelManager, repo: str, progress: OnProgress) -> HubModel:
    """The makers' GGUF build if one is known and can be reached, or else the repository's own."""
    if gguf_repo := GGUF_BUILDS.get(repo.lower()):
        try:
            return await look_up(gguf_repo, progress)
        except ProvisionError:
            if not await manager.converts_safetensors():
                raise
    return await look_up(repo, progress)


def _changed_since(path: Path, listed: ListedModel) -> bool:
    if not (path.exists() and listed.modified):
        return False
    return any(file.stat().st_mtime > listed.modified for file in files_at(path).values())
