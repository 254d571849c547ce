"""Collecting the parts of one foreign message, which may hold several of ours."""

import base64
from collections.abc import Container

from ctxchat.backends.dialects.values import PART_SEPARATOR, as_text, call_in
from ctxchat.core.display import one_line
from ctxchat.core.records import Attachment, ToolCall
from ctxchat.core.thinking import split_thinking
from ctxchat.core.tools import call_text
from ctxchat.transfer.attachments.reader import as_picture
from ctxchat.transfer.importing.foreign import ForeignChat, Node, usual_role
from ctxchat.transfer.importing.formats.values import JsonObject, is_set

ABSENT_FILE = "(The content of this file was not imported.)"


class NodeBuilder:
    """Builds nodes from a message's parts. Each tool result becomes a node, and ends a reply."""

    def __init__(self, chat: ForeignChat, role: str, model: str = "", created: float = 0.0) -> None:
        self.chat, self.role = chat, usual_role(role)
        self.tool_name = self.tool_call_id = ""
        self._model, self._created = model, created
        self._earlier: list[Node | NodeBuilder] = []
        self._start_node()

    def _start_node(self) -> None:
        self._texts: list[str] = []
        self._thoughts: list[str] = []
        self._files: list[Attachment] = []
        self._calls: list[ToolCall] = []
        self._lost_a_file = False

    @property
    def empty(self) -> bool:
        return not self._earlier and not self._has_parts

    @property
    def _has_parts(self) -> bool:
        return any((self._texts, self._thoughts, self._files, self._calls, self._lost_a_file))

    def text(self, text: str) -> None:
        if self.role == "assistant" and not self._texts:
            text, thinking = split_thinking(text)
            self.think(thinking)
        if text:
            self._texts.append(text)

    def think(self, text: str) -> None:
        if text.strip():
            self._thoughts.append(text)

    def call(self, name: object, arguments: object, call_id: object = None) -> None:
        call = call_in({"name": name, "arguments": arguments, "id": call_id})
        if self.role == "assistant":
            self._calls.append(call)
        else:
            self.chat.remark("a tool call in a message that is not the model's is kept as text")
            self.text(call_text(call))

    def result(self, name: object, call_id: object = None) -> "NodeBuilder":
        """Begin a tool's result. Its content goes to the builder that is returned."""
        # What a user wrote beside a result follows it, since a result must follow its call.
        if self.role == "assistant" and self._has_parts:
            self._earlier.append(self._node())
            self._start_node()
        result = NodeBuilder(self.chat, "tool", created=self._created)
        result.tool_name, result.tool_call_id = as_text(name), as_text(call_id)
        self._earlier.append(result)
        return result

    def text_file(self, name: str, text: str) -> None:
        self._files.append(Attachment(one_line(name, 255) or "file", "text", text))

    def file(self, name: str, source: object = None) -> None:
        """A file given as bytes, base64 or a data URL. Paths and links are never followed."""
        data, name = _bytes_of(source), one_line(name, 255)
        if picture := as_picture(name or "picture", data):
            self._files.append(picture)
        elif data and as_text(source).startswith("data:text/"):
            self.text_file(name, as_text(data))
        elif name:
            self.chat.remark(f"the content of the file {name} was left out, and its name kept")
            self.text_file(name, ABSENT_FILE)
        else:
            self.chat.remark("a picture or file that is not embedded in the chat was left out")
            self._lost_a_file = True

    def leave_out(self, kind: str) -> None:
        self.chat.remark(f'a part of the kind "{one_line(kind, 40)}" was left out')

    def leave_out_fields(self, entries: JsonObject, known: Container[str]) -> None:
        """Name each field that holds something, and is neither read nor mere bookkeeping."""
        for name, value in entries.items():
            if name not in known and is_set(value):
                self.chat.remark(f'a message\'s field "{one_line(name, 40)}" was left out')

    def nodes(self) -> list[Node]:
        nodes = [
            node
            for each in self._earlier
            for node in (each.nodes() if isinstance(each, NodeBuilder) else [each])
        ]
        return [*nodes, self._node()] if self._has_parts or not nodes else nodes

    def _node(self) -> Node:
        files = tuple(self._files)
        if self._lost_a_file and not (files or self._texts):
            files = (Attachment("file", "text", ABSENT_FILE),)  # Or the turn would vanish.
        return Node(
            role=self.role,
            text=PART_SEPARATOR.join(self._texts),
            thinking="\n\n".join(self._thoughts),
            attachments=files,
            model=self._model or None,
            created=self._created,
            tool_calls=tuple(self._calls),
            tool_name=self.tool_name,
            tool_call_id=self.tool_call_id,
        )


def _bytes_of(source: object) -> bytes:
    if isinstance(source, bytes):
        return source
    try:
        return base64.b64decode(as_text(source).rpartition("base64,")[2])
    except ValueError:
        return b""
