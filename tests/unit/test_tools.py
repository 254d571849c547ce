"""Tools from the setting to the wire, and calls from the stream to the store."""

import json
from dataclasses import replace

import pytest

from ctxchat.backends.dialects.completions import PLAIN, Reader
from ctxchat.backends.dialects.ollama import WIRE
from ctxchat.backends.kinds import parse_request
from ctxchat.config.checks import checked
from ctxchat.context.tool_forms import NOT_RUN
from ctxchat.core.errors import SettingError
from ctxchat.core.records import Draft, Message, PassageId, PromptMessage, ToolCall
from ctxchat.core.request import Request
from ctxchat.core.tools import tool_of, tools_in
from harness.chats import opened, session_with
from tests.scripted import MODEL, Model

FUNCTION = {"name": "weather", "parameters": {"type": "object", "properties": {}}}
TOOL = {"type": "function", "function": FUNCTION}
CALL = ToolCall("weather", '{"city": "Tromsø"}', "call_1")


@pytest.fixture
def tools_file(tmp_path):
    (file := tmp_path / "tools.json").write_text(json.dumps([TOOL]))
    return file


async def add_round(session, result="-4 C", call=CALL):
    """A call, and its result unless that is None."""
    append = session.conversation.append
    reply = await append(Message(0, session.chat.head_id, "assistant", "", tool_calls=(call,)))
    if result is not None:
        await append(
            Message(0, reply.id, "tool", result, tool_name=call.name, tool_call_id=call.id)
        )


async def with_a_result(workspace, **settings):
    session = await session_with(workspace, ["Is it cold?"], **settings)
    await add_round(session)
    return session


@pytest.mark.parametrize(
    "given",
    [
        [TOOL],
        TOOL,
        {"model": "m", "tools": [TOOL]},
        [FUNCTION],
        [{"name": "weather", "inputSchema": FUNCTION["parameters"]}],
    ],
)
def test_tools_are_read_in_the_usual_shapes(given):
    assert tools_in(checked({"tools": json.dumps(given)})["tools"]) == (tool_of(TOOL),)


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        ("[", "is not valid JSON"),
        ("[3]", "gives tool 1 no name"),
        ('{"tools": 3}', "holds no list"),
        ('[{"name": "a", "parameters": [1]}]', "not a JSON schema"),
        ('[{"name": "\\ud800"}]', "JSON cannot hold"),
        ("missing.json", "a JSON file of tools"),
    ],
)
def test_bad_tools_are_named(tmp_path, given, fault):
    with pytest.raises(SettingError, match=fault):
        checked({"tools": given}, tmp_path)


@pytest.mark.parametrize("wire", [WIRE, PLAIN])
def test_a_request_with_tools_is_decoded_without_loss(wire):
    messages = (
        PromptMessage("user", "Is it cold?"),
        PromptMessage("assistant", "", tool_calls=(CALL,)),
        PromptMessage("tool", "-4 C", tool_name="weather", tool_call_id=CALL.id),
    )
    request = Request(wire, "m", messages, tools=(tool_of(TOOL),))
    assert parse_request(request.body) == request


@pytest.mark.parametrize("written", ['{"city": "Tro', "[1]", '{"a": NaN}', '{"a": "\\ud800"}'])
def test_arguments_that_are_no_object_are_sent_inside_one(written):
    message = PromptMessage("assistant", "", tool_calls=(ToolCall("weather", written),))
    ollama, openai = (
        json.loads(Request(wire, "m", (message,)).body)["messages"][0]["tool_calls"][0]["function"]
        for wire in (WIRE, PLAIN)
    )
    assert ollama["arguments"] == json.loads(openai["arguments"]) == {"unparsed_arguments": written}


def test_streamed_calls_are_joined_by_index_and_told_apart_without_one():
    streamed = Reader()
    for piece in [
        {"index": 0, "id": "x", "function": {"name": "a", "arguments": "{"}},
        {"index": 1, "id": "y", "function": {"name": "b", "arguments": None}},
        {"index": 0, "function": {"arguments": "}"}},
        {"function": {"name": "c", "arguments": {"n": 1}}},
        {"function": {"name": "c", "arguments": "{}"}},
        "nonsense",
    ]:
        streamed.feed({"choices": [{"delta": {"tool_calls": [piece]}}]})
    assert streamed.finish().tool_calls == (
        ToolCall("a", "{}", "x"),
        ToolCall("b", "", "y"),
        ToolCall("c", '{"n": 1}'),
        ToolCall("c", "{}"),
    )


