"""The app on servers other than Ollama, and what becomes of credentials."""

import asyncio
import os
import shutil
import ssl
import subprocess
from base64 import b64encode
from dataclasses import replace

import pytest

from ctxchat.backends.replay import FORMS
from ctxchat.core.settings import Settings
from ctxchat.ui.panel.panel import TABS
from harness.chats import run, small_talk
from tests.driver import running, seed
from tests.scripted import MODEL, Model
from tests.scripted_openai import SERVED

SECRET = "sesame7Q"
BASIC = b64encode(f"ada:{SECRET}".encode()).decode()


@pytest.fixture
def config(config, vllm):
    return replace(config, settings=Settings(), host=vllm.url)


async def test_a_chat_moves_here_and_each_tab_and_comparison_works(config, vllm):
    await seed(small_talk(3), model=MODEL)
    async with running(config, chat="test") as ui:
        await ui.see(f"moves to {SERVED}")
        await ui.send("Hello")
        await ui.enter("/inspect")
        assert await ui.json_view() == vllm.replies[0]
        for tab in TABS:
            await ui.enter(f"/tab {tab}")
            assert ui.chat.panel.tab == tab and "Ollama" not in ui.screen
        await ui.type("And now?")
        await ui.press("f8")
        await ui.until(lambda: b"And now?" in vllm.replies[-1])


async def test_among_several_models_the_app_offers_those_and_no_download(config, vllm):
    vllm.models = {"one": Model(), "/models/two": Model()}
    async with running(config, ready=False) as ui:
        await ui.see("It serves these")
        await ui.press("enter")
        await ui.until(lambda: ui.session.ready)
        await ui.press("ctrl+l")
        await ui.see("/models/two")
        assert "Get another" not in ui.screen and "not fit" not in ui.screen
        await ui.press("escape")
        await ui.enter("/model /models/two")
        await ui.send("Hi")
        assert vllm.last["model"] == "/models/two"


@pytest.mark.parametrize("how", ["CTXCHAT_API_KEY", "OLLAMA_API_KEY", "address"])
async def test_a_secret_goes_to_its_server_and_nowhere_else(
    config, vllm, plain, home, clipboard, monkeypatch, how
):
    host, vllm.authorization = vllm.url, f"Bearer {SECRET}"
    if how == "address":
        host, vllm.authorization = host.replace("//", f"//ada:{SECRET}@"), f"Basic {BASIC}"
    else:
        monkeypatch.setenv(how, SECRET)
    config = replace(config, host=host)
    async with running(config, chat="a") as ui:
        await ui.send("Hello")
        assert ui.texts == ["Hello", "Noted."]
        shown = [repr(config), repr(ui.app.launch), repr(ui.app.workspace.host)]
        for command in [*(f"/tab {t}" for t in TABS), *(f"/request {form}" for form in FORMS)]:
            await ui.enter(command)
            shown.append(ui.screen)
        vllm.say(status=500, error=f"It failed for {vllm.authorization}")
        await ui.send("Again")
        await ui.see("It failed for")
        shown += [ui.screen, *clipboard]

    async def said(*args):
        done = await asyncio.to_thread(run, *args)
        shown.append(done.stdout + done.stderr)
        return shown[-1]

    assert "vLLM" in await said("doctor", "--host", host)
    assert "Hello" in await said("export", "a", "--format", "json")
    assert "address" in await said("ask", "Hi", "--host", f"{host}:x")
    vllm.authorization = "Bearer another"
    assert "refused access (HTTP 401) with" in await said("ask", "Hi", "--host", host)
    vllm.redirect = plain.url
    assert "redirects" in await said("ask", "Hi", "--host", host)
    assert not plain.seen and len(clipboard) == len(FORMS)
    files = [path for path in home.rglob("*") if path.is_file()]
    assert {".db", ".log"} <= {path.suffix for path in files}
    for text in [*shown, *(path.read_text("latin-1") for path in files)]:
        assert SECRET not in text and BASIC not in text


@pytest.mark.parametrize(
    "host", ["ada:%s", "ada:1/%s@box", "ftp://ada:%s@box", "ada:%s@", "box/?key=%s", "ada:%s@b x"]
)
def test_a_malformed_host_is_not_repeated(cli, host):
    for command in (["ask", "Hi"], ["doctor"], ["setup"]):
        done = cli(*command, "--host", host % SECRET)
        assert done.status and "address" in done.out + done.err
        assert SECRET not in done.out + done.err


def test_a_key_is_not_sent_to_a_server_that_was_not_named(cli, scripted, monkeypatch):
    headers = scripted.authorizations
    monkeypatch.setenv("CTXCHAT_API_KEY", SECRET)
    assert cli("ask", "Hi").status == 0 and set(headers) == {f"Bearer {SECRET}"}
    headers.clear()
    monkeypatch.setenv("CTXCHAT_DEFAULT_HOST", scripted.url)
    monkeypatch.delenv("OLLAMA_HOST")
    assert cli("ask", "Hi").status == 0 and set(headers) == {None}


def test_a_missing_key_is_named_as_the_cause(cli, vllm):
    vllm.authorization = "Bearer another"
    assert "Set CTXCHAT_API_KEY" in cli("ask", "Hi", "--host", vllm.url).err


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_a_certificate_is_checked_and_can_be_trusted(cli, vllm, plain, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -days 1".split()  # noqa: SIM905
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    vllm.stop()
    vllm.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    vllm.tls.load_cert_chain(certificate, key)
    host = vllm.start().url.replace("http:", "https:")
    assert "is not trusted: self" in cli("ask", "Hi", "--host", host).err and not vllm.seen
    assert "write http://" in cli("ask", "Hi", "--host", plain.url.replace(":", "s:", 1)).err
    monkeypatch.setenv("SSL_CERT_FILE", os.fspath(tmp_path / "absent"))
    assert "Check SSL_CERT_FILE" in cli("ask", "Hi", "--host", host).err
    monkeypatch.setenv("SSL_CERT_FILE", os.fspath(certificate))
    assert cli("ask", "Hi", "--host", host).out == "Noted.\n"
