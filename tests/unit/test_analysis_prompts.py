"""What the analyst, `fit` and a chat learn from the prompt that a template really makes."""

import json

import pytest

import ctxchat
from ctxchat.backends.routes.reading import CHAT, COMPLETIONS, GENERATE, RESPONSES
from ctxchat.fitting.loop import LOOP
from tests import scripted as base
from tests.scripted import MODEL, count, render
from tests.spellings import assistant, spelled, system, tool_call, tool_result, user
from tests.unit.test_analysis import RULES, codes, scripted, text, watched, watching  # noqa: F401

# ruff: noqa: F811 (fixtures)

SHELVES = " ".join(f"Shelf {n} holds jars of jam from the year {1990 + n}." for n in range(12))
OLDEST, NEWEST, NOTED = (
    user("Which shelf is oldest?"),
    user("And the newest one?"),
    assistant("Noted."),
)


def tool(name):
    parameters = {"type": "object", "additionalProperties": False}
    function = {"name": name, "description": f"Use it to {name}.", "parameters": parameters}
    return {"type": "function", "function": function}


def without_system(messages, body=None):
    return render([message for message in messages if message["role"] != "system"])


async def run(watched, *calls, **more):
    return [await watched.chat(each, window=4096, reply="Noted.", **more) for each in calls]


async def test_text_that_the_template_skips_is_not_read(watched):
    watched.scripted.template = without_system
    call = tool_call("Oslo") | {"content": "Let me look."}
    messages = [system("Sign as Marigold."), user("Hi"), call, tool_result("Oslo", "Rain")]
    report = await watched.chat(messages, fields={"tools": [tool("prune")]})
    assert (codes(report), report.findings[0].messages) == (["not_rendered"], (0, 2))
    view = await watched.analyst.view(*watched.calls[-1])
    statuses = ["not rendered", "not rendered", "sent", "partly rendered", "sent"]
    assert [block.status for block in view.blocks[:5]] == statuses
    for phrase in ("Marigold", "Oslo", "prune"):
        assert [(m.read, m.fate) for m in watched.why(phrase).mentions] == [(False, "not rendered")]
    assert watched.why("Let me look").text.startswith("The model read it")


async def test_a_minor_keyword_that_is_stripped_is_no_finding_and_is_not_read(watched):
    written = watched.scripted.template
    watched.scripted.template = lambda *given: written(*given).replace("additionalProperties", "")
    report = await watched.chat([user("Hi")], window=512, fields={"tools": [tool("prune")]})
    assert (codes(report), watched.why("prune").read) == ([], True)
    assert not watched.why("additionalProperties").read


async def test_tools_that_are_cut_are_marked(watched):
    tools = [tool(f"task_{n}") for n in range(6)]
    report = await watched.chat([user("Hi")], fields={"tools": tools}, reply="!")
    assert codes(report) == ["cut"] and "all of the tool task_0" in text(report, "cut")
    assert (watched.why("task_0").read, watched.why("task_5").read) == (False, True)
    blocks = (await watched.analyst.view(*watched.calls[-1])).blocks
    assert (blocks[0].status, min(block.tokens for block in blocks)) == ("cut by the server", 0)


async def test_without_a_prompt_reading_is_assumed(watched):
    report = await watched.chat([user("One"), user("Two")], fields={"keep_alive": 0})
    assert "assumed" in report.notes[0] and "assumed" in watched.why("Two").text


async def test_a_call_that_failed_is_not_said_to_be_read(watched):
    await watched.call(CHAT, {"model": MODEL, "messages": [OLDEST]}, {"error": "Oops"}, status=500)
    assert not watched.why("shelf").read


@pytest.mark.parametrize(
    ("route", "field", "value", "effect"),
    [
        (GENERATE, "messages", [user("Marigold")], "/api/chat"),
        (CHAT, "system", "Marigold", "never read it"),
        (COMPLETIONS, "num_ctx", 8192, "OLLAMA_CONTEXT_LENGTH"),
        (COMPLETIONS, "options", {"num_ctx": 8192}, "OLLAMA_CONTEXT_LENGTH"),
        (COMPLETIONS, "max_completion_tokens", 5, "did not limit"),
        (RESPONSES, "previous_response_id", "resp_1", "earlier exchange"),
    ],
)
def test_ignored_fields(cli, route, field, value, effect):
    body = {"input" if route == RESPONSES else "messages": [user("Hi")], "model": MODEL}
    arguments = "inspect", "-", "--route", route, "--json", "--why", "Marigold"
    shown = cli(*arguments, stdin=json.dumps(body | {field: value})).json
    (finding,) = shown["findings"]
    assert finding["code"] == "ignored_field"
    assert field in finding["text"] and effect in finding["text"]
    assert not shown["why"]["read"] and bool(shown["why"]["places"]) == ("Marigold" in str(value))


async def test_a_document_that_moves_to_the_last_message_breaks_the_cache(watched):
    def with_document(message):
        return user(f"{SHELVES}\n{message['content']}")

    reports = await run(
        watched,
        [with_document(OLDEST)],
        [OLDEST, NOTED, with_document(NEWEST)],
        [OLDEST, NOTED, NEWEST, NOTED, with_document(user("Thanks"))],
        [OLDEST, NOTED, NEWEST, NOTED, user(f"An edit. {SHELVES}")],
    )
    assert list(map(codes, reports)) == [[], ["cache_broken"], ["cache_broken"], []]


