"""The contract on each scripted server, and the faults that a real one will not make on request."""

import pytest

from ctxchat.backends.errors import BackendError, CutOff, Unreachable
from tests.contract import Contract


class ScriptedContract(Contract):
    @pytest.fixture
    def served(self, fake):
        return fake.url, next(iter(fake.models))

    async def test_the_body_arrives_unchanged_and_the_answer_whole(self, fake, server, asked):
        fake.say("a\u2028b\x85c: data: 你好", thinking="Let me see", end="length")
        chunks = [chunk async for chunk in server.stream(asked)]
        assert fake.replies == [asked.body] and chunks[-1].ending == "length"
        assert "".join(chunk.text for chunk in chunks) == "a\u2028b\x85c: data: 你好"
        assert "".join(chunk.thinking for chunk in chunks) == "Let me see"

    async def test_a_missing_count_is_not_zero(self, fake, server, asked):
        fake.say(miscount=None)
        assert (await server.usage_of(asked)).prompt_tokens is None

    async def test_it_embeds(self, server, asked):
        assert await server.embed(asked.model, ["a", "tt"]) == [
            [2, 1, 1, 1, 1, 1],
            [1, 1, 1, 1, 1, 3],
        ]

    @pytest.mark.parametrize(
        ("fault", "kind", "words"),
        [
            ({"end": "error"}, BackendError, "unexpectedly stopped"),
            ({"status": 500}, BackendError, "unexpectedly stopped"),
            ({"status": 503}, BackendError, "busy"),
            ({"end": "silence"}, CutOff, "cut off"),
            ({"end": "garbage"}, BackendError, "not JSON"),
            ({"end": "drop"}, Unreachable, "was lost"),
        ],
    )
    async def test_each_fault_has_its_error(self, fake, server, asked, fault, kind, words):
        fake.say(**fault)
        with pytest.raises(kind, match=words) as raised:
            await server.usage_of(asked)
        assert raised.type is kind
        assert server.product == "Ollama" or "ollama" not in str(raised.value).lower()


class TestOllama(ScriptedContract):
    @pytest.fixture
    def fake(self, scripted):
        return scripted


class TestVllm(ScriptedContract):
    @pytest.fixture
    def fake(self, vllm):
        return vllm


class TestPlain(ScriptedContract):
    @pytest.fixture
    def fake(self, plain):
        return plain
