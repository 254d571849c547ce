"""What servers and agents send beyond the usual, read by the client and by the proxy."""

import json
from urllib.parse import quote, quote_plus

import pytest

from ctxchat.backends import http
from ctxchat.backends.dialects.completions import LLAMA_CPP, LM_STUDIO, PLAIN
from ctxchat.backends.host import Host
from ctxchat.backends.kinds import parse_request
from ctxchat.backends.routes import read_request
from ctxchat.backends.routes.answers import read_answer
from ctxchat.backends.routes.objects import ClientObjects
from ctxchat.backends.routes.reading import CHAT, COMPLETIONS, MESSAGES, RESPONSES
from ctxchat.backends.routes.writing import Edits, edited
from ctxchat.core.errors import UsageError
from ctxchat.core.records import PromptMessage
from ctxchat.core.request import Request
from tests.scripted import MODEL, Model
from tests.scripted_openai import SERVED
from tests.spellings import assistant, user

DONE = b"data: [DONE]\n\n"


def text(words):
    return {"type": "text", "text": words}


def stream(*deltas, finish="stop"):
    choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": finish}]
    return b"".join(b"data: %s\n\n" % json.dumps({"choices": [c]}).encode() for c in choices) + DONE


def whole(message, indent=None):
    return json.dumps({"choices": [{"message": message}]}, indent=indent).encode()


@pytest.fixture
def answered(cli, plain, monkeypatch):
    """Runs `ask` on a server that answers `body`, and then repeats `endless` until it is left."""

    def run(body, endless=b""):
        def events(handler, *_):
            handler.send_response(200)
            handler.end_headers()
            handler.close_connection = True
            handler.wfile.write(body)
            while endless:
                try:
                    handler.wfile.write(endless)
                except OSError:
                    return

        monkeypatch.setattr(plain.handler, "events", events)
        return cli("ask", "Hi", "--json", "--host", plain.url)

    return run


REPLIES = {
    "not streamed": whole({"content": "Hi 😀"}),
    "not streamed, on many lines": whole({"content": "Hi 😀"}, indent=1),
    "parts": stream({"content": [text("Hi"), text(" ")]}, {"content": [text("😀")]}),
    "split emoji": stream({"content": "Hi \ud83d"}, {"content": ""}, {"content": "\ude00"}),
    "refusal": stream({"content": None, "refusal": "Hi 😀"}),
}


@pytest.mark.parametrize("name", REPLIES)
def test_the_client_and_the_proxy_read_the_whole_reply(answered, name):
    done, copy = answered(REPLIES[name]), read_answer(COMPLETIONS, REPLIES[name])
    assert (done.status, done.json["reply"], done.json["state"]) == (0, "Hi 😀", "complete")
    assert (copy.text, copy.ending) == ("Hi 😀", "complete")


def test_an_emoji_is_joined_in_a_call_and_a_lone_half_is_replaced():
    halves = [{"index": 0, "function": {"arguments": half}} for half in ("\ud83d", "\ude00")]
    body = stream(*({"tool_calls": [half]} for half in halves), {"content": "a\ud83d"})
    answer = read_answer(COMPLETIONS, body)
    assert (answer.text, answer.tool_calls[0].arguments) == ("a\ufffd", "😀")


@pytest.mark.parametrize(
    "error",
    [
        {"error": {"message": "No GPU"}},
        {"object": "error", "message": "No GPU"},
        {"choices": [{"error": {"message": "No GPU"}, "finish_reason": "stop"}]},
    ],
)
def test_an_error_object_under_status_200_is_the_servers_error(answered, error):
    body = json.dumps(error, indent=1).encode()
    done = answered(body)
    assert done.status == 1 and "The server failed: No GPU" in done.out + done.err
    assert read_answer(COMPLETIONS, body).error == "No GPU"


@pytest.mark.parametrize("reason", ["max_tokens", "model_length"])
def test_other_words_for_length(answered, reason):
    body = stream({"content": "Hi"}, finish=reason)
    assert answered(body).json["state"] == read_answer(COMPLETIONS, body).ending == "length"


def test_a_reply_ends_though_the_server_pings_on(answered):
    assert answered(stream({"content": "Hi"}), endless=b": ping\n\n").json["reply"] == "Hi"


@pytest.mark.parametrize(("start", "endless"), [(b"data: ", b"x" * 999), (b"{\n", b'"x": 1,\n')])
def test_an_endless_line_or_object_is_refused(answered, monkeypatch, start, endless):
    monkeypatch.setattr(http, "MAX_ITEM_BYTES", 10_000)
    done = answered(start, endless)
    assert done.status == 1 and "in one piece" in done.out + done.err


