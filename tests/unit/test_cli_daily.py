"""`rename`, `delete`, `--continue`, exports to pass on, and slips on the command line."""

import io
import json
import sqlite3
import sys
from contextlib import closing

import pytest

from ctxchat.cli.main import COMMANDS, main
from tests.scripted import MODEL

TRICKY = "a\u202eb\u2066c\x9bd\x7f\x1b[2J"


def names(cli):
    return [chat["name"] for chat in cli("list", "--json").json]


def is_harmless(text):
    return not set(text) & set("\u202e\u2066\x9b\x7f\x1b")


def test_rename(cli):
    for name in ("a", "b"):
        cli("ask", "--chat", name, "Hi")
    assert cli("rename", "a", " 旅行 ").status == 0
    assert "Another chat" in cli("rename", "b", "旅行").err
    assert (cli("rename", "a", "c").status, cli("rename", "b", " ").status) == (1, 2)
    assert names(cli) == ["b", "旅行"]


def test_delete_needs_consent_and_leaves_no_text(cli, home):
    cli("ask", "--chat", "a", "The word is xylophone")
    refused = cli("delete", "a")
    assert (refused.status, names(cli)) == (2, ["a"]) and "--yes" in refused.err
    assert cli("delete", "a", "--yes").err == "Deleted “a”, with 2 messages.\n"
    assert not any(b"xylophone" in file.read_bytes() for file in home.glob("ctxchat.db*"))
    assert (names(cli), cli("delete", "a", "--yes").status) == ([], 1)


@pytest.mark.parametrize(("answer", "left"), [("y\n", []), ("\n", ["a"]), ("", ["a"])])
def test_delete_asks_in_a_terminal(cli, monkeypatch, answer, left):
    cli("ask", "--chat", "a", "Hi")
    monkeypatch.setattr(sys, "argv", ["ctxchat", "delete", "a"])
    monkeypatch.setattr(sys, "stdin", keyboard := io.StringIO(answer))
    keyboard.isatty = lambda: True
    with pytest.raises(SystemExit) as ended:
        main()
    cli("list")  # This takes the question out of the captured output.
    assert (ended.value.code, names(cli)) == (len(left), left)


def test_delete_says_where_text_remains(cli, home):
    cli("ask", "--chat", "a", "Hi")
    (home / "ctxchat.db.format-1.bak").write_bytes(b"damaged" * 100)
    done = cli("delete", "a", "-y")
    assert done.status == 0 and "ctxchat.db.format-1.bak" in done.err


@pytest.mark.parametrize("flag", ["--embed-model", "--tokenizer"])
def test_a_setting_that_is_not_utf8_is_no_bug(cli, flag):
    assert "A bug" not in cli("ask", "Hi", "--chat", "a", flag, "caf\udce9").err


def test_continue_takes_the_chat_last_used(cli, scripted):
    assert "no chat to continue" in cli("ask", "--continue", "Hi").err
    for name, text in (("a", "One"), ("b", "Two"), ("a", "Three")):
        cli("ask", "--chat", name, text)
    shown = cli("preview", "-c", "--json", "Four").json
    done = cli("ask", "--continue", "Four")
    assert (done.out, done.err) == ("Noted.\n", "ctxchat: Continuing “a”.\n")
    assert shown["request"] == scripted.last
    assert [each["content"] for each in scripted.last["messages"][::2]] == ["One", "Three", "Four"]
    assert cli("why", "-c", "--json", "Four").json["present"]
    assert cli("ask", "-c", "--chat", "b", "Hi").status == 2


@pytest.mark.parametrize("command", ["ask", "preview", "why"])
def test_continue_is_refused_after_an_unsaved_ask(cli, scripted, home, command):
    cli("ask", "--chat", "a", "One")
    cli("ask", "The word is xylophone")
    refused = cli(command, "-c", "Two")
    assert (refused.status, len(scripted.replies)) == (1, 2) and "--new" in refused.err
    assert not any(b"xylophone" in file.read_bytes() for file in home.rglob("*") if file.is_file())
    cli("ask", "--chat", "a", "Three")
    assert cli(command, "-c", "Four").status == 0


