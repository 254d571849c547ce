"""Options, formats, keep-alive and think levels, from where they are written to the request."""

import json

import pytest

from ctxchat.backends.kinds import parse_request
from ctxchat.core.records import Draft
from harness.chats import session_with, small_talk
from tests.scripted import MODEL, Model

SCHEMA = {"type": "object", "properties": {"città": {"type": "string"}, "age": {"default": None}}}


@pytest.fixture
def configure(home):
    home.mkdir()
    return (home / "config.toml").write_text


@pytest.fixture
def sent(cli):
    return lambda *flags: cli("ask", "--json", *flags, "Hi").json["request"]


@pytest.fixture
def thinker(scripted):
    scripted.models[MODEL] = Model(capabilities=("completion", "thinking"))


def options(*pairs):
    return [word for pair in pairs for word in ("--option", pair)]


def test_values_are_typed_and_stop_strings_add_up(sent):
    stops = ["stop=42", "stop=[INST]", r"stop=\nUser: ", 'stop=["a=b", "c"]']
    assert sent(*options("Top-K=20", "top_p=.9", "use_mmap=False", *stops))["options"] == {
        "num_ctx": 8192,
        "top_k": 20,
        "top_p": 0.9,
        "use_mmap": False,
        "stop": ["42", "[INST]", "\nUser: ", "a=b", "c"],
    }


def test_options_merge_by_name_across_config_preset_chat_and_flag(sent, configure):
    configure(
        '[options]\ntop_k = 1\ntop_p = 0.1\nmin_p = 0.1\nnum_gpu = 0\nstop = "END"\n'
        "[presets.p.options]\ntop_p = 0.2\nmin_p = 0.2"
    )
    first = sent("--chat", "c", "--preset", "p", *options("min_p=0.3", "num_gpu="))["options"]
    assert first == {"num_ctx": 8192, "top_k": 1, "top_p": 0.2, "min_p": 0.3, "stop": ["END"]}
    assert sent("--chat", "c", *options("top_p=0.4"))["options"] == first | {"top_p": 0.4}
    assert sent("--chat", "c")["options"] == first


async def test_the_stored_options_are_those_in_force(workspace):
    session = workspace.create("c", {"options": {"top_k": 1, "top_p": 0.5, "logit_bias": {"1": 1}}})
    await session.conversation.ensure_saved()
    await session.change(options={"top_k": None, "logit_bias": {"2": 2}, "seed": 7})
    expected = {"options": {"top_p": 0.5, "logit_bias": {"2": 2}}, "seed": 7}
    assert (await workspace.store.chats.get("c")).settings == session.chat.settings == expected


def test_options_that_are_settings_move_the_limits(cli, configure):
    configure("temperature = 1.0\nmax_reply = 50\n[options]\nseed = 3")
    given = options("num_ctx=1024", "num_predict=100", "temperature=0")
    shown = cli("preview", "--json", "--seed", 4, *given, "Hi").json
    assert (shown["limits"]["window"], shown["limits"]["reserve"]) == (1024, 100)
    expected = {"num_ctx": 1024, "num_predict": 100, "temperature": 0, "seed": 4}
    assert shown["request"]["options"] == expected


def test_a_chat_can_lift_the_configs_reply_limit(sent, configure):
    configure("max_reply = 50")
    assert "num_predict" not in sent("--chat", "c", *options("num_predict=-1"))["options"]
    assert "num_predict" not in sent("--chat", "c")["options"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (options("top_k"), "NAME=VALUE"),
        (options("top_k=many"), "option top_k must be a whole number"),
        (options("top_p=nan"), "JSON cannot hold"),
        (options('stop=[""]'), "none empty"),
        (options("num_ctx=5"), "option num_ctx must be a whole number from 128"),
        (options("keep_alive=5m"), "Use --keep-alive"),
        (options("truncate_prompt_tokens=9"), "cannot be set"),
        (["--seed", 1, *options("seed=2")], "They are one setting"),
        (["--keep-alive", "2 days"], "such as 10m"),
        (["--keep-alive", "9" * 400], "such as 10m"),
        (["--think-level", "most"], "'low', 'medium', 'high', 'max'"),
        (["--format", "yaml"], "must be json, none or a schema's file"),
        (["--format", '{"name": "Ada"}'], "does not describe a value"),
        (["--format", '{"type": "str"}'], "unknown type 'str'"),
        (["--format", '{"type": "string",}'], "line 1"),
        (["--backend", "grpc"], "'ollama', 'openai'"),
    ],
)
def test_a_wrong_value_is_refused_by_name(cli, scripted, flags, said):
    done = cli("ask", *flags, "Hi")
    assert done.status == 2 and said in done.err and not scripted.replies


