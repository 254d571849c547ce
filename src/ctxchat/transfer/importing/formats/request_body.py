"""An object around a list of messages: a request to any chat API, or a row of a training set."""

from typing import Any

from ctxchat.backends.dialects.values import as_list, as_text, first
from ctxchat.transfer.importing.foreign import ForeignChat
from ctxchat.transfer.importing.formats import messages, parts
from ctxchat.transfer.importing.formats.builder import NodeBuilder
from ctxchat.transfer.importing.formats.parameters import add_parameters, add_tools
from ctxchat.transfer.importing.formats.values import JsonObject, as_object, at

_LISTS = ("messages", "conversations", "conversation", "contents", "items")
_PROMPTS = ("input", "prompt")
_SYSTEM = ("system", "system_prompt", "instructions", "systeminstruction", "system_instruction")
_TOOLS = ("tools", "functions")
_NESTED = ("generationconfig", "generation_config", "inferenceconfig")
_READ = {*_LISTS, *_PROMPTS, *_SYSTEM, *_TOOLS, *_NESTED, "id", "title", "name", "model"}


def matches(item: JsonObject) -> bool:
    return _listed(_unwrapped(item)) is not None


def read(outer: JsonObject) -> ForeignChat:
    item = _unwrapped(outer)
    chat = ForeignChat(as_text(first(item, "title", "name")))
    system, prompt = NodeBuilder(chat, "system"), first(item, *_SYSTEM)
    parts.add_content(system, at(prompt, "parts") or prompt)
    chat.add_system(system.nodes()[-1].text)
    if item.get("model"):
        chat.add_settings({"model": item["model"]})
    read_here = _READ if any(name in item for name in _LISTS) else {*_READ, "images"}
    add_parameters(chat, item | as_object(first(item, *_NESTED)), read_here)
    for name in _TOOLS:
        add_tools(chat, item.get(name))
    messages.read_list(_listed(item) or [], chat)
    if item is not outer and outer.get("reply"):
        messages.read_list([{"role": "assistant", "content": outer["reply"]}], chat)
    return chat


def _unwrapped(item: JsonObject) -> JsonObject:
    """The request itself: `watch --json` has it under `request`, a batch file under `body`."""
    inner = as_object(first(item, "request", "body"))
    return inner if "model" in inner and "messages" not in item else item


def _listed(item: JsonObject) -> list[Any] | None:
    """The messages, or `None` if this is no chat."""
    if "messages" in item:
        return as_list(item["messages"])
    if "role" in item:
        return None
    listed = first(item, *_LISTS, "input")
    opening = as_object(listed[0]) if isinstance(listed, list) and listed else {}
    # `conversations` may also be a list of whole chats.
    if messages.is_message(opening) and not opening.keys() & {"mapping", *_LISTS}:
        # Gemini's API lets a user's message go without its role.
        default = {"role": "user"} if "contents" in item else {}
        return [default | as_object(message) for message in listed]
    prompt = first(item, *_PROMPTS)
    if "model" in item and isinstance(prompt, str) and "response" not in item:
        return [{"role": "user", "content": prompt, "images": item.get("images")}]
    return None
