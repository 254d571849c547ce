"""llm's log as a list of exchanges: what `llm logs --json` prints, and its older tables hold."""

from collections.abc import Iterable, Iterator
from functools import partial

from ctxchat.config.schema import as_list
from ctxchat.transfer.importing.foreign import ForeignChat, Node, UnparsedChat
from ctxchat.transfer.importing.formats.values import (
    JsonObject,
    as_object,
    as_text,
    as_time,
    pictures,
    tool_call,
)


def is_exchange(item: JsonObject) -> bool:
    return "conversation_id" in item and "prompt" in item and "response" in item


def chats(exchanges: Iterable[JsonObject]) -> Iterator[UnparsedChat]:
    conversations: dict[str, list[JsonObject]] = {}
    for number, exchange in enumerate(exchanges):
        key = as_text(exchange["conversation_id"]) or str(number)
        conversations.setdefault(key, []).append(exchange)
    for key, group in conversations.items():
        yield UnparsedChat(as_text(group[0].get("conversation_name")) or key, partial(read, group))


def read(exchanges: list[JsonObject]) -> ForeignChat:
    exchanges = sorted(exchanges, key=lambda exchange: as_time(exchange.get("datetime_utc")))
    chat = ForeignChat(as_text(exchanges[0].get("conversation_name")))
    for exchange in exchanges:
        _add(chat, exchange)
    return chat


def _add(chat: ForeignChat, exchange: JsonObject) -> None:
    time = as_time(exchange.get("datetime_utc"))
    chat.add_system(_with_fragments(exchange, "system"))
    if results := [as_object(result) for result in as_list(exchange.get("tool_results"))]:
        output = "\n".join(as_text(result.get("output")) for result in results)
        chat.add(len(chat.nodes), Node(chat.head, "tool", output, created=time))
    prompt = _with_fragments(exchange, "prompt")
    files = pictures(
        chat, [as_object(f).get("content") for f in as_list(exchange.get("attachments"))]
    )
    if prompt or files:
        chat.add(len(chat.nodes), Node(chat.head, "user", prompt, attachments=files, created=time))
    calls = map(as_object, as_list(exchange.get("tool_calls")))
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


def _with_fragments(exchange: JsonObject, name: str) -> str:
    """The text as the model read it. Newer versions of llm have already joined the fragments."""
    text = as_text(exchange.get(name))
    given = as_list(exchange.get(f"{name}_fragments"))
    fragments = (as_text(as_object(fragment).get("content")) for fragment in given)
    missing = [piece for piece in fragments if piece.removesuffix("...") not in text]
    return "\n".join(filter(None, [*missing, text]))