def test_new_starts_a_saved_chat_that_continue_takes(cli, scripted):
    cli("ask", "--chat", "a", "One")
    cli("ask", "Unsaved")
    done = cli("ask", "--new", "Plan a day out")
    assert done.out == "Noted.\n" and "Saved as “Plan a day out”" in done.err
    cli("ask", "-c", "More")
    assert [m["content"] for m in scripted.last["messages"][::2]] == ["Plan a day out", "More"]
    assert "“Plan a day out (2)”" in cli("ask", "--new", "--json", "Plan a day out").err
    assert names(cli) == ["Plan a day out (2)", "Plan a day out", "a"]
    for other in (["-c"], ["--chat", "a"], ["--rest"]):
        assert cli("ask", "--new", *other, "Hi").status == 2


def test_continue_is_refused_after_a_new_chat_that_was_never_stored(cli):
    cli("ask", "--chat", "a", "One")
    failed = cli("ask", "--new", "--num-ctx", 128, "word " * 500)
    assert failed.status == 3 and "Saved" not in failed.err
    assert (cli("ask", "-c", "Two").status, names(cli)) == (1, ["a"])


def test_max_is_a_think_level(cli):
    assert cli("ask", "--think-level", "max", "Hi").status == 0


def test_markdown_warns_of_an_excluded_turn_or_leaves_it_out(cli, home):
    cli("ask", "--chat", "a", "Secret")
    assert not cli("export", "a", "--format", "markdown").err
    cli("ask", "--chat", "a", "Public")
    with closing(sqlite3.connect(home / "ctxchat.db")) as database, database:
        database.execute("UPDATE messages SET excluded = 1 WHERE id <= 2")
    whole = cli("export", "a", "--format", "markdown")
    assert "Secret" in whole.out and "1 excluded turn. Add --without-excluded" in whole.err
    part = cli("export", "a", "--format", "markdown", "--without-excluded")
    assert "Secret" not in part.out and part.out.count("Noted.") == 1 and not part.err
    assert cli("export", "a", "--without-excluded").status == 2


@pytest.mark.parametrize("command", sorted(COMMANDS))
def test_a_wrong_call_prints_no_control_code(cli, command):
    assert is_harmless(cli(command, f"--{TRICKY}").err)
    if command not in ("ask", "preview", "search", "watch"):
        done = cli(command, "a", "b", TRICKY)
        assert done.status == 2 and is_harmless(done.err)


def test_json_is_harmless_and_parses_to_the_same_text(cli):
    body = json.dumps({"model": MODEL, "messages": [{"role": "user", "content": TRICKY}]})
    for done in (
        cli("ask", "--chat", TRICKY, "--json", TRICKY),
        cli("list", "--json"),
        cli("export", TRICKY),
        cli("fit", stdin=body),
        cli("inspect", "-", "--json", stdin=body),
    ):
        assert is_harmless(done.out + done.err)
        assert json.dumps(TRICKY) in json.dumps(done.json)


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("ask hi --think HIGH", "--think-level high"),
        ("ask --think=low hi", "--think-level low"),
        ("ask --think false hi", "--no-think"),
        ("ask --recall off hi", "--no-recall"),
        ("--think low", "--think-level low"),
        ("fit --think low", "--think-level low"),
        ("ask --attach p/a.py p/b.py explain", "p/b.py is not attached"),
        ("preview explain --attach=p/a.py p/b.py p/c", "p/b.py, p/c are not attached"),
        ("--attach p/a.py p/b.py", "p/b.py is not attached"),
        ("preview --attach p/a.py --think -- low p/b.py", ""),
    ],
)
def test_a_slip_is_named(cli, tmp_path, monkeypatch, words, advice):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p/c").mkdir(parents=True)
    for name in ("a", "b"):
        (tmp_path / f"p/{name}.py").write_text("pass")
    said = cli(*words.split()).err
    assert advice in said if advice else "takes" not in said
