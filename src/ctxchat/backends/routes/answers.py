"""A server's answer on any route, streamed or not, whole or broken off."""

from dataclasses import dataclass, field, replace

from ctxchat.backends.dialects.answer import Ending, payload_of
from ctxchat.backends.dialects.values import TOO_LARGE, error_in, json_object
from ctxchat.backends.routes.reading import CHAT, ROUTES
from ctxchat.core.records import ToolCall, Usage
from ctxchat.core.request import Json


@dataclass(frozen=True)
class ServerAnswer:
    """What a server answered to another program."""

    text: str = ""
    thinking: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    ending: Ending | None = None
    """`None` if the answer did not reach its end."""
    usage: Usage = field(default_factory=Usage)
    error: str = ""
    """The server's own words."""

    @property
    def too_large(self) -> bool:
        """Whether the server refused the request as larger than the context limit."""
        return TOO_LARGE.search(self.error) is not None


def read_answer(route: str, body: bytes, status: int | None = 200) -> ServerAnswer:
    """Read a recorded answer. It skips what it cannot read, and raises nothing."""
    reader, items = ROUTES.get(route, ROUTES[CHAT]).reader(), _items(body)
    chunks = [*map(reader.feed, items), reader.finish()]
    failed = status not in (None, 200)
    error = next(filter(None, (error_in(item, failed=failed) for item in items)), "")
    if failed and not error:
        error = body[:200].decode(errors="replace").strip()
    usage = chunks[-1].usage or Usage()
    return ServerAnswer(
        "".join(chunk.text for chunk in chunks),
        "".join(chunk.thinking for chunk in chunks),
        tuple(call for chunk in chunks for call in chunk.tool_calls),
        reader.ending,
        # Servers write 0 where they have no count.
        replace(usage, prompt_tokens=usage.prompt_tokens or None),
        error,
    )


def _items(body: bytes) -> list[Json]:
    """One JSON object, or those in JSON lines or in server-sent events."""
    if whole := json_object(body):
        return [whole]
    payloads = filter(None, map(payload_of, body.split(b"\n")))
    return list(filter(None, map(json_object, payloads)))
