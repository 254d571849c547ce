"""The analyst and `inspect`, against a scripted Ollama that trims as the real one does."""

import json
from dataclasses import replace

import pytest

from ctxchat.backends.host import Host
from ctxchat.backends.kinds import open_backend
from ctxchat.backends.routes.reading import CHAT, COMPLETIONS, GENERATE, MESSAGES, RESPONSES
from ctxchat.core.records import BlockRecord, Trim
from ctxchat.watch.analysis import conversations
from ctxchat.watch.analysis.analyst import Analyst
from ctxchat.watch.analysis.why import why_in_call
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.report import report_json
from tests import scripted as base
from tests.scripted import MODEL, Scripted, count, render
from tests.scripted_openai import SERVED
from tests.spellings import assistant, spelled, system, tool_call, tool_result, user

WINDOW, DEFAULT_WINDOW = 256, 512
RULES = system("Be brief.")
STORY = [RULES, user("My name is Ada."), assistant("Hello.")]
STORY += [user("x" * 100), assistant("y" * 100), user("What is my name?")]


class _Trims(base._Handler):
    def api_chat(self, body, raw, model):
        assert body["_debug_render_only"]
        assert "keep_alive" not in body
        window, messages = body["options"].get("num_ctx", DEFAULT_WINDOW), body["messages"]
        self.owner.use(body["model"], window)
        self.owner.renderings.append(raw)
        while body["truncate"] and len(messages) > 1 and count(render(messages)) > window:
            messages = messages[1:]
        self.answer({"_debug_info": {"rendered_template": self.owner.template(messages, body)}})


def calls_of(message):
    calls = (call["function"] for call in message.get("tool_calls", ()))
    return "".join(call["name"] + json.dumps(call["arguments"]) for call in calls)


def with_tools(messages, body):
    """A template that writes everything, with JSON's escapes in tools and calls."""
    tools = [system(json.dumps(body["tools"]))] if "tools" in body else []
    written = [m | {"content": m["content"] + calls_of(m)} for m in messages]
    return render([*tools, *written])


class Trimming(Scripted):
    handler = _Trims
    template = staticmethod(with_tools)


@pytest.fixture
def scripted():
    server = Trimming().start()
    yield server
    server.stop()


class Watched:
    """Plays the proxy: it hands the analyst calls that the server has answered."""

    def __init__(self, scripted, server):
        self.scripted, self.pending, self.calls = scripted, [], []
        self.analyst = Analyst(server, None, lambda: self.pending)

    async def chat(self, messages, *, window=WINDOW, fields=(), reply="Hello.", done=(), **more):
        body = {"model": MODEL, "messages": messages, "options": {"num_ctx": window}}
        answer = {"message": {"content": reply}, "done": True, **dict(done)}
        self.scripted.use(MODEL, window)
        return await self.call(CHAT, body | dict(fields), answer, **more)

    async def call(self, route, body, answer, **more):
        body, answer = (
            b if isinstance(b, bytes) else json.dumps(b).encode() for b in (body, answer)
        )
        fields = {"id": len(self.calls) + 1, "route": route, "body": body, "answer": answer}
        exchange = Exchange(**{"status": 200} | fields | more)
        self.calls.append((exchange, await self.analyst.report(exchange)))
        return self.calls[-1][1]

    def why(self, phrase):
        return why_in_call(phrase, *self.calls[-1], reversed(self.calls[:-1]))


@pytest.fixture
async def watching():
    servers = []

    async def start(scripted):
        servers.append(await open_backend(Host.parse(scripted.url)))
        return Watched(scripted, servers[-1])

    yield start
    for server in servers:
        await server.close()


@pytest.fixture
async def watched(watching, scripted):
    return await watching(scripted)


def codes(report):
    return [finding.code for finding in report.findings]


def text(report, code):
    return next(finding.text for finding in report.findings if finding.code == code)


async def test_dropped_messages_are_named_with_their_cost_and_a_remedy(watched):
    report = await watched.chat(STORY)
    kept = [RULES, *STORY[4:]]
    assert (report.sent, report.read) == (count(render(STORY)), count(render(kept)))
    assert (report.window, report.exact, report.dropped) == (WINDOW, True, (1, 2, 3))
    for part in ("messages 1-3", f"{report.sent - report.read} tokens", "Ada", "num_ctx to 1024"):
        assert part in text(report, "dropped")
    view = await watched.analyst.view(*watched.calls[-1])
    assert view.prompt() == render(kept)
    assert [b.source.message for b in view.blocks if b.status == "dropped by the server"] == [
        1,
        2,
        3,
    ]
    assert sum(row.tokens for row in view.blocks if row.counts) == view.tokens == report.read
    why = watched.why("ADA")
    assert (why.read, [m.fate for m in why.mentions]) == (False, ["dropped by the server"])


