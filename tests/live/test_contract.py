"""The contract on real servers, and what only a real llama.cpp can show."""

import asyncio
import os
from dataclasses import replace

import httpx
import pytest

from ctxchat.backends.host import Host
from ctxchat.backends.kinds import open_backend
from ctxchat.core.errors import DoesNotFit
from ctxchat.core.model import request_for
from ctxchat.core.records import Draft
from ctxchat.core.settings import Settings
from harness import llama
from tests.contract import CHAT, Contract
from tests.driver import running


class TestOllama(Contract):
    @pytest.fixture
    def served(self, ollama_url, smol):
        return ollama_url, smol


class TestLlamaCpp(Contract):
    @pytest.fixture
    def served(self, llama_smol):
        return llama_smol, "smol"

    async def test_the_file_that_ollama_made_tokenizes_as_smollm2(self, server):
        assert await server.tokenize("smol", "<|im_start|>Hello world") == [1, 19556, 905]

    async def test_it_reports_its_cache_and_unloading_empties_that(self, server, asked):
        await server.usage_of(asked)
        again = await server.usage_of(asked)
        assert again.cached_tokens == again.prompt_tokens - 1 and again.read_s
        await server.unload(asked)
        assert (await server.usage_of(asked)).cached_tokens == 0


async def test_gemma_on_llama_cpp_is_known_by_its_attention_window(llama_gemma):
    async with await open_backend(Host.parse(llama_gemma)) as server:
        model = await server.describe("gemma")
        assert (model.max_window, model.attention_window) == (4096, 512)
        request = request_for(Settings(max_reply=1), model, CHAT)
        assert await server.count(request) == (await server.usage_of(request)).prompt_tokens


@pytest.fixture
def sent(monkeypatch):
    """Each body that goes to the network for a reply."""
    bodies, send = [], httpx.AsyncHTTPTransport.handle_async_request

    async def record(self, request):
        if request.url.path == "/v1/chat/completions":
            bodies.append(request.content)
        return await send(self, request)

    monkeypatch.setattr(httpx.AsyncHTTPTransport, "handle_async_request", record)
    return bodies


async def test_llama_cpp_gets_the_bytes_shown_and_nothing_too_large(config, llama_smol, sent):
    settings = Settings(strategy="full", max_reply=4)
    async with running(replace(config, host=llama_smol, settings=settings, background=False)) as ui:
        await ui.type('I am "Zoë" 你好')
        shown = await ui.json_view()
        await ui.press("enter")
        await ui.answered()
        assert sent[-1] == shown and ui.messages[-1].usage.prompt_tokens
        before = len(sent)
        with pytest.raises(DoesNotFit):
            await ui.session.send(Draft("a b " * 2100))
        assert len(sent) == before


def test_compare_and_doctor_run_on_llama_cpp(cli, llama_smol):
    assert "counts         exact" in cli("doctor", "--host", llama_smol).out
    flags = "--strategies", "full,compact", "--runs", 1, "--max-reply", 4, "--json"
    results = cli("compare", "name", "--host", llama_smol, *flags).json
    assert results["server"]["name"] == "llama.cpp" and results["steps"]


def test_llama_cpp_wants_its_key_and_a_router_serves_two_models(
    cli, real_server, smol, minilm, tmp_path, monkeypatch
):
    chat, embedder = (llama.gguf_of(real_server, name) for name in (smol, minilm))
    (presets := tmp_path / "models.ini").write_text(
        f"[smol]\nmodel = {chat}\n[embedder]\nmodel = {embedder}\nembeddings = true\n"
    )
    flags = "--api-key", "sesame", "--models-preset", presets
    with llama.server(None, template=llama.CHATML, window=512, flags=flags) as url:
        ask = "ask", "--chat", "a", "Hi", "--host", url, "--max-reply", 2, "--json"
        assert "Set CTXCHAT_API_KEY" in cli(*ask).err
        monkeypatch.setenv("CTXCHAT_API_KEY", "sesame")
        assert cli(*ask).status == 0 and cli("list", "--json").json[0]["model"] == "smol"

        async def embed():
            async with await open_backend(Host.parse(url, os.environ)) as server:
                return await server.embed("embedder", ["one", "two"])

        assert [len(vector) for vector in asyncio.run(embed())] == [384, 384]
