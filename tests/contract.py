"""What every back end must do. A subclass gives the fixture `served`: a URL and a model's name."""

import json
from dataclasses import replace

import pytest

from ctxchat.backends.base import entry_for
from ctxchat.backends.errors import ModelMissing
from ctxchat.backends.host import Host
from ctxchat.backends.kinds import open_backend, parse_request
from ctxchat.core.errors import DoesNotFit
from ctxchat.core.model import request_for
from ctxchat.core.records import PromptMessage
from ctxchat.core.settings import Settings
from ctxchat.store.calls import cut

CHAT = (
    PromptMessage("user", 'I am "Zoë"\n你好 🙂'),
    PromptMessage("assistant", "Hello."),
    PromptMessage("user", "Who am I?"),
)


class Contract:
    @pytest.fixture
    async def server(self, served):
        async with await open_backend(Host.parse(served[0])) as server:
            yield server

    @pytest.fixture
    async def asked(self, server, served):
        settings = Settings(num_ctx=512, max_reply=3, temperature=0)
        return request_for(settings, await server.describe(served[1]), CHAT)

    async def test_it_is_found_with_or_without_v1(self, server, served):
        async with await open_backend(Host.parse(f"{served[0]}/v1/")) as again:
            assert (type(again), again.label) == (type(server), server.label)

    async def test_it_lists_and_describes_its_model(self, server, served):
        model = await server.describe(served[1])
        assert entry_for(served[1], await server.models())
        assert model.chats and model.digest and model.max_window >= 2048
        assert model.fixed_window == (server.manager is None)
        with pytest.raises(ModelMissing, match="absent"):
            await server.describe("absent")

    async def test_only_the_last_chunk_has_an_ending_and_counts(self, server, asked):
        *body, last = chunks = [chunk async for chunk in server.stream(asked)]
        assert "".join(chunk.text for chunk in chunks)
        assert not any(chunk.ending or chunk.usage for chunk in body)
        assert last.ending and last.usage.prompt_tokens > 10 and last.usage.reply_tokens
        assert entry_for(asked.model, await server.loaded())

    async def test_what_it_renders_and_counts_is_what_it_reads(self, server, asked):
        rendered, usage = await server.render(asked), await server.usage_of(asked)
        assert rendered is None or all(message.content in rendered for message in CHAT)
        if server.can_tokenize:
            assert await server.count(asked) == usage.prompt_tokens
            assert usage.prompt_tokens - len(await server.tokenize(asked.model, rendered)) in (0, 1)

    async def test_too_large_a_prompt_is_refused_and_not_trimmed(self, server, asked):
        with pytest.raises(DoesNotFit):
            await server.usage_of(replace(asked, messages=(PromptMessage("user", "a b " * 4500),)))

    async def test_it_answers_after_a_stop_a_warm_up_and_an_unload(self, server, asked):
        chunks = server.stream(asked)
        await anext(chunks)
        await chunks.aclose()
        if server.can_warm:
            await server.usage_of(asked.warm_up(""))
            assert (await server.usage_of(asked.warm_up("Some text"))).prompt_tokens
        await server.unload(asked)
        assert (await server.usage_of(asked)).prompt_tokens

    async def test_a_body_reads_back_and_is_stored_by_the_message(self, asked):
        picture = PromptMessage("user", "This?", ("/9j/AAAA", "iVBORw0K"))
        schema = json.dumps({"type": "object"})
        sent = replace(asked, messages=(*CHAT, picture), think="low", format=schema)
        sent = sent.with_options(repeat_penalty=1.1)
        read = parse_request(sent.body)
        assert replace(read, wire=sent.wire, window=sent.window) == sent and read.body == sent.body
        assert cut(sent.body)[:4] == cut(asked.body)[:4]
