"""Anthropic's `/v1/messages`, where tool calls and their results are blocks of a message."""

from dataclasses import replace

from ctxchat.backends.dialects import completions
from ctxchat.backends.dialects.answer import AnswerReader, Chunk
from ctxchat.backends.dialects.values import (
    Entry,
    as_list,
    as_object,
    as_text,
    call_in,
    count_in,
    fragment_in,
    items_in,
    message_of,
    objects_in,
    role_of,
    system_entries,
    text_of,
)
from ctxchat.core.records import Usage
from ctxchat.core.request import Json, Request


def read_entries(sent: Json, as_ollama: bool) -> list[Entry]:
    entries = system_entries(sent.get("system"), as_ollama)
    for index, item in enumerate(items_in(sent, "messages")):
        role, content = role_of(item, f"messages[{index}]", as_ollama), item.get("content")
        calls, results, thinking = [], [], ""
        for number, block in enumerate(map(as_object, as_list(content))):
            if block.get("type") == "tool_use":
                calls.append(call_in(block))
            elif block.get("type") == "thinking":
                thinking = text_of(block)
            elif block.get("type") == "tool_result" and isinstance(content, list):
                result = message_of("tool", block.get("content"), as_ollama)
                result = replace(result, tool_call_id=as_text(block.get("tool_use_id")))
                results.append(Entry(result, index, block=number))
        entries += results
        message = message_of(role, content, as_ollama)
        if thinking or message.content or message.images or calls or not results:
            message = replace(message, tool_calls=tuple(calls), thinking=thinking)
            entries.append(Entry(message, index))
    return entries


def read_fields(sent: Json) -> Request:
    return completions.read_fields({"stop": sent.get("stop_sequences")} | sent)


class Reader(AnswerReader):
    """Reads a message, whole or as events."""

    def __init__(self) -> None:
        super().__init__()
        self._figures: Json = {}

    def _read(self, item: Json) -> Chunk:
        kind, index = item.get("type"), count_in(item, "index")
        delta, blocks = as_object(item.get("delta")), objects_in(item, "content")
        if kind == "message_start":
            self._figures |= as_object(as_object(item.get("message")).get("usage"))
        elif kind == "content_block_start":
            block = as_object(item.get("content_block"))
            if block.get("type") == "tool_use":
                self._calls[index] = replace(call_in(block), arguments="")
        elif kind == "content_block_delta" and index in self._calls:
            arguments = self._calls[index].arguments + fragment_in(delta, "partial_json")
            self._calls[index] = replace(self._calls[index], arguments=arguments)
        elif kind in ("message", "message_delta"):
            self._calls.update(
                (n, call_in(block))
                for n, block in enumerate(blocks)
                if block.get("type") == "tool_use"
            )
            self._note_usage(as_object(item.get("usage")))
            self.ending = completions.ending_for((delta or item).get("stop_reason"))
        return Chunk(
            "".join(fragment_in(part, "text") for part in (delta, *blocks)),
            "".join(fragment_in(part, "thinking") for part in (delta, *blocks)),
        )

    def _note_usage(self, usage: Json) -> None:
        """Count only at the end, since Ollama opens a stream with an estimate."""
        self._figures |= usage
        fresh, cached, written = (
            count_in(self._figures, f"{name}input_tokens")
            for name in ("", "cache_read_", "cache_creation_")
        )
        self._usage = Usage(
            prompt_tokens=(fresh or 0) + (cached or 0) + (written or 0),
            cached_tokens=cached,
            reply_tokens=count_in(self._figures, "output_tokens"),
        )
