"""OpenAI's `/v1/responses`, where reasoning, each call and each result are items of their own."""

from dataclasses import replace

from ctxchat.backends.dialects import completions
from ctxchat.backends.dialects.answer import AnswerReader, Chunk
from ctxchat.backends.dialects.values import (
    Entry,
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
from ctxchat.core.records import PromptMessage, Usage
from ctxchat.core.request import Json, Request

_CALLS = ("function_call", "custom_tool_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")
_THINKING_EVENTS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")


def read_entries(sent: Json, as_ollama: bool) -> list[Entry]:
    entries = system_entries(sent.get("instructions"), as_ollama)
    if isinstance(sent.get("input"), str):
        return [*entries, Entry(message_of("user", sent["input"], as_ollama), 0)]
    waiting: tuple[int, ...] = ()
    thinking = ""
    for index, item in enumerate(items_in(sent, "input")):
        kind = as_text(item.get("type")) or "message"
        if kind == "message":
            role = role_of(item, f"input[{index}]", as_ollama)
            entry = Entry(message_of(role, item.get("content"), as_ollama), index, waiting)
        elif kind in _CALLS:
            if entries and entries[-1].message.role == "assistant":
                reply, waiting = entries.pop(), (*waiting, index)
            else:
                reply = Entry(PromptMessage("assistant", ""), index)
            message = replace(reply.message, tool_calls=(*reply.message.tool_calls, call_in(item)))
            entry = Entry(message, reply.index, (*reply.others, *waiting))
        elif kind in _RESULTS:
            result = message_of("tool", item.get("output"), as_ollama)
            entry = Entry(
                replace(result, tool_call_id=as_text(item.get("call_id"))), index, waiting
            )
        elif kind == "compaction":
            # It stands for all the history before it. Being part of no entry, it is never trimmed.
            continue
        else:
            # Reasoning, or a kind that we do not know, goes with the message after it.
            waiting = (*waiting, index)
            if kind == "reasoning":
                # Ollama keeps plain thinking in this field, and reads no other.
                thinking = as_text(item.get("encrypted_content"))
                thinking = thinking if as_ollama else text_of(item) or thinking
            continue
        if thinking and entry.message.role == "assistant":
            entry = replace(entry, message=replace(entry.message, thinking=thinking))
        entries.append(entry)
        waiting, thinking = (), ""
    return entries


def read_fields(sent: Json) -> Request:
    return completions.read_fields({"max_tokens": sent.get("max_output_tokens")} | sent)


class Reader(AnswerReader):
    """Reads a response, whole or as events."""

    _streamed_text = _streamed_thinking = False

    def _read(self, item: Json) -> Chunk:
        kind = item.get("type")
        if kind == "response.output_text.delta":
            self._streamed_text = True
            return Chunk(fragment_in(item, "delta"))
        if kind in _THINKING_EVENTS:
            self._streamed_thinking = True
            return Chunk(thinking=fragment_in(item, "delta"))
        if kind == "response.output_item.done":
            self._note_call(as_object(item.get("item")))
        response = as_object(item.get("response")) or item
        if "usage" in response and response.get("status") in ("completed", "incomplete"):
            return self._read_whole(response)
        return Chunk()

    def _read_whole(self, response: Json) -> Chunk:
        """A finished response. At the end of a stream, it repeats what was streamed."""
        text = thinking = ""
        for output in objects_in(response, "output"):
            self._note_call(output)
            if output.get("type") == "message" and not self._streamed_text:
                text += "".join(map(text_of, objects_in(output, "content")))
            elif output.get("type") == "reasoning" and not self._streamed_thinking:
                thinking += text_of(output)
        self.ending = "length" if response["status"] == "incomplete" else "complete"
        usage = as_object(response["usage"])
        self._usage = Usage(
            prompt_tokens=count_in(usage, "input_tokens"),
            # Ollama writes 0 here, whatever it had cached.
            cached_tokens=count_in(usage.get("input_tokens_details"), "cached_tokens") or None,
            reply_tokens=count_in(usage, "output_tokens"),
        )
        return Chunk(text, thinking)

    def _note_call(self, output: Json) -> None:
        if output.get("type") in _CALLS:
            call = call_in(output)
            self._calls[call.id or call] = call