def test_a_wrong_option_in_a_preset_names_the_file_and_the_preset(cli, configure):
    configure('[presets.p.options]\ntop_k = "x"')
    assert "config.toml: presets.p: option top_k must be" in cli("ask", "Hi").err


def test_a_misspelt_option_is_sent_with_one_warning(cli, scripted):
    done = cli("ask", *options("temprature=0.5"), "Hi")
    assert done.status == 0 and done.err.count("Did you mean temperature?") == 1
    assert scripted.last["options"]["temprature"] == 0.5


@pytest.mark.parametrize(
    ("typed", "value"), [("-1", -1), ("0", 0), ("0300", 300), ("1.5", 1.5), ("1H 30m", "1h30m")]
)
def test_keep_alive_has_a_unit_or_is_a_number(sent, typed, value):
    assert sent("--keep-alive", typed)["keep_alive"] == value


@pytest.mark.parametrize(("keep_alive", "warms"), [("0m", False), ("1m", True)])
async def test_nothing_is_warmed_for_a_model_that_unloads(workspace, scripted, keep_alive, warms):
    settings = {"keep_alive": keep_alive, "system": "Be brief. " * 40, "options": {"num_gpu": 0}}
    await workspace.focus(workspace.create(settings=settings))
    await workspace.wait_until_idle()
    assert bool(scripted.warm_ups) == warms
    assert all(json.loads(body)["options"]["num_gpu"] == 0 for body in scripted.warm_ups)


async def test_a_summary_keeps_loading_options_but_no_stop_string_or_format(workspace, scripted):
    settings = {"format": "json", "keep_alive": "1h", "options": {"num_thread": 1, "stop": ["."]}}
    session = await session_with(workspace, small_talk(8), **settings)
    await session.summaries.fold_now()
    await session.send(Draft("Hi"))
    assert (scripted.last["format"], scripted.last["options"]["stop"]) == ("json", ["."])
    assert scripted.summary_calls
    for body in map(json.loads, scripted.summary_calls):
        assert (body["options"]["num_thread"], body["keep_alive"]) == (1, "1h")
        assert "stop" not in body["options"] and "format" not in body


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "content", [SCHEMA, {"type": "json_schema", "json_schema": {"name": "x", "schema": SCHEMA}}]
)
def test_a_chat_keeps_the_schema_and_not_its_file(sent, tmp_path, encoding, content):
    file = tmp_path / "my schema.json"
    file.write_text(json.dumps(content, ensure_ascii=False, indent=2), encoding, newline="\r\n")
    assert sent("--chat", "c", "--format", file)["format"] == SCHEMA
    file.unlink()
    assert json.dumps(sent("--chat", "c")["format"]) == json.dumps(SCHEMA)


def test_a_schema_is_found_beside_the_file_that_names_it(cli, sent, configure, home, scripted):
    configure('format = "s.json"\nbackend = "Ollama"\nkeep_alive = -1\n[options]\ntop_k = 1')
    (home / "s.json").write_text(json.dumps(SCHEMA))
    assert sent()["format"] == SCHEMA
    assert "format" not in sent("--format", "none")
    (folder := home / "scenarios").mkdir()
    (folder / "s.json").write_text('{"type": "array"}')
    (folder / "one.toml").write_text('format = "s.json"\nturns = ["Hi"]\n[options]\ntop_p = 0.5')
    flags = ["--runs", 1, "--strategies", "full", "--json", *options("min_p=0.1")]
    request = cli("compare", folder / "one.toml", *flags).json["steps"][0]["request"]
    assert (request["format"], request["keep_alive"]) == ({"type": "array"}, -1)
    assert request["options"].items() >= {"top_k": 1, "top_p": 0.5, "min_p": 0.1}.items()


