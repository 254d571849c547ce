"""llm's log as a list of exchanges: what `llm logs --json` prints, and its older tables hold."""

from collections.abc import Iterable, Iterator
from functools import partial

from ctxchat.transfer.importing.foreign import ForeignChat, Node, Pending
from ctxchat.transfer.importing.formats.values import (
    Fields,
    as_text,
    as_time,
    fields,
    listed,
    pictures,
    tool_call,
)


def is_exchange(item: Fields) -> bool:
    return "conversation_id" in item and "prompt" in item and "response" in item


def chats(exchanges: Iterable[Fields]) -> Iterator[Pending]:
    conversations: dict[str, list[Fields]] = {}
    for number, exchange in enumerate(exchanges):
        key = as_text(exchange["conversation_id"]) or str(number)
        conversations.setdefault(key, []).append(exchange)
    for key, group in conversations.items():
        yield Pending(as_text(group[0].get("conversation_name")) or key, partial(read, group))


def read(exchanges: list[Fields]) -> ForeignChat:
    exchanges = sorted(exchanges, key=lambda exchange: as_time(exchange.get("datetime_utc")))
    chat = ForeignChat(as_text(exchanges[0].get("conversation_name")))
    for exchange in exchanges:
        _add(chat, exchange)
    return chat


def _add(chat: ForeignChat, exchange: Fields) -> None:
    time = as_time(exchange.get("datetime_utc"))
    chat.instruct(_with_fragments(exchange, "system"))
    if results := [fields(result) for result in listed(exchange.get("tool_results"))]:
        output = "\n".join(as_text(result.get("output")) for result in results)
        chat.add(len(chat.nodes), Node(chat.head, "tool", output, created=time))
    prompt = _with_fragments(exchange, "prompt")
    files = pictures(chat, [fields(f).get("content") for f in listed(exchange.get("attachments"))])
    if prompt or files:
        chat.add(len(chat.nodes), Node(chat.head, "user", prompt, attachments=files, created=time))
    calls = map(fields, listed(exchange.get("tool_calls")))
    reply = [as_text(exchange["response"])]
    reply += (tool_call(call.get("name"), call.get("arguments")) for call in calls)
    node = Node(
        chat.head,
        "assistant",
        "\n".join(filter(None, reply)),
        as_text(exchange.get("reasoning")),
        model=as_text(exchange.get("model")) or None,
        created=time,
    )
    chat.add(len(chat.nodes), node)


def _with_fragments(exchange: Fields, name: str) -> str:
    """The text as the model read it. Newer versions of llm have already joined the fragments."""
    text = as_text(exchange.get(name))
    given = listed(exchange.get(f"{name}_fragments"))
    fragments = (as_text(fields(fragment).get("content")) for fragment in given)
    missing = [piece for piece in fragments if piece.removesuffix("...") not in text]
    return "\n".join(filter(None, [*missing, text]))
