"""Warm-ups and the forecast against real servers."""

import asyncio

from ctxchat.backends.base import entry_for
from ctxchat.config.file import Config
from ctxchat.core.records import Draft
from ctxchat.core.settings import Settings
from ctxchat.models.residency import SAME_EXPIRY_S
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

        async def expiry():
            return entry_for(smol, await server.loaded()).expires

        async def warm_ups():
            await workspace.wait_until_idle()
            calls = await workspace.store.calls.of_chat(session.chat.id)
            return sum(call.kind == "warm-up" for call in calls)

        async def preloads(system):
            before = await warm_ups()
            await session.change(system=system * 12)
            return await warm_ups() > before

        async def call_as_another_client():
            await asyncio.sleep(2 * SAME_EXPIRY_S)
            before = await expiry()
            await server.usage_of(request)
            async with asyncio.timeout(30):
                while await expiry() < before + SAME_EXPIRY_S:  # It moves just after a call.
                    await asyncio.sleep(0.02)

        assert await preloads("Be kind. ")
        await call_as_another_client()
        theirs = await expiry()
        assert not await preloads("Be brief. ") and await expiry() == theirs
        await session.send(NEXT)
        assert await preloads("Be exact. ")
