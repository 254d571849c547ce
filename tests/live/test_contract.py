"""The contract on real servers, and what only a real llama.cpp can show."""

import pytest

from ctxchat.backends.host import Host
from ctxchat.backends.kinds import open_backend
from ctxchat.core.model import request_for
from ctxchat.core.settings import Settings
from tests.contract import CHAT, Contract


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
