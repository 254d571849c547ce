"""Warm-ups and the forecast against real servers."""

from dataclasses import replace

from ctxchat.backends.base import entry_for
from ctxchat.config.file import Config
from ctxchat.core.records import Draft
from ctxchat.core.settings import Settings
from harness.chats import opened, session_with, small_talk

NEXT = Draft("And now?")


async def test_llama_cpp_finds_cached_what_was_warmed_and_forecast(llama_gemma):
    async with opened(Config(Settings(max_reply=2), host=llama_gemma)) as workspace:
        session = await session_with(workspace, small_talk(4), system="Warm this.")
        await workspace.focus(session)
        for draft in (NEXT, Draft("And then?")):
            await workspace.wait_until_idle()
            forecast = await session.forecast(await session.plan(draft))
            usage = (await session.send(draft)).answer.usage
            assert usage.read_tokens < 24 < usage.cached_tokens
            assert abs(forecast.cached - usage.cached_tokens) <= usage.cached_tokens / 10


async def test_ollama_shows_whose_call_was_the_last(ollama_url, smol):
    settings = Settings(model=smol, num_ctx=512, max_reply=2)
    async with opened(Config(settings, host=ollama_url)) as workspace:
        session, server = workspace.create(), await workspace.server()
        await workspace.focus(session)
        request = (await session.send(NEXT)).plan.request

        async def preloads(system):
            await workspace.wait_until_idle()
            before = entry_for(smol, await server.loaded())
            await session.change(system=system * 12)
            await workspace.wait_until_idle()
            return entry_for(smol, await server.loaded()) != before

        assert await preloads("Be kind. ")
        await server.usage_of(replace(request, max_reply=16))  # As another client would.
        assert not await preloads("Be brief. ")
        await session.send(NEXT)
        assert await preloads("Be exact. ")
