"""The commands on servers other than Ollama."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from ctxchat.backends.dialects import completions as wire
from ctxchat.backends.host import Host
from ctxchat.backends.replay import replay_text
from ctxchat.core.records import PromptMessage
from ctxchat.core.request import Request
from ctxchat.core.settings import Settings
from harness.chats import opened, session_with, small_talk
from tests.scripted import MODEL, Model
from tests.scripted_openai import SERVED

HI = (PromptMessage("user", "Hi"),)


@pytest.fixture(params=["vllm", "plain"])
def server(request):
    return request.getfixturevalue(request.param)


def test_each_flavour_has_its_own_names_and_no_option_replaces_a_field():
    options = ("repeat_penalty", 1.1), ("stream", False), ("num_thread", 1)
    request = Request(wire.VLLM, "m", HI, 99, 7, options, think="low", format="json")
    assert request.as_json() == {
        "model": "m",
        "messages": [{"role": "user", "content": "Hi"}],
        "reasoning_effort": "low",
        "chat_template_kwargs": {"enable_thinking": True, "reasoning_effort": "low"},
        "max_tokens": 7,
        "repetition_penalty": 1.1,
        "response_format": {"type": "json_object"},
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    plain = replace(request, wire=wire.PLAIN).as_json()
    assert "repeat_penalty" in plain and "chat_template_kwargs" not in plain


@pytest.mark.parametrize("name", [SERVED, "/models/Big", "small.gguf"])
def test_the_only_model_is_used_and_may_be_named_like_a_path(cli, server, name):
    server.models = {name: Model(), "text-embedding": Model()}
    for flags in ([], ["--model", name]):
        done = cli("ask", "Hi", "--host", f"{server.url}/v1", *flags)
        assert done.out == "Noted.\n", done.err
        assert server.last["model"] == name


@pytest.mark.parametrize("command", [["ask", "Hi"], ["setup", "--yes"], ["doctor"]])
@pytest.mark.parametrize("flags", [[], ["--model", "three"]])
def test_among_several_models_one_must_be_named(cli, server, command, flags):
    server.models = {"one": Model(), "two": Model()}
    done = cli(*command, "--host", server.url, *flags)
    assert done.status == 1 and "--model: one, two" in done.out + done.err
    assert "Ollama" not in done.out + done.err and not server.replies


def test_setup_and_doctor_name_the_server_and_say_nothing_of_memory(cli, vllm):
    assert f"{SERVED} is ready" in cli("setup", "--host", vllm.url).out
    done = cli("doctor", "--host", vllm.url)
    assert done.status == 0 and f"vLLM 0.15.0 at {vllm.url}" in done.out
    assert "the server has 8,192" in done.out and "ok     memory" not in done.out


def test_a_reply_names_its_limit_and_is_continued_without_the_servers_counts(cli, plain):
    ask = ("ask", "--host", plain.url, "--chat", "a")
    plain.say("One, two, three, four,", end="length", miscount=None)
    assert "reply limit of 5 tokens" in cli(*ask, "--max-reply", 5, "Count").err
    assert cli(*ask, "--rest").out == "Noted.\n"
    sent = [message["content"] for message in plain.last["messages"]]
    assert sent == ["Count", "One, two, three, four,", 'Continue from "One, two, three, four,".']


def test_a_window_that_is_not_told_is_asked_for(cli, plain):
    plain.tells_window = False
    done = cli("ask", "Hi", "--host", plain.url)
    assert done.status == 2 and "--num-ctx" in done.err and not plain.replies
    assert "The server does not say" in cli("doctor", "--host", plain.url).out
    assert cli("ask", "Hi", "--host", plain.url, "--num-ctx", 2048).out == "Noted.\n"


def test_vllm_behind_a_gateway_is_a_plain_server_with_a_window(cli, vllm, monkeypatch):
    monkeypatch.setattr(vllm.handler, "routes", ("/v1/models", "/v1/chat/completions"))
    assert cli("ask", "Hi", "--host", vllm.url).out == "Noted.\n"


def test_thinking_is_switched_only_where_the_template_has_it(cli, vllm):
    cli("ask", "Hi", "--host", vllm.url)
    assert "chat_template_kwargs" not in vllm.last
    vllm.models[SERVED].capabilities = ("completion", "thinking")
    cli("ask", "Hi", "--host", vllm.url)
    assert vllm.last["chat_template_kwargs"] == {"enable_thinking": False}


def test_a_chat_moves_between_back_ends_both_ways(cli, scripted, server):
    def model():
        return cli("list", "--json").json[0]["model"]

    cli("ask", "--chat", "a", "One")
    assert model() == MODEL
    assert cli("ask", "--chat", "a", "?", "--host", server.url, "--model", MODEL).status == 1
    there = cli("ask", "--chat", "a", "Two", "--host", server.url)
    assert f"moves to {SERVED}" in there.err and model() == SERVED
    back = cli("ask", "--chat", "a", "Three")
    assert f"moves to {MODEL}" in back.err and model() == MODEL
    assert [m["content"] for m in scripted.last["messages"]][::2] == ["One", "Two", "Three"]


def test_a_model_that_ollama_lost_is_not_replaced(cli, scripted):
    cli("ask", "--chat", "a", "One")
    scripted.models = {"gemma3:4b": Model()}
    assert f"ctxchat setup --model {MODEL}" in cli("ask", "--chat", "a", "Two").err


@pytest.mark.parametrize("strategy", ["compact", "recall"])
async def test_summaries_and_embeddings_are_made_there(config, server, strategy):
    server.models["embedder"] = Model()
    settings = Settings(strategy=strategy, budget=700, embed_model="embedder")
    async with opened(replace(config, host=server.url, settings=settings)) as workspace:
        session = await session_with(workspace, small_talk(14))
        if strategy == "compact":
            await session.summaries.fold_now()
            assert session.conversation.summary.source == "model"
        await session.settled_plan(replace(session.draft, text="My sailing ticket?"))
    assert server.summary_calls if strategy == "compact" else server.embeddings


def test_compare_names_the_server(cli, vllm):
    results = cli("compare", "name", "--host", vllm.url, "--json").json
    assert results["server"] == {"name": "vLLM", "version": "0.15.0"}
    assert results["versions"]["ollama"] is None and results["steps"]


def test_each_wrong_server_gets_its_cause(cli, plain, scripted, closed_port):
    def error(*flags):
        return cli("ask", "Hi", "--host", *flags).err

    assert "ollama" not in error(closed_port).lower()
    assert "ollama serve" in error(closed_port, "--backend", "ollama")
    assert "not as Ollama would" in error(plain.url, "--backend", "ollama")
    assert "not as an OpenAI-compatible" in error(scripted.url, "--backend", "openai")
    plain.loading = True
    assert "still loading" in error(plain.url)


@pytest.mark.parametrize("form", ["curl", "python"])
@pytest.mark.parametrize(
    ("login", "header"), [("", "Bearer sesame"), ("ada:sesame@", "Basic YWRhOnNlc2FtZQ==")]
)
def test_a_replay_reads_its_secret_when_it_runs(plain, tmp_path, monkeypatch, form, login, header):
    if form == "curl" and not shutil.which("curl"):
        pytest.skip("curl is not installed")
    plain.authorization = header
    host = Host.parse(f"http://{login}127.0.0.1:{plain.port}", {"OLLAMA_API_KEY": "sesame"})
    request = Request(wire.PLAIN, SERVED, (PromptMessage("user", "'\"$(id) `id`\nREQUEST"),))
    (file := tmp_path / "replay").write_text(replay_text(form, host, request.path, request.body))
    assert "sesame" not in file.read_text() and header not in file.read_text()
    monkeypatch.setenv("OLLAMA_API_KEY", "sesame")
    monkeypatch.setenv("CTXCHAT_LOGIN", "ada:sesame")
    program = "sh" if form == "curl" else sys.executable
    out = subprocess.run([program, file], capture_output=True, text=True, check=True).stdout
    assert "Noted." in out and "prompt_tokens" in out and plain.last == json.loads(request.body)
