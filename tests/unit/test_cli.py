"""`ask`, `preview`, `list` and `search`: flags, output and exit statuses."""

import json
from itertools import pairwise

import pytest

from ctxchat.context.strategies import strategies
from ctxchat.core.limits import MAX_DRAFT_BYTES
from harness.chats import run, small_talk
from tests.scripted import MODEL, Model


@pytest.fixture
def long_chat(cli, tmp_path):
    roles = ["user", "assistant"] * 20
    messages = [{"role": r, "content": t} for r, t in zip(roles, small_talk(20), strict=True)]
    (file := tmp_path / "chat.json").write_text(json.dumps(messages))
    assert cli("import", file, "--chat", "long").status == 0
    return ["--chat", "long"]


def configure(home, text):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text(text)


def test_ask_prints_the_reply_and_without_a_chat_saves_nothing(cli, scripted, home):
    done = cli("ask", "Hello", "there")
    assert (done.status, done.out, done.err) == (0, "Noted.\n", "")
    assert scripted.last["messages"] == [{"role": "user", "content": "Hello there"}]
    assert not (home / "ctxchat.db").exists()


@pytest.mark.parametrize(
    ("args", "stdin", "sent"),
    [
        (["Explain:"], "a\r\nb\r\n", "Explain:\n\na\r\nb"),
        ([], "你好\n".encode("utf-16"), "你好"),
        (["/etc/hosts is empty"], "", "/etc/hosts is empty"),
        (["--", "--json [[bold]] [/INST]"], "", "--json [[bold]] [/INST]"),
    ],
)
def test_piped_input_joins_the_text(cli, scripted, args, stdin, sent):
    assert cli("ask", *args, stdin=stdin).status == 0
    assert scripted.last["messages"][-1]["content"] == sent


@pytest.mark.parametrize("strategy", list(strategies()))
def test_preview_shows_what_ask_then_sends(cli, scripted, folds, long_chat, strategy):
    flags = [*long_chat, "--strategy", strategy, "--budget", 900, "--json", "The sailing ticket?"]
    shown = cli("preview", *flags).json
    assert not scripted.replies and "reply" not in shown and "actual" not in shown["tokens"]
    asked = cli("ask", *flags).json
    assert shown["request"] == asked["request"] == scripted.last
    assert shown["history"] == asked["history"] and len(asked["history"]) == 40
    assert set(asked["history"][0]) == {"role", "status", "tokens"}
    assert asked["tokens"]["exact"] and asked["tokens"]["predicted"] == asked["tokens"]["actual"]
    assert (asked["strategy"], asked["reply"]) == (strategy, "Noted.")
    assert len(folds) == (strategy == "compact") and not scripted.summary_calls


def test_preview_as_text_and_line_by_line(cli, long_chat):
    text = cli("preview", *long_chat, "--strategy", "window", "--last", 2, "\x1b[2JHi").out
    assert "turns 1-19 are dropped" in text and "20 user" in text and "\x1b" not in text
    lines = cli("preview", "--each-line", stdin="one\r\n\nthree\u2028four\n").out.splitlines()
    drafts = [json.loads(line)["request"]["messages"][-1]["content"] for line in lines]
    assert drafts == ["one", "", "three\u2028four"]


@pytest.mark.parametrize("strategy", ["window", "compact"])
def test_most_calls_extend_the_request_before(cli, scripted, long_chat, strategy):
    for number in range(16):
        new_subject = f"What of item{number}?"
        cli("ask", *long_chat, "--strategy", strategy, "--budget", 1024, new_subject)
    sent = [json.loads(body)["messages"] for body in scripted.replies]
    assert 12 <= sum(b[: len(a)] == a for a, b in pairwise(sent)) < 15


def test_flags_come_before_the_chat_and_the_chat_before_the_config(cli, scripted, home):
    configure(home, "temperature = 0.1\nseed = 1\nnum_ctx = 1024\n[presets.wide]\nnum_ctx = 4096")

    def options(*flags):
        return cli("ask", "Hi", "--json", *flags).json["request"]["options"]

    assert options() == {"num_ctx": 1024, "temperature": 0.1, "seed": 1}
    assert options("--chat", "a", "--seed", 2, "--max-reply", 9)["num_predict"] == 9
    assert options("--chat", "a", "--seed", 3, "--temperature", 0)["seed"] == 3
    later = {"num_ctx": 1024, "num_predict": 9, "temperature": 0.1, "seed": 2}
    assert options("--chat", "a") == later
    assert options("--preset", "wide")["num_ctx"] == 4096
    assert options("--preset", "wide", "--num-ctx", 99_999)["num_ctx"] == 32768


