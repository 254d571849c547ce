"""What the analyst predicts of oversized requests, against what a real server does with them."""

import json
import random
import time
from itertools import count

import httpx
import pytest

from ctxchat.backends.base import same_model
from ctxchat.backends.host import Host
from ctxchat.backends.kinds import open_backend
from ctxchat.backends.routes.answers import read_answer
from ctxchat.backends.routes.reading import CHAT, COMPLETIONS, GENERATE, MESSAGES, RESPONSES
from ctxchat.watch.analysis.analyst import Analyst
from ctxchat.watch.analysis.why import why_in_call
from ctxchat.watch.exchange import Exchange
from tests.spellings import assistant, spelled, system, tool_call, tool_result, user

WINDOW = 112
# A long start that every request shares, so that the model has little to read.
RULES = "Answer in a few plain words, and never guess at a fact that nobody has told you. " * 3
WORDS = ["river", "1984", "你好", "ñandú", "f(x)", "🙂", "\n", "  ", "<b>", '"quoted"', "the", "of"]
_ids = count(1)


class Client:
    def __init__(self, url, analyst):
        self.url, self.analyst = url, analyst

    def post(self, route, body):
        return httpx.post(self.url + route, json=body, timeout=120, trust_env=False)

    async def predict(self, route, body):
        exchange = Exchange(id=next(_ids), route=route, body=json.dumps(body).encode())
        return await self.analyst.report_saved(exchange)

    async def call(self, route, body, client="tests"):
        started, response = time.time(), self.post(route, body)
        exchange = Exchange(
            id=next(_ids),
            route=route,
            client=client,
            started=started,
            body=json.dumps(body).encode(),
            status=response.status_code,
            answer=response.content,
        )
        return await self.analyst.report(exchange)

    def served(self, route):
        """The route, or `/api/chat` on an Ollama from before it: 0.14 has all five."""
        version = httpx.get(f"{self.url}/api/version", trust_env=False).json()["version"]
        is_old = tuple(map(int, version.split(".")[:2])) < (0, 14)
        return CHAT if is_old and route in (RESPONSES, MESSAGES) else route

    def loaded(self):
        models = httpx.get(f"{self.url}/api/ps", trust_env=False).json()["models"]
        return {model["name"]: model["context_length"] for model in models}


@pytest.fixture
async def connected(tmp_path):
    servers = []

    async def connect(url):
        servers.append(await open_backend(Host.parse(url)))
        return Client(url, Analyst(servers[-1], tmp_path))

    yield connect
    for server in servers:
        await server.close()


@pytest.fixture
async def client(connected, ollama_url):
    client = await connected(ollama_url)
    # With the models of other tests in memory, there might be no room to load one for a prompt.
    for name in client.loaded().keys() - {"narrow:latest"}:
        client.post(GENERATE, {"model": name, "keep_alive": 0})
    return client


@pytest.fixture(scope="module")
def narrow(ollama_url, smol_tools):
    recipe = {"model": "narrow", "from": smol_tools, "parameters": {"num_ctx": WINDOW}}
    Client(ollama_url, None).post("/api/create", recipe | {"stream": False}).raise_for_status()
    return "narrow"


def window_of(client, model):
    return next(window for name, window in client.loaded().items() if same_model(name, model))


def codes(report):
    return [finding.code for finding in report.findings]


def oversized(chance, *, tools):
    """Each message holds a mark of its own, by which it is found in a prompt."""
    marks = (f"M{number}M" for number in count())

    def text():
        return " ".join([next(marks), *chance.choices(WORDS, k=chance.randint(0, 3)), "."])

    messages = [system(RULES[:16] if tools else RULES)]
    for _ in range(chance.randint(4, 9)):
        messages += [user(text()) for _ in range(chance.choice((1, 1, 1, 2)))]
        if tools and chance.random() < 0.6:
            messages += [tool_call(city := next(marks)), tool_result(city, text())]
        messages.append(assistant(text()))
    if tools and chance.random() < 0.3:
        return [*messages, user(text()), tool_call(city := next(marks)), tool_result(city, text())]
    return [*messages, user(text())]


