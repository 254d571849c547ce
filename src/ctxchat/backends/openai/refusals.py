"""The error answers of OpenAI-compatible servers, as our errors."""

from ctxchat.backends.dialects.values import TOO_LARGE, error_in, json_object
from ctxchat.backends.errors import BackendError, ModelMissing, Unreachable, WrongServer
from ctxchat.core.errors import CtxchatError, DoesNotFit


def refusal(status: int, body: bytes, url: str, model: str | None) -> CtxchatError:
    """The error for an HTTP status, or for an error event under status 200."""
    reason = error_in(json_object(body) or {}, failed=True)
    if status == 503 and "loading" in reason.lower():
        return Unreachable(
            f"The server at {url} is still loading its model.", "Try again shortly.", reason=reason
        )
    if status in (502, 504) or (status == 503 and not reason):
        return Unreachable(f"{url} answered HTTP {status}.", "Check the server, then try again.")
    if status == 413 or (reason and TOO_LARGE.search(body.decode(errors="replace"))):
        return DoesNotFit(
            f"The server says that the request is too large ({reason or 'HTTP 413'}).",
            "Use a trimming strategy, a shorter message, or a smaller --max-reply or --num-ctx.",
        )
    if status == 404 and model and "model" in reason.lower():
        advice = "Name another with --model."
        return ModelMissing(f"The server at {url} does not serve {model}.", advice, reason=reason)
    if not reason or (status == 404 and not model):
        return WrongServer(
            f"{url} answered HTTP {status}, but not as an OpenAI-compatible server would.",
            "Check --host.",
        )
    if status in (429, 503):
        return BackendError(f"The server is busy ({reason}).", "Try again shortly.", reason=reason)
    if status in (400, 404, 422, 501):
        return BackendError(f"The server refused the request: {reason}.", reason=reason)
    return BackendError(f"The server failed: {reason}.", "Try again.", reason=reason)
