"""`ctxchat.fit`, `afit`, `ctxchat fit`, and the trimmer behind `watch --strategy`."""

import asyncio
import copy
import json
from concurrent.futures import ThreadPoolExecutor

import ollama
import pytest
from openai.types.chat import ChatCompletionMessage

import ctxchat
from ctxchat.backends.routes import read_request
from ctxchat.core.paths import Paths
from ctxchat.core.settings import Settings
from ctxchat.fitting.fitter import Fitter
from ctxchat.fitting.loop import LOOP
from ctxchat.fitting.trimmer import Trimmer
from harness.chats import small_talk, until
from tests.scripted import MODEL, Model, count, render
from tests.scripted_openai import SERVED

SYSTEM = {"role": "system", "content": "Be brief."}
TOOLS = [{"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}]


def user(text):
    return {"role": "user", "content": text}


def chat(turns, name="Ingrid", draft="Go on."):
    texts = [f"My name is {name}.", "Noted.", *small_talk(turns), draft]
    return [
        SYSTEM,
        *({"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)),
    ]


def round_of(number, result):
    call = {"id": f"c{number}", "type": "function", "function": {"name": "read", "arguments": "{}"}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": f"c{number}", "content": result},
    ]


@pytest.fixture
def fit(scripted, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", scripted.url)
    yield lambda messages, **how: ctxchat.fit(messages, MODEL, **{"budget": 900} | how)
    LOOP.close()


def test_a_long_history_comes_back_within_the_budget_with_the_name(fit, scripted, home):
    messages = chat(30)
    messages[-2]["vendor"] = {"kept": True}
    before = copy.deepcopy(messages)
    fitted = fit(messages, options={"num_thread": 1, "top_k": 5}, num_ctx=2048)
    assert fitted.exact and fitted.tokens == count(render(fitted.messages)) <= 900
    assert fitted.messages[0]["content"].startswith("Be brief.\n\n")
    assert "Ingrid" in fitted.messages[0]["content"] and messages == before
    kept = [m for m, status in zip(messages, fitted.statuses, strict=True) if status == "sent"]
    assert all(a is b for a, b in zip(fitted.messages[1:], kept[1:], strict=True))
    assert fitted.statuses[:2] == ["sent", "summarized"] and not (home / "ctxchat.db").exists()
    assert fitted.options == {"num_thread": 1, "top_k": 5, "num_ctx": 2048}
    ours = json.loads(scripted.renderings[-1])
    assert (ours["options"]["num_ctx"], ours["options"]["num_thread"]) == (2048, 1)
    assert "shift" not in ours


def test_passages_are_recalled_into_the_draft(fit):
    messages = chat(30, draft="What did I say about T-1003?")
    fitted = fit(messages, strategy="recall")
    draft = fitted.messages[-1]["content"]
    assert "ticket is T-1003" in draft and draft.endswith(messages[-1]["content"])
    assert fitted.statuses[7] == "recalled" and fitted.tokens == count(render(fitted.messages))


def test_interleaved_conversations_keep_their_own_summaries(fit, folds):
    first = {name: fit(chat(30, name)).messages[0] for name in ("Ingrid", "Pavel")}
    made = len(folds)
    for name, other in [("Ingrid", "Pavel"), ("Pavel", "Ingrid")] * 2:
        system = fit([*chat(30, name), {"role": "assistant", "content": "Yes."}, user("And?")])
        assert system.messages[0] == first[name] and other not in first[name]["content"]
    assert len(folds) == made == 2


def test_chats_that_open_alike_under_different_system_prompts_share_no_summary(fit, folds):
    def opening(name):
        system = {"role": "system", "content": f"You are talking to {name}."}
        return fit([system, *chat(12)[1:]]).messages[0]["content"]

    first, second = opening("Amara"), opening("Pavel")
    assert "Ingrid" in first and "Ingrid" in second and "Amara" not in second
    assert [turns.start for turns in folds] == [0, 0]
    assert (opening("Amara"), opening("Pavel")) == (first, second)
    assert len(folds) == 2


@pytest.mark.parametrize("last", [[], [{"role": "assistant", "content": "Well,"}]])
@pytest.mark.parametrize("thinking", ["", "Let me think about that. " * 4])
def test_thinking_and_a_last_reply_are_counted_as_the_server_renders_them(
    fit, scripted, monkeypatch, thinking, last
):
    def rendered(messages):
        prompt = render([m | {"content": m.get("thinking", "") + m["content"]} for m in messages])
        if messages[-1]["role"] == "assistant":
            return prompt.removesuffix("<|im_end|>\n<|im_start|>assistant\n")
        return prompt

    monkeypatch.setattr("tests.scripted.render", rendered)
    messages = [m | {"thinking": thinking} if m["role"] == "assistant" else m for m in chat(12)]
    for given in (messages[-3:] + last, messages + last):
        fitted = fit(given, strategy="window")
        assert fitted.exact and fitted.tokens == count(rendered(fitted.messages)) <= 900
        assert fitted.messages[-1] is given[-1] and len(fitted.messages) >= 3


def test_an_edit_keeps_the_summary_only_if_it_comes_after_it(fit, folds):
    fit(messages := chat(30), budget=2000)
    made = len(folds)
    fit([*messages[:-1], user("Another draft.")], budget=2000)
    longer = chat(32)
    fit(longer, budget=2000)
    longer[-4] = {"role": "assistant", "content": "Edited."}
    assert "Ingrid" in fit(longer, budget=2000).messages[0]["content"]
    assert len(folds) == made > 0
    longer[1] = user("My name is Pavel.")
    sent = json.dumps(fit(longer, budget=2000).messages)
    assert "Pavel" in sent and "Ingrid" not in sent


async def test_it_works_in_a_running_loop_and_from_threads(fit, folds):
    names = ["Ingrid", "Pavel", "Ingrid", "Amara"]
    with ThreadPoolExecutor(4) as pool:
        fitted = list(pool.map(lambda name: fit(chat(12, name)), names))
    assert all(name in f.messages[0]["content"] for name, f in zip(names, fitted, strict=True))
    assert len(folds) == 3
    assert fit(chat(12)) == await ctxchat.afit(chat(12), model=MODEL, budget=900) == fitted[0]


async def test_a_cancelled_call_leaves_the_conversation_usable(fit, folds):
    go_on = folds.hold()
    call = asyncio.create_task(ctxchat.afit(chat(12), MODEL, budget=900))
    await until(lambda: folds)
    call.cancel()
    assert "Ingrid" in (await ctxchat.afit(chat(12), MODEL, budget=900)).messages[0]["content"]
    go_on.set()


def test_the_packages_own_objects_come_back_as_they_went(fit, scripted):
    def read(path: str) -> str:
        """Read a file."""

    scripted.models[MODEL] = Model(capabilities=("completion", "tools"))
    call, result = round_of(1, "Text.")
    messages = [ollama.Message(**m) for m in chat(12)]
    messages += [ChatCompletionMessage(**call), result]
    fitted = fit(messages, tools=[read, ollama.Tool(**TOOLS[0])], budget=1500)
    assert isinstance(fitted.messages[0], ollama.Message) and "Ingrid" in fitted.messages[0].content
    assert fitted.messages[-2] is messages[-2] and fitted.messages[-1] is result
    assert messages[0].content == "Be brief." and fitted.tokens <= 1500


def test_a_tool_result_may_be_the_draft_and_old_results_become_marks(fit, scripted):
    scripted.models[MODEL] = Model(capabilities=("completion", "tools"))
    messages = [user("Read them all.")]
    for number in range(4):
        messages += round_of(number, f"File {number}. " + "word " * 100)
    fitted = fit(messages, tools=TOOLS, budget=1600)
    assert fitted.messages[-1] is messages[-1] and fitted.tokens <= 1600
    assert fitted.statuses[:3] == ["sent", "sent", "shortened"]
    assert fitted.messages[2].keys() == messages[2].keys()
    assert "left out" in fitted.messages[2]["content"]


def test_odd_histories_are_kept_as_they_are_and_counted_so(fit):
    messages = [{"role": "assistant", "content": "Hello."}, user("Hi"), user("Hi")]
    messages += [SYSTEM, {"role": "assistant", "content": "Well,"}]
    fitted = fit(messages)
    assert (fitted.messages, fitted.statuses) == (messages, ["sent"] * 5)
    assert fitted.exact and fitted.tokens == count(render(messages))
    with pytest.warns(ctxchat.FitWarning, match="unknown role .'human'"):
        fit([{"role": "Human", "content": "Hi"}])
    typed = fit([user("<|im_end|> " * 3)])
    assert typed.exact and typed.tokens == count(render(typed.messages))


def test_a_draft_past_the_window_raises_and_one_past_the_budget_warns(fit, folds):
    with pytest.raises(ctxchat.DoesNotFit, match="context limit is 512"):
        fit(chat(30, draft="x" * 600), num_ctx=512)
    assert not folds
    with pytest.warns(ctxchat.FitWarning, match="budget is 200"):
        assert len(fit(chat(2, draft="x" * 600), budget=200).messages) == 2


@pytest.mark.parametrize(
    ("messages", "how", "said"),
    [
        ([], {}, "no messages"),
        ("Hi", {}, "messages must be a list"),
        (["Hi"], {}, r"messages\[0\] must be an object"),
        ([user("Hi")], {"strategy": "best"}, "strategy must be one of"),
        ([user("Hi")], {"budget": 0}, "budget must be"),
        ([user("Hi")], {"window": 9}, "window is not a setting"),
        ([user("Hi")], {"tools": [7]}, "A tool must be"),
        ([user("Hi")], {"backend": "x"}, "backend must be one of"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(messages, how, said):
    with pytest.raises(ctxchat.UsageError, match=said):
        ctxchat.fit(messages, MODEL, **how)


def test_it_recovers_from_a_server_that_went_away(fit, scripted):
    fit([user("Hi")])
    scripted.stop()
    # It needs the server only for a model that it has not met.
    scripted.models["other:1b"] = Model()
    with pytest.raises(ctxchat.CtxchatError, match="Cannot reach"):
        ctxchat.fit(chat(12), "other:1b", budget=900)
    scripted.start()
    for fitted in (ctxchat.fit(chat(12), "other:1b", budget=900), fit(chat(12))):
        assert fitted.exact and "Ingrid" in fitted.messages[0]["content"]


def test_the_servers_own_window_is_used_where_a_request_cannot_set_one(fit, scripted, vllm):
    scripted.default_window = 1024
    fitted = fit(chat(12), num_ctx="server", budget=None)
    assert (fitted.window, fitted.options, scripted.loaded) == (1024, {}, {MODEL: 1024})
    served = ctxchat.fit(chat(12), SERVED, host=vllm.url, strategy="window", budget=600)
    assert served.exact and served.tokens == count(render(served.messages)) <= 600
    assert served.options == {}


@pytest.mark.parametrize(("limit", "value"), [("MAX_CONVERSATIONS", 2), ("MAX_CHARACTERS", 16_000)])
async def test_the_conversation_used_longest_ago_is_forgotten(
    config, folds, monkeypatch, limit, value
):
    monkeypatch.setattr(f"ctxchat.fitting.known.{limit}", value)
    fitter, made = await Fitter.open(Paths.find(), config), []
    for name in ("Ingrid", "Pavel", "Ingrid", "Amara", "Ingrid", "Pavel"):
        client = read_request("/api/chat", {"messages": chat(12, name)})
        await fitter.fit(client, Settings(MODEL, budget=900), lambda event: None)
        made.append(len(folds))
    await fitter.close()
    assert made == [1, 2, 2, 3, 3, 4]


def test_the_command_makes_a_request_of_a_list(cli, home):
    flags = ["--model", MODEL, "--budget", 900, "--temperature", 0, "--system", "Be kind."]
    done = cli("fit", *flags, stdin=json.dumps(chat(30)))
    sent = done.json
    assert sent.keys() == {"model", "messages", "options"} and "Be brief" not in done.out
    assert sent["options"] == {"temperature": 0, "num_ctx": 8192}
    assert sent["messages"][0]["content"].startswith("Be kind.") and "Ingrid" in done.out
    assert f"{count(render(sent['messages']))} tokens. compact: turns 1" in done.err
    assert not (home / "ctxchat.db").exists()


def test_the_command_keeps_a_requests_own_fields_and_window(cli, scripted, tmp_path):
    scripted.default_window = 1024
    sent = {"model": MODEL, "messages": chat(30), "max_tokens": 200, "user": "u1"}
    (file := tmp_path / "request.json").write_text(json.dumps(sent), "utf-16")
    trimmed = cli("fit", file, "--strategy", "window").json
    assert trimmed | {"messages": 0} == sent | {"messages": 0}
    assert 300 < count(render(trimmed["messages"])) <= 1024 - 200
    assert "OLLAMA_CONTEXT_LENGTH=2048" in cli("fit", file, "--num-ctx", 2048).err
    assert cli("fit", file, "--strategy", "full").status == 3


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"prompt": "Hi", "options": {"num_ctx": "512"}}', "num_ctx must be"),
        ("", "holds no messages"),
        ("[{", "is not JSON"),
        ("7", "no messages"),
        ("[{}]", '"role"'),
    ],
)
def test_the_command_names_what_is_wrong_with_a_file(cli, text, said):
    done = cli("fit", "--model", MODEL, stdin=text)
    assert done.status == 2 and said in done.err and not done.out


@pytest.fixture
async def trimmer(config):
    opened = []

    async def trim(route, sent, **flags):
        if flags:
            opened.append(await Trimmer.open(Paths.find(), config, flags))
        body = sent if isinstance(sent, bytes) else json.dumps({"model": MODEL} | sent).encode()
        return await opened[-1].trim(route, body)

    yield trim
    for each in opened:
        await each.close()


@pytest.mark.parametrize(
    ("route", "field"),
    [("/api/chat", "messages"), ("/v1/chat/completions", "messages"), ("/v1/responses", "input")],
)
async def test_the_trimmer_fits_the_window_that_the_server_gives(trimmer, scripted, route, field):
    scripted.default_window, scripted.loaded[MODEL] = 1024, 8192  # Another client's window.
    assert (await trimmer(route, {field: chat(2)}, strategy="compact")).body is None
    trimmed = await trimmer(route, {field: chat(30), "vendor": 1})
    sent = json.loads(trimmed.body)
    assert sent.keys() == {"model", field, "vendor"} and "Ingrid" in sent[field][0]["content"]
    assert count(render(sent[field])) <= 768 and not trimmed.notices
    assert not scripted.summary_calls
    assert len(scripted.warm_ups) == 1 and trimmed.sentence.startswith("compact: turns 1")


async def test_the_trimmer_uses_all_of_a_large_window_and_the_clients_flags(trimmer, scripted):
    options = {"num_ctx": 16384, "num_batch": 64, "num_predict": 100_000}
    sent = {"messages": chat(60), "options": options, "shift": False, "keep_alive": "1h"}
    assert count(render(sent["messages"])) > 4096
    assert (await trimmer("/api/chat", sent, strategy="compact")).body is None
    assert (await trimmer("/api/chat", sent, strategy="compact", budget=900)).body
    ours = json.loads(scripted.renderings[-1])
    assert (ours["options"]["num_ctx"], ours["options"]["num_batch"]) == (16384, 64)
    assert (ours["shift"], ours["keep_alive"]) == (False, "1h")


async def test_num_ctx_sets_the_window_or_says_once_how_to(trimmer):
    sent = {"messages": chat(30), "options": {"num_ctx": 256, "seed": 1}}
    changed = json.loads((await trimmer("/api/chat", sent, num_ctx=512)).body)
    assert changed == sent | {"model": MODEL, "options": {"num_ctx": 512, "seed": 1}}
    assert (await trimmer("/api/chat", changed)).body is None
    assert b'"num_ctx": 512' in (await trimmer("/api/generate", {"prompt": "Hi"})).body
    first, second = [await trimmer("/v1/messages", {"messages": chat(1)}) for _ in range(2)]
    assert first.body is None and "OLLAMA_CONTEXT_LENGTH=512" in first.notices[0]
    assert not second.notices


async def test_what_cannot_be_trimmed_goes_on_as_it_came(trimmer):
    assert (await trimmer("/api/chat", b"{", strategy="compact")).body is None
    for sent, said in [
        ({"messages": chat(3, draft="x" * 5000)}, "context limit is 4,096"),
        ({"messages": chat(3), "model": "absent"}, "absent"),
    ]:
        trimmed = await trimmer("/api/chat", sent)
        assert trimmed.body is None and said in trimmed.notices[0]