async def test_a_streamed_call_is_stored_and_the_next_request_answers_it(config, plain):
    config = replace(config, host=plain.url, settings=replace(config.settings, model=None))
    plain.say("", calls=[("weather", {"city": "Oslo"}), ("time", {})])
    async with opened(config) as workspace:
        session = await session_with(workspace, [], tools=json.dumps([TOOL]))
        await session.send(Draft("Is it cold?"))
        reply = (await workspace.store.messages.branch(session.chat.head_id))[-1]
        assert reply.tool_calls == (
            ToolCall("weather", '{"city": "Oslo"}', "call_0"),
            ToolCall("time", "{}", "call_1"),
        )
        await session.send(Draft("Never mind."))
    assert plain.last["tools"] == [TOOL]
    results = [(m["tool_call_id"], m["content"]) for m in plain.last["messages"][2:4]]
    assert results == [("call_0", NOT_RUN), ("call_1", NOT_RUN)]


def test_ask_prints_a_call_and_lists_each_tool(cli, scripted, tools_file):
    scripted.models[MODEL] = Model(capabilities=("completion", "tools"))
    scripted.default = replace(scripted.default, text="", calls=[("weather", {"city": "Oslo"})])
    done = cli("ask", "--model", MODEL, "--tools", tools_file, "Is it cold?")
    assert done.out == 'weather({"city": "Oslo"})\n' and "does not run tools" in done.err
    report = cli("ask", "--model", MODEL, "--tools", tools_file, "--json", "Is it cold?").json
    assert report["request"]["tools"] == scripted.last["tools"] == [TOOL]
    assert report["tool_calls"] == [{"id": "", "name": "weather", "arguments": {"city": "Oslo"}}]
    [tool] = report["tools"]
    assert (tool["name"], tool["status"]) == ("weather", "sent") and tool["tokens"] > 0


def test_a_model_without_tools_is_offered_none_and_that_is_said(cli, scripted, tools_file):
    done = cli("ask", "--model", MODEL, "--tools", tools_file, "Is it cold?")
    assert done.status == 0 and "cannot call tools" in done.err and "tools" not in scripted.last


async def test_a_model_without_tools_reads_calls_and_results_as_text(workspace, scripted):
    turn = await (await with_a_result(workspace)).send(Draft("So?"))
    assert [message["content"] for message in scripted.last["messages"]] == [
        "Is it cold?",
        '[called the tool weather({"city": "Tromsø"})]',
        "[output of the tool weather]\n-4 C\n[end of the tool's output]\n\nSo?",
    ]
    assert "plain text" in turn.plan.sentence
    assert turn.plan.exact and turn.plan.tokens == turn.answer.usage.prompt_tokens


async def test_regenerating_goes_on_from_the_results(workspace, scripted):
    session = await with_a_result(workspace)
    question, call, result = session.conversation.messages
    for _ in range(2):
        await session.regenerate()
        *kept, reply = session.conversation.messages
        assert (
            kept == [question, call, result] and "-4 C" in scripted.last["messages"][-1]["content"]
        )
    assert len(session.conversation.versions(reply)) == 2
    await session.regenerate(call.id)
    assert len(scripted.last["messages"]) == 1 and len(session.conversation.messages) == 2


@pytest.mark.parametrize("role", ["user", "tool"])
async def test_tool_output_corrects_nobody(workspace, role):
    session = await session_with(workspace, ["The port is 8000.", "Noted."], strategy="recall")
    conversation = session.conversation
    later = Message(0, conversation.chat.head_id, role, "Correction: the port is 9000.")
    later = await conversation.append(later)
    history = (await session.plan(Draft())).history
    found = await session.planner.core.matcher.stored.find("", None, history, None, wait=True)
    revisions = found.revisions.of(PassageId(history.ids[0], 0, 0), True)
    assert revisions == [PassageId(later.id, 0, 0)] * (role == "user")
