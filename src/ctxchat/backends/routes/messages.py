"""The messages of a request on each route. `as_ollama` is explained at `read_request`."""

from dataclasses import replace
from functools import lru_cache

from ctxchat.backends.routes.values import (
    Entry,
    as_list,
    as_object,
    as_text,
    call_in,
    items_in,
    message_of,
    parts_of,
    picture_in,
    role_of,
)
from ctxchat.core.records import PromptMessage
from ctxchat.core.request import Json

_PLAIN = ("system", "user", "assistant")
_LONGEST_CACHED = 4000


def chat_entries(sent: Json, as_ollama: bool) -> list[Entry]:
    """`/api/chat` and `/v1/chat/completions`. Either one's spelling is taken on both."""
    entries = []
    for index, item in enumerate(items_in(sent, "messages")):
        content = item.get("content")
        is_short = isinstance(content, str) and len(content) <= _LONGEST_CACHED
        if is_short and len(item) == 2 and item.get("role") in _PLAIN:
            entries.append(_plain_entry(item["role"], content, index))
            continue
        role = role_of(item, f"messages[{index}]", as_ollama=as_ollama)
        if as_ollama and isinstance(content, list) and (parts := parts_of(content)):
            *earlier, message = (replace(part, role=role) for part in parts)
            entries += [Entry(each, index) for each in earlier]
        else:
            message = message_of(role, content, "\n\n")
        if images := item.get("images"):
            message = replace(message, images=(*message.images, *map(picture_in, as_list(images))))
        if calls := item.get("tool_calls") or item.get("function_call"):
            message = replace(message, tool_calls=tuple(map(call_in, as_list(calls))))
        if as_ollama and (thinking := item.get("thinking") or item.get("reasoning")):
            message = replace(message, thinking=as_text(thinking))
        if role == "tool":
            name = as_text(item.get("tool_name") or item.get("name"))
            message = replace(
                message, tool_name=name, tool_call_id=as_text(item.get("tool_call_id"))
            )
        entries.append(Entry(message, index))
    return entries


def generate_entries(sent: Json, as_ollama: bool) -> list[Entry]:
    """`/api/generate`, whose prompt counts as item 0. A raw prompt is no message."""
    if sent.get("raw") or not sent.get("prompt"):
        return []
    images = tuple(map(picture_in, as_list(sent.get("images"))))
    prompt = PromptMessage("user", as_text(sent["prompt"]), images)
    return [*_system(sent.get("system")), Entry(prompt, 0)]


def responses_entries(sent: Json, as_ollama: bool) -> list[Entry]:
    """`/v1/responses`, where reasoning, each call and each result are items of their own."""
    entries = _system(sent.get("instructions"))
    if isinstance(sent.get("input"), str):
        return [*entries, Entry(message_of("user", sent["input"]), 0)]
    waiting: tuple[int, ...] = ()
    thinking = ""
    for index, item in enumerate(items_in(sent, "input")):
        kind = as_text(item.get("type")) or "message"
        if kind == "message":
            role = role_of(item, f"input[{index}]", as_ollama=as_ollama)
            entries.append(Entry(message_of(role, item.get("content")), index, waiting))
        elif kind in ("function_call", "custom_tool_call"):
            if entries and entries[-1].message.role == "assistant":
                reply, waiting = entries.pop(), (*waiting, index)
            else:
                reply = Entry(PromptMessage("assistant", ""), index)
            message = replace(reply.message, tool_calls=(*reply.message.tool_calls, call_in(item)))
            entries.append(Entry(message, reply.index, (*reply.others, *waiting)))
        elif kind in ("function_call_output", "custom_tool_call_output"):
            result = message_of("tool", item.get("output"))
            result = replace(result, tool_call_id=as_text(item.get("call_id")))
            entries.append(Entry(result, index, waiting))
        else:
            # Reasoning, or a kind that we do not know, goes with the message after it.
            waiting = (*waiting, index)
            thinking = as_text(item.get("encrypted_content")) if as_ollama else ""
            continue
        if thinking and entries[-1].message.role == "assistant":
            entries[-1] = replace(
                entries[-1], message=replace(entries[-1].message, thinking=thinking)
            )
        waiting, thinking = (), ""
    return entries


def anthropic_entries(sent: Json, as_ollama: bool) -> list[Entry]:
    """`/v1/messages`, where calls are blocks of a reply, and results blocks of a user's message."""
    entries = _system(sent.get("system"))
    for index, item in enumerate(items_in(sent, "messages")):
        role, content = (
            role_of(item, f"messages[{index}]", as_ollama=as_ollama),
            item.get("content"),
        )
        calls, results, thinking = [], [], ""
        for number, block in enumerate(map(as_object, as_list(content))):
            if block.get("type") == "tool_use":
                calls.append(call_in(block))
            elif block.get("type") == "thinking" and as_ollama:
                thinking = as_text(block.get("thinking"))
            elif block.get("type") == "tool_result" and isinstance(content, list):
                result = message_of("tool", block.get("content"))
                result = replace(result, tool_call_id=as_text(block.get("tool_use_id")))
                results.append(Entry(result, index, block=number))
        entries += results
        message = replace(message_of(role, content), tool_calls=tuple(calls), thinking=thinking)
        if thinking or message.content or message.images or calls or not results:
            entries.append(Entry(message, index))
    return entries


def with_tool_names(entries: list[Entry]) -> list[Entry]:
    """Give each result that has only its call's id the name of that call."""
    names: dict[str, str] = {}
    named = []
    for entry in entries:
        message = entry.message
        for call in message.tool_calls:
            names[call.id] = call.name
        if message.tool_call_id in names and message.tool_call_id and not message.tool_name:
            entry = replace(entry, message=replace(message, tool_name=names[message.tool_call_id]))
        named.append(entry)
    return named


@lru_cache(maxsize=4096)
def _plain_entry(role: str, content: str, index: int) -> Entry:
    """Nearly every message of a long history, which is read again on each turn."""
    return Entry(PromptMessage(role, as_text(content)), index)


def _system(content: object) -> list[Entry]:
    message = message_of("system", content)
    return [Entry(message, None)] if message.content else []
