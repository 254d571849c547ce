"""The calls that have begun and are not yet reported."""

from dataclasses import replace

from ctxchat.watch.exchange import Exchange

HELD_BYTES = 32_000_000
_UNREAD_CALL = Exchange(id=0, route="", body=b"")


class Backlog:
    """Past `HELD_BYTES`, a stored call gives up its bodies here, and is read back in its turn."""

    def __init__(self) -> None:
        self.unread_call_in_flight = False
        """A request on a route that we do not read, such as an embedding, may be using a model."""
        self._calls: dict[int, Exchange] = {}
        self._expected: dict[int, bytes] = {}
        self._emptied: set[int] = set()
        self._bytes = 0

    def calls(self) -> list[Exchange]:
        """Oldest first."""
        return list(self._calls.values())

    def for_analyst(self) -> list[Exchange]:
        """All that the server may be working on, in the form in which it gets them."""
        calls = [
            replace(call, forwarded=self._expected[call.id]) if call.id in self._expected else call
            for call in self._calls.values()
        ]
        return [*calls, _UNREAD_CALL] if self.unread_call_in_flight else calls

    def get(self, call: int) -> Exchange | None:
        return self._calls.get(call)

    def is_emptied(self, call: int) -> bool:
        return call in self._emptied

    def put(self, exchange: Exchange, expected: bytes | None = None) -> None:
        """`expected` is the body with the window that a call in flight will be given."""
        self._bytes += _size(exchange) - _size(self._calls.get(exchange.id))
        self._calls[exchange.id] = exchange
        self._expected.pop(exchange.id, None)
        if expected:
            self._expected[exchange.id] = expected

    def stored(self, exchange: Exchange) -> None:
        if self._bytes > HELD_BYTES:
            self._emptied.add(exchange.id)
            exchange = exchange.without_bodies()
        self.put(exchange)

    def remove(self, call: int) -> None:
        self._bytes -= _size(self._calls.pop(call))
        self._emptied.discard(call)


def _size(exchange: Exchange | None) -> int:
    if not exchange:
        return 0
    return len(exchange.body) + len(exchange.forwarded or b"") + len(exchange.answer)