def test_lm_studio_tells_its_limit_and_gets_a_schema_for_any_object(cli, plain, monkeypatch):
    instance = {"id": SERVED, "config": {"context_length": 3000}}
    listed = {"models": [{"max_context_length": 99_000, "loaded_instances": [instance]}]}
    plain.tells_window = False
    monkeypatch.setattr(plain.handler, "routes", (*plain.handler.routes, "/api/v1/models"))
    monkeypatch.setattr(
        plain.handler, "api_v1_models", lambda handler, *_: handler.answer(listed), raising=False
    )
    assert "the server has 3,000" in cli("doctor", "--host", plain.url).out
    plain.say("{}")
    assert cli("ask", "Hi", "--host", plain.url, "--format", "json").status == 0
    assert plain.last["response_format"]["json_schema"]["schema"] == {"type": "object"}
    request = Request(LM_STUDIO, "m", (PromptMessage("user", "Hi"),), format="json")
    assert parse_request(request.body) == request


@pytest.mark.parametrize("route", [CHAT, COMPLETIONS, RESPONSES, MESSAGES])
def test_text_parts_are_joined_alike_on_every_route(route):
    messages = [user([text("A"), text("B")])]
    read = read_request(route, {"input" if route == RESPONSES else "messages": messages})
    assert read.request.messages == (PromptMessage("user", "A\nB"),)


@pytest.mark.parametrize(
    ("route", "items"),
    [
        (CHAT, [assistant("Yes") | {"thinking": "Hm"}]),
        (COMPLETIONS, [assistant("Yes") | {"reasoning_content": "Hm"}]),
        (RESPONSES, [{"type": "reasoning", "summary": [{"text": "Hm"}]}, assistant("Yes")]),
        (MESSAGES, [assistant([{"type": "thinking", "thinking": "Hm"}, text("Yes")])]),
    ],
)
def test_a_replys_thinking_is_read_and_goes_only_to_a_server_that_takes_it(route, items):
    messages = read_request(route, {"input": items, "messages": items}).request.messages
    assert [(message.content, message.thinking) for message in messages] == [("Yes", "Hm")]
    assert Request(LLAMA_CPP, "m", messages).as_json()["messages"][0]["reasoning_content"] == "Hm"
    assert Request(PLAIN, "m", messages).as_json()["messages"] == [assistant("Yes")]


def test_codexs_grouped_tools_are_read_and_its_compaction_is_kept():
    tools = [{"type": "function", "name": name, "description": "Long"} for name in ("a", "b")]
    compaction = {"type": "compaction", "encrypted_content": "x"}
    sent = {
        "tools": [{"type": "namespace", "name": "git", "tools": tools}],
        "input": [compaction, user("One"), assistant("Yes"), user("Two")],
    }
    client = read_request(RESPONSES, sent)
    assert [tool.name for tool in client.request.tools] == ["git.a", "git.b"]
    assert all("Long" in tool.definition for tool in client.request.tools)
    assert edited(client, Edits(left_out={0, 1}))[0] == sent | {"input": [compaction, user("Two")]}


@pytest.mark.parametrize("tool", [{}, {"type": "function"}, {"function": {"description": "x"}}])
def test_fit_refuses_a_tool_without_a_name(cli, scripted, tool):
    with pytest.raises(UsageError, match="no name"):
        ClientObjects([user("Hi")], [tool], {}).request(Request(PLAIN, "m"))
    scripted.models[MODEL] = Model(capabilities=("completion", "tools"))
    done = cli("fit", "-", stdin=json.dumps({"messages": [user("Hi")], "tools": [tool]}))
    assert done.status == 2 and "no name" in done.err


@pytest.mark.parametrize(
    "spell",
    [
        str,
        json.dumps,
        lambda secret: json.dumps(json.dumps(secret).replace("/", "\\/")),
        lambda secret: json.dumps(secret).replace("/", "\\/").replace("&", "\\u0026"),
        lambda secret: quote(f"Bearer {secret}", safe=""),
        quote_plus,
    ],
)
@pytest.mark.parametrize("secret", ["sesame/+&=1", 'sesame "ñ😀', "sesame/"])
def test_a_secret_is_masked_in_each_spelling(secret, spell):
    host = Host.parse(f"http://ada:{quote(secret, safe='')}@127.0.0.1")
    said = host.without_secrets(f"Bad key: {spell(secret)}.".encode())
    assert b"***" in said and b"sesame" not in said
