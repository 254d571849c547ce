"""A chat in the export of Open WebUI, or of Qwen Chat, which is built on it."""

from ctxchat.backends.dialects.values import as_list, as_text, first, text_of
from ctxchat.transfer.importing.foreign import ForeignChat, Node
from ctxchat.transfer.importing.formats import parts
from ctxchat.transfer.importing.formats.builder import NodeBuilder
from ctxchat.transfer.importing.formats.messages import KNOWN_FIELDS, add_message, start_message
from ctxchat.transfer.importing.formats.open_webui_details import add_code_run, add_reply
from ctxchat.transfer.importing.formats.parameters import add_parameters
from ctxchat.transfer.importing.formats.values import JsonObject, as_key, as_object, as_time, at

_BESIDE_CONTENT = ("thinking", "reasoning", "reasoning_content", "tool_calls", "images")
_KNOWN_FIELDS = {
    *(*KNOWN_FIELDS, "output", "content_list", "files", "sources", "citations", "error"),
    *("parentid", "childrenids", "models", "modelname", "modelidx", "selectedmodelid", "arena"),
    *("done", "info", "context", "lastsentence", "statushistory", "annotation", "feedbackid"),
    *("favorite", "user_action", "edited", "is_stop", "turn_id", "feature_config", "meta", "extra"),
    *("chat_type", "sub_chat_type", "chattype", "fid"),
}


def matches(item: JsonObject) -> bool:
    inner = as_object(item.get("chat"))
    return "history" in inner or "messages" in inner or "messages" in as_object(item.get("history"))


def read(outer: JsonObject) -> ForeignChat:
    item = outer | as_object(outer.get("chat"))
    history = as_object(item.get("history"))
    chat = ForeignChat(
        as_text(item.get("title")),
        as_time(first(item, "created_at", "timestamp")),
        as_time(item.get("updated_at")),
    )
    options = as_object(first(item, "params", "options"))
    chat.add_system(as_text(options.get("system") or item.get("system")))
    add_parameters(chat, options, read=["system"])
    tree = history.get("messages")
    if not tree or not isinstance(tree, dict):
        for message in map(as_object, as_list(tree or item.get("messages"))):
            chat.append(_nodes(chat, message))
        return chat
    for key, value in tree.items():
        message = as_object(value)
        chat.put(key, as_key(message.get("parentid")), _nodes(chat, message))
    chat.head = as_key(history.get("currentid"))
    return chat


def _nodes(chat: ForeignChat, message: JsonObject) -> list[Node]:
    builder = start_message(chat, message)
    if builder.role == "assistant":
        _add_reply(builder, message)
    else:
        add_message(builder, message)
    for file in map(as_object, as_list(message.get("files"))):
        name = as_text(file.get("name"))
        if text := as_text(at(file, "file", "data", "content") or file.get("content")):
            builder.text_file(name, text)
        else:
            builder.file(name, file.get("url"))
    for _ in as_list(first(message, "sources", "citations")):
        chat.remark("a source that was retrieved for a reply was left out")
    if message.get("error"):
        chat.remark("the error that a reply ended with was left out")
    builder.leave_out_fields(message, _KNOWN_FIELDS)
    return builder.nodes()


def _add_reply(builder: NodeBuilder, message: JsonObject) -> None:
    """Add a reply from its list of steps or from its text. They differ once it is edited."""
    edited = message.get("originalcontent") and message.get("content")
    items = [] if edited else [as_object(each) for each in as_list(message.get("output"))]
    phases = [as_object(each) for each in as_list(message.get("content_list"))]
    answered = any(item.get("type") == "message" and text_of(item) for item in items) or any(
        phase.get("phase", "answer") == "answer" and phase.get("content") for phase in phases
    )
    content = message.get("content")
    if answered or not (isinstance(content, str) and "<details" in content):
        for item in items:
            _add_output_item(builder, item)
        for phase in phases:
            _add_phase(builder, phase)
    if not answered and isinstance(content, str):
        add_reply(builder, content)
    if answered or isinstance(content, str):
        message = {name: message.get(name) for name in _BESIDE_CONTENT}
    add_message(builder, message)


def _add_output_item(builder: NodeBuilder, item: JsonObject) -> None:
    if item.get("type") == "open_webui:code_interpreter":
        add_code_run(builder, as_text(item.get("code")), item.get("output"))
    else:
        parts.add_content(builder, [item])
        for file in map(as_object, as_list(item.get("files"))):
            builder.file(as_text(file.get("name")), file.get("url"))


def _add_phase(builder: NodeBuilder, phase: JsonObject) -> None:
    """Add one step of a reply in Qwen Chat."""
    kind, text = as_text(phase.get("phase", "answer")), text_of(phase.get("content"))
    if kind.startswith("think"):
        builder.think(text or text_of(at(phase, "extra", "summary_thought")))
    elif kind == "answer":
        builder.text(text)
    elif phase.get("function_call") or phase.get("role") in ("function", "tool"):
        parts.add_call(builder, phase.get("function_call"))
        found = first(as_object(phase.get("extra")), "tool_result", "web_search_info")
        if found or phase.get("role") in ("function", "tool"):
            name = phase.get("name") or at(phase, "function_call", "name") or kind
            builder.result(name).text(text or as_text(found))
        else:
            builder.text(text)
    else:
        builder.leave_out(kind)
