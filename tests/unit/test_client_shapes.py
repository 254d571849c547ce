"""What `watch --strategy compact` keeps of requests that are laid out as real clients' are.

The structures are those of LangGraph 1.3, pydantic-ai 2.85, anthropic 2.25, smolagents 1.26 and
aider 0.86, as seen through the proxy. The texts are our own.
"""

import json

import pytest

from ctxchat.context.forms.digest import result_digest
from ctxchat.core.paths import Paths
from ctxchat.core.records import PromptMessage
from ctxchat.fitting.outputs import OUTPUT, conversation_of
from ctxchat.fitting.trimmer import Trimmer
from harness.chats import small_talk
from tests.scripted import MODEL
from tests.unit import test_agent_loops
from tests.unit.test_agent_loops import reply
from tests.unit.test_fit import SYSTEM, user

model_with_tools = test_agent_loops.model_with_tools
BUDGET = 1800
TASK = "Check each parcel of Ingrid Halvorsen, then refund the broken one to her voucher."
VOUCHER = "VCH-88213"
CUSTOMER = {"name": "Ingrid Halvorsen", "voucher_id": VOUCHER, "note": "Call before noon. " * 4}
SCHEMA = {"type": "object", "properties": {"key": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "look_up", "parameters": SCHEMA}}]


def parcel(key, days=8):
    scans = (f"day {n}: scanned at the depot and passed on" for n in range(days))
    return "\n".join([f"Parcel {key}", *scans, "state: intact"])


STEPS = [("Ingrid", json.dumps(CUSTOMER)), *((f"P10{n}", parcel(f"P10{n}")) for n in range(9))]


def langgraph(steps=STEPS):
    """Neither calls nor results have an id, and a result does not name its tool."""
    messages = [SYSTEM, user(TASK)]
    for key, result in steps:
        call = {"function": {"name": "look_up", "arguments": {"key": key}}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "content": result})
    return "/api/chat", {"stream": True, "options": {}, "tools": TOOLS, "messages": messages}


def pydantic_ai():
    messages = [SYSTEM, user(TASK)]
    for key, result in STEPS:
        function = {"name": "look_up", "arguments": json.dumps({"key": key})}
        call = {"id": f"c{key}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{key}", "content": result})
    body = {"stream": False, "tool_choice": "required", "tools": TOOLS, "messages": messages}
    return "/v1/chat/completions", body


def anthropic():
    messages = [user(TASK)]
    for key, result in STEPS:
        call = {"type": "tool_use", "id": f"c{key}", "name": "look_up", "input": {"key": key}}
        messages.append(reply([{"type": "text", "text": "Looking."}, call]))
        messages.append(
            user([{"type": "tool_result", "tool_use_id": f"c{key}", "content": result}])
        )
    tools = [{"name": "look_up", "input_schema": SCHEMA}]
    body = {"max_tokens": 6, "system": "Be brief.", "stream": True, "tools": tools}
    return "/v1/messages", body | {"messages": messages}


def through_litellm(messages):
    messages = [message | {"images": []} for message in messages]
    return "/api/chat", {"options": {"num_predict": 6, "num_ctx": 4096}, "messages": messages}


def code_step(key, result):
    code = f"print(look_up({key!r}))"
    call = {"type": "function", "function": {"name": "run_python", "arguments": code}}
    return [
        reply(f"Thought: go on.\n<code>\n{code}\n</code>\nCalling tools:\n{[call]}"),
        user(f"Observation:\nPrinted:\n{result}\nValue of the last line:\nNone"),
    ]


def smolagents(earlier_output=None, fails=False):
    """Calls and results are text. A second task is joined to the first one's last output."""
    messages = [SYSTEM, user(f"New task:\n{TASK}")]
    if earlier_output:
        call, output = code_step("hours", earlier_output)
        joined = user(f"{output['content']}\nNew task:\n{TASK}")
        messages = [SYSTEM, user("New task:\nSay when the shop opens."), call, joined]
    messages += [message for step in STEPS for message in code_step(*step)]
    if fails:
        messages += [reply("Thought: go on."), user("Error:\nThere is no code.\nTry again.")]
    return through_litellm(messages)


