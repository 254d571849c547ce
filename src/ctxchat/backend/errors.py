"""The ways a call to Ollama fails."""

import json

from ctxchat.errors import CtxchatError, DoesNotFit


class BackendError(CtxchatError):
    """The server refused or failed a call."""


class Unreachable(BackendError):
    """Nothing answers, or the connection died."""


class NotOllama(BackendError):
    """Something answers, but not as Ollama would."""


class TooOld(BackendError):
    """The server would trim silently, because it predates `truncate`."""


class ModelMissing(BackendError):
    """The server does not have the model."""


class CutOff(BackendError):
    """A stream ended without its closing line."""


def refusal(status: int, body: bytes, url: str, model: str | None) -> CtxchatError:
    """The error for an HTTP status, or for an error line under status 200."""
    try:
        reason = str(json.loads(body)["error"])[:500]
    except (ValueError, KeyError, TypeError):
        if status in (502, 503, 504):
            return Unreachable(f"{url} answered HTTP {status}. Check the server, then try again.")
        return NotOllama(
            f"{url} answered HTTP {status}, but not as Ollama would. Check --host and OLLAMA_HOST."
        )
    if status == 404 and model:
        return ModelMissing(
            f"Ollama does not have the model {model}. Get it with `ctxchat setup --model {model}`."
        )
    if status in (401, 403):
        return BackendError(
            f"Ollama refused access ({reason}). A cloud model needs `ollama signin` first."
        )
    if status == 503:
        return BackendError(f"Ollama is busy: its queue is full ({reason}). Try again shortly.")
    if "exceed_context_size" in reason or "context length" in reason:
        return DoesNotFit(
            "Ollama says that the request is larger than the window. "
            "Use a trimming strategy, a shorter message or a larger --num-ctx."
        )
    if "memory" in reason:
        return BackendError(f"Ollama failed: {reason}. Try a smaller model or a smaller window.")
    return BackendError(f"Ollama failed: {reason.rstrip('.')}. Try again.")
