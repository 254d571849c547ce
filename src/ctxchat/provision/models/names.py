"""What a model is called in Ollama, whichever way the user pointed at it."""

import hashlib
import os
import re
from pathlib import Path

from ctxchat.core.errors import UsageError

_REPO = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_PATH_START = re.compile(r"[./~\\]|[A-Za-z]:[/\\]")
_TAG = "hf"


def model_name(spec: str) -> str:
    """The Ollama name of a tag, `hf:OWNER/REPO`, or a local GGUF file or model folder."""
    if repo := hub_repo(spec):
        owner, name = repo.split("/")
        return f"{_part(owner.replace('.', '-'))}/{_part(name)}:{_TAG}"
    if path := local_path(spec):
        # Two files of one name must not pass for each other.
        place = hashlib.sha256(os.fsencode(path)).hexdigest()[:6]
        stem = path.stem if path.suffix.lower() == ".gguf" else path.name
        return f"{_part(stem.lower())}:local-{place}"
    return spec.strip()


def hub_repo(spec: str) -> str | None:
    """The Hugging Face repository meant by `hf:OWNER/REPO`, or by the name it was given."""
    spec = spec.strip()
    if spec.lower().startswith("hf:"):
        repo = spec[3:].strip("/")
        if not _REPO.fullmatch(repo):
            raise UsageError(f"{spec!r} names no Hugging Face model. Write it as hf:OWNER/REPO.")
        return repo
    repo, _, tag = spec.rpartition(":")
    return repo if tag == _TAG and _REPO.fullmatch(repo) else None


def local_path(spec: str) -> Path | None:
    """The file or folder that `spec` points at, if it is written like one or is a model folder."""
    if spec[:1] == spec[-1:] in ('"', "'"):
        spec = spec[1:-1]  # As Windows copies a path, and a terminal writes a dropped file.
    try:
        if _PATH_START.match(spec) or (spec.lower().endswith(".gguf") and ":" not in spec):
            return Path(spec).expanduser().resolve()
        folder = Path(spec)
        if spec and ((folder / "config.json").is_file() or any(folder.glob("*.gguf"))):
            return folder.resolve()
    except (OSError, RuntimeError, ValueError) as error:
        raise UsageError(f"{spec!r} cannot be read as a model's name or path: {error}.") from None
    return None


def came_from_a_file(name: str) -> bool:
    """Whether `model_name` made this name for a local file or folder."""
    return bool(re.search(r":local-[0-9a-f]{6}$", name))


def _part(text: str) -> str:
    """The text as a part of an Ollama name: up to 80 ASCII letters, digits and `_.-`."""
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip(".-")[:80] or "model"
