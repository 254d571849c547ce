"""The `<details>` blocks in which Open WebUI writes thinking and tool calls into a reply."""

import html
import re
from typing import Any

from ctxchat.backends.dialects.values import as_list, as_text
from ctxchat.transfer.attachments.conversion import PICTURE_DATA, picture_mark
from ctxchat.transfer.importing.formats import parts
from ctxchat.transfer.importing.formats.builder import NodeBuilder
from ctxchat.transfer.importing.formats.values import as_object, parsed

_OPENING = re.compile(r'<details((?:\s+[\w-]+="[^"]*")+)\s*>')
_ATTRIBUTE = re.compile(r'\s([\w-]+)="([^"]*)"')
_EMBEDDED_PICTURE = re.compile(rf"(?<=\]\(){PICTURE_DATA}")
_CLOSING = "</details>"
_KINDS = ("reasoning", "tool_calls", "code_interpreter")


def add_reply(builder: NodeBuilder, text: str) -> None:
    done = searched = 0
    while found := _OPENING.search(text, searched):
        searched = found.end()
        attributes = {name: html.unescape(value) for name, value in _ATTRIBUTE.findall(found[1])}
        quoted_as_code = text[found.start() - 1 : found.start()] == "`"
        if attributes.get("type") not in _KINDS or quoted_as_code:
            continue
        # A reply that was stopped leaves its last block open.
        end = text.find(_CLOSING, searched)
        end = len(text) if end < 0 else end
        _add_text(builder, text[done : found.start()].strip())
        _add_block(builder, attributes, text[searched:end].split("</summary>", 1)[-1].strip())
        done = searched = end + len(_CLOSING)
    _add_text(builder, text[done:].lstrip() if done else text)


def add_code_run(builder: NodeBuilder, code: str, output: object) -> None:
    builder.call("code_interpreter", {"code": code})
    if output is not None:
        builder.result("code_interpreter").text(as_text(output))


def _add_text(builder: NodeBuilder, text: str) -> None:
    """Add text, and its embedded pictures as files: as text they cost thousands of tokens."""
    for address in _EMBEDDED_PICTURE.findall(text):
        builder.file("", address)
    builder.text(_EMBEDDED_PICTURE.sub(picture_mark(), text))


def _add_block(builder: NodeBuilder, attributes: dict[str, str], body: str) -> None:
    if attributes["type"] == "reasoning":
        # Newer versions escape the whole quotation, its marks included.
        quoted = html.unescape(body) if body.startswith("&gt;") else body
        builder.think(re.sub(r"(?m)^> ?", "", quoted).strip())
    elif attributes["type"] == "code_interpreter":
        code = re.sub(r"\A```.*\n|\n```\Z", "", body)
        add_code_run(builder, code, _unquoted(attributes.get("output")))
    elif "name" in attributes:
        name, call_id = attributes["name"], attributes.get("id")
        builder.call(name, _unquoted(attributes.get("arguments")), call_id)
        if "result" in attributes or body:
            output = attributes.get("result", html.unescape(body))
            builder.result(name, call_id).text(_unquoted(output))
        for file in as_list(parsed(attributes.get("files") or None)):
            builder.file("", as_object(file).get("url", file))
    elif "content" in attributes:  # Older versions wrote all of a round's calls in one block.
        parts.add_call(builder, attributes["content"])
        for result in map(as_object, as_list(parsed(attributes.get("results")))):
            parts.add_output(builder.result(None, parts.call_id(result)), result.get("content"))
    else:
        builder.leave_out("tool_calls")


def _unquoted(attribute: str | None) -> Any:
    """An attribute's value. It holds JSON, which may be a string around the text itself."""
    return inner if isinstance(inner := parsed(attribute), str) else attribute
