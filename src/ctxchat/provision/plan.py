"""What the app's first run or `ctxchat setup` has to download, with the sizes."""

from dataclasses import dataclass

from ctxchat.core.display import byte_size
from ctxchat.provision.models import embedder
from ctxchat.provision.models.catalog import FALLBACK, offers
from ctxchat.provision.models.names import local_path
from ctxchat.provision.server.install import PRIVATE_COPY_BYTES


@dataclass(frozen=True)
class DownloadPlan:
    """The downloads that are offered together."""

    sizes: dict[str, int | None]
    """Each download's bytes, by its description. `None` if they are not known."""

    @property
    def listing(self) -> str:
        return "\n".join(
            f"• {what}: {byte_size(size) if size else 'size unknown'}"
            for what, size in self.sizes.items()
        )

    @property
    def total(self) -> str:
        if not any(self.sizes.values()):
            return "size unknown"
        known = byte_size(sum(size or 0 for size in self.sizes.values()))
        return f"about {known}" if all(self.sizes.values()) else f"over {known}"


def plan_downloads(
    model: str | None, embedder_repo: str | None, *, with_ollama: bool
) -> DownloadPlan:
    """The plan for what is missing. A model in a local file is no download."""
    sizes: dict[str, int | None] = {}
    if with_ollama:
        sizes["Ollama, which runs models (a private copy, CPU only)"] = PRIVATE_COPY_BYTES
    if model and not local_path(model):
        known = {offer.spec: offer.size for offer in (*offers(), FALLBACK)}
        sizes[f"{model}, the model to chat with"] = known.get(model)
    if embedder_repo:
        purpose = "An embedding model, to find passages by meaning"
        sizes[purpose] = embedder.download_size(embedder_repo)
    return DownloadPlan(sizes)