@pytest.mark.parametrize(
    ("route", "dropped"), [(COMPLETIONS, (1,)), (RESPONSES, (0,)), (MESSAGES, (0,))]
)
async def test_v1_has_the_window_that_the_model_is_loaded_with(watched, route, dropped):
    watched.scripted.use(MODEL, 300)
    messages = [RULES, user("x" * 300), assistant("Yes."), user("Hi")]
    report = await watched.call(route, spelled(route, MODEL, messages), {})
    assert (report.window, report.dropped) == (300, dropped)
    assert "OLLAMA_CONTEXT_LENGTH=1024" in text(report, "dropped")
    assert watched.scripted.loaded == {MODEL: 300}


@pytest.mark.parametrize(("version", "read"), [("0.24.0", 256), ("0.30.5", 255), ("0.33.0", 130)])
async def test_each_version_cuts_in_its_own_way(watching, scripted, version, read):
    scripted.version = version
    watched = await watching(scripted)
    report = await watched.chat(
        [user("The code is 4711. " + "x" * 400 + " What is the end?")], reply="!"
    )
    assert (report.read, report.dropped, codes(report)) == (read, (), ["cut"])
    assert (watched.why("4711").read, watched.why("the end").read) == (False, True)
    view = await watched.analyst.view(*watched.calls[-1])
    assert count(view.prompt()) == read


async def test_the_servers_count_wins(watched):
    report = await watched.chat([user("Hi")], done={"prompt_eval_count": 99})
    assert (report.read, report.exact) == (99, False)
    assert (
        f"counted 99 tokens where we predicted {count(render([user('Hi')]))}"
        in report.why_estimated
    )


@pytest.mark.parametrize(
    ("fields", "done", "effect"),
    [
        ({}, {"eval_count": 300}, "shifted"),
        (
            {"shift": False},
            {"eval_count": 256 - count(render([user("Hi")])), "done_reason": "length"},
            "stopped",
        ),
        (
            {"options": {"num_ctx": 256, "num_predict": 5}},
            {"eval_count": 5, "done_reason": "length"},
            None,
        ),
    ],
)
async def test_a_reply_that_meets_the_end_of_the_window(watched, fields, done, effect):
    report = await watched.chat([user("Hi")], fields=fields, done=done)
    assert codes(report) == (["no_room"] if effect else [])
    assert not effect or effect in text(report, "no_room")


async def test_a_healthy_client_has_no_findings(watched):
    one = [RULES, user("Hi")]
    two = [*one, assistant("Hello."), user("Weather?")]
    steps = [one, two, two, [*two[:-1], user("The weather?")]]  # A retry, then an edit.
    steps.append([*steps[-1], tool_call("Oslo"), tool_result("Oslo", "Rain")])
    reports = [await watched.chat(messages) for messages in steps]
    reports.append(await watched.chat([system("You name chats."), user("A title, please.")]))
    reports.append(await watched.chat([*steps[-1], assistant("Wet."), user("Thanks")]))
    reports.append(await watched.chat([RULES, user("A new subject.")]))
    for review in ("good", "bad"):
        messages = [user(f"Say whether this review is friendly: {review}")]
        reports.append(await watched.chat(messages, client="batch"))
    assert [codes(report) for report in reports] == [[]] * 10
    assert [report.conversation for report in reports] == [1, 1, 1, 1, 1, 6, 1, 8, 9, 10]
    assert (reports[6].previous, reports[6].changes) == (5, "2 messages entered · 0 left · 5 kept")


async def test_a_lone_message_cannot_know_of_the_exchange_before(watched):
    await watched.chat([RULES, user("My name is Ada.")])
    assert codes(await watched.chat([user("What is my name?")], client="another")) == []
    report = await watched.chat([user("What is my name?")])
    assert (report.previous, codes(report)) == (1, ["no_history", "system_changed"])
    why = watched.why("ada")
    assert (why.read, why.mentions[0].where) == (False, "call 1, message 1 (user)")


