"""A `Request` that some program sent, and the reply that it got."""

import json

from ctxchat.core.records import PromptMessage
from ctxchat.core.request import Request
from ctxchat.transfer.importing.foreign import ForeignChat, Node
from ctxchat.transfer.importing.formats.builder import NodeBuilder
from ctxchat.transfer.importing.formats.parameters import add_parameters, add_tools


def read(request: Request, reply: PromptMessage | None, thinking: str) -> ForeignChat:
    chat = ForeignChat()
    chat.add_settings({"model": request.model})
    limits = {"num_ctx": request.window or None, "num_predict": request.max_reply}
    fields = {"format": request.format, "keep_alive": request.keep_alive, "think": request.think}
    add_parameters(chat, {"options": dict(request.options)} | limits | fields)
    add_tools(chat, [json.loads(tool.definition) for tool in request.tools])
    if request.raw_prompt:
        chat.append([Node(role="user", text=request.raw_prompt)])
    for message in request.messages:
        chat.append([_node(chat, message)])
    if reply:
        chat.append([_node(chat, reply)._replace(thinking=thinking, model=request.model)])
    return chat


def _node(chat: ForeignChat, message: PromptMessage) -> Node:
    """A message as a node. Its text stays exactly as it was sent, with any thinking tags."""
    builder = NodeBuilder(chat, message.role)
    for image in message.images:
        builder.file("", image)
    return builder.nodes()[0]._replace(
        text=message.content,
        thinking=message.thinking,
        tool_calls=message.tool_calls,
        tool_name=message.tool_name,
        tool_call_id=message.tool_call_id,
    )
