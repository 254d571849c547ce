"""Short flags, `models`, piped input as a file, and the order of `--help`."""

import pytest

from ctxchat.cli.main import COMMANDS, ctxchat
from ctxchat.core.errors import UsageError
from tests.scripted import MODEL, Model

LINES = [f"Worker {n} finished its batch without any trouble." for n in range(900)]
LOG = "\n".join([*LINES[:400], "The boiler password is xylophone.", *LINES[400:]])
QUESTION = "What is the boiler password?"
PAGE = "<html><body><p>Hello <span>there</span></p></body></html>"


def sent(done):
    assert done.status == 0, done.err
    return "\n".join(message["content"] for message in done.json["request"]["messages"])


def test_short_flags(cli, scripted):
    scripted.models["other:1b"] = Model()
    request = cli("ask", "-m", "other:1b", "-s", "Be brief.", "--json", "Hi").json["request"]
    assert (request["model"], request["messages"][0]["content"]) == ("other:1b", "Be brief.")


@pytest.mark.parametrize("command", ["ask", "preview", "why", "fit", "compare", "setup", "doctor"])
def test_model_and_system_have_short_flags(cli, command):
    page = cli(command, "--help").out
    assert "-m, --model" in page and ("-s, --system" in page) == ("--system" in page)


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_a_long_help_leads_with_the_common_options(cli, command):
    done = cli(*command.split(), "--help")
    assert done.status == 0
    if command in ("", "ask", "preview", "fit", "compare", "watch"):
        common, more = done.out.split("Common options:")[1].split("More options:")
        assert "--backend" in more and "--backend" not in common
        assert ("Commands:" in common) == (not command)


def test_models_says_what_each_can_do_and_which_is_in_use(cli, scripted):
    scripted.models.clear()
    scripted.models[MODEL] = Model(size=900_000_000)
    scripted.models["able:4b"] = Model(capabilities=("completion", "vision", "thinking", "tools"))
    scripted.models["embed"] = Model(capabilities=("embedding",))
    fields = ("name", "chat", "vision", "thinking", "tools", "in_use")
    listed = cli("models", "--json").json
    assert [tuple(model[field] for field in fields) for model in listed] == [
        ("able:4b", True, True, True, True, False),
        ("embed", False, False, False, False, False),
        (MODEL, True, False, False, False, True),
    ]
    assert listed[0]["size"] > 0 and listed[0]["context_limit"] > 0
    cli("ask", "--new", "-m", "able:4b", "Hi")
    able, embed, usual = cli("models").out.splitlines()
    assert "chat, vision, thinking, tools  in use" in able
    assert "cannot chat" in embed and "in use" not in usual


def test_models_says_that_a_base_model_cannot_chat(cli, scripted):
    scripted.models = {"base": Model(template="{{ .Prompt }}")}
    assert cli("models", "--json").json[0]["chat"] is False
    assert "cannot chat" in cli("models").out


def test_no_models(cli, scripted):
    scripted.models.clear()
    done = cli("models", "--json")
    assert (done.status, done.json) == (0, []) and "ctxchat setup" in done.err


@pytest.mark.parametrize("command", ["ask", "preview"])
def test_piped_input_as_a_file(cli, command):
    text = sent(cli(command, "--json", "--attach", "-", "Read this", stdin="A short note."))
    assert "(stdin)" in text and text.count("A short note.") == 1


def test_why_takes_a_piped_file(cli):
    cli("ask", "--chat", "a", "Hi")
    done = cli("why", "xylophone", "--chat", "a", "--attach", "-", "--json", stdin="A xylophone.")
    assert done.json["places"][0]["file"] == "(stdin)"


def test_a_piped_page_gives_its_text_or_its_source(cli):
    done = cli("preview", "--json", "--attach", "-", stdin=PAGE)
    assert "<span>" not in sent(done) and "attach -:raw" in done.err
    assert PAGE in sent(cli("preview", "--json", "--attach", "-:raw", stdin=PAGE))


@pytest.mark.parametrize("command", ["ask", "preview"])
def test_a_long_piped_text_is_refused_with_a_way_to_send_it(cli, command):
    done = cli(command, QUESTION, stdin=LOG)
    assert done.status == 3 and "--attach - --passages" in done.err


@pytest.mark.parametrize("flags", [["--passages"], ["--attach", "-", "--passages"]])
def test_a_long_piped_text_goes_as_passages(cli, flags):
    text = sent(cli("ask", "--json", *flags, QUESTION, stdin=LOG))
    assert "xylophone" in text and len(text) < len(LOG) / 2


def test_a_piped_question_about_a_file_stays_the_message(cli, tmp_path):
    (file := tmp_path / "log.txt").write_text(LOG)
    text = sent(cli("preview", "--json", "--attach", file, "--passages", stdin=QUESTION))
    assert QUESTION in text and "(stdin)" not in text


def test_nothing_piped(cli):
    assert sent(cli("preview", "--json", "--passages", "Hi")) == "Hi"
    assert cli("ask", "--attach", "-", "Hi").status == 2
    assert cli("preview", "--attach", "-", "--each-line", stdin="Hi").status == 2


def test_the_app_asks_for_a_terminal_when_stdin_is_closed(monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    with pytest.raises(UsageError, match="needs a terminal"):
        ctxchat([], standalone_mode=False)
