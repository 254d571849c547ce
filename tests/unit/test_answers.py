"""Reading a server's answer on each route."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxchat.backends.routes.answers import read_answer
from ctxchat.backends.routes.reading import CHAT, COMPLETIONS, GENERATE, MESSAGES, RESPONSES, ROUTES
from ctxchat.core.records import ToolCall

ARGUMENTS = '{"city": "Oslo"}'
CALL = {"id": "c1", "function": {"name": "weather", "arguments": ARGUMENTS}}
ITEM = {"type": "function_call", "call_id": "c1", "name": "weather", "arguments": ARGUMENTS}
BLOCK = {"type": "tool_use", "id": "c1", "name": "weather"}
OPENAI_USAGE = {"usage": {"prompt_tokens": 20, "completion_tokens": 5}}
USAGE = {"usage": {"input_tokens": 20, "output_tokens": 5}}
RESPONSE = USAGE | {
    "status": "completed",
    "output": [
        {"type": "reasoning", "summary": [{"text": "Hm"}]},
        {"type": "message", "content": [{"text": "a\u2028b"}]},
        ITEM,
    ],
}


def lines(*items):
    return "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in items).encode()


def events(*items):
    return b"".join(b"event: e\r\ndata: %s\r\n" % lines(item) for item in items) + b"data: [DONE]\n"


def delta(**fields):
    return {"choices": [{"index": 0, "delta": fields}]}


def block_delta(index, **fields):
    return {"type": "content_block_delta", "index": index, "delta": fields}


WHOLE = {"content": "a\u2028b", "reasoning": "Hm", "tool_calls": [CALL]}
ANSWERS = {
    "chat": (
        CHAT,
        lines(
            {"message": {"thinking": "Hm", "content": "a\u2028"}},
            {"message": {"content": "b", "tool_calls": [CALL]}},
            {"done": True, "prompt_eval_count": 20, "eval_count": 5},
        ),
    ),
    "completion": (
        COMPLETIONS,
        json.dumps(
            {"choices": [{"message": WHOLE, "finish_reason": "tool_calls"}], **OPENAI_USAGE},
            indent=1,
        ).encode(),
    ),
    "completion stream": (
        COMPLETIONS,
        events(
            delta(reasoning_content="Hm", content="a\u2028b"),
            {"choices": [{"index": 1, "delta": {"content": "another choice"}}]},
            delta(tool_calls=[{"index": 0, "id": "c1", "function": {"name": "weather"}}]),
            delta(tool_calls=[{"index": 0, "function": {"arguments": ARGUMENTS}}]),
            {"choices": [{"delta": {}, "finish_reason": "stop"}]},
            {"choices": [], **OPENAI_USAGE},
        ),
    ),
    "response": (RESPONSES, lines(RESPONSE)),
    "response stream": (
        RESPONSES,
        events(
            {"type": "response.created", "response": {"status": "in_progress", "usage": None}},
            {"type": "response.output_text.delta", "delta": "a\u2028b"},
            {"type": "response.output_item.done", "item": ITEM},
            {"type": "response.completed", "response": RESPONSE},
        ),
    ),
    "message": (
        MESSAGES,
        lines(
            {
                "type": "message",
                "content": [
                    {"thinking": "Hm"},
                    {"text": "a\u2028b"},
                    BLOCK | {"input": {"city": "Oslo"}},
                ],
                "usage": {"input_tokens": 8, "cache_read_input_tokens": 12, "output_tokens": 5},
            }
        ),
    ),
    "message stream": (
        MESSAGES,
        events(
            {"type": "message_start", "message": {"usage": {"input_tokens": 999}}},
            block_delta(0, thinking="Hm"),
            block_delta(1, text="a\u2028b"),
            {"type": "content_block_start", "index": 2, "content_block": BLOCK | {"input": {}}},
            block_delta(2, partial_json=ARGUMENTS[:4]),
            block_delta(2, partial_json=ARGUMENTS[4:]),
            {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, **USAGE},
        ),
    ),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_each_spelling_gives_the_same_answer(name):
    answer = read_answer(*ANSWERS[name])
    assert (answer.text, answer.thinking, answer.ending) == ("a\u2028b", "Hm", "complete")
    assert answer.tool_calls == (ToolCall("weather", ARGUMENTS, "c1"),)
    assert (answer.usage.prompt_tokens, answer.usage.reply_tokens, answer.error) == (20, 5, "")


def test_a_stream_that_breaks_off_keeps_its_text_and_has_no_count():
    route, body = ANSWERS["message stream"]
    answer = read_answer(route, body[: body.index(b"content_block_start")])
    assert (answer.text, answer.ending, answer.usage.prompt_tokens) == ("a\u2028b", None, None)


def test_errors_are_read_in_a_stream_and_in_place_of_one():
    answer = read_answer(GENERATE, lines({"response": "So"}, {"error": "out of memory"}))
    assert (answer.text, answer.error, answer.too_large) == ("So", "out of memory", False)
    refusal = lines({"error": {"message": "request exceeds the available context size"}})
    assert read_answer(COMPLETIONS, refusal, 400).too_large
    assert read_answer(CHAT, b"Bad Gateway", 502).error == "Bad Gateway"


KEYS = "type message delta choices usage response output content item status error index done"
WORDS = "message message_delta content_block_delta completed function_call tool_use \ud800"
VALUES = st.recursive(
    st.sampled_from([None, True, -1, 2.5, 10**30, *WORDS.split()]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner)
    ),
    max_leaves=12,
)


@given(VALUES)
def test_any_answer_can_be_read_and_stored(value):
    for route in ROUTES:
        answer = read_answer(route, json.dumps(value).encode())
        assert isinstance((answer.text + answer.thinking + answer.error).encode(), bytes)