async def test_generate_with_context_has_history(watched):
    watched.scripted.use(MODEL, DEFAULT_WINDOW)
    answer = {"response": "Hello.", "done": True}
    await watched.call(GENERATE, {"model": MODEL, "prompt": "One"}, answer)
    body = {"model": MODEL, "prompt": "Two", "context": [7] * 30}
    report = await watched.call(GENERATE, body, answer)
    assert (report.previous, codes(report), report.sent) == (
        1,
        [],
        count(render([user("Two")])) + 30,
    )


async def test_the_cache_breaks_where_history_was_changed(watched):
    turns = [user("One"), assistant("Hello."), user("Two"), assistant("Hello."), user("Three")]
    await watched.chat([RULES, *turns[:3]])
    slid = await watched.chat([RULES, *turns[2:]], done={"prompt_eval_duration": 2 * 10**9})
    assert (codes(slid), slid.findings[0].messages) == (["cache_broken"], (1,))
    assert f"of {slid.read} tokens again, in 2.0 s" in slid.findings[0].text
    stamped = await watched.chat([system("Be brief. 10:42"), *turns[2:]])
    assert codes(stamped) == ["system_changed", "cache_broken"]
    assert "message 0 (the system prompt), at character 9:" in text(stamped, "cache_broken")


async def test_a_change_of_window_or_flags_reloads_a_model_that_is_in_memory(watched):
    await watched.chat([user("Hi")])
    report = await watched.chat([user("Hi")], window=512, done={"load_duration": 3 * 10**9})
    assert "from 256 to 512" in text(report, "reload")
    assert "3.0 s" in text(report, "reload")
    flagged = {"options": {"num_ctx": 512, "num_batch": 8}}
    assert "num_batch" in text(
        await watched.chat([user("Hi")], window=512, fields=flagged), "reload"
    )
    assert codes(await watched.chat([user("Hi")], started=3600)) == []


async def test_the_server_is_not_asked_where_that_could_load_the_model(watched):
    scripted, odd = watched.scripted, [user("One"), user("Two")]
    await watched.chat([user("Hi")])
    scripted.renderings.clear()
    later = {"model": MODEL, "messages": odd, "options": {"num_ctx": 512}}
    watched.pending = [Exchange(id=99, route=CHAT, body=json.dumps(later).encode())]
    assert "a later call" in (await watched.chat(odd)).why_estimated
    watched.pending = [Exchange(id=0, route="/api/embed", body=b"")]
    assert "a later call" in (await watched.chat(odd)).why_estimated
    watched.pending = []
    assert (
        "loaded the model again"
        in (await watched.chat(odd, fields={"keep_alive": 0})).why_estimated
    )
    assert "reloaded" in (await watched.call(CHAT, later, {})).why_estimated
    scripted.loaded.clear()
    assert not (await watched.call(CHAT, later, {})).exact
    assert (scripted.renderings, scripted.loaded) == ([], {})
    # A later call that loads the model in the same way is no hindrance.
    watched.pending = [Exchange(id=100, route=CHAT, body=json.dumps(later).encode())]
    assert (await watched.chat(odd, window=512)).exact


async def test_what_we_left_out_is_told_from_what_the_server_dropped(watched):
    ours = [system("Be brief.\n\nThe user is Ada."), *STORY[3:]]
    forwarded = {"model": MODEL, "messages": ours, "options": {"num_ctx": WINDOW}}
    statuses = ("sent", "summarized", "summarized", "sent", "sent", "sent")
    summary = BlockRecord("summary", "summary", 12, "The user is Ada.")
    trim = Trim((0, 3, 4, 5), statuses, (summary,))
    report = await watched.chat(STORY, forwarded=json.dumps(forwarded).encode(), trim=trim)
    assert (report.left_out, report.dropped) == ((1, 2), (3,))
    assert (report.sent, report.forwarded) == (count(render(STORY)), count(render(ours)))
    own, trimmed = [
        await watched.analyst.view(*watched.calls[-1], forwarded=f) for f in (False, True)
    ]
    fates = ["sent", "summarized", "summarized", "dropped by the server", "sent", "sent"]
    assert [block.status for block in own.blocks[:6]] == fates
    assert (json.loads(trimmed.body()), trimmed.blocks[0].text) == (forwarded, ours[0]["content"])
    assert [m.fate for m in watched.why("Ada").mentions] == ["left out by our strategy", "read"]


