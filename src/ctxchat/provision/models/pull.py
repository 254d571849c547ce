"""Having Ollama pull a model from its registry."""

import re
from contextlib import aclosing

from ctxchat.backends.errors import BackendError, ModelMissing, NotOllama, Unreachable
from ctxchat.backends.ollama.client import Ollama
from ctxchat.core.display import one_line
from ctxchat.core.progress import OnProgress, Progress, Tracker
from ctxchat.provision.errors import ProvisionError, RegistryUnreachable

# Ollama passes on Go's network errors, or a proxy's status, as plain text.
_NETWORK = re.compile(
    r"dial tcp|no such host|lookup |proxyconnect|timeout|deadline exceeded|tls:|x509|\bEOF\b"
    r"|connection re(set|fused)|unreachable|max retries|forbidden|bad gateway"
    r"|manifest: (40[37]|5\d\d|invalid character|Get \")",
    re.IGNORECASE,
)


async def pull(server: Ollama, name: str, progress: OnProgress) -> None:
    """Pull a model. Ollama keeps the layers of a cancelled pull, so the next one resumes it."""
    progress(Progress(f"Looking up {name}"))
    tracker = Tracker(f"Downloading {name}", progress)
    done: dict[str, int] = {}
    sizes: dict[str, int] = {}
    status = ""
    try:
        async with aclosing(server.stream("/api/pull", {"model": name})) as lines:
            async for line in lines:
                status = str(line.get("status", ""))
                if (layer := line.get("digest")) and line.get("total"):
                    sizes[layer], done[layer] = line["total"], line.get("completed", 0)
                    tracker.update(sum(done.values()), sum(sizes.values()))
                elif status.startswith("verifying"):
                    progress(Progress(f"Checking {name}"))
    except (Unreachable, NotOllama):
        raise
    except BackendError as error:
        raise _pull_error(name, error) from None
    if status != "success":
        raise ProvisionError(f"The download of {name} broke off. Try again to resume it.")


def _pull_error(name: str, error: BackendError) -> ProvisionError:
    reason = one_line(error.reason or error.problem.rstrip("."), 300)
    if isinstance(error, ModelMissing) or "does not exist" in reason or "invalid model" in reason:
        return ProvisionError(
            f"Ollama's registry has no model called {name}. Check the name at "
            "https://ollama.com/library, or give hf:OWNER/REPO or the path of a model."
        )
    if _NETWORK.search(reason):
        return RegistryUnreachable(
            f"Ollama cannot reach its model registry to get {name} ({reason}). Check the network "
            "and try again, or use a model from Hugging Face (hf:OWNER/REPO) or a local file."
        )
    return ProvisionError(f"Ollama could not pull {name}: {reason}. Mend that, then try again.")