def mark(message):
    calls = message.get("tool_calls")
    return calls[0]["function"]["arguments"]["city"] if calls else message["content"].split()[0]


def cases():
    chance, routes = random.Random(13), (CHAT, COMPLETIONS, RESPONSES, MESSAGES)
    for tools, number in ((False, 28), (True, 20)):
        for each in range(number):
            yield routes[each % 4], oversized(chance, tools=tools), tools
    for route in (GENERATE, *routes[:3]):
        history = [] if route == GENERATE else [user("M0M ."), assistant("M1M .")]
        yield route, [*history, user("M2M " + "river " * chance.randint(120, 300))], False


async def test_predictions_equal_what_the_server_did(client, narrow):
    seen = []
    for wanted, messages, tools in cases():
        route = client.served(wanted)
        body = spelled(route, narrow, messages, tools=tools)
        report = await client.predict(route, body)
        answer = read_answer(route, client.post(route, body).raise_for_status().content)
        # Only two routes take the debug field, so the others are rendered as the chat they become.
        shown_on = route if route in (CHAT, COMPLETIONS) else CHAT
        shown = spelled(shown_on, narrow, messages, tools=tools) | {"_debug_render_only": True}
        prompt = client.post(shown_on, shown).json()["_debug_info"]["rendered_template"]
        listed = messages[1:] if "system" in body or body.get("instructions") else messages
        missing = [index for index, message in enumerate(listed) if mark(message) not in prompt]

        assert report.sent > report.window == WINDOW
        assert (report.read, list(report.dropped)) == (answer.usage.prompt_tokens, missing), body
        assert report.exact, report.why_estimated
        seen += codes(report)
    assert (seen.count("dropped"), seen.count("cut")) == (51, 4)


async def test_a_timestamp_breaks_the_cache_where_it_stands(client, narrow):
    def at(clock, *turns):
        messages = [system(f"You are terse. It is {clock}. Be kind."), user("I am Ada."), *turns]
        return spelled(COMPLETIONS, narrow, messages) | {"stream": True}

    turns = [assistant("Hello."), user("Go on."), assistant("Yes."), user("More.")]
    first = await client.call(COMPLETIONS, at("10:41:07"))
    healthy = await client.call(COMPLETIONS, at("10:41:07", *turns[:2]))
    broken = await client.call(COMPLETIONS, at("10:42:30", *turns))

    assert (codes(first), codes(healthy)) == ([], [])
    assert (broken.conversation, codes(broken)) == (first.id, ["system_changed", "cache_broken"])
    assert broken.findings[1].messages == (0,)
    assert f"at character {len('You are terse. It is 10:4')}:" in broken.findings[1].text


async def test_streams_of_every_route_are_read(client, narrow):
    replies = set()
    for route in {client.served(r) for r in (CHAT, GENERATE, COMPLETIONS, RESPONSES, MESSAGES)}:
        body = spelled(route, narrow, [user("Say hello.")], max_reply=3)
        body |= {"stream": True, "temperature": 0, "stream_options": {"include_usage": True}}
        body.get("options", {})["temperature"] = 0
        report = await client.call(route, body, client=route)
        assert (report.exact, codes(report), report.usage.reply_tokens) == (True, [], 3)
        assert report.usage.prompt_tokens == report.read == report.sent
        replies.add(report.reply)
    assert len(replies) == 1
    assert replies != {""}


async def test_v1_gets_the_servers_window_and_reloads_the_model(client, smol):
    native = spelled(CHAT, smol, [user("Hi")])
    native["options"]["num_ctx"] = 256
    await client.call(CHAT, native, client="one")

    native["options"]["num_ctx"] = 512
    native["messages"] = [user("river " * 600), user("Hi")]
    predicted = await client.predict(CHAT, native)
    assert (predicted.window, predicted.dropped) == (512, (0,))
    assert window_of(client, smol) == 256

    messages = [user("river " * 5000), assistant("Yes."), user("Hi")]
    report = await client.call(COMPLETIONS, spelled(COMPLETIONS, smol, messages))
    assert report.window == window_of(client, smol)
    assert (report.exact, report.dropped, codes(report)) == (True, (0,), ["dropped", "reload"])
    assert "OLLAMA_CONTEXT_LENGTH=5120" in report.findings[0].text