async def test_other_servers_refuse_and_drop_nothing(watching, vllm, watched):
    vllm.models[SERVED].window = WINDOW
    other = await watching(vllm)
    error = {"error": {"message": "This model's maximum context length is 256 tokens."}}
    report = await other.call(COMPLETIONS, spelled(COMPLETIONS, SERVED, STORY), error, status=400)
    assert (report.sent, report.read, report.dropped) == (count(render(STORY)), 0, ())
    assert (codes(report), other.why("Ada").read) == (["refused"], False)
    strict = await watched.chat(
        STORY, fields={"truncate": False}, done={"done": False}, reply="", status=None
    )
    assert codes(strict) == ["refused"]


ODD_BODIES = [
    b"\xff not JSON",
    b"[]",
    b"[" * 100_000,
    b'{"messages": 5}',
    b'{"model": "gemma3:1b", "messages": [{"role": "user", "content": "\\ud800"}], "x": NaN}',
    b'{"model": "gemma3:1b", "messages": [{"role": "system"}], "tools": [1, {"function": {}}]}',
    b'{"model": "gemma3:1b", "messages": [{"role": "tool"}], "options": {"num_ctx": 1}}',
    b'{"model": "absent", "messages": [{"role": "user", "content": "Hi"}]}',
    b"{}",
]


async def test_any_body_gives_a_report_or_a_named_cause(watched):
    watched.scripted.use(MODEL, DEFAULT_WINDOW)
    for body in ODD_BODIES:
        report = await watched.call(CHAT, body, {"done": True})
        assert report.sent or report.findings or report.notes, body
        assert "A bug" not in str(report), body
        assert json.loads(json.dumps(report_json(*watched.calls[-1]), allow_nan=False))["id"]
        assert (await watched.analyst.view(*watched.calls[-1])).body() == body


async def test_a_server_that_died_is_named_and_the_request_still_counted(watched):
    await watched.chat([user("Hi")])
    watched.scripted.stop()
    report = await watched.chat(STORY, done={"done": False}, fault="the server hung up")
    watched.scripted.start()
    assert (report.dropped, report.reply) == ((1, 2, 3), "Hello.")
    assert "the server hung up" in text(report, "failed")


def test_old_conversations_are_forgotten():
    known = conversations.Conversations()
    message = conversations.PromptMessage("user", "")
    fields = {"client": "", "started": 0, "model": "", "tools": (), "answered": False, "reply": ""}

    def add(number, words):
        call = conversations.LastCall(
            id=number, messages=(replace(message, content=words),), **fields
        )
        return known.add(call).conversation

    large = conversations.MOST_CHARACTERS // 2
    assert [add(1, "a"), add(2, "a"), add(3, "b" * large), add(4, "c" * large), add(5, "a")] == [
        1,
        1,
        3,
        4,
        5,
    ]


def test_inspect_reports_a_saved_request_and_generates_nothing(cli, scripted, tmp_path):
    body = {"model": MODEL, "messages": STORY, "options": {"num_ctx": WINDOW}}
    file = tmp_path / "request.json"
    file.write_text(json.dumps(body), "utf-16")
    shown = cli("inspect", file, "--json").json
    tokens = {"sent": count(render(STORY)), "read": count(render([RULES, *STORY[4:]]))}
    assert shown["tokens"] == tokens | {"window": WINDOW, "exact": True}
    assert (shown["route"], shown["request"], shown["dropped"]) == (CHAT, body, [1, 2, 3])
    assert cli("inspect", "-", "--json", stdin=json.dumps(shown)).json == shown

    printed = cli("inspect", file, "--why", "Ada").out
    assert "1 user: My name is Ada." in printed
    assert "The model did not read it" in printed

    other = json.dumps(body | {"options": {"num_ctx": 300}})
    assert cli("inspect", "-", "--json", stdin=other).json["tokens"]["window"] == 300
    assert (scripted.loaded, scripted.warm_ups) == ({MODEL: WINDOW}, [])


@pytest.mark.parametrize(
    ("stdin", "status", "cause"),
    [
        ("", 2, "holds no messages"),
        ('{"model": "m",', 2, "is not JSON"),
        ('{"model": "m"}', 2, "holds no messages"),
        ('[{"content": "Hi"}]', 2, 'has no "role"'),
        ('[{"role": "user", "content": "Hi"}]', 2, "names no model"),
        ('{"model": "m", "prompt": "Hi", "options": {"num_ctx": "256"}}', 2, "not '256'"),
        ('{"model": "m", "prompt": "Hi"}', 1, "does not have the model m"),
    ],
)
def test_inspect_names_what_is_wrong(cli, stdin, status, cause):
    done = cli("inspect", "-", stdin=stdin)
    assert (done.status, done.out) == (status, "")
    assert cause in done.err
