"""The models that ctxchat offers to someone who has none."""

import platform
import sys
from dataclasses import dataclass

from ctxchat.provision.models.memory import machine_memory


@dataclass(frozen=True)
class Offer:
    """A model that setup suggests."""

    spec: str
    """What to pass to `fetch_model`."""
    size: int
    """The download in bytes, at most."""
    memory: int
    """About what it needs to run at the default window."""
    note: str


_TINY = Offer("gemma3:270m", 290_000_000, 800_000_000, "tiny, for a machine short of memory")
_SMALL = Offer("gemma3:1b", 800_000_000, 1_400_000_000, "quick on any laptop")
_MEDIUM = Offer("gemma3:4b", 3_300_000_000, 4_500_000_000, "better, reads pictures; slow on a CPU")
_GEMMAS = (
    _SMALL,
    Offer("gemma2:2b", 1_600_000_000, 2_800_000_000, "better answers, a little slower"),
    _MEDIUM,
    Offer("gemma4:e2b", 7_200_000_000, 8_000_000_000, "can think; needs a recent Ollama"),
)
FALLBACK = Offer(
    "hf:HuggingFaceTB/SmolLM2-360M-Instruct",
    730_000_000,
    1_200_000_000,
    "a small English model from Hugging Face",
)
GGUF_BUILDS = {"huggingfacetb/smollm2-360m-instruct": "HuggingFaceTB/SmolLM2-360M-Instruct-GGUF"}
"""Where a repository's own makers publish it as GGUF, by its name in lower case."""


def offers() -> list[Offer]:
    """Gemma sizes that leave this machine room for other work, the recommended one first."""
    room = machine_memory().total * 2 // 3
    suited = [offer for offer in _GEMMAS if offer.memory <= room] or [_TINY]
    # Memory says nothing of speed. Only on Apple's chips is a GPU certain.
    has_gpu = sys.platform == "darwin" and platform.machine() == "arm64"
    best = _MEDIUM if has_gpu and _MEDIUM in suited else suited[0]
    return [best, *(offer for offer in suited if offer != best)]


def offer_within(room: int) -> Offer | None:
    """A small model that runs in `room` bytes."""
    return next((offer for offer in (_SMALL, _TINY) if offer.memory <= room), None)
