"""Naming, choosing, offering and getting a model."""

from ctxchat.provision.errors import RegistryUnreachable
from ctxchat.provision.models.catalog import FALLBACK, Offer, offers
from ctxchat.provision.models.choice import ModelChoice, choose_model, list_models, memory_warning
from ctxchat.provision.models.fetch import get_model
from ctxchat.provision.models.names import model_name

__all__ = [
    "FALLBACK",
    "ModelChoice",
    "Offer",
    "RegistryUnreachable",
    "choose_model",
    "get_model",
    "list_models",
    "memory_warning",
    "model_name",
    "offers",
]