def test_the_host_comes_from_flag_then_environment_then_config(
    cli, scripted, home, closed_port, monkeypatch
):
    configure(home, f'host = "{closed_port}"')
    assert cli("ask", "Hi").status == 0
    monkeypatch.setenv("OLLAMA_HOST", closed_port)
    assert cli("ask", "Hi", "--chat", "a", "--host", scripted.url).status == 0
    assert closed_port in cli("ask", "Hi", "--chat", "a").err
    monkeypatch.delenv("OLLAMA_HOST")
    configure(home, f'host = "{scripted.url}"')
    assert cli("ask", "Hi").status == 0


def test_a_chat_keeps_its_model_and_a_new_one_takes_the_last_used(cli, scripted):
    scripted.models["other"] = Model()

    def model(*flags):
        return cli("ask", "Hi", "--json", *flags).json["request"]["model"]

    assert model("--chat", "a") == MODEL
    assert model("--chat", "a", "--model", "other") == model("--chat", "b") == model() == "other"
    assert model("--chat", "a") == MODEL


def test_a_models_own_system_prompt_is_shown_and_can_be_replaced(cli, scripted):
    scripted.models[MODEL] = Model(system="You are a pirate.")
    for flags, system in [
        ([], "You are a pirate."),
        (["--system", "Be."], "Be."),
        (["--system", ""], ""),
    ]:
        asked = cli("ask", "Hi", "--json", *flags).json
        assert asked["request"]["messages"][0] == {"role": "system", "content": system}
        assert asked["tokens"]["predicted"] == asked["tokens"]["actual"]


def test_only_a_thinking_model_is_told_to_think(cli, scripted):
    scripted.models["thinker"] = Model(capabilities=("completion", "thinking"))
    cli("ask", "Hi", "--think")
    assert scripted.last["think"] is False
    scripted.say("Yes.", thinking="Hmm.")
    assert cli("ask", "Hi", "--think", "--model", "thinker").out == "Yes.\n"
    assert scripted.last["think"] is True


def test_an_estimate_is_marked_and_says_why(cli, scripted):
    scripted.models[MODEL] = Model(vocabulary=False)
    tokens = cli("preview", "Hi", "--json").json["tokens"]
    assert not tokens["exact"] and "vocabulary" in tokens["why"]
    assert cli("preview", "Hi").out.startswith("~")


@pytest.mark.parametrize("command", ["ask", "preview"])
def test_overflow_in_full_is_refused_with_status_3(cli, scripted, long_chat, command):
    done = cli(command, *long_chat, "--strategy", "full", "--num-ctx", 1024, "Hi")
    assert done.status == 3 and "limit is 1,024" in done.err and "--strategy compact" in done.err
    assert not scripted.replies and cli("list", "--json").json[0]["messages"] == 40


@pytest.mark.parametrize("strategy", list(strategies()))
def test_a_message_larger_than_the_window_is_refused_with_both_sizes(
    cli, scripted, folds, long_chat, strategy
):
    done = cli("ask", *long_chat, "--strategy", strategy, "--budget", 900, stdin="x" * 9000)
    assert done.status == 3 and "tokens and the context limit is 8,192" in done.err
    assert "shorter message" in done.err
    assert not (scripted.replies or folds or done.out)


def test_piped_input_has_a_limit(cli, scripted):
    done = cli("ask", stdin=b"x" * (MAX_DRAFT_BYTES + 1))
    assert done.status == 3 and "5.0 MB" in done.err and not scripted.loaded
    done = cli("ask", stdin=b"x" * MAX_DRAFT_BYTES)
    assert done.status == 3 and "limit is 8,192" in done.err


