"""Each fault in `ask` names its cause and a way on, and loses nothing."""

import json
import os
import signal
import subprocess

import pytest

from harness.chats import COMMAND
from tests.scripted import MODEL, Model, Say

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and a pseudo-terminal")
TOO_LARGE = json.dumps({"error": {"code": 400, "type": "exceed_context_size_error"}})


def kept(cli):
    return [
        message["content"] for message in cli("export", "a", "--format", "json").json["messages"]
    ]


@pytest.mark.parametrize(
    ("how", "status", "cause", "remedy"),
    [
        ({"status": 500}, 1, "runner has unexpectedly stopped", "Try again"),
        ({"status": 503}, 1, "queue is full", "Try again"),
        ({"status": 404}, 1, "does not have the model", "ctxchat setup"),
        ({"status": 500, "error": "requires more system memory"}, 1, "memory", "smaller model"),
        ({"status": 400, "error": "input exceeds the context length"}, 3, "larger", "--num-ctx"),
        ({"status": 400, "error": TOO_LARGE}, 3, "larger than the context limit", "--num-ctx"),
        ({"status": 500, "error": "[/ \x1b[2J"}, 1, "[/ ␛[2J", "Try again"),
        ({"status": 401, "error": "unauthorized"}, 1, "unauthorized", "ollama signin"),
    ],
)
def test_a_refusal_keeps_the_message_for_a_retry(cli, scripted, how, status, cause, remedy):
    scripted.say(**how)
    done = cli("ask", "--chat", "a", "Hello")
    assert (done.status, done.out) == (status, "") and cause in done.err and remedy in done.err
    assert kept(cli) == ["Hello"]
    assert cli("ask", "--chat", "a", "Hello").status == 0
    assert kept(cli) == ["Hello", "Noted."]


@pytest.mark.parametrize(
    ("end", "cause"),
    [("error", "runner"), ("silence", "cut off"), ("garbage", "not JSON"), ("drop", "was lost")],
)
def test_a_reply_that_breaks_off_is_printed_kept_and_a_failure(cli, scripted, end, cause):
    scripted.say("Half a reply", end=end)
    done = cli("ask", "--chat", "a", "Hello")
    assert (done.status, done.out) == (1, "Half a reply\n")
    assert cause in done.err and "try again" in done.err.lower()
    assert kept(cli) == ["Hello", "Half a reply"]


def test_ask_names_the_limit_of_a_reply_and_continues_it(cli, scripted):
    scripted.say("Uno, dos y", end="length")
    done = cli("ask", "--chat", "a b", "--max-reply", 5, "Cuenta")
    assert "reply limit of 5 tokens" in done.err and "ask --chat 'a b' --rest" in done.err
    scripted.say("tres", end="length")
    rest = cli("ask", "--chat", "a b", "--rest", "--json").json
    assert rest["request"] == scripted.last and rest["limit"]["name"] == "server"
    asked, unfinished, again = (message["content"] for message in scripted.last["messages"])
    assert (asked, unfinished) == ("Cuenta", "Uno, dos y") and again.startswith("Continúa")
    assert "last words" in cli("ask", "--chat", "a b", "--rest", "--strategy", "stateless").err
    assert "nothing to continue" in cli("ask", "--chat", "a b", "--rest").err
    assert cli("ask", "--rest").status == 2


def test_a_reply_that_ran_out_of_room_or_is_empty_says_so(cli, scripted):
    scripted.say("And then", end="length")
    done = cli("ask", "Hello")
    assert done.status == 0 and "ran out of room" in done.err
    scripted.say("")
    done = cli("ask", "--chat", "a", "Hello")
    assert (done.status, done.out) == (0, "") and "empty" in done.err
    assert cli("ask", "--chat", "a", "Well?").out == "Noted.\n"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda server: server.stop(), "Cannot reach the server"),
        (lambda server: setattr(server, "stranger", True), "is not Ollama"),
        (lambda server: setattr(server, "version", "0.12.5"), "Upgrade to 0.12.6"),
        (lambda server: server.models.clear(), f"ctxchat setup --model {MODEL}"),
        (
            lambda server: server.models.update({MODEL: Model(capabilities=["embedding"])}),
            "cannot chat",
        ),
    ],
)
def test_a_server_that_cannot_answer_is_sent_nothing(cli, scripted, spoil, cause):
    spoil(scripted)
    done = cli("ask", "--chat", "a", "--model", MODEL, "Hello")
    assert done.status == 1 and cause in done.err
    assert not scripted.replies and cli("list", "--json").json == []


@pytest.mark.parametrize("version", ["0.12.6", "0.0.0", "0.33.1-rc0", "1.0"])
def test_newer_servers_and_builds_from_source_are_accepted(cli, scripted, version):
    scripted.version = version
    assert cli("ask", "Hello").status == 0


@pytest.mark.parametrize(
    "line",
    [
        {"message": "text"},
        {"message": {"content": 7}},
        {"message": {"content": "\ud83d"}},
        {"done": True, "prompt_eval_count": "many", "eval_count": [], "eval_duration": "1s"},
    ],
)
def test_a_line_of_the_wrong_shape_does_no_harm(cli, scripted, line):
    scripted.say("Fine", end=line)
    assert cli("ask", "--chat", "a", "Hello").out.startswith("Fine")
    assert cli("ask", "--chat", "a", "Again").status == 0


def test_a_server_with_no_model_points_to_setup(cli, scripted):
    scripted.models.clear()
    done = cli("ask", "Hello")
    assert done.status == 1 and "ctxchat setup" in done.err


def test_a_model_that_cannot_summarize_does_not_stop_ask(cli, scripted, folds):
    scripted.default_summary = Say(status=500)
    for number in range(8):
        done = cli(
            "ask", "--chat", "a", "--budget", 400, f"My ticket is T-{number}00. Any thoughts?"
        )
        if folds:
            break
    assert done.status == 0 and "quoted lines" in done.err and b"T-000" in scripted.replies[-1]
    assert not scripted.summary_calls


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGHUP"])
def test_an_interrupt_or_a_closed_terminal_keeps_the_reply_so_far(cli, scripted, name):
    release = scripted.hold("\x1b[2JHalf a reply")
    screen, terminal = os.openpty()
    with subprocess.Popen(
        [*COMMAND, "ask", "--chat", "a", "Hello"],
        stdin=terminal,
        stdout=terminal,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(getattr(signal, name), signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        assert os.read(screen, 100).decode() == "␛[2JHalf"
        if name == "SIGHUP":
            os.close(screen)
        process.send_signal(getattr(signal, name))
        error = process.stderr.read().decode()
    release.set()
    if name != "SIGHUP":
        os.close(screen)
    assert process.returncode == 1 and "Traceback" not in error and "kept in the chat" in error
    assert kept(cli) == ["Hello", "\x1b[2JHalf"]


@posix
def test_a_reader_that_leaves_early_causes_no_traceback(cli, scripted):
    release = scripted.hold("One line\nand many more")
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "ask", "--chat", "a", "Hello"], **pipes) as process:
        assert process.stdout.read(8) == b"One line"
        process.stdout.close()
        release.set()
        assert process.stderr.read() == b""
    assert kept(cli)[1].startswith("One line")