CLIENTS = {
    "LangGraph": langgraph(),
    "pydantic-ai": pydantic_ai(),
    "anthropic": anthropic(),
    "smolagents": smolagents(),
    "smolagents after an error": smolagents(fails=True),
    "smolagents on a second task": smolagents("At nine."),
    "smolagents on a second task after long output": smolagents(parcel("P1", days=200)),
}


@pytest.fixture
async def forwarded(config):
    trimmer = await Trimmer.open(Paths.find(), config, {"strategy": "compact", "budget": BUDGET})

    async def trim(route, body):
        trimmed = await trimmer.trim(route, json.dumps({"model": MODEL} | body).encode())
        assert not trimmed.notices and 0.6 * BUDGET <= trimmed.tokens <= BUDGET
        sent = json.loads(trimmed.body)
        assert all(sent[field] == body[field] for field in body.keys() - {"messages"})
        return sent["messages"]

    yield trim
    await trimmer.close()


@pytest.mark.parametrize("client", CLIENTS)
async def test_an_agent_keeps_its_task_its_latest_step_and_an_early_id(forwarded, client):
    route, body = CLIENTS[client]
    sent = await forwarded(route, body)
    assert TASK in json.dumps(sent) and VOUCHER in json.dumps(sent)
    assert sent[-2:] == body["messages"][-2:]


@pytest.mark.parametrize("reminder_as", ["user", "system"])
async def test_aider_keeps_its_request_and_the_files_that_it_needs(forwarded, reminder_as):
    code = "".join(f"def count_{n}(shelves):\n    return shelves[{n}]\n\n" for n in range(12))
    rules = user("For reference only.\n\nrules.md\n```\n# Rules\nKeep names short.\n```\n")
    file = user(f"You may edit these.\n\nstock.py\n```\n{code}```\n")
    request = "Skip empty shelves, as rules.md has it."
    reminder = "Answer with whole files:\n\nsome/file.txt\n```\nits text\n```\n"
    last = [user(f"{request}\n\n{reminder}")]
    if reminder_as == "system":
        last = [user(request), {"role": "system", "content": reminder}]
    example = [user("Say goodbye."), reply("bye.py\n```\nprint('Bye')\n```\n")]
    example += [user("That was an example."), reply("Ok.")]
    talk = [(user, reply)[n % 2](text) for n, text in enumerate(small_talk(30))]
    messages = [SYSTEM, *example, rules, reply("Ok."), *talk, file, reply("Ok."), *last]
    route, body = through_litellm(messages)
    sent = [message["content"] for message in await forwarded(route, body)]
    assert rules["content"] in sent and file["content"] in sent
    assert sent[-len(last)].endswith(last[0]["content"]) and sent[-1].endswith(reminder)


async def test_a_tool_s_name_does_not_make_its_last_result_crowd_out_earlier_ones(forwarded):
    steps = [(key, parcel(key, days=days)) for key, days in [("P1", 30), ("P2", 30), ("P3", 30)]]
    steps[0] = "P1", steps[0][1].replace("day 9: scanned", "day 9: crushed by a forklift")
    sent = await forwarded(*langgraph(steps))
    assert "forklift" in sent[3]["content"] and "left out" in sent[5]["content"]


def test_an_error_is_output_only_in_a_loop():
    def last_role(*texts):
        roles = ("user", "assistant")
        messages = [PromptMessage(roles[n % 2], text) for n, text in enumerate(texts)]
        return conversation_of(messages)[len(messages) - 1].role

    assert last_role(TASK, "look", "Observation:\nDry.", "look", "Error:\nNo code.") == OUTPUT
    assert last_role("How do I build it?", "Run make.", "Error:\nNo rule.") == "user"


@pytest.mark.parametrize("characters", [-5, 0, 5, 25, 60, 120])
def test_a_shortened_output_names_the_ids_of_a_printed_record_if_they_fit(characters):
    short = result_digest(f"Observation:\nPrinted:\n{CUSTOMER}\nNone", characters)
    assert (VOUCHER in short) == (characters >= 25) and len(short) <= max(characters, 0) + 45