@pytest.mark.parametrize(
    ("args", "status", "cause"),
    [
        (["ask"], 2, "nothing to send"),
        (["ask", " \n"], 2, "nothing to send"),
        (["ask", "Hi", "--strategy", "all"], 2, "stateless"),
        (["ask", "Hi", "--num-ctx", "5"], 2, "from 128"),
        (["ask", "Hi", "--last", "-1"], 2, "last must be"),
        (["ask", "Hi", "--temperature", "nan"], 2, "temperature must be"),
        (["ask", "Hi", "--model", ""], 2, "model must be"),
        (["ask", "Hi", "--host", "ftp://localhost"], 2, "not a server's address"),
        (["ask", "Hi", "--preset", "x"], 2, "no preset"),
        (["ask", "Hi", "--chat", ""], 2, "name"),
        (["--strategy", "full", "ask", "Hi"], 2, "after the command"),
        (["--continue", "--chat", "a"], 2, "only one"),
        ([], 2, "needs a terminal"),
        (["aks"], 2, "No such command"),
        (["search"], 2, "Missing argument"),
        (["preview", "--chat", "nowhere"], 1, "no chat named"),
    ],
)
def test_a_wrong_call_names_its_cause(cli, scripted, args, status, cause):
    done = cli(*args)
    assert (done.status, done.out) == (status, "") and cause in done.err
    assert not scripted.replies


def test_list_and_search_work_without_a_server_and_show_text_as_typed(cli, scripted):
    assert cli("list", "--json").json == [] and "no chats" in cli("list").err
    scripted.say("# [/mnt/data/models] \x1b]0;title\x07 网关坏了")
    cli("ask", "--chat", "[/INST] \x1b[31m", "--strategy", "full", "Where?")
    cli("ask", "--chat", "second", "Hello")
    scripted.stop()
    second, first = cli("list", "--json").json
    assert (second["name"], first["messages"], first["strategy"]) == ("second", 2, "full")
    listed, found = cli("list").out, cli("search", "mnt").out
    assert "[/INST]" in listed and "[/mnt/data/models]" in found and "\x1b" not in listed + found
    assert "网关坏了" in cli("search", "网关").out
    assert [hit["chat_id"] for hit in cli("search", "where", "--json").json] == [first["id"]]
    assert cli("search", '"[/ OR (', "--json").json == []
    assert "Where?" in cli("export", first["id"]).out


def test_text_is_utf8_in_any_locale_and_loopback_ignores_proxies(scripted, closed_port):
    scripted.say("好的 🙂")
    done = run(
        *("ask", "--host", scripted.url, "你好"),
        stdin="ñ",
        LC_ALL="C",
        PYTHONUTF8="0",
        PYTHONCOERCECLOCALE="0",
        HTTP_PROXY=f"http://{closed_port}",
        ALL_PROXY=f"socks5h://{closed_port}",
        NO_PROXY="",
        no_proxy="",
    )
    assert done.stdout == "好的 🙂\n" and scripted.last["messages"][0]["content"] == "你好\n\nñ"


def test_completion_offers_chat_names(cli, monkeypatch):
    assert "_CTXCHAT_COMPLETE" in cli("completion", "zsh").out
    cli("ask", "--chat", "gateway", "Hi")
    monkeypatch.setenv("_CTXCHAT_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", "ctxchat ask --chat ga")
    monkeypatch.setenv("COMP_CWORD", "3")
    assert cli().out == "plain,gateway\n"


def test_a_glob_that_the_shell_expanded_is_named_as_the_mistake(cli, scripted, tmp_path):
    first, second = tmp_path / "a.py", tmp_path / "b.py"
    first.write_bytes("Привет".encode("cp1251"))
    second.write_text("b = 2")
    done = cli("ask", "--encoding", "cp1251", "--attach", first, second, "explain")
    assert done.status == 0 and "b.py is not attached" in done.err and "as cp1251" in done.err
    assert '<file name="a.py">\nПривет' in scripted.last["messages"][-1]["content"]
    refused = cli("--attach", first, second)
    assert refused.status == 2 and "quote the glob" in refused.err


def test_why_reports_each_place_and_runs_no_model(cli, scripted, long_chat):
    done = cli("why", "t-1002", *long_chat, "--strategy", "window", "--budget", 600, "--json")
    assert done.status == 0 and not done.json["present"] and done.json["remedy"] == "full"
    place = done.json["places"][0]
    assert (place["source"], place["turn"], place["reply"]) == ("user", 2, "dropped")
    drafted = cli("why", "t-1002", *long_chat, "--budget", 600, "--draft", "And T-1002?")
    assert "turn 2, you: recalled" in drafted.out
    assert not scripted.replies and not scripted.summary_calls
    assert cli("why", "x", *long_chat, "--strategy", "full", "--num-ctx", 512).status == 3
    assert [cli("why", *a).status for a in (["x"], long_chat, ["x", "--chat", "no"])] == [2, 2, 1]
