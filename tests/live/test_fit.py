"""Fitting other programs' messages, against a real server's counts and trimming."""

import json
import sys
from pathlib import Path

import ollama
import openai
import pytest

import ctxchat
from ctxchat.fitting.loop import LOOP
from harness.chats import run, small_talk

AGENT = Path(__file__).parents[2] / "examples" / "forgetful_agent.py"
NAME = "Ingrid Halvorsen"


@pytest.fixture(autouse=True)
def closed_afterwards():
    yield
    LOOP.close()


def watched(url, model, *flags):
    """The report of each of the agent's calls."""
    command = ["--", sys.executable, AGENT, model]
    done = run("watch", "--host", url, "--port", 0, "--json", *flags, *command)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith('{"id"')]


def test_watch_names_the_forgotten_message_and_compact_keeps_the_name(ollama_url, smol):
    last = watched(ollama_url, smol)[-1]
    assert last["request"]["messages"][1]["content"] == f"My name is {NAME}."
    assert 1 in last["dropped"] and last["tokens"]["read"] < last["tokens"]["sent"]
    assert NAME in next(found["text"] for found in last["findings"] if found["code"] == "dropped")

    reports = watched(ollama_url, smol, "--strategy", "compact")
    assert NAME in json.dumps(reports[-1]["forwarded"]["messages"])
    assert len(reports[-1]["forwarded"]["messages"]) < len(reports[-1]["request"]["messages"])
    codes = {found["code"] for report in reports for found in report["findings"]}
    assert not codes & {"dropped", "cut", "reload"}


def test_the_count_is_the_servers_with_either_package(ollama_url, real_server):
    def weather(city: str) -> str:
        """The weather in a city."""

    model, roles = real_server.smol_tools(), ("user", "assistant")
    history = [{"role": roles[n % 2], "content": text} for n, text in enumerate(small_talk(20))]
    how = {"host": ollama_url, "strategy": "recall", "budget": 300}
    asked = {"role": "user", "content": "Is it raining where T-1002 was bought?"}
    result = {"role": "tool", "tool_call_id": "c1", "content": "Rain"}

    call = {"function": {"name": "weather", "arguments": {"city": "Oslo"}}}
    messages = [*history, asked, ollama.Message(role="assistant", tool_calls=[call]), result]
    fitted = ctxchat.fit(messages, model, tools=[weather], num_ctx=512, max_reply=1, **how)
    with ollama.Client(ollama_url) as client:
        answer = client.chat(model, fitted.messages, tools=[weather], options=fitted.options)
    assert fitted.exact and fitted.tokens == answer.prompt_eval_count <= 300
    assert "recalled" in fitted.statuses

    call = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    parts = {"role": "user", "content": [{"type": "text", "text": t} for t in ("Rain?", "Say.")]}
    messages = [{"role": "developer", "content": "Be brief."}, *history, parts]
    messages += [{"role": "assistant", "content": None, "tool_calls": [call]}, result]
    fitted = ctxchat.fit(messages, model, num_ctx="server", **how)
    with openai.OpenAI(base_url=f"{ollama_url}/v1", api_key="none") as client:
        answer = client.chat.completions.create(model=model, messages=fitted.messages, max_tokens=1)
    assert fitted.exact and fitted.tokens == answer.usage.prompt_tokens <= 300


def test_a_request_that_ends_with_the_assistant_is_counted_exactly(ollama_url, smol):
    for ending in ("The longest is", "It is:\n", "The "):
        messages = [{"role": "user", "content": "Name a river."}]
        messages.append({"role": "assistant", "content": ending})
        fitted = ctxchat.fit(messages, smol, host=ollama_url, num_ctx=512, max_reply=1)
        with ollama.Client(ollama_url) as client:
            answer = client.chat(smol, fitted.messages, options=fitted.options)
        assert (fitted.exact, fitted.tokens) == (True, answer.prompt_eval_count), ending
