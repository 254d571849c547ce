"""How much memory this machine has, and about how much a model needs."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ctxchat.core.model import ModelInfo

RUNTIME_BYTES = 400_000_000
"""The runner itself and its compute buffers."""
_USUAL_BYTES_PER_TOKEN = 130_000
"""The cache of a common 8B model, for one that does not give its shape."""
_FULL_ATTENTION_SHARE = {"gemma2": 1 / 2, "gemma3": 1 / 6, "gemma3n": 1 / 5, "gemma4": 1 / 5}


@dataclass(frozen=True)
class Memory:
    """Amounts of main memory, in bytes."""

    total: int
    free: int


def machine_memory() -> Memory:
    """Main memory, within any container's limit. A GPU's own memory is not counted."""
    import psutil

    system = psutil.virtual_memory()
    total, free = system.total, system.available
    if sys.platform == "darwin":
        # macOS compresses other programs to make room, so far more is to be had than is idle.
        free = max(free, total * 2 // 3)
    for limit in cgroup_limits(Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")):
        total, free = min(total, limit.total), min(free, limit.free)
    return Memory(total, free)


def cgroup_limits(root: Path, membership: Path) -> list[Memory]:
    """The limits of this process's control groups and their parents, for versions 1 and 2."""
    groups = {Path()}
    with suppress(OSError):
        for line in membership.read_text(encoding="utf-8").splitlines():
            group = Path(line.split(":", 2)[-1].lstrip("/"))
            groups |= {group, *group.parents}
    limits = []
    for base, limit_file, used_key in (
        (root, "memory.max", "anon"),
        (root / "memory", "memory.limit_in_bytes", "total_rss"),
    ):
        for group in groups:
            try:
                limit = int((base / group / limit_file).read_bytes())
            except (OSError, ValueError):
                continue
            limits.append(Memory(limit, max(limit - _used(base / group, used_key), 0)))
    return limits


def _used(group: Path, key: str) -> int:
    """A control group's memory in use, less the file cache, which the system gives up on demand."""
    try:
        words = (group / "memory.stat").read_text(encoding="utf-8").split()
        return int(words[words.index(key) + 1])
    except (OSError, ValueError):
        return 0


def memory_needed(model: ModelInfo, num_ctx: int) -> int:
    """Estimate a model's memory in bytes: its weights, the attention cache and the runner."""

    def shape(key: str) -> int:
        value = model.details.get(f"{model.architecture}.{key}")
        return value if isinstance(value, int) else 0

    tokens: float = min(num_ctx, model.max_window or num_ctx)
    if model.attention_window:
        share = _FULL_ATTENTION_SHARE.get(model.architecture, 1)
        tokens = tokens * share + min(tokens, model.attention_window) * (1 - share)
    heads = shape("attention.head_count")
    width = shape("attention.key_length") or shape("embedding_length") // max(heads, 1)
    # A key and a value of two bytes a number, for each cached head of each layer.
    per_token = 4 * width * (shape("attention.head_count_kv") or heads) * shape("block_count")
    return model.size + int(tokens * (per_token or _USUAL_BYTES_PER_TOKEN)) + RUNTIME_BYTES
