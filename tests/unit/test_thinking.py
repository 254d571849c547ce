"""Thinking that comes between tags in a reply's text."""

import sys

import pyte
import pytest

from ctxchat.cli.common.reply_printer import ReplyPrinter
from ctxchat.core.thinking import ThinkingSplitter, split_thinking
from ctxchat.models.answer import Answer
from tests.scripted import MODEL, Model

THOUGHTS = [
    ("<think>\nA < b.\n</think>\n\nHi </think>", "Hi </think>", "A < b."),
    (" <thinking>A</thinking>Hi", "Hi", "A"),
    ("<think>\n\n</think>\n\nHi", "Hi", ""),
    ("A.\nB\n</think>\n\nHi", "Hi", "A.\nB"),
    ("Say hi.</think>Hi", "Hi", "Say hi."),
    ("A\n</think>", "", "A"),
    ("So it is 4</think>Four", "Four", "So it is 4"),
    ("[THINK]A [1][/THINK]Hi", "Hi", "A [1]"),
    ("◁think▷A◁/think▷Hi", "Hi", "A"),
    ("<thought>\nA\n</thought>\nHi", "Hi", "A"),
]
MENTIONS = [
    "It ends with </think> and goes on.",
    "Use `</think>`.",
    "Two tags:\n</think> closes it.",
    "Like so:\n```\n</think>\n```",
    "Like so:\n<think>\nA\n</think>\nB",
    "Remove `.*?</think>\\s*` first.",
    "Run sed s/.*</think>// on it.",
    "<think> opens it.",
    "<thin",
    " \n",
]


@pytest.mark.parametrize(
    ("reply", "text", "thinking"), [*THOUGHTS, *((m, m, "") for m in MENTIONS)]
)
def test_a_reply_is_parted_alike_however_it_is_cut(reply, text, thinking):
    assert split_thinking(reply) == (text, thinking)
    for size in range(1, 12):
        splitter = ThinkingSplitter()
        for start in range(0, len(reply), size):
            splitter.feed(reply[start : start + size])
        splitter.finish(complete=True)
        assert (splitter.text, splitter.thinking) == (text, thinking)


def test_thinking_that_is_cut_short_is_still_thinking():
    assert ThinkingSplitter().finish("<think>So </th", complete=False) == ("", "So </th")


@pytest.mark.parametrize("opening", ["<think>\n", ""])
def test_ask_prints_the_answer_and_stores_the_thinking(cli, scripted, opening):
    scripted.models[MODEL] = Model(capabilities=("completion", "thinking"))
    for _ in range(2):
        scripted.say(f"{opening}A greeting.\n</think>\n\nHello.", chunk=2)
    assert cli("ask", "Hi", "--chat", "a").out == "Hello.\n"
    report = cli("ask", "Again", "--chat", "a", "--json").json
    assert (report["reply"], report["thinking"]) == ("Hello.", "A greeting.")
    assert scripted.last["messages"][1] == {"role": "assistant", "content": "Hello."}
    assert "A greeting." in cli("export", "a").out


def test_a_closing_tag_from_a_model_that_does_not_think_is_text(cli, scripted):
    reply = "The tag that ends it is\n</think>\n\nand then the answer follows."
    for _ in range(2):
        scripted.say(reply, chunk=2)
    assert cli("ask", "Hi").out == f"{reply}\n"
    report = cli("ask", "Hi", "--json").json
    assert report["reply"] == reply and not report["thinking"]


@pytest.mark.parametrize(
    ("text", "thinking", "may_think", "doubtful"),
    [
        ("Hi", "", True, True),
        ("Hi", "A", True, False),
        ("{", "", False, False),
        ("<think></think>Hi", "", True, False),
    ],
)
def test_only_text_that_may_be_thinking_needs_holding(text, thinking, may_think, doubtful):
    answer = Answer()
    answer.add(text, thinking, may_start_thinking=may_think)
    assert answer.may_be_thinking == doubtful


class Status:
    def clear(self):
        pass


def test_thinking_is_erased_from_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "10")
    monkeypatch.setenv("LINES", "9")
    printer = ReplyPrinter(Status(), expects_thinking=False)
    printer.show("A thought that wraps\n\n</think>\n", may_be_thinking=True)
    printer.show("Hello.", may_be_thinking=False)
    printer.close()
    screen = pyte.Screen(10, 9)
    pyte.Stream(screen).feed(f"$ ask\n{capsys.readouterr().out}".replace("\n", "\r\n"))
    assert " ".join(screen.display).split() == ["$", "ask", "Hello."]
