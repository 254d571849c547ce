"""The errors of setting up. Each has a class, so that the interface can offer the right remedy."""

from ctxchat.core.errors import CtxchatError


class ProvisionError(CtxchatError):
    """Ollama or a model could not be fetched, installed or started."""


class NoOllama(ProvisionError):
    """No Ollama is running or installed."""


class RegistryUnreachable(ProvisionError):
    """Ollama cannot reach the registry that models are pulled from."""
