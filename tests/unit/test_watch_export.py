"""Exporting a capture, and opening it elsewhere."""

import asyncio
import json

import pytest
from bs4 import BeautifulSoup

from ctxchat.cli.watch.captures import opened
from ctxchat.core.paths import Paths
from ctxchat.ui.watch.call import read_call
from ctxchat.watch.captures import recording
from ctxchat.watch.export import lines as export_lines
from ctxchat.watch.export.masking import mask_secrets
from tests.unit.test_watch import chat, long_chat, watch_calls

KEY = "sk-proj-" + "Zq7x" * 25
HTML = '</pre><script>alert(1)</script><img src="x.png"> {{ 7 * 7 }} \x1b[2J \u2028 año'


def test_lines_open_without_the_server_or_the_capture(cli, scripted, config, tmp_path):
    async def shown(typed):
        watcher = await opened(Paths.find(), config, typed)
        call = await read_call(watcher, 2)
        await watcher.close()
        return call.report, list(call.view.blocks), list(call.forwarded_view.blocks)

    file = tmp_path / "calls.jsonl"
    watch_calls(cli, chat(HTML), long_chat(), flags=["--strategy", "compact"])
    before, printed = asyncio.run(shown("1")), cli("watch", "--open", "--json").out
    assert "Masked 0 likely secrets" in cli("watch", "--export", 1, file).err
    cli("watch", "--delete", "all")
    scripted.stop()
    assert asyncio.run(shown(str(file))) == before
    file.write_bytes(file.read_text("utf-8").replace("\n", "\r\n").encode("utf-8-sig"))
    assert cli("watch", "--open", file, "--json").out == printed
    assert cli("watch", "--list", "--json").json == []


def test_an_opened_export_keeps_every_call_however_large_it_is(cli, tmp_path, monkeypatch):
    watch_calls(cli, chat("Hi"), chat("Hello"))
    cli("watch", "--export", 1, file := tmp_path / "calls.jsonl")
    monkeypatch.setattr(recording, "MEMORY_BYTES", 1)
    cli("watch", "--export", file, again := tmp_path / "again.jsonl")
    assert again.read_bytes() == file.read_bytes()


@pytest.mark.parametrize("name", ["calls.html", "calls.jsonl"])
def test_a_key_is_masked_in_the_request_the_reply_and_quotes(cli, scripted, tmp_path, name):
    file = tmp_path / name
    scripted.say(f"Your key is {KEY}", chunk=5)
    watch_calls(cli, chat(f"Use\n{KEY}"))
    assert "Masked 1 likely secret." in cli("watch", "--export", "newest", file).err
    assert "Zq7x" not in file.read_text("utf-8")
    assert "not masked" in cli("watch", "--export", 1, file, "--no-mask").err
    assert KEY in file.read_text("utf-8")


def test_the_page_keeps_text_as_text(cli, scripted, tmp_path):
    scripted.say(HTML, thinking=HTML, calls=[(HTML, {"a": HTML})])
    tools = [{"type": "function", "function": {"name": HTML}}]
    watch_calls(cli, chat(HTML, tools=tools), chat("", messages=[{"role": HTML, "content": "a"}]))
    file = tmp_path / "calls.html"
    assert cli("watch", "--export", 1, file).status == 0
    page = BeautifulSoup(file.read_text("utf-8"), "lxml")
    assert not page.select("script, img, link, iframe, [src], a:not([href^='#'])")
    assert "default-src 'none'" in page.select_one("meta[http-equiv]")["content"]
    assert HTML.replace("\x1b", "␛")[:60] in page.select_one(".row pre").text + page.text
    assert "\x1b" not in page.text


def test_a_bad_file_is_named(cli, tmp_path, monkeypatch):
    watch_calls(cli, chat("Hi"))
    cli("watch", "--export", 1, file := tmp_path / "calls.jsonl")
    header, call = file.read_text("utf-8").splitlines()
    for text, problem in [
        ("", "not an exported capture"),
        ("[" * 100_000, "not an exported capture"),
        (cli("watch", "--open", "--json").out, "not an exported capture"),
        (header.replace('"version":1', '"version":2'), "Upgrade"),
        (header, "should have 1 call, but has 0"),
        (f"{header}\n{call[:-9]}", "Line 2 of"),
        (f"{header}\n{call}\n{call}", "out of order"),
    ]:
        file.write_text(text, "utf-8")
        done = cli("watch", "--open", file, "--json")
        assert (done.status, problem in done.err) == (2, True), done.err
    monkeypatch.setattr(export_lines, "MAX_BYTES", 100)
    assert "over the limit" in cli("watch", "--open", file, "--json").err


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("see\n{}.", "ghp_" + "a1B2" * 9),
        ("{}", "AKIA" + "ABCD2345" * 2),
        ("\t{}", "sk-" + "a1B2" * 12),
        ("{}", "hf_" + "aBcD" * 8),
        ("{}", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0In0.c2lnbmF0dXJl"),
        ("Authorization: Bearer {}", "d41d8cd98f00b204"),
        ('{{"api_key": "{}"}}', "d41d8cd98f00b204"),
        ("DB_PASSWORD={}\nDEBUG=1", "hunter2!hunter"),
        ("my password is {}.", "hunter2hunter"),
        ("postgres://user:{}@db/app", "pw"),
        ("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----", "MIIE/v+Q" * 8 + "\nAb=="),
    ],
)
def test_a_secret_is_masked_to_its_own_length_in_nested_json(text, secret):
    def line(value):
        return json.dumps([text.format(value), json.dumps(text.format(value))]).encode()

    stars = "".join(each if each == "\n" else "*" for each in secret)
    assert mask_secrets([line(secret)]) == ([line(stars)], 1)


def test_a_secret_is_masked_where_it_comes_again_or_is_quoted_in_part():
    lines = [b'"token=d41d8cd9!8f00b204"', b'"Use d41d8cd9!8f00b204"', b'"Use\\nd41d8cd9..."']
    masked = [b'"token=*****************"', b'"Use *****************"', b'"Use\\n********..."']
    assert mask_secrets(lines) == (masked, 1)


@pytest.mark.parametrize(
    "text",
    [
        '{"max_tokens": 123456789, "token": 1234567890, "author": "john12345"}',
        "password = get_password()",
        "task-management-for-2026-and-later, sk-learn-is-a-library-for-this",
        "Look for -----BEGIN PRIVATE KEY----- and the like, at http://localhost:11434/a@b",
    ],
)
def test_ordinary_text_is_not_masked(text):
    lines = [json.dumps(text).encode()]
    assert mask_secrets(lines) == (lines, 0)
