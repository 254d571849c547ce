"""OpenAI's `/v1/chat/completions`, which llama.cpp, vLLM, LM Studio and Ollama also serve."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from ctxchat.backends.dialects.answer import AnswerReader, Chunk, Ending
from ctxchat.backends.dialects.values import (
    THINKING_FIELDS,
    Entry,
    as_limit,
    as_list,
    as_object,
    as_text,
    call_in,
    count_in,
    fragment_in,
    items_in,
    message_of,
    objects_in,
    parts_of,
    picture_in,
    read_tools,
    role_of,
    text_in,
    text_of,
)
from ctxchat.core.options import LOADING_OPTIONS, SAMPLING_OPTIONS
from ctxchat.core.records import PromptMessage, ToolCall, Usage
from ctxchat.core.request import Json, Request
from ctxchat.core.settings import THINK_LEVELS
from ctxchat.core.tools import UNPARSED, answered_calls, arguments_of, json_text

_OWN_FIELDS = frozenset(
    {"model", "messages", "tools", "prompt", "max_tokens", "response_format"}
    | {"stream", "stream_options"}
)
"""Sampling options sit beside these fields, and must not replace one."""
_PICTURE_TYPES = {"/9j/": "jpeg", "R0lG": "gif", "UklG": "webp"}
"""Picture types by the start of their base64. Any other is a PNG."""
_ANY_OBJECT = {
    "type": "json_schema",
    "json_schema": {"name": "any_object", "schema": {"type": "object"}},
}
_REPLY_LIMITS = ("max_completion_tokens", "max_tokens", "n_predict")
_OUT_OF_ROOM = ("length", "max_tokens", "model_length", "model_context_window_exceeded")
_MAX_CACHED_LENGTH = 4000


@dataclass(frozen=True)
class OpenAIWire:
    """Writes our requests, for one kind of server."""

    renamed: tuple[tuple[str, str], ...] = ()
    """Sampling options that this server knows by another name than ours."""
    template_arguments: bool = False
    """The server passes `chat_template_kwargs` to the model's template."""
    thinking_field: str = ""
    """The field in which the server takes an earlier reply's thinking, if it is known to."""
    needs_schema: bool = False
    """The server refuses the format `json_object`."""

    def path(self, request: Request) -> str:
        if request.inputs:
            return "/v1/embeddings"
        return "/v1/chat/completions" if request.raw_prompt is None else "/v1/completions"

    def encode(self, request: Request) -> Json:
        if request.inputs:
            return {"model": request.model, "input": list(request.inputs)}
        sent: Json = {"model": request.model}
        if request.raw_prompt is None:
            sent["messages"] = [self._message(message) for message in _with_ids(request.messages)]
            if request.tools:
                sent["tools"] = [json.loads(tool.definition) for tool in request.tools]
            sent |= self._thinking(request.think)
        else:
            sent["prompt"] = request.raw_prompt
            if request.top_tokens:
                sent["logprobs"] = request.top_tokens
        if request.max_reply is not None:
            sent["max_tokens"] = request.max_reply
        names = dict(self.renamed)
        for name, value in request.options:
            if name not in _OWN_FIELDS and name not in LOADING_OPTIONS:
                sent[names.get(name, name)] = value
        if request.format:
            sent["response_format"] = self._response_format(request.format)
        return sent | {"stream": True, "stream_options": {"include_usage": True}}

    def _message(self, message: PromptMessage) -> Json:
        optional = {
            "tool_calls": list(map(_call, message.tool_calls)),
            "name": message.tool_name,
            "tool_call_id": message.tool_call_id,
        }
        if self.thinking_field:
            optional[self.thinking_field] = message.thinking
        given = {name: value for name, value in optional.items() if value}
        return {"role": message.role, "content": _content(message), **given}

    def _response_format(self, form: str) -> Json:
        if form != "json":
            return {
                "type": "json_schema",
                "json_schema": {"name": "reply", "schema": json.loads(form)},
            }
        return _ANY_OBJECT if self.needs_schema else {"type": "json_object"}

    def _thinking(self, think: bool | str | None) -> Json:
        level = {"reasoning_effort": think} if isinstance(think, str) else {}
        if think is None or not self.template_arguments:
            return level
        return level | {"chat_template_kwargs": {"enable_thinking": bool(think), **level}}


