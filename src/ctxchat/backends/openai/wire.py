"""How OpenAI's API spells a request and the events of its answer."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ctxchat.backends.http import count_in, text_in
from ctxchat.backends.tool_calls import calls_in
from ctxchat.core.options import LOADING_OPTIONS
from ctxchat.core.records import PromptMessage, ToolCall, Usage
from ctxchat.core.request import Json, Request
from ctxchat.core.tools import UNPARSED, answered_calls, arguments_of, json_text, tool_of

_OWN_FIELDS = frozenset(
    {"model", "messages", "tools", "prompt", "max_tokens", "response_format"}
    | {"stream", "stream_options"}
)
"""Sampling options sit beside these fields, and must not replace one."""
_PICTURE_TYPES = {"/9j/": "jpeg", "R0lG": "gif", "UklG": "webp"}
"""By the start of their base64. Any other is a PNG."""


@dataclass(frozen=True)
class OpenAIWire:
    renamed: tuple[tuple[str, str], ...] = ()
    """Sampling options that this server knows by another name than ours."""
    template_arguments: bool = False
    """The server passes `chat_template_kwargs` to the model's template."""

    def path(self, request: Request) -> str:
        if request.inputs:
            return "/v1/embeddings"
        return "/v1/chat/completions" if request.raw_prompt is None else "/v1/completions"

    def encode(self, request: Request) -> Json:
        if request.inputs:
            return {"model": request.model, "input": list(request.inputs)}
        sent: Json = {"model": request.model}
        if request.raw_prompt is None:
            sent["messages"] = [_message(message) for message in _with_ids(request.messages)]
            if request.tools:
                sent["tools"] = [json.loads(tool.definition) for tool in request.tools]
            sent |= self._thinking(request.think)
        else:
            sent["prompt"] = request.raw_prompt
        if request.max_reply is not None:
            sent["max_tokens"] = request.max_reply
        names = dict(self.renamed)
        for name, value in request.options:
            if name not in _OWN_FIELDS and name not in LOADING_OPTIONS:
                sent[names.get(name, name)] = value
        if request.format:
            sent["response_format"] = _response_format(request.format)
        return sent | {"stream": True, "stream_options": {"include_usage": True}}

    def decode(self, sent: Json) -> Request:
        """The window is the server's own, so a body does not tell it."""
        if "input" in sent:
            return Request(self, sent["model"], inputs=tuple(sent["input"]))
        names = {theirs: ours for ours, theirs in self.renamed}
        options = {names.get(k, k): value for k, value in sent.items() if k not in _OWN_FIELDS}
        switch = options.pop("chat_template_kwargs", {}).get("enable_thinking")
        level, prompt = options.pop("reasoning_effort", None), sent.get("prompt")
        return Request(
            self,
            sent["model"],
            tuple(map(_read_message, sent["messages"])) if prompt is None else (),
            max_reply=sent.get("max_tokens"),
            options=tuple(options.items()),
            think=level or switch,
            format=_read_format(sent.get("response_format")),
            raw_prompt=prompt,
            tools=tuple(map(tool_of, sent.get("tools", ()))),
        )

    def _thinking(self, think: bool | str | None) -> Json:
        level = {"reasoning_effort": think} if isinstance(think, str) else {}
        if think is None or not self.template_arguments:
            return level
        return level | {"chat_template_kwargs": {"enable_thinking": bool(think), **level}}


PLAIN = OpenAIWire()
LLAMA_CPP = OpenAIWire((("num_keep", "n_keep"),), template_arguments=True)
VLLM = OpenAIWire((("repeat_penalty", "repetition_penalty"),), template_arguments=True)


def wire_of(sent: Json) -> OpenAIWire:
    """The format that spells this body."""
    if "repetition_penalty" in sent:
        return VLLM
    return LLAMA_CPP if "chat_template_kwargs" in sent else PLAIN


def usage_in(figures: Json) -> Usage:
    """From an answer's `usage`, and the `timings` that llama.cpp adds."""
    usage, timings = figures.get("usage") or {}, figures.get("timings") or {}

    def seconds(key: str) -> float | None:
        value = timings.get(key)
        return value / 1000 if isinstance(value, int | float) and 0 < value < 1e12 else None

    cached = count_in(timings, "cache_n")
    if cached is None:
        cached = count_in(usage.get("prompt_tokens_details"), "cached_tokens")
    return Usage(
        prompt_tokens=count_in(usage, "prompt_tokens"),
        cached_tokens=cached,
        reply_tokens=count_in(usage, "completion_tokens"),
        read_s=seconds("prompt_ms"),
        write_s=seconds("predicted_ms"),
    )


def _with_ids(messages: Sequence[PromptMessage]) -> Iterator[PromptMessage]:
    """This API needs an id on each call and its result. Ollama's and many imports have none."""
    ids: dict[int, str] = {}
    for index, message in enumerate(messages):
        if message.tool_calls:
            # Mistral's template takes nine letters or digits, and nothing else.
            calls = tuple(
                replace(call, id=call.id or f"c{index:05}{number:03}")
                for number, call in enumerate(message.tool_calls)
            )
            ids = {result: calls[n].id for result, n in answered_calls(messages, index).items()}
            yield replace(message, tool_calls=calls)
        else:
            yield replace(message, tool_call_id=ids[index]) if index in ids else message


def _message(message: PromptMessage) -> Json:
    optional = {
        "tool_calls": list(map(_call, message.tool_calls)),
        "name": message.tool_name,
        "tool_call_id": message.tool_call_id,
    }
    given = {name: value for name, value in optional.items() if value}
    return {"role": message.role, "content": _content(message), **given}


def _call(call: ToolCall) -> Json:
    arguments = arguments_of(call)
    text = call.arguments if arguments and UNPARSED not in arguments else json_text(arguments)
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": text}}


def _content(message: PromptMessage) -> str | list[Json]:
    if not message.images:
        return message.content
    urls = (
        f"data:image/{_PICTURE_TYPES.get(data[:4], 'png')};base64,{data}" for data in message.images
    )
    pictures = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return [*pictures, {"type": "text", "text": message.content}]


def _read_message(message: Json) -> PromptMessage:
    if isinstance(parts := message["content"], str):
        parts = [{"type": "text", "text": parts}]
    urls = (part["image_url"]["url"] for part in parts if part["type"] == "image_url")
    text = "".join(part["text"] for part in parts if part["type"] == "text")
    return PromptMessage(
        message["role"],
        text,
        tuple(url.partition(",")[2] for url in urls),
        calls_in(message),
        text_in(message, "name"),
        text_in(message, "tool_call_id"),
    )


def _response_format(form: str) -> Json:
    if form == "json":
        return {"type": "json_object"}
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": json.loads(form)}}


def _read_format(form: Any) -> str | None:
    if form and form["type"] == "json_schema":
        return json.dumps(form["json_schema"]["schema"], ensure_ascii=False)
    return "json" if form and form["type"] == "json_object" else None
