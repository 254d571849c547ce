"""Reading other programs' requests, and writing them back trimmed."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxchat.backends.routes import ROUTES, UnreadableRequest, read_request, route_for
from ctxchat.backends.routes.writing import Edits, body_of, edited
from ctxchat.core.records import PromptMessage, ToolCall

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
FUNCTION = {"name": "weather", "description": "The weather", "parameters": SCHEMA}
TOOLS = [{"type": "function", "function": FUNCTION}]
ARGUMENTS = '{"city": "Oslo"}'
PICTURE = "data:image/png;base64,AAAA"


def text(words, kind="text"):
    return {"type": kind, "text": words}


SPELLINGS = {
    "/api/chat": {
        "options": {"num_predict": 50},
        "tools": TOOLS,
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Where?", "images": ["AAAA"]},
            {
                "role": "assistant",
                "tool_calls": [
                    {"id": "c1", "function": {"name": "weather", "arguments": {"city": "Oslo"}}}
                ],
            },
            {"role": "tool", "content": "Rain", "tool_name": "weather", "tool_call_id": "c1"},
            {"role": "user", "content": "Thanks"},
        ],
    },
    "/v1/chat/completions": {
        "max_tokens": 50,
        "tools": TOOLS,
        "messages": [
            {"role": "developer", "content": [text("Be brief.")]},
            {
                "role": "user",
                "content": [text("Where?"), {"type": "image_url", "image_url": {"url": PICTURE}}],
            },
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [
                    {"id": "c1", "function": {"name": "weather", "arguments": ARGUMENTS}}
                ],
            },
            {"role": "tool", "content": "Rain", "tool_call_id": "c1"},
            {"role": "user", "content": "Thanks"},
        ],
    },
    "/v1/responses": {
        "max_output_tokens": 50,
        "instructions": "Be brief.",
        "tools": [{"type": "function", **FUNCTION}],
        "input": [
            {
                "role": "user",
                "content": [
                    text("Where?", "input_text"),
                    {"type": "input_image", "image_url": PICTURE},
                ],
            },
            {"type": "reasoning", "encrypted_content": "Hm"},
            {"type": "function_call", "call_id": "c1", "name": "weather", "arguments": ARGUMENTS},
            {"type": "function_call_output", "call_id": "c1", "output": "Rain"},
            {"type": "message", "role": "user", "content": "Thanks"},
        ],
    },
    "/v1/messages": {
        "max_tokens": 50,
        "system": [text("Be brief.") | {"cache_control": {"type": "ephemeral"}}],
        "tools": [{"name": "weather", "description": "The weather", "input_schema": SCHEMA}],
        "messages": [
            {
                "role": "user",
                "content": [text("Where?"), {"type": "image", "source": {"data": "AAAA"}}],
            },
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "Hm"},
                    {"type": "tool_use", "id": "c1", "name": "weather", "input": {"city": "Oslo"}},
                ],
            },
            {
                "role": "user",
                "content": [
                    {"type": "tool_result", "tool_use_id": "c1", "content": [text("Rain")]},
                    text("Thanks"),
                ],
            },
        ],
    },
}


@pytest.mark.parametrize(
    ("route", "indexes", "items_of_call"),
    [
        ("/api/chat", (0, 1, 2, 3, 4), (2,)),
        ("/v1/chat/completions", (0, 1, 2, 3, 4), (2,)),
        ("/v1/responses", (None, 0, 2, 3, 4), (1, 2)),
        ("/v1/messages", (None, 0, 1, 2, 2), (1,)),
    ],
)
def test_every_spelling_reads_as_the_same_request(route, indexes, items_of_call):
    read = read_request(route, json.dumps(SPELLINGS[route]).encode())
    assert read.request.messages == (
        PromptMessage("system", "Be brief."),
        PromptMessage("user", "Where?", ("AAAA",)),
        PromptMessage("assistant", "", tool_calls=(ToolCall("weather", ARGUMENTS, "c1"),)),
        PromptMessage("tool", "Rain", tool_name="weather", tool_call_id="c1"),
        PromptMessage("user", "Thanks"),
    )
    assert [json.loads(tool.definition) for tool in read.request.tools] == TOOLS
    assert (read.request.max_reply, read.request.window) == (50, 0)
    assert (read.indexes, read.items_of([2])) == (indexes, items_of_call)
    assert route_for(SPELLINGS[route]) == route


def test_a_prompt_is_a_lone_message_unless_it_is_raw():
    sent = {"prompt": "Hi", "system": "Be brief.", "options": {"num_ctx": 512, "num_predict": -1}}
    read = read_request(route_for(sent), sent)
    assert [m.content for m in read.request.messages] == ["Be brief.", "Hi"]
    assert (read.indexes, read.request.window, read.request.max_reply) == ((None, 0), 512, None)
    raw = read_request("/api/generate", sent | {"raw": True}).request
    assert (raw.messages, raw.raw_prompt) == ((), "Hi")


def test_ollama_takes_each_part_as_a_message_and_knows_no_developer():
    route = "/v1/chat/completions"
    read = read_request(route, SPELLINGS[route], as_ollama=True)
    assert read.indexes[:3] == (0, 1, 1) and read.request.messages[0].role == "developer"


def test_our_calls_take_the_clients_flags():
    ours = read_request("/api/chat", {"model": "m"}).request.as_json()
    assert "shift" not in ours and "num_ctx" not in ours["options"]
    assert read_request("/api/chat", {"shift": False}).request.as_json()["shift"] is False


def test_half_a_surrogate_pair_is_read_as_a_server_reads_it():
    body = rb'{"messages": [{"role": "user", "content": "a\ud83d"}]}'
    assert read_request("/api/chat", body).request.messages[0].content == "a\ufffd"


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (b"{", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[]", "not a JSON object"),
        (b'{"messages": "Hi"}', "must be a list"),
        (b'{"messages": ["Hi"]}', r"messages\[0\] must be an object"),
        (b'{"messages": [{"content": "Hi"}]}', r'messages\[0\] has no "role"'),
    ],
    ids=range(6),
)
def test_what_is_no_request_is_named(body, said):
    with pytest.raises(UnreadableRequest, match=said):
        read_request("/api/chat", body)


def _places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


@settings(max_examples=150)
@given(st.sampled_from(list(ROUTES)), st.sampled_from(list(SPELLINGS)), st.data())
def test_any_value_in_any_place_is_read_or_refused(route, spelling, data):
    sent = json.loads(json.dumps(SPELLINGS[spelling]))
    owner, key = data.draw(st.sampled_from(list(_places(sent))))
    owner[key] = data.draw(st.sampled_from([None, 7, True, "x", [], [[]], {}, {"type": []}]))
    try:
        read = read_request(route, sent)
    except UnreadableRequest:
        return
    assert all(isinstance(message.content, str) for message in read.request.messages)
    assert route_for(sent) in ROUTES


@pytest.mark.parametrize("route", SPELLINGS)
def test_edits_are_written_in_the_clients_spelling_and_leave_all_else(route):
    sent = SPELLINGS[route] | {"vendor": {"x": 1}}
    before, client = json.dumps(sent), read_request(route, sent)
    edits = Edits(left_out={1}, replaced={3: "(gone)"}, prefixes={4: "Earlier. "}, summary="Sum.")
    written, origins = edited(client, edits)
    system, _, call, result, _ = client.request.messages
    assert read_request(route, body_of(written)).request.messages == (
        replace(system, content="Be brief.\n\nSum."),
        call,
        replace(result, content="(gone)"),
        PromptMessage("user", "Earlier. Thanks"),
    )
    field, calls_at = ROUTES[route].list_field, client.items_of([2])
    assert all(written[field][origins.index(at)] is sent[field][at] for at in calls_at)
    assert list(written) == list(sent) and written["vendor"] == {"x": 1}
    assert json.dumps(sent) == before


@pytest.mark.parametrize("route", SPELLINGS)
def test_a_call_goes_with_its_reasoning_and_its_result(route):
    written, _ = edited(read_request(route, SPELLINGS[route]), Edits(left_out={1, 2, 3}))
    texts = [message.content for message in read_request(route, written).request.messages]
    assert texts == ["Be brief.", "Thanks"]
    assert not any(word in json.dumps(written) for word in ("Hm", "c1"))


def test_a_summary_neither_displaces_the_models_system_prompt_nor_hides_in_a_developers():
    route = "/v1/chat/completions"
    edits = Edits(summary="Sum.", default_system="You are Mario.", reads_developer=False)
    written, origins = edited(read_request(route, SPELLINGS[route]), edits)
    assert written["messages"][0] == {"role": "system", "content": "You are Mario.\n\nSum."}
    assert (written["messages"][1:], origins[0]) == (SPELLINGS[route]["messages"], None)
