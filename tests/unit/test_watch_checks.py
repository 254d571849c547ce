"""`--fail-on` and `--expect`."""

from dataclasses import replace

import pytest

from ctxchat.watch.checks import Checks
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.report import Report
from tests.unit.test_watch import chat, long_chat, watch_calls

FACT = "My locker is 4417."


def test_a_run_passes_or_fails_and_a_command_s_failure_keeps_its_status(cli):
    flags = ["--fail-on", "any", "--expect", "LOCKER is 4417"]
    assert watch_calls(cli, chat(FACT), flags=flags).status == 0
    assert watch_calls(cli, long_chat(FACT), flags=[*flags, "--strategy", "window"]).status == 4
    again = cli("watch", "--open", *flags)
    assert again.status == 4
    assert "left out by our strategy" in again.err
    assert cli("watch", "--open", "--fail-on", "any").status == 0
    assert watch_calls(cli, chat("Hi"), flags=flags, status=7).status == 7


@pytest.mark.parametrize("flags", [["--fail-on", "cut"], ["--expect", "Hi"]])
def test_a_run_without_a_call_fails(cli, flags):
    done = watch_calls(cli, flags=flags)
    assert done.status == 4
    assert "No call was made" in done.err


@pytest.mark.parametrize(
    ("turns", "flags", "status"),
    [
        (20, [], 0),
        (20, ["--fail-on", "reload, dropped"], 4),
        (20, ["--fail-on", "reload", "--fail-on", "dropped", "--json"], 4),
        (20, ["--fail-on", "reload"], 0),
        (20, ["--expect", "locker"], 4),
        (20, ["--expect", "number 40"], 0),
        (1, ["--expect", "locker", "--fail-on", "any"], 0),
        (1, ["--expect", "locker", "--expect", "bicycle"], 4),
    ],
)
def test_inspect(cli, turns, flags, status):
    assert cli("inspect", "-", *flags, stdin=long_chat(FACT, turns)).status == status


@pytest.mark.parametrize(
    ("calls", "failure"),
    [
        ([(1, FACT, 9), (2, "Write a title.", 9)], ""),
        ([(1, FACT, 9), (1, "Hi", 9), (1, FACT, 9)], ""),
        ([(1, FACT, None), (2, FACT, 9)], ""),
        ([(1, FACT, 9), (1, "Hi", 9), (3, FACT, 9)], "in call 2. The program did not send it"),
        ([(1, FACT, 9), (1, FACT, None)], "not known"),
        ([(1, FACT, 0)], "refused"),
        ([(1, FACT, None)], "No model was given it"),
    ],
)
def test_each_conversation_that_had_the_phrase_must_end_with_it(calls, failure):
    checks, report = Checks([], ["locker"]), Report(id=0, route="/api/chat", sent=9)
    for number, (conversation, text, read) in enumerate(calls, 1):
        exchange = Exchange(id=number, route="/api/chat", body=chat(text).encode())
        checks.add(exchange, replace(report, id=number, conversation=conversation, read=read))
    assert [failure in each for each in checks.failures()] == ([True] if failure else [])
