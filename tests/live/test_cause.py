"""The experiment on real log-probabilities."""

from dataclasses import replace

import pytest

from ctxchat.chat.cause import find_cause
from ctxchat.config.file import Config
from ctxchat.core.records import Draft
from ctxchat.core.settings import Settings
from harness.chats import opened, session_with

FACT = "The door code of the office is 7731."


@pytest.fixture(params=["ollama", "llama.cpp"])
def config(request, ollama_url, smol):
    settings = Settings(strategy="full", max_reply=20, temperature=0, system="Be brief.")
    if request.param == "ollama":
        return Config(replace(settings, model=smol), host=ollama_url, background=False)
    return Config(settings, host=request.getfixturevalue("llama_smol"), background=False)


async def test_a_planted_fact_is_named(config):
    async with opened(config) as workspace:
        session = await session_with(workspace, [FACT, "Thanks for telling me."])
        reply = (await session.send(Draft("What is the door code of the office?"))).message
        assert "7731" in reply.content
        cause = await find_cause(session, reply.id, "7731")
        assert [origin.text for origin in cause.origins] == [FACT]
        # The oldest Ollama that is supported gives no log-probabilities.
        assert cause.is_by_replay == ((await workspace.server()).version == "0.12.6")
