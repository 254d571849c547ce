"""Having Ollama pull a model from its registry."""

import re
from contextlib import aclosing

from ctxchat.backends.base import ModelManager
from ctxchat.backends.errors import BackendError, ModelMissing, Unreachable, WrongServer
from ctxchat.core.display import one_line
from ctxchat.core.progress import OnProgress, Progress, Tracker
from ctxchat.provision.errors import ProvisionError, RegistryUnreachable
from ctxchat.provision.server.install import INSTALLER_PAGE

# Ollama passes on Go's network errors, or a proxy's status, as plain text.
_NETWORK = re.compile(
    r"dial tcp|no such host|lookup |proxyconnect|timeout|deadline exceeded|tls:|x509|\bEOF\b"
    r"|connection re(set|fused)|unreachable|max retries|forbidden|bad gateway"
    r"|manifest: (40[37]|5\d\d|invalid character|Get \")",
    re.IGNORECASE,
)


async def pull(manager: ModelManager, name: str, progress: OnProgress) -> None:
    """Pull a model. Ollama keeps the layers of a cancelled pull, so the next one resumes it."""
    progress(Progress(f"Looking up {name}"))
    tracker = Tracker(f"Downloading {name}", progress)
    done: dict[str, int] = {}
    sizes: dict[str, int] = {}
    status = ""
    try:
        async with aclosing(manager.pull(name)) as steps:
            async for step in steps:
                status = step.status
                if step.layer and step.total:
                    sizes[step.layer], done[step.layer] = step.total, step.done
                    tracker.update(sum(done.values()), sum(sizes.values()))
                elif status.startswith("verifying"):
                    progress(Progress(f"Checking {name}"))
    except (Unreachable, WrongServer):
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
    if "manifest: 412" in reason or "requires a newer version" in reason:
        return ProvisionError(
            f"{name} needs a newer version of Ollama than this server's.",
            f"Choose another model, or run the official installer from {INSTALLER_PAGE} on the "
            "server's machine and start ctxchat again. That also replaces ctxchat's private copy.",
        )
    if _NETWORK.search(reason):
        return RegistryUnreachable(
            f"Ollama cannot reach its model registry to get {name} ({reason}). Check the network "
            "and try again, or use a model from Hugging Face (hf:OWNER/REPO) or a local file."
        )
    return ProvisionError(f"Ollama could not pull {name}: {reason}. Mend that, then try again.")