def test_a_level_turns_thinking_on_and_no_think_turns_it_off(sent, configure, thinker):
    assert sent("--think-level", "LOW")["think"] == "low"
    configure('think_level = "high"')
    assert (sent()["think"], sent("--no-think")["think"]) == ("high", False)


async def test_each_level_has_its_own_counter(workspace, thinker):
    session, names = workspace.create(), set()
    for change in ({}, {"think": True}, {"think_level": "low"}, {"think_level": "high"}):
        await session.change(**change)
        await session.prepare()
        names.add(session.model.counter.name)
    assert len(names) == 4


def test_a_level_for_a_model_that_cannot_think_is_explained(cli, scripted):
    assert "cannot think" in cli("ask", "--think-level", "low", "Hi").err
    assert scripted.last["think"] is False


def test_a_level_after_think_stays_in_the_message_with_a_warning(cli, scripted):
    assert "--think-level low" in cli("ask", "--think", "low", "hi").err
    assert scripted.last["messages"][-1]["content"] == "low hi"
    assert not cli("ask", "--think", "low tide is when?").err


@pytest.mark.parametrize(
    ("error", "said"),
    [
        ('think value "low" is not supported for this model', "Use --think alone"),
        ("invalid JSON schema in format", "Check the schema"),
    ],
)
def test_a_refused_level_or_format_has_advice(cli, scripted, error, said):
    scripted.say(status=400, error=error)
    done = cli("ask", "Hi")
    assert done.status == 1 and said in done.err


@pytest.mark.parametrize("keep_alive", ["-1", "0", "2.5", "10m"])
async def test_a_body_decodes_to_the_same_request(workspace, thinker, keep_alive):
    given = {"stop": ["a", "b"], "top_k": 3, "seed": 1, "num_predict": 9}
    settings = {"options": given, "format": SCHEMA, "think_level": "low", "keep_alive": keep_alive}
    request = (await workspace.create(settings=settings).settled_plan(Draft("Hi"))).request
    assert parse_request(request.body) == request


def test_settings_survive_an_export_and_a_request_body_imports_with_them(cli, sent, thinker):
    flags = ["--format", json.dumps(SCHEMA), "--keep-alive", "-1", "--think-level", "low"]
    given = options("stop=END", "top_k=3", "num_predict=9")
    first = sent("--chat", "c", "--backend", "ollama", *flags, *given)
    exported = cli("export", "c")
    assert "backend" not in exported.json["settings"]
    for name, text in {"copy": exported.out, "body": json.dumps(first)}.items():
        assert cli("import", "-", "--chat", name, stdin=text).status == 0
        assert sent("--chat", name) | {"messages": []} == first | {"messages": []}


@pytest.mark.parametrize("shape", ["openai", "open_webui"])
def test_an_import_keeps_the_options_that_it_can(cli, shape):
    given = {"top_p": 0.5, "top_k": "x", "stop": "END", "max_tokens": 9, "stream": True}
    given |= {"reasoning_effort": "low", "response_format": {"type": "json_object"}}
    chat = {"messages": [{"role": "user", "content": "Hi"}]}
    item = chat | given if shape == "openai" else {"chat": chat | {"params": given}}
    done = cli("import", "-", "--chat", "c", stdin=json.dumps(item))
    assert "option top_k must be" in done.out + done.err
    assert cli("export", "c").json["settings"] == {
        "options": {"top_p": 0.5, "stop": ["END"]},
        "max_reply": 9,
        "format": "json",
        "think": True,
        "think_level": "low",
    }


def test_an_import_never_reads_a_file_that_it_names(cli, tmp_path):
    (file := tmp_path / "s.json").write_text(json.dumps(SCHEMA))
    item = {"messages": [{"role": "user", "content": "Hi"}], "format": str(file)}
    assert cli("import", "-", "--chat", "c", stdin=json.dumps(item)).status == 0
    assert not cli("export", "c").json.get("settings")
