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
_BESIDE = ("tokenizer_config.json", "chat_template.jinja")


def tokenizer_finder(spec: str | None, paths: Paths) -> Callable[[], Awaitable[Path]] | None:
    """Finding is put off, since a server that has a vocabulary makes it needless."""
    return partial(tokenizer_file, spec, paths) if spec else None


async def tokenizer_file(spec: str, paths: Paths) -> Path:
    """`hf:OWNER/REPO` is downloaded once: to name it is to consent to that."""
    if repo := hub_repo(spec):
        folder = paths.cache / "tokenizers" / hashlib.sha256(repo.encode()).hexdigest()[:24]
        if not (folder / NAME).exists():
            await download_named(repo, folder, NAME, _BESIDE)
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