PLAIN = OpenAIWire()
LM_STUDIO = OpenAIWire(needs_schema=True)
LLAMA_CPP = OpenAIWire(
    (("num_keep", "n_keep"),), template_arguments=True, thinking_field="reasoning_content"
)
VLLM = OpenAIWire(
    (("repeat_penalty", "repetition_penalty"),), template_arguments=True, thinking_field="reasoning"
)


def read_entries(sent: Json, as_ollama: bool) -> list[Entry]:
    """The messages of this route or of `/api/chat`. Either one's spelling is taken on both."""
    entries = []
    for index, item in enumerate(items_in(sent, "messages")):
        content = item.get("content")
        is_short = isinstance(content, str) and len(content) <= _MAX_CACHED_LENGTH
        if is_short and len(item) == 2 and item.get("role") in ("system", "user", "assistant"):
            entries.append(_plain_entry(item["role"], content, index))
            continue
        role = role_of(item, f"messages[{index}]", as_ollama)
        if as_ollama and isinstance(content, list) and (parts := parts_of(content)):
            *earlier, message = (replace(part, role=role) for part in parts)
            entries += [Entry(each, index) for each in earlier]
        else:
            message = message_of(role, content, as_ollama)
        thoughts = map(item.get, ("thinking", "reasoning") if as_ollama else THINKING_FIELDS)
        calls = item.get("tool_calls") or item.get("function_call") or None
        message = replace(
            message,
            images=(*message.images, *map(picture_in, as_list(item.get("images") or None))),
            tool_calls=tuple(map(call_in, as_list(calls))),
            thinking=text_of(next(filter(None, thoughts), None)),
        )
        if role == "tool":
            name, call_id = item.get("tool_name") or item.get("name"), item.get("tool_call_id")
            message = replace(message, tool_name=as_text(name), tool_call_id=as_text(call_id))
        entries.append(Entry(message, index))
    return entries


@lru_cache(maxsize=4096)
def _plain_entry(role: str, content: str, index: int) -> Entry:
    """A message of text alone. It is cached, since a long history is read again on each turn."""
    return Entry(PromptMessage(role, as_text(content)), index)


def read_fields(sent: Json) -> Request:
    """All of a request but its messages. No route under `/v1` can set the context limit."""
    options = {
        name: as_list(value) if name == "stop" else value
        for name, value in sent.items()
        if value is not None and (name in SAMPLING_OPTIONS or name in ("temperature", "seed"))
    }
    think = think_in(sent)
    return Request(
        PLAIN,
        as_text(sent.get("model")),
        max_reply=next(filter(None, (as_limit(sent.get(name)) for name in _REPLY_LIMITS)), None),
        options=tuple(options.items()),
        think=think if think is None or think in THINK_LEVELS else bool(think),
        format=format_in(sent),
        tools=read_tools(sent.get("tools")) + read_tools(sent.get("functions")),
    )


def read_own_fields(sent: Json) -> Request:
    """`read_fields` for a body that we wrote, with its wire format and all of its options."""
    wire = LM_STUDIO if sent.get("response_format") == _ANY_OBJECT else PLAIN
    if "repetition_penalty" in sent:
        wire = VLLM
    elif "chat_template_kwargs" in sent:
        wire = LLAMA_CPP
    names = {theirs: ours for ours, theirs in wire.renamed}
    fields = _OWN_FIELDS | {"chat_template_kwargs", "reasoning_effort"}
    options = tuple((names.get(key, key), sent[key]) for key in sent if key not in fields)
    prompt = as_text(sent["prompt"]) if "prompt" in sent else None
    return replace(read_fields(sent), wire=wire, options=options, raw_prompt=prompt)


