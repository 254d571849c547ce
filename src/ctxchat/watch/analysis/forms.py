"""A request in its two forms: as the client wrote it, and as it reached the server."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ctxchat.backends.routes import ROUTES, ClientRequest, UnreadableRequest, read_request
from ctxchat.core.records import PromptMessage
from ctxchat.watch.exchange import Exchange


@dataclass(frozen=True)
class Forms:
    """A *position* is a place among a request's messages, and an *index* one in the client's list.

    They differ where a route has its system prompt in a field, or several messages in one item.
    """

    client: ClientRequest
    served: ClientRequest
    """The same object, unless a strategy or `--num-ctx` changed the request."""

    @cached_property
    def rewritten(self) -> bool:
        return self.client.request.messages != self.served.request.messages

    @cached_property
    def places(self) -> dict[int, int]:
        """For each of the client's messages that was forwarded whole, its position there."""
        messages = self.client.request.messages
        if not self.rewritten:
            return {position: position for position in range(len(messages))}
        return _matched(messages, self.served.request.messages)

    @property
    def left_out(self) -> tuple[int, ...]:
        positions = range(len(self.client.request.messages))
        return self.client.items_of(p for p in positions if p not in self.places)

    def origins(self, served: Iterable[int]) -> list[int]:
        """The client's positions for some of the server's."""
        wanted = set(served)
        return sorted(position for position, place in self.places.items() if place in wanted)

    def indexes(self, served: Iterable[int]) -> tuple[int, ...]:
        return self.client.items_of(self.origins(served))

    def whole_indexes(self, served: Iterable[int]) -> tuple[int, ...]:
        """Without the items that also hold a message that is not among these."""
        positions = set(self.origins(served))
        others = set(self.client.items_of(self.places.keys() - positions))
        return tuple(index for index in self.client.items_of(positions) if index not in others)

    def name(self, served: int) -> str:
        """What to call the message at one of the server's positions."""
        origins = self.origins([served])
        if origins:
            return name_of(self.client, origins[0])
        return f"the {self.served.request.messages[served].role} message that our strategy wrote"


def read_forms(exchange: Exchange, *, as_ollama: bool) -> Forms:
    """Raises `UnreadableRequest`."""
    if exchange.route not in ROUTES:
        raise UnreadableRequest("This route is not one that ctxchat reads.")
    client = read_request(exchange.route, exchange.body, as_ollama=as_ollama)
    if exchange.forwarded is None:
        return Forms(client, client)
    return Forms(client, read_request(exchange.route, exchange.forwarded, as_ollama=as_ollama))


def name_of(client: ClientRequest, position: int) -> str:
    index, role = client.indexes[position], client.request.messages[position].role
    if index is None:
        return "the system prompt"
    return f"message {index} ({'the system prompt' if role == 'system' else role})"


def text_of(message: PromptMessage) -> str:
    """Its content, then its tool calls."""
    calls = (f"{call.name}({call.arguments})" for call in message.tool_calls)
    return "\n".join(filter(None, (message.content, *calls)))


def dropped_positions(messages: Sequence[PromptMessage], start: int) -> list[int]:
    """What Ollama loses if it keeps the messages from `start` on: it never drops a system one."""
    return [p for p, message in enumerate(messages[:start]) if message.role != "system"]


def kept_positions(messages: Sequence[PromptMessage], start: int) -> list[int]:
    return [p for p, message in enumerate(messages) if p >= start or message.role == "system"]


def _matched(own: Sequence[PromptMessage], served: Sequence[PromptMessage]) -> dict[int, int]:
    """From the end, since a strategy keeps the newest. It may add to a message, or join some."""
    places: dict[int, int] = {}
    equal: defaultdict[PromptMessage, list[int]] = defaultdict(list)
    for position, message in enumerate(own):
        equal[message].append(position)
    end = len(own)
    for place in reversed(range(len(served))):
        message = served[place]
        candidates = equal[message]
        while candidates and candidates[-1] >= end:
            candidates.pop()
        if candidates:
            end = candidates.pop()
            places[end] = place
            continue
        while end and _holds(message, own[end - 1]):
            end -= 1
            places[end] = place
    systems = [(place, message) for place, message in enumerate(served) if message.role == "system"]
    for position, message in enumerate(own):
        holders = (place for place, system in systems if _holds(system, message))
        if position not in places and (holder := next(holders, None)) is not None:
            places[position] = holder
    return places


def _holds(whole: PromptMessage, part: PromptMessage) -> bool:
    return whole.role == part.role and text_of(part).strip() in text_of(whole)
