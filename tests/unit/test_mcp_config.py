"""MCP servers in the config and in other clients' files, and the masking of their secrets."""

import json
from pathlib import Path

import pytest

from ctxchat.cli.common.options import configured
from ctxchat.config.file import load_config
from ctxchat.config.mcp import read_mcp_file
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.mcp_server import McpServer
from ctxchat.core.paths import Paths
from ctxchat.tools.secrets import Secrets, with_variables

VS_CODE = """{
  // A comment, and commas at the ends.
  "inputs": [],
  "servers": {
    "a": {"type": "stdio", "command": "run", "args": ["//x", 80], "env": {"ON": true}, "cwd": null},
    "b": {"serverUrl": "https://example.org/mcp", "headers": {"K": "v"}, "autoApprove": ["x"]},
    "c": {"command": "run", "disabled": true}, /* "d": {}, */
  },
}"""


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        (path := tmp_path / "mcp.json").write_text(text, encoding)
        return path

    return write


@pytest.fixture
def toml(home):
    home.mkdir()
    return (home / "config.toml").write_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_another_clients_file_is_read_as_it_is(file, encoding):
    assert read_mcp_file(file(VS_CODE, encoding)) == (
        McpServer("a", "run", ("//x", "80"), {"ON": "true"}),
        McpServer("b", url="https://example.org/mcp", headers={"K": "v"}),
    )


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("hunter2", "mcpServers.a must be a table"),
        ({}, "needs either a command or a url"),
        ({"command": "x", "url": "http://h"}, "needs either a command or a url"),
        ({"command": "x", "args": "--key hunter2"}, "a.args must be a list of texts"),
        ({"command": "x", "env": ["KEY=hunter2"]}, "a.env must be a table"),
        ({"url": "me:hunter2@host"}, "a.url must be an http"),
        ({"command": "x", "timeout": 0}, "a.timeout must be a number of seconds"),
        ({"command": "x", "disabled": "yes"}, "a.disabled must be true or false"),
    ],
)
def test_a_wrong_entry_is_named_and_not_quoted(file, entry, said):
    with pytest.raises(UsageError, match=said) as error:
        read_mcp_file(file(json.dumps({"mcpServers": {"a": entry}})))
    assert "hunter2" not in str(error.value) and "mcp.json" in str(error.value)


@pytest.mark.parametrize(
    ("text", "said"),
    [("{\n\n?", "JSON: line 3"), ("", "not valid JSON"), ("[]", "has no"), ("[" * 999, "mcp.json")],
)
def test_a_wrong_file_says_why(file, text, said):
    with pytest.raises(UsageError, match=said):
        read_mcp_file(file(text))


def test_the_configs_paths_start_from_its_own_folder(toml, home):
    toml('[mcp.a]\ncommand = "bin/run"\n[mcp.b]\ncommand = "run"\ncwd = "work"\ntimeout = 5')
    assert load_config(Paths.find()).mcp == (
        McpServer("a", str(home / "bin/run")),
        McpServer("b", "run", cwd=str(home / "work"), timeout=5),
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [('[mcp.a]\ncomand = "x"', "Did you mean command"), ("[presets.p.mcp.a]", "not a known key")],
)
def test_the_config_takes_no_unknown_key_and_no_server_in_a_preset(toml, text, said):
    toml(text)
    with pytest.raises(UsageError, match=said):
        load_config(Paths.find())


def test_the_flag_adds_to_the_config_and_other_commands_get_no_server(toml, file):
    toml('[mcp.a]\ncommand = "old"\n[mcp.z]\ncommand = "z"')

    def commands(**flags):
        return [server.command for server in configured(flags)[1].mcp]

    assert commands(mcp=()) == ["old", "z"] and commands() == commands(mcp=("none",)) == []
    assert commands(mcp=(str(file(VS_CODE)),)) == ["run", "z", ""]


def test_the_examples_load(toml):
    examples = Path(__file__).parents[2] / "examples"
    toml((examples / "mcp.toml").read_text())
    assert load_config(Paths.find()).mcp == read_mcp_file(examples / "mcp.json") != ()


def test_variables_are_filled_in_at_the_start(monkeypatch):
    monkeypatch.setenv("WORD", "w")
    filled = with_variables(McpServer("a", "x", ("${env:WORD}!", "${WORD}"), {"K": "${env:WORD}"}))
    assert (filled.args, filled.env) == (("w!", "${WORD}"), {"K": "w"})
    for written, said in [("${env:NOT_SET}", "NOT_SET is not set"), ("${input:key}", "editor")]:
        with pytest.raises(CtxchatError, match=said):
            with_variables(McpServer("a", "x", (written,)))


@pytest.mark.parametrize(
    ("entry", "secret"),
    [
        ({"env": {"ANY": "long-value"}}, "long-value"),
        ({"env": {"PASSWORD": "pw12"}}, "pw12"),
        ({"env": {"DB": "postgres://me:pw12@db/x"}}, "pw12"),
        ({"headers": {"Authorization": "Bearer abc123"}}, "abc123"),
        ({"headers": {"X-Who": "id=${env:MY_TOKEN};"}}, "from-the-shell"),
        ({"url": "https://me:p%40ss@host/mcp"}, "p@ss"),
        ({"url": "https://me:pw@host/mcp"}, "bWU6cHc="),
        ({"url": "https://host/mcp?api_key=k123"}, "k123"),
        ({"args": ("--api-key=k123",)}, "k123"),
        ({"args": ("${env:MY_TOKEN}",)}, "from-the-shell"),
    ],
)
def test_secrets_are_masked(monkeypatch, entry, secret):
    monkeypatch.setenv("MY_TOKEN", "from-the-shell")
    assert Secrets(McpServer("a", **entry)).masked(f"It is {secret}.") == "It is ***."


def test_harmless_values_and_paths_are_not_masked(monkeypatch):
    monkeypatch.setenv("FOLDER", "/home/me/notes")
    env = {"DEBUG": "1", "USE_AUTH": "true", "LEVEL": "info", "EMPTY": "", "MAX_TOKENS": "4096"}
    text = "1 file of 4096 bytes in /home/me/notes: true, info"
    assert Secrets(McpServer("a", "x", ("${env:FOLDER}",), env)).masked(text) == text