async def test_llama_server_refuses_and_drops_nothing(connected, llama_smol):
    client = await connected(llama_smol)
    small = spelled(COMPLETIONS, "any name", [user("Hi"), assistant("Yes?"), user("你好")])
    predicted, report = (
        await client.predict(COMPLETIONS, small),
        await client.call(COMPLETIONS, small),
    )
    assert (predicted.read, report.exact, codes(report)) == (report.usage.prompt_tokens, True, [])

    large = spelled(COMPLETIONS, "smol", [user("river " * report.window), user("Hi")])
    for each in (await client.predict(COMPLETIONS, large), await client.call(COMPLETIONS, large)):
        assert (each.read, each.dropped, codes(each)) == (0, (), ["refused"])
        assert each.sent > each.window


_TOOLS = "{{ range .Tools }}{{ . }}\n{{ end }}"
_CALLS = "{{ range .ToolCalls }}{{ .Function.Name }}{{ .Function.Arguments }}{{ end }}"
# Tools take the place of the system prompt, a reply's text that of its calls, and other roles go.
EITHER = (
    "<|im_start|>system\n{{ if .Tools }}" + _TOOLS + "{{ else }}{{ .System }}{{ end }}<|im_end|>\n"
    '{{ range .Messages }}{{ if or (eq .Role "user") (eq .Role "assistant") (eq .Role "tool") }}'
    "<|im_start|>{{ .Role }}\n{{ if .Content }}{{ .Content }}{{ else }}" + _CALLS + "{{ end }}"
    "<|im_end|>\n{{ end }}{{ end }}<|im_start|>assistant\n"
)


def offering(*names, **room):
    parameters = {"type": "object", "properties": {"room": room or {"type": "string"}}}
    functions = (
        {"name": name, "description": f'Does <{name}> & says "done".', "parameters": parameters}
        for name in names
    )
    return {"tools": [{"type": "function", "function": function} for function in functions]}


async def test_text_that_a_real_template_leaves_out_is_not_said_to_be_read(client, smol):
    for name, template in {"either": EITHER, "bare": "{{ .Prompt }}"}.items():
        recipe = {"model": name, "from": smol, "template": template, "stream": False}
        client.post("/api/create", recipe | {"parameters": {"num_ctx": 256}}).raise_for_status()
    rules, asked = system("Sign as Marigold."), user("Name a river.")
    call, result = tool_call("Marigold"), tool_result("Marigold", "Rain")
    lost = ["not_rendered"]
    for model, messages, fields, found in [
        ("either", [rules, asked], {}, []),
        ("either", [asked, call, result], offering("book"), []),
        ("either", [rules | {"role": "developer"}, asked], {}, lost),
        ("either", [rules, asked], offering("book"), lost),
        ("either", [asked, call | {"content": "Let me look."}, result], offering("book"), lost),
        ("either", [asked], offering("book", oneOf=[{"const": "Marigold"}]), lost),
        ("either", [asked], offering("Marigold", *(f"task_{n}" for n in range(6))), ["cut"]),
        ("bare", [rules, asked], {}, lost),
    ]:
        if model == "bare":
            client.post(GENERATE, {"model": "either", "keep_alive": 0})
        body = {"model": model, "messages": messages, **fields}
        number = next(_ids)
        exchange = Exchange(
            id=number, route=CHAT, client=str(number), body=json.dumps(body).encode()
        )
        report = await client.analyst.report_saved(exchange)
        assert [code for code in codes(report) if code != "no_room"] == found, body
        assert why_in_call("Marigold", exchange, report).read == (not found), body
        assert why_in_call("Name a river", exchange, report).read
        assert min(row.tokens for row in (await client.analyst.view(exchange, report)).blocks) >= 0
    client.post(GENERATE, {"model": "bare", "keep_alive": 0})
