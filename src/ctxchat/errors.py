"""Failures that a person can act on. Each message says what happened and what to do next."""


class CtxchatError(Exception):
    """Shown as it is, without a traceback."""

    exit_status = 1


class UsageError(CtxchatError):
    """A wrong call or a bad config."""

    exit_status = 2


class DoesNotFit(CtxchatError):
    """The request is larger than the model's window."""

    exit_status = 3


class StoreError(CtxchatError):
    """The database cannot be opened, read or written."""
