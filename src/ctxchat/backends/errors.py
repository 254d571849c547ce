"""The ways that a call to a server fails."""

from ctxchat.core.errors import CtxchatError


class BackendError(CtxchatError):
    """The server refused or failed one call."""

    def __init__(self, problem: str, advice: str = "", *, reason: str = "") -> None:
        super().__init__(problem, advice)
        self.reason = reason
        """The server's own words, if it gave any."""


class Unavailable(BackendError):
    """The server or the model is gone, so any further call would fail too."""


class Unreachable(Unavailable):
    """Nothing answers, or the connection died."""


class WrongServer(Unavailable):
    """Something answers, but not as a server that ctxchat knows."""


class Redirected(WrongServer):
    """The server points elsewhere, where neither a chat nor a key is sent."""


class Denied(Unavailable):
    """The server wants credentials, or other ones."""

    def __init__(self, problem: str, advice: str, status: int) -> None:
        super().__init__(problem, advice)
        self.status = status


class ModelMissing(Unavailable):
    """The server does not have the model."""


class TooOld(BackendError):
    """The server would trim silently, because it predates `truncate`."""


class CutOff(BackendError):
    """A stream ended without its closing line."""
