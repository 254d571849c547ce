"""`config.toml`, the paths and the server's address."""

import pytest

from ctxchat.backends.host import Host
from ctxchat.config.file import Config, load_config
from ctxchat.core.errors import UsageError
from ctxchat.core.paths import Paths
from ctxchat.core.settings import Settings

TEXT = """\
Num-Ctx = 4096
strategy = " Window"
system = "Sé breve."
background = false

[keys]
send = ["Ctrl+S", "f9"]

[presets.Code]
temperature = 0
"""


def written(home, data):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_bytes(data)
    return home / "config.toml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_config_is_read_as_editors_save_it(home, encoding):
    written(home, TEXT.replace("\n", "\r\n").encode(encoding))
    assert load_config(Paths.find()) == Config(
        Settings(num_ctx=4096, strategy="window", system="Sé breve."),
        background=False,
        keys={"send": "ctrl+s,f9"},
        presets={"code": {"temperature": 0}},
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("budgt = 5", "budgt is not a known key. Did you mean budget?"),
        ('budget = "5"', "budget must be a whole number"),
        ("budget = true", "budget must be a whole number"),
        ("temperature = -1", "temperature must be a number, 0 or more"),
        ("temperature = " + "9" * 400, "temperature must be a number"),
        ("temperature = nan", "temperature must be a number"),
        ('model = " "', "model must be a model's name"),
        ('strategy = ["full"]', "strategy must be one of stateless"),
        ('background = "no"', "background must be true or false"),
        ("host = 11434", "host must be text"),
        ('host = "local host"', "host: That is not a server's address"),
        ("num_ctx = 512\nnum-ctx = 256", "num-ctx is set twice"),
        ("[keys]\nsend = 1", "keys.send must be text"),
        ("[presets]\ncode = 1", "presets.code must be a table"),
        ("[presets.code]\nseed = 1.5", "presets.code.seed must be"),
        ("\nmodel = gemma3", "line 2"),
    ],
)
def test_a_bad_config_names_file_key_and_cause(cli, home, monkeypatch, text, cause):
    monkeypatch.delenv("OLLAMA_HOST")
    file = written(home, text.encode())
    done = cli("ask", "Hi")
    assert done.status == 2 and str(file) in done.err and cause in done.err


def test_a_folder_in_place_of_the_config_is_named(home):
    (home / "config.toml").mkdir(parents=True)
    with pytest.raises(UsageError, match=r"Cannot read .*config\.toml"):
        load_config(Paths.find())


def test_one_variable_moves_every_path(home):
    paths = Paths.find()
    places = (paths.config_file, paths.themes, paths.database, paths.cache)
    assert all(place.parent == home for place in places)


@pytest.mark.parametrize(
    ("text", "url", "local"),
    [
        (None, "http://127.0.0.1:11434", True),
        (":8080", "http://127.0.0.1:8080", True),
        ("0.0.0.0", "http://127.0.0.1:11434", True),
        ("::", "http://[::1]:11434", True),
        ("[::]:99", "http://[::1]:99", True),
        (" 'LocalHost:1' ", "http://localhost:1", True),
        ("box.example", "http://box.example:11434", False),
        ("http://box.example/", "http://box.example:80", False),
        ('"HTTPS://box.example/a/b/"', "https://box.example:443/a/b", False),
        ("2001:db8::1", "http://[2001:db8::1]:11434", False),
        ("localhost.example", "http://localhost.example:11434", False),
    ],
)
def test_an_address_is_read_as_ollama_reads_it(text, url, local):
    assert Host.parse(text) == Host(url, local)


@pytest.mark.parametrize(
    "text",
    [
        "ftp://a",
        "a:port",
        "a:99999",
        "a b",
        "[::1",
        "a\x01b",
        "11434",
        "a..b",
        "127.0.0.256",
        "a/?b",
    ],
)
def test_a_wrong_address_is_refused(text):
    with pytest.raises(UsageError, match="not a server's address"):
        Host.parse(text)


def test_a_password_in_an_address_is_kept_apart_from_it():
    host = Host.parse("https://ada:s%2Fs@me@box.example/v1")
    assert host.url == "https://box.example:443"
    assert host.credentials.header == "Basic YWRhOnMvc0BtZQ=="
