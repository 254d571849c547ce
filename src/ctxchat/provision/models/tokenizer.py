"""Finding the `tokenizer.json` that the `tokenizer` setting names."""

import hashlib
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from ctxchat.core.errors import UsageError
from ctxchat.core.paths import Paths
from ctxchat.provision.models.hub import download_named
from ctxchat.provision.models.names import hub_repo

NAME = "tokenizer.json"
_OPTIONAL_FILES = ("tokenizer_config.json", "chat_template.jinja")


def tokenizer_finder(spec: str | None, paths: Paths) -> Callable[[], Awaitable[Path]] | None:
    """A function that finds the file. It is called only if the server has no vocabulary."""
    return partial(tokenizer_file, spec, paths) if spec else None


async def tokenizer_file(spec: str, paths: Paths) -> Path:
    """The path of the file. `hf:OWNER/REPO` is downloaded the first time, without asking."""
    if repo := hub_repo(spec):
        folder = paths.cache / "tokenizers" / hashlib.sha256(repo.encode()).hexdigest()[:24]
        if not (folder / NAME).exists():
            await download_named(repo, folder, NAME, _OPTIONAL_FILES)
        return folder / NAME
    try:
        path = Path(spec).expanduser().absolute()
        path = path / NAME if path.is_dir() else path
        if path.is_file():
            return path
    except (OSError, RuntimeError, ValueError):
        pass
    raise UsageError(
        f"There is no {NAME} at {spec!r}.",
        "Set `tokenizer` to that file, to its folder or to hf:OWNER/REPO.",
    )
