"""A value that nobody expected gets a clear error, or is ignored."""

import hashlib
import json
import sqlite3
import unicodedata
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxchat.backends.ollama.refusals import refusal
from ctxchat.backends.routes import read_request
from ctxchat.core.decoding import with_unix_line_ends
from ctxchat.core.paths import Paths
from ctxchat.core.records import Draft
from ctxchat.core.words import normalize
from ctxchat.ui.themes import DEFAULT, chosen_theme
from tests.scripted import MODEL, Model

HUGE = 10**400
MARKED = "Za" + "\u0301\u0316" * 20_000 + "lgo"


@pytest.mark.parametrize("words", [["export"], ["import", "-", "--chat"], ["ask", "Hi", "--chat"]])
def test_a_name_that_is_not_utf8(cli, words):
    done = cli(*words, "caf\udce9", stdin='[{"role": "user", "content": "Hi"}]')
    assert "A bug" not in done.err and (done.status == 0 or "name" in done.err)


def test_a_huge_limit(cli):
    cli("ask", "--chat", "a", "Hello")
    assert len(cli("search", "hello", "--limit", 10**20, "--json").json) == 1


@pytest.mark.parametrize(
    "value",
    [b"\xff{", "[" * 9999, '{"read": "x"}', '{"read": 1e-320}', f'{{"lag_s": {HUGE}}}', "[1, 2]"],
    ids=range(6),
)
async def test_damaged_memos_count_as_missing(workspace, value):
    keys = ("theme", "model", "passages", f"speeds:{MODEL}", f"expires:{MODEL}")
    with closing(sqlite3.connect(Paths.find().database)) as connection, connection:
        sql = "INSERT OR REPLACE INTO memos VALUES (?, CAST(? AS TEXT))"
        connection.executemany(sql, [(key, value) for key in keys])
    assert await chosen_theme(workspace) == DEFAULT
    assert (await workspace.create().send(Draft("Hello"))).answer.text == "Noted."


def test_huge_figures_from_the_server_are_ignored(cli, scripted):
    scripted.models[MODEL] = Model(window=HUGE, size=HUGE, attention=HUGE)
    figures = ("prompt_eval_count", "eval_count", "eval_duration", "load_duration")
    scripted.say("Fine", end={"done": True} | dict.fromkeys(figures, HUGE))
    assert cli("ask", "--model", MODEL, "--json", "Hello").json["reply"] == "Fine"
    assert "A bug" not in cli("doctor").err


@pytest.mark.parametrize("body", [b"[" * 200_000, rb'{"error": "\ud800"}'], ids=["deep", "half"])
def test_an_odd_error_from_the_server(body):
    assert str(refusal(500, body, "the server", None)).encode()


def test_a_clients_keep_alive_with_a_leading_zero():
    client = read_request("/api/chat", {"messages": [], "keep_alive": "05"})
    assert client.request.as_json()["keep_alive"] == 5


def test_why_on_an_imported_request_without_options(cli):
    cli("ask", "--chat", "a", "My order is 17")
    exported = cli("export", "a").json
    exported["pieces"] = [piece.replace('"options"', '"other"') for piece in exported["pieces"]]
    bodies = [exported["pieces"], exported["links"], [call["link"] for call in exported["calls"]]]
    exported["checksum"] = hashlib.sha256(json.dumps(bodies).encode()).hexdigest()
    exported["messages"][0]["content"] += "."
    assert cli("import", "-", "--chat", "b", stdin=json.dumps(exported)).status == 0
    assert cli("why", "order", "--chat", "b", "--json").json["present"]


def test_line_ends():
    assert with_unix_line_ends("a\r\nb\r\r\nc\r\rd\n") == "a\nb\nc\n\nd\n"
    assert with_unix_line_ends("\r" * 80_000) == "\n" * 80_000


@given(st.text("aÉ\u0301\u0316，😀한ｶﾞ ", max_size=31))
def test_normalizing_in_parts_changes_no_ordinary_text(text):
    bare = unicodedata.normalize("NFKD", text).translate({0x301: None, 0x316: None})
    assert normalize(text) == unicodedata.normalize("NFC", bare).lower()


def test_a_word_under_many_marks_is_found(cli):
    cli("import", "-", stdin=json.dumps([{"role": "user", "content": MARKED}]))
    assert len(cli("search", "zalgo", "--json").json) == 1
