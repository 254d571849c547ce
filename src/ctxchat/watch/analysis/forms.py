"""A request in its two forms: as the client wrote it, and as it reached the server."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ctxchat.backends.routes import ROUTES, ClientRequest, UnreadableRequest, read_request
from ctxchat.core.blocks import difference
from ctxchat.core.display import one_line
from ctxchat.core.locating import Gap
from ctxchat.core.records import PromptMessage, Status, Trim
from ctxchat.watch.exchange import Exchange


@dataclass(frozen=True)
class Forms:
    """A *position* is a place among a request's messages, and an *index* one in the client's list.

    They differ where a route has its system prompt in a field, or several messages in one item.
    """

    client: ClientRequest
    served: ClientRequest
    """The same object, unless a strategy or `--num-ctx` changed the request."""
    trim: Trim | None = None

    @cached_property
    def rewritten(self) -> bool:
        return self.client.request.messages != self.served.request.messages

    @cached_property
    def statuses(self) -> list[Status]:
        """What our strategy did with each of the client's messages."""
        client = self.client
        if not self.trim:
            # Where that was not recorded, a message counts as sent only if it went unchanged.
            found = difference(self.served.request.messages, client.request.messages)
            return ["sent" if change == "kept" else "dropped" for change in found.changes]
        # The fitter read an item as one message, where Ollama may make several of its parts.
        fitted = read_request(client.route, client.sent).entries
        known = {(e.index, e.block): s for e, s in zip(fitted, self.trim.statuses, strict=True)}
        return [known[entry.index, entry.block] for entry in client.entries]

    @cached_property
    def places(self) -> dict[int, int]:
        """For each of the client's messages that was forwarded, its position there."""
        kept = [at for at, status in enumerate(self.statuses) if status in ("sent", "shortened")]
        own, served = self.client, self.served
        if not self.rewritten:
            return dict(zip(kept, kept, strict=True))
        keys: Sequence[Hashable] = own.request.messages
        served_keys: Sequence[Hashable] = served.request.messages
        if self.trim:
            origins = self.trim.origins
            keys, served_keys = (
                own.indexes,
                [None if at is None else origins[at] for at in served.indexes],
            )
        free = defaultdict[Hashable, deque[int]](deque)
        for place, key in enumerate(served_keys):
            free[key].append(place)
        return {at: free[keys[at]].popleft() for at in kept if free[keys[at]]}

    @property
    def left_out(self) -> tuple[int, ...]:
        """The indexes of what our strategy did not forward whole."""
        return self.client.items_of(p for p, status in enumerate(self.statuses) if status != "sent")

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
        """What to call the message at one of the server's positions, or a tool behind them."""
        request = self.served.request
        if served >= len(request.messages):
            return f"the tool {one_line(request.tools[served - len(request.messages)].name, 40)}"
        origins = self.origins([served])
        if origins:
            client = self.client
            return name_of(client.indexes[origins[0]], client.request.messages[origins[0]].role)
        return f"the {self.served.request.messages[served].role} message that our strategy wrote"


def read_forms(exchange: Exchange, *, as_ollama: bool) -> Forms:
    """Raises `UnreadableRequest`."""
    if exchange.route not in ROUTES:
        raise UnreadableRequest("This route is not one that ctxchat reads.")
    client = read_request(exchange.route, exchange.body, as_ollama=as_ollama)
    if exchange.forwarded is None:
        return Forms(client, client)
    served = read_request(exchange.route, exchange.forwarded, as_ollama=as_ollama)
    return Forms(client, served, exchange.trim)


def name_of(index: int | None, role: str) -> str:
    if index is None:
        return "the system prompt"
    return f"message {index} ({'the system prompt' if role == 'system' else role})"


def without(text: str, place: int, gaps: Iterable[Gap], mark: str = "") -> str:
    """The text of the message or tool at `place`, with `mark` for each of its gaps."""
    parts, done = [], 0
    for _, begin, end in sorted(gap for gap in gaps if gap[0] == place):
        parts.append(text[done:begin])
        done = max(done, end)
    return mark.join([*parts, text[done:]])


def dropped_positions(messages: Sequence[PromptMessage], start: int) -> list[int]:
    """What Ollama loses if it keeps the messages from `start` on: it never drops a system one."""
    return [p for p, message in enumerate(messages[:start]) if message.role != "system"]


def kept_positions(messages: Sequence[PromptMessage], start: int) -> list[int]:
    return [p for p, message in enumerate(messages) if p >= start or message.role == "system"]


def messages_read(
    messages: Sequence[PromptMessage], start: int, cut: Sequence[Gap]
) -> dict[int, PromptMessage]:
    """The messages that the server kept, by position, without the text that it cut."""
    return {
        p: replace(messages[p], content=without(messages[p].content, p, cut))
        for p in kept_positions(messages, start)
    }
