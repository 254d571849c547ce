"""The typed parts of a message's content, as the chat APIs and their libraries spell them."""

from itertools import groupby
from typing import Any

from ctxchat.backends.dialects.values import TEXT_PARTS, as_list, as_text, first, text_of
from ctxchat.transfer.importing.formats.builder import NodeBuilder
from ctxchat.transfer.importing.formats.values import JsonObject, as_object, at, parsed

# Kinds are compared in lower case, without "_" and "-".
_TEXT = (*(kind.replace("_", "") for kind in TEXT_PARTS), "refusal")
_THINKING = ("thinking", "reasoning", "reasoningtext", "reasoningcontent")
_CALL_ENDINGS = ("tooluse", "toolcall", "functioncall", "toolcallrequest")
_RESULT_ENDINGS = ("toolresult", "toolresponse", "functionresponse", "calloutput", "callresult")
_OTHER_ITEMS = (
    *("itemreference", "compaction"),
    *("mcplisttools", "mcpapprovalrequest", "mcpapprovalresponse"),
)
_MEDIA = ("image", "audio", "video", "file", "document", "inlinedata")

_CALL_ID = ("tool_call_id", "toolcallid", "call_id", "tool_use_id", "tooluseid")
_PICTURE_SOURCE = ("source", "image_url", "data", "file_uuid")
_TOOL_NAME = ("name", "tool_name", "toolname")


def add_content(builder: NodeBuilder, content: object) -> None:
    """Add a message's content: text, one part, a list of parts, or any other JSON as text."""
    if isinstance(content, dict) and not _is_known(content) and "text" not in as_object(content):
        builder.text(as_text(content))
        return
    for part in _with_cited_text_joined(builder, as_list(content)):
        if isinstance(part, str):
            builder.text(part)
        else:
            _add_part(builder, part)


def add_output(builder: NodeBuilder, output: object) -> None:
    """Add what a tool returned. That is data of any shape, unless it is a list of typed parts."""
    if isinstance(output, list) and output and all(map(_is_output_part, output)):
        add_content(builder, output)
    else:
        builder.text(as_text(output))


def add_call(builder: NodeBuilder, given: object) -> None:
    """Add a call, or a list of them, given as a value or as JSON text."""
    for each in as_list(parsed(given)):
        outer = as_object(each)
        inner = first(outer, "function", "custom", "toolcallrequest", "value")
        call = outer | as_object(parsed(inner))
        if not (name := first(call, *_TOOL_NAME)):
            builder.chat.remark("a tool call without a name is kept as text")
            builder.text(as_text(each))
            continue
        arguments = first(call, "arguments", "input", "args", "parameters")
        builder.call(name, arguments, call_id(call) or call.get("id"))


def call_id(entries: JsonObject) -> Any:
    return first(entries, *_CALL_ID, "toolcallrequestid", "callid")


def is_item(entries: JsonObject) -> bool:
    """Whether it is a call, a result or the like that stands in a list of messages by itself."""
    kind = _plain(as_text(entries.get("type")))
    return kind in (*_THINKING, *_OTHER_ITEMS) or kind.endswith(
        ("call", *_CALL_ENDINGS, *_RESULT_ENDINGS)
    )


def holds_results(content: object) -> bool:
    return any(_kind_and_entries(part)[0].endswith(_RESULT_ENDINGS) for part in as_list(content))


def joined_text(parts: list[Any]) -> list[Any]:
    """The parts with each run of texts as one, where they are pieces and not paragraphs."""
    joined: list[Any] = []
    for is_text, run in groupby(parts, lambda part: at(part, "type") == "text"):
        pieces = list(run)
        joined += ["".join(map(text_of, pieces))] if is_text else pieces
    return joined


def _with_cited_text_joined(builder: NodeBuilder, parts: list[Any]) -> list[Any]:
    """The parts with sentences rejoined, since Anthropic gives cited words their own part."""
    for part in parts:
        for _ in as_list(at(part, "citations") or at(part, "annotations") or None):
            builder.chat.remark("a citation was left out")
    return joined_text(parts) if any(at(part, "citations") for part in parts) else parts


def _add_part(builder: NodeBuilder, part: object) -> None:
    kind, entries = _kind_and_entries(part)
    if kind in _THINKING or entries.get("thought") is True:
        builder.think(thought := text_of(entries))
        if not thought and entries.get("encrypted_content"):
            builder.leave_out("encrypted thinking")
    elif kind.endswith(_CALL_ENDINGS):
        add_call(builder, entries)
    elif kind.endswith(_RESULT_ENDINGS):
        result = builder.result(first(entries, *_TOOL_NAME), call_id(entries) or entries.get("id"))
        add_output(result, first(entries, "content", "output", "result", "response", "value"))
    elif kind == "message":
        add_content(builder, entries.get("content"))
    elif kind in _TEXT or "text" in entries:
        builder.text(text_of(entries))
    elif any(media in kind for media in _MEDIA):
        _add_file(builder, entries)
    elif kind:
        builder.leave_out(as_text(first(entries, "type", "content_type")))
    else:
        builder.text(as_text(part))


def _add_file(builder: NodeBuilder, entries: JsonObject) -> None:
    source = first(entries, "image_url", "image", "source", "file", "input_audio")
    entries = entries | as_object(source)
    name = as_text(first(entries, "filename", "file_name", "name", "title", "fileidentifier"))
    if at(source, "type") == "text":
        builder.text_file(name, as_text(entries.get("data")))
    else:
        data = first(entries, "url", "data", "file_data", "bytes", "value")
        builder.file(name, source if isinstance(source, str) else data)


def _kind_and_entries(part: object) -> tuple[str, JsonObject]:
    """A part's kind and fields. The kind is in `type` or, in Gemini's API, is a key."""
    entries = as_object(part)
    if kind := _plain(as_text(first(entries, "type", "content_type"))):
        return kind, entries
    for name, inner in entries.items():
        if _is_known_kind(_plain(name)) and name != "text":
            return _plain(name), as_object(inner) or entries
    return "", entries


def _is_known(part: object) -> bool:
    return _is_known_kind(_kind_and_entries(part)[0])


def _is_known_kind(kind: str) -> bool:
    media = (*_MEDIA, "imageurl", "filedata", "inputimage", "inputfile", "inputaudio")
    return kind in (*_TEXT, *_THINKING, *media) or kind.endswith(_CALL_ENDINGS + _RESULT_ENDINGS)


def _is_output_part(part: object) -> bool:
    entries = as_object(part)
    if (kind := _plain(as_text(entries.get("type")))) in _TEXT:
        return isinstance(first(entries, "text", "value"), str)
    return "image" in kind and first(entries, *_PICTURE_SOURCE) is not None


def _plain(kind: str) -> str:
    return kind.strip().lower().replace("_", "").replace("-", "")