def system_first(messages, body):
    return render(sorted(messages, key=lambda message: message["role"] != "system"))


def latest_thinking(messages, body=None):
    asked = max(at for at, message in enumerate(messages) if message["role"] == "user")
    return render(messages[:asked]) + all_thinking(messages[asked:])


def all_thinking(messages):
    return render([m | {"content": m.get("thinking", "") + m["content"]} for m in messages])


@pytest.mark.parametrize("template", [system_first, latest_thinking])
async def test_a_template_breaks_the_cache_of_messages_that_only_grow(watched, template):
    watched.scripted.template = template
    first = [RULES, OLDEST, NOTED | {"thinking": "Hmm."}, tool_result("Oslo", SHELVES)]
    _, report = await run(watched, first, [*first, NOTED, system("Hurry."), NEWEST])
    assert codes(report) == ["cache_broken"] and "template" in text(report, "cache_broken")


@pytest.mark.parametrize("opening", [[system(SHELVES), OLDEST], [user(SHELVES)]])
async def test_a_side_call_costs_the_cache_and_the_conversation_goes_on(watched, opening):
    def title(message):
        return [user(f"Give this chat a heading.\nUSER: {message['content']}\nASSISTANT: Noted.")]

    calls = opening, title(opening[-1]), [*opening, NOTED, NEWEST], title(NEWEST)
    reports = await run(watched, *calls)
    assert (reports[2].previous, codes(reports[2]), codes(reports[3])) == (1, ["cache_broken"], [])
    assert "Call 2 came between" in text(reports[2], "cache_broken")
    assert "system_changed" not in codes(reports[1])


async def test_a_system_prompt_that_moved_is_not_lost(watched):
    rules = system(SHELVES)
    _, report = await run(watched, [rules, OLDEST], [OLDEST, NOTED, rules, NEWEST])
    assert "has moved to message 2" in text(report, "system_changed")


async def test_claude_code_is_told_its_two_settings(watched):
    one, two = (system(f"x-anthropic-billing-header: cch={n};\n{SHELVES}") for n in (1, 2))
    _, report = await run(watched, [one, OLDEST], [two, OLDEST, NOTED, NEWEST])
    for setting in ("ATTRIBUTION_HEADER=0", "TOTAL_TOKENS_REMINDER=off"):
        assert f"CLAUDE_CODE_{setting}" in text(report, "cache_broken")


async def test_an_overflow_that_drops_the_only_user_message_is_the_cause_of_a_failure(watched):
    watched.scripted.use(MODEL, 256)
    body = spelled(
        COMPLETIONS, MODEL, [user(SHELVES), tool_call("Oslo"), tool_result("Oslo", "Rain")]
    )
    report = await watched.call(COMPLETIONS, body, {"error": "no user query found"}, status=500)
    assert codes(report) == ["dropped", "failed"]
    assert "overflowed the context limit" in text(report, "failed")


@pytest.mark.parametrize(("version", "code"), [("0.24.0", "cut"), ("0.33.0", "refused")])
@pytest.mark.parametrize("jinja", [True, False])
async def test_a_newer_ollama_refuses_what_it_cannot_cut(watching, scripted, version, code, jinja):
    scripted.version = version
    scripted.models[MODEL].template = "{% for m in messages %}" if jinja else "{{ .Messages }}"
    watched = await watching(scripted)
    message = user(SHELVES) | ({} if jinja else {"images": ["aGk="]})
    report = await watched.chat([message], done={"done": False}, reply="", status=None)
    assert codes(report)[0] == code


@pytest.mark.parametrize("shift", [{}, {"shift": True}, {"shift": False}])
async def test_probes_have_the_clients_shift_or_none(watched, shift):
    await watched.chat([user("One"), user("Two")], fields=shift)
    probes = map(json.loads, watched.scripted.renderings)
    assert {probe.get("shift", "none") for probe in probes} == {shift.get("shift", "none")}


@pytest.fixture
def with_template(monkeypatch):
    """Starts a server that also answers, with this template."""
    servers = []

    def start(template):
        monkeypatch.setattr(base, "render", template)
        servers.append(base.Scripted().start())
        return servers[-1].url

    yield start
    LOOP.close()
    for server in servers:
        server.stop()


@pytest.mark.parametrize(("template", "warns"), [(without_system, True), (render, False)])
def test_a_chat_warns_if_the_template_drops_its_system_prompt(cli, with_template, template, warns):
    done = cli(
        "ask", "--host", with_template(template), "--model", MODEL, "--system", "Be brief.", "Hi"
    )
    assert (done.status, "leaves out the system prompt" in done.err) == (0, warns)


@pytest.mark.parametrize("strategy", ["window", "compact"])
@pytest.mark.parametrize("template", [all_thinking, render])
def test_fit_counts_thinking_where_the_template_writes_it(with_template, template, strategy):
    messages = []
    for number in range(12):
        messages += [user(f"Question {number}?"), NOTED | {"thinking": SHELVES[: 40 * number]}]
    how = {"host": with_template(template), "budget": 1200, "strategy": strategy}
    fitted = ctxchat.fit([*messages, NEWEST], MODEL, **how)
    assert fitted.exact and 400 < fitted.tokens == count(template(fitted.messages)) <= 1200
    assert ("dropped" in fitted.statuses or "summarized" in fitted.statuses) == (
        template is all_thinking
    )
