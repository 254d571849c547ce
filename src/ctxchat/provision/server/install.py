"""Finding an installed Ollama, and installing a private copy from conda-forge."""

import asyncio
import importlib
import itertools
import os
import shutil
import sys
from pathlib import Path

from ctxchat.backends.ollama.backend import OLDEST
from ctxchat.core.display import one_line
from ctxchat.core.paths import Paths, private_folder
from ctxchat.core.progress import OnProgress, Progress, Tracker
from ctxchat.core.writing import write_private
from ctxchat.provision.errors import ProvisionError

INSTALLER_PAGE = "https://ollama.com/download"
PRIVATE_COPY_BYTES = 80_000_000
"""About what the private copy takes on disk."""

_FINISHED = ".finished"


def find_ollama(paths: Paths) -> Path | None:
    """The path of the Ollama program. The user's own comes first, since it may use a GPU."""
    found = shutil.which("ollama") or shutil.which(
        "ollama", path=os.pathsep.join(map(str, usual_places()))
    )
    return Path(found).absolute() if found else private_copy(paths)


def is_superseded(paths: Paths, program: Path) -> bool:
    """Whether `program` is the private copy, and the user has since installed Ollama."""
    return program == private_copy(paths) and program != find_ollama(paths)


def usual_places() -> list[Path]:
    """Where installers put Ollama. A terminal opened before the install has none on its PATH."""
    home = Path.home()
    if sys.platform == "win32":
        return [Path(os.environ.get("LOCALAPPDATA", home / "AppData/Local")) / "Programs/Ollama"]
    app = "Applications/Ollama.app/Contents/Resources"
    system = ("/usr/local/bin", "/usr/bin", "/opt/homebrew/bin", "/snap/bin", f"/{app}")
    return [*map(Path, system), home / app, home / ".local/bin"]


def private_copy(paths: Paths) -> Path | None:
    """The Ollama program that ctxchat installed, if that install finished."""
    prefix = _prefix(paths)
    return _program_in(prefix) if (prefix / _FINISHED).exists() else None


async def install_ollama(paths: Paths, progress: OnProgress, version: str | None = None) -> Path:
    """Install the newest CPU build, or `version`, and return the program's path."""
    from ctxchat.provision.locks import locked

    prefix = _prefix(paths)
    progress(Progress("Looking up Ollama on conda-forge"))
    try:
        async with locked(private_folder(paths.data) / "ollama.lock"):
            program = private_copy(paths)
            if program and version in (None, (prefix / _FINISHED).read_text(encoding="utf-8")):
                return program
            # Packages record their own location, so they cannot be installed elsewhere and moved.
            # The marker, written last, is what makes the install count.
            return await _install(prefix, paths.cache / "packages", progress, version)
    except Exception as error:  # py-rattler's errors share no base class.
        raise ProvisionError(
            f"Could not install Ollama from conda-forge: {one_line(str(error), 300)}\n"
            f"Check the network and the disk, then try again, or install it from {INSTALLER_PAGE}."
        ) from None


async def _install(prefix: Path, cache: Path, progress: OnProgress, version: str | None) -> Path:
    rattler = await asyncio.to_thread(importlib.import_module, "rattler")
    wanted = f"=={version}" if version else f">={'.'.join(map(str, OLDEST))}"
    records = await rattler.solve(
        ["conda-forge"],
        [f"ollama {wanted} cpu*"],
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    (prefix / _FINISHED).unlink(missing_ok=True)
    if prefix.exists():
        await asyncio.to_thread(shutil.rmtree, prefix)
    reporter = _DownloadReporter(sum(record.size or 0 for record in records), progress)
    await rattler.install(records, prefix, cache_dir=cache, show_progress=False, reporter=reporter)
    if (program := _program_in(prefix)) is None:
        raise FileNotFoundError("the package holds no ollama program")
    installed = next(str(r.version) for r in records if r.name.normalized == "ollama")
    write_private(prefix / _FINISHED, installed.encode())
    await asyncio.to_thread(shutil.rmtree, cache, ignore_errors=True)
    return program


class _DownloadReporter:
    """Passes py-rattler's download progress from its threads to the event loop."""

    def __init__(self, total: int, progress: OnProgress) -> None:
        self._total, self._tracker = total, Tracker("Downloading Ollama", progress)
        self._loop, self._ids = asyncio.get_running_loop(), itertools.count()
        self._done: dict[int, int] = {}

    def on_download_start(self, cache_entry: int) -> int:
        return next(self._ids)

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._note, download_idx, progress)

    def _note(self, download: int, size: int) -> None:
        self._done[download] = size
        self._tracker.update(min(sum(self._done.values()), self._total), self._total)


def _prefix(paths: Paths) -> Path:
    return paths.data / "ollama"


def _program_in(prefix: Path) -> Path | None:
    places = ("bin/ollama", "bin/ollama.exe", "Library/bin/ollama.exe")
    return next((prefix / place for place in places if (prefix / place).is_file()), None)
