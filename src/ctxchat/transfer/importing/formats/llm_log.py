"""llm's log as a list of exchanges: what `llm logs --json` prints, and its older tables hold."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from ctxchat.backends.dialects.values import as_list, as_text, first
from ctxchat.transfer.importing.foreign import ForeignChat, UnparsedChat
from ctxchat.transfer.importing.formats.builder import NodeBuilder
from ctxchat.transfer.importing.formats.parameters import add_parameters, add_tools
from ctxchat.transfer.importing.formats.values import JsonObject, as_object, as_time, parsed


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


def add_request(chat: ForeignChat, exchange: JsonObject, tools: list[Any]) -> None:
    """Take the options and the tools that one exchange was sent with."""
    add_parameters(chat, as_object(parsed(exchange.get("options_json"))))
    add_tools(chat, [_definition(as_object(tool)) for tool in tools])
    if first(exchange, "schema_json", "schema_id"):
        chat.remark("the schema that one reply had to follow was left out")


def _definition(tool: JsonObject) -> JsonObject:
    described = {key: tool[key] for key in ("name", "description") if tool.get(key)}
    return described | {"parameters": parsed(tool.get("input_schema")) or {}}


def _add(chat: ForeignChat, exchange: JsonObject) -> None:
    time = as_time(exchange.get("datetime_utc"))
    chat.add_system(_with_fragments(exchange, "system"))
    add_request(chat, exchange, as_list(exchange.get("tools")))
    prompt = NodeBuilder(chat, "user", created=time)
    for result in map(as_object, as_list(exchange.get("tool_results"))):
        add_result(prompt, result)
    prompt.text(_with_fragments(exchange, "prompt"))
    for file in as_list(exchange.get("attachments")):
        add_attachment(prompt, as_object(file))
    if not prompt.empty:
        chat.append(prompt.nodes())
    reply = NodeBuilder(chat, "assistant", as_text(exchange.get("model")), time)
    reply.think(as_text(exchange.get("reasoning")))
    reply.text(as_text(exchange["response"]))
    for call in map(as_object, as_list(exchange.get("tool_calls"))):
        reply.call(call.get("name"), call.get("arguments"), call.get("tool_call_id"))
    chat.append(reply.nodes())


def add_result(builder: NodeBuilder, result: JsonObject) -> None:
    # `id` is the number of llm's own row, not the call's id.
    output = builder.result(result.get("name"), result.get("tool_call_id"))
    output.text(as_text(result.get("output") or result.get("exception")))
    for file in map(as_object, as_list(result.get("attachments"))):
        add_attachment(output, file)


def add_attachment(builder: NodeBuilder, file: JsonObject) -> None:
    builder.file(as_text(first(file, "path", "url")), file.get("content"))


def _with_fragments(exchange: JsonObject, name: str) -> str:
    """The text as the model read it. Newer versions of llm have already joined the fragments."""
    text = as_text(exchange.get(name))
    given = as_list(exchange.get(f"{name}_fragments"))
    fragments = (as_text(as_object(fragment).get("content")) for fragment in given)
    missing = [piece for piece in fragments if piece.removesuffix("...") not in text]
    return "\n".join(filter(None, [*missing, text]))
