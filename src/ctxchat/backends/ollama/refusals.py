"""Ollama's error answers, as our errors."""

import re

from ctxchat.backends.dialects.values import error_in, json_object
from ctxchat.backends.errors import BackendError, ModelMissing, Unreachable, WrongServer
from ctxchat.core.errors import CtxchatError, DoesNotFit


def refusal(status: int, body: bytes, url: str, model: str | None) -> CtxchatError:
    """The error for an HTTP status, or for an error line under status 200."""
    reason = error_in(json_object(body) or {})
    if not reason:
        if status in (502, 503, 504):
            return Unreachable(
                f"{url} answered HTTP {status}.", "Check the server, then try again."
            )
        return WrongServer(
            f"{url} answered HTTP {status}, but not as Ollama would.",
            "Check --host and OLLAMA_HOST.",
        )
    if status == 404 and model:
        advice = f"Get it with `ctxchat setup --model {model}`."
        return ModelMissing(f"Ollama does not have the model {model}.", advice, reason=reason)
    problem, advice = f"Ollama failed: {reason}.", "Try again."
    if status in (401, 403):
        problem = f"Ollama refused access ({reason})."
        advice = "A cloud model needs `ollama signin` first."
    elif status == 503:
        problem, advice = f"Ollama is busy: its queue is full ({reason}).", "Try again shortly."
    elif b"exceed_context_size" in body or "context length" in reason:
        return DoesNotFit(
            "Ollama says that the request is larger than the context limit.",
            "Use a trimming strategy, a shorter message or a larger --num-ctx.",
        )
    elif reason.startswith(("think value", "invalid think value")):
        problem = f"This model or this Ollama takes no such think level ({reason})."
        advice = "Use --think alone, or /set think-level to take the level away."
    elif re.search(r"\b(in|for|invalid) format\b|\b(schema|grammar)\b", reason):
        problem = f"Ollama cannot hold this model to the format ({reason})."
        advice = "Check the schema, or use --format json or --format none."
    elif reason.endswith("does not support tools"):
        problem = "This model cannot call tools."
        advice = "Use --tools none, or a model that Ollama lists with tools."
    elif reason.startswith('option "'):
        advice = "Correct it with --option or /set option."
    elif "memory" in reason:
        advice = "Try a smaller model or a smaller context limit."
    return BackendError(problem, advice, reason=reason)
