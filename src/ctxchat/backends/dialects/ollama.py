"""Ollama's own `/api/chat` and `/api/generate`."""

import json
from dataclasses import dataclass

from ctxchat.backends.dialects.answer import AnswerReader, Chunk
from ctxchat.backends.dialects.values import (
    Entry,
    as_limit,
    as_list,
    as_object,
    as_text,
    call_in,
    count_in,
    fragment_in,
    objects_in,
    picture_in,
    read_tools,
    system_entries,
)
from ctxchat.core.keep_alive import is_plain_seconds
from ctxchat.core.records import PromptMessage, ToolCall, Usage
from ctxchat.core.request import Json, Request
from ctxchat.core.tools import arguments_of


@dataclass(frozen=True)
class OllamaWire:
    """Writes our requests."""

    shift: bool | None = False
    """Whether a reply may shift the window. A call made for another client takes that one's flag,
    or `None` if it sent none."""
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
        if request.top_tokens:
            subject |= {"logprobs": True, "top_logprobs": request.top_tokens}
        limit = {} if request.max_reply is None else {"num_predict": request.max_reply}
        window = {"num_ctx": request.window} if request.window else {}
        form = request.format
        optional = {
            "format": json.loads(form) if form and form != "json" else form,
            "keep_alive": _keep_alive(request.keep_alive),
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
            **({} if self.shift is None else {"shift": self.shift}),
        }


WIRE = OllamaWire()


def read_prompt(sent: Json, as_ollama: bool) -> list[Entry]:
    """The entries of `/api/generate`, whose prompt counts as item 0. A raw prompt is no message.

    Those of `/api/chat` are read by `completions.read_entries`.
    """
    if sent.get("raw") or not sent.get("prompt"):
        return []
    images = tuple(map(picture_in, as_list(sent.get("images"))))
    prompt = PromptMessage("user", as_text(sent["prompt"]), images)
    return [*system_entries(sent.get("system"), as_ollama), Entry(prompt, 0)]


def read_fields(sent: Json) -> Request:
    """All of a request but its messages."""
    options = {k: v for k, v in as_object(sent.get("options")).items() if v is not None}
    window, limit = as_limit(options.pop("num_ctx", 0)), as_limit(options.pop("num_predict", 0))
    form, shift = sent.get("format"), sent.get("shift")
    think, raw = sent.get("think"), sent.get("raw") and "messages" not in sent
    return Request(
        OllamaWire(shift=shift if isinstance(shift, bool) else None),
        as_text(sent.get("model")),
        window=window or 0,
        max_reply=limit,
        options=tuple(options.items()),
        think=think if isinstance(think, bool | str) else None,
        format=as_text(form) if form and (form == "json" or isinstance(form, dict)) else None,
        keep_alive=as_text(sent.get("keep_alive")) or None,
        raw_prompt=as_text(sent.get("prompt")) if raw else None,
        tools=read_tools(sent.get("tools")),
    )


class Reader(AnswerReader):
    """Reads the lines of an answer. A tool call arrives whole, on any line."""

    def _read(self, item: Json) -> Chunk:
        if item.get("done"):
            self.ending = "length" if item.get("done_reason") == "length" else "complete"
            self._usage = _usage(item)
        if "logprobs" in item:
            self._note_places(objects_in(item, "logprobs"))
        message = item.get("message")
        return Chunk(
            fragment_in(message, "content") or fragment_in(item, "response"),
            fragment_in(message, "thinking") or fragment_in(item, "thinking"),
            tool_calls=tuple(map(call_in, objects_in(message, "tool_calls"))),
        )


def _usage(line: Json) -> Usage:
    def seconds(key: str) -> float | None:
        return (count_in(line, key) or 0) / 1e9 or None

    return Usage(
        prompt_tokens=count_in(line, "prompt_eval_count"),
        cached_tokens=count_in(line, "prompt_eval_cached_count"),
        reply_tokens=count_in(line, "eval_count"),
        load_s=seconds("load_duration"),
        read_s=seconds("prompt_eval_duration"),
        write_s=seconds("eval_duration"),
    )


def _keep_alive(text: str | None) -> str | float | None:
    """As text, a duration must have a unit, so plain seconds go as a number."""
    if text and is_plain_seconds(text):
        return float(text) if "." in text else int(text)
    return text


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
