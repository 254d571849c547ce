"""Failures that a person can act on. Code reads their types and fields, never their wording."""


class CtxchatError(Exception):
    """Shown without a traceback: what happened, then what to do next."""

    exit_status = 1

    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__(f"{problem} {advice}".rstrip())
        self.problem = problem
        self.advice = advice
        """Kept apart where a front may have a better way out to offer."""


class UsageError(CtxchatError):
    """A wrong call or a bad config."""

    exit_status = 2


class SettingError(UsageError):
    """A setting does not exist, or cannot have this value."""

    def __init__(self, name: str, fault: str, advice: str = "") -> None:
        super().__init__(f"{name} {fault}", advice)
        self.name = name
        self.fault = fault
        """What follows the name, as in "must be true or false, not 3."."""


class DoesNotFit(CtxchatError):
    """The request is larger than the model's window."""

    exit_status = 3


class DraftTooLarge(DoesNotFit):
    """A draft is refused by its size in bytes, before any counting."""


class StoreError(CtxchatError):
    """The database cannot be opened, read or written."""


class ChatDeleted(StoreError):
    """Another process has deleted a chat that is open here."""

    def __init__(self) -> None:
        super().__init__("This chat was deleted by another ctxchat.")
