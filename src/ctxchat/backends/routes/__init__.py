"""Other programs' requests and answers, in the spelling of each route that calls a model."""

from ctxchat.backends.dialects.values import UnreadableRequest
from ctxchat.backends.routes.reading import ROUTES, ClientRequest, read_request, route_for

__all__ = ["ROUTES", "ClientRequest", "UnreadableRequest", "read_request", "route_for"]
