"""How Ollama spells a request and the lines of its answer."""

import json
from dataclasses import dataclass

from ctxchat.backends.base import Chunk
from ctxchat.backends.http import count_in, text_in
from ctxchat.backends.tool_calls import calls_in
from ctxchat.core.keep_alive import is_plain_seconds
from ctxchat.core.records import PromptMessage, ToolCall, Usage
from ctxchat.core.request import Json, Request
from ctxchat.core.tools import arguments_of, tool_of


@dataclass(frozen=True)
class OllamaWire:
    shift: bool = False
    """Whether a reply may shift the window. Calls made for another client take that one's flag."""
    truncate: bool = False
    """On only for a probe of how the server trims."""

    def path(self, request: Request) -> str:
        if request.inputs:
            return "/api/embed"
        return "/api/chat" if request.raw_prompt is None else "/api/generate"

    def encode(self, request: Request) -> Json:
        if request.inputs:
            return {"model": request.model, "input": list(request.inputs)}
        subject: Json = {"prompt": request.raw_prompt, "raw": True}
        if request.raw_prompt is None:
            subject = {"messages": [_message(message) for message in request.messages]}
        if request.tools:
            subject["tools"] = [json.loads(tool.definition) for tool in request.tools]
        limit = {} if request.max_reply is None else {"num_predict": request.max_reply}
        window = {"num_ctx": request.window} if request.window else {}
        form, keep = request.format, request.keep_alive
        optional = {
            "format": json.loads(form) if form and form != "json" else form,
            # As text, a duration must have a unit.
            "keep_alive": json.loads(keep) if keep and is_plain_seconds(keep) else keep,
        }
        # The same window and flags go on every call, since a change reloads the model.
        return {
            "model": request.model,
            **subject,
            "options": {**window, **limit, **dict(request.options)},
            **{name: value for name, value in optional.items() if value is not None},
            "stream": True,
            "think": request.think or False,
            "truncate": self.truncate,
            "shift": self.shift,
        }

    def decode(self, sent: Json) -> Request:
        if "input" in sent:
            return Request(self, sent["model"], inputs=tuple(sent["input"]))
        options, form = dict(sent["options"]), sent.get("format")
        return Request(
            self,
            sent["model"],
            tuple(map(_read_message, sent.get("messages", ()))),
            window=int(options.pop("num_ctx", 0)),
            max_reply=options.pop("num_predict", None),
            options=tuple(options.items()),
            think=sent.get("think") or None,
            format=json.dumps(form, ensure_ascii=False) if isinstance(form, dict) else form,
            keep_alive=None if sent.get("keep_alive") is None else str(sent["keep_alive"]),
            raw_prompt=sent.get("prompt"),
            tools=tuple(map(tool_of, sent.get("tools", ()))),
        )


WIRE = OllamaWire()


def chunk_of(line: Json) -> Chunk:
    text, thinking = (text_in(line.get("message"), key) for key in ("content", "thinking"))
    calls = calls_in(line.get("message"))
    if not line.get("done"):
        return Chunk(text, thinking, tool_calls=calls)

    def seconds(key: str) -> float | None:
        return (count_in(line, key) or 0) / 1e9 or None

    usage = Usage(
        prompt_tokens=count_in(line, "prompt_eval_count"),
        cached_tokens=count_in(line, "prompt_eval_cached_count"),
        reply_tokens=count_in(line, "eval_count"),
        load_s=seconds("load_duration"),
        read_s=seconds("prompt_eval_duration"),
        write_s=seconds("eval_duration"),
    )
    ran_out = line.get("done_reason") == "length"
    return Chunk(text, thinking, "length" if ran_out else "complete", usage, calls)


def _message(message: PromptMessage) -> Json:
    optional = {
        "thinking": message.thinking,
        "images": list(message.images),
        "tool_calls": list(map(_call, message.tool_calls)),
        "tool_name": message.tool_name,
        "tool_call_id": message.tool_call_id,
    }
    given = {name: value for name, value in optional.items() if value}
    return {"role": message.role, "content": message.content, **given}


def _call(call: ToolCall) -> Json:
    function = {"function": {"name": call.name, "arguments": arguments_of(call)}}
    return {"id": call.id, **function} if call.id else function


def _read_message(message: Json) -> PromptMessage:
    return PromptMessage(
        message["role"],
        message["content"],
        tuple(message.get("images", ())),
        calls_in(message),
        text_in(message, "tool_name"),
        text_in(message, "tool_call_id"),
    )