def think_in(sent: Json) -> bool | str | None:
    """On, off or any level, in the fields of any route under `/v1`. `None` if it is not said."""
    effort = as_object(sent.get("reasoning")).get("effort") or sent.get("reasoning_effort")
    if effort:
        return False if effort == "none" else as_text(effort)
    if kind := as_object(sent.get("thinking")).get("type"):
        return bool(kind != "disabled")
    switch = as_object(sent.get("chat_template_kwargs")).get("enable_thinking")
    return switch if isinstance(switch, bool) else None


def format_in(sent: Json) -> str | None:
    """`json` or a schema, in the fields of any route under `/v1`. `None` for free text."""
    form = as_object(sent.get("response_format") or as_object(sent.get("text")).get("format"))
    if form.get("type") == "json_object" or form == _ANY_OBJECT:
        return "json"
    schema = as_object((as_object(form.get("json_schema")) or form).get("schema"))
    return as_text(schema) if schema else None


class Reader(AnswerReader):
    """Reads a completion, whole or as events. Of several choices, it reads the first."""

    def __init__(self) -> None:
        super().__init__()
        self.finish_reason = ""
        self._figures: Json = {}
        self._open_calls: dict[int | None, int] = {}
        """For each `index` in the stream, the call that its next piece extends."""

    def _read(self, item: Json) -> Chunk:
        figures = {key: item[key] for key in ("usage", "timings") if as_object(item.get(key))}
        if figures:
            self._figures |= figures
            self._usage = _usage(self._figures)
        choice = next((each for each in objects_in(item, "choices") if not each.get("index")), {})
        message = as_object(choice.get("delta") or choice.get("message"))
        self.finish_reason = text_in(choice, "finish_reason") or self.finish_reason
        if choice.get("logprobs"):
            self._note_places(objects_in(choice["logprobs"], "content"))
        is_whole = "message" in choice and "delta" not in choice
        if self.finish_reason or is_whole:
            self.ending = ending_for(self.finish_reason)
        for piece in objects_in(message, "tool_calls"):
            self._add_to_call(piece)
        text = fragment_in(message, "content") or fragment_in(choice, "text")
        thinking = fragment_in(message, "reasoning_content") or fragment_in(message, "reasoning")
        for part in objects_in(message, "content"):
            text += fragment_in(part, "text") + fragment_in(part, "refusal")
            thinking += text_of(part.get("thinking"))
        return Chunk(text + fragment_in(message, "refusal"), thinking)

    def _add_to_call(self, entry: Json) -> None:
        given = as_object(entry.get("function")).get("arguments")
        piece = replace(
            call_in(entry), arguments=given if isinstance(given, str) else as_text(given)
        )
        index = count_in(entry, "index")
        call = self._calls.get(self._open_calls.get(index))
        # Some servers send whole calls, with no index or all with the same.
        if call is None or _is_another(piece, call):
            self._open_calls[index] = len(self._calls)
        else:
            arguments = call.arguments + piece.arguments
            piece = ToolCall(call.name or piece.name, arguments, call.id or piece.id)
        self._calls[self._open_calls[index]] = piece


def ending_for(reason: object) -> Ending | None:
    """What a server's reason for stopping means. `None` if it gave up on the reply."""
    if reason in ("abort", "error", "content_filter"):
        return None
    return "length" if reason in _OUT_OF_ROOM else "complete"


def _is_another(piece: ToolCall, call: ToolCall) -> bool:
    return piece.id != call.id if piece.id and call.id else bool(piece.name and call.name)


def _usage(figures: Json) -> Usage:
    """The cost in an answer's `usage`, and in the `timings` that llama.cpp adds."""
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
    """The messages with an id on each call and its result, which this API needs."""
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
