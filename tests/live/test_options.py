"""A real Ollama obeys a stop string, a schema and a keep-alive."""

import json

import pytest

from ctxchat.config.file import Config
from ctxchat.core.records import Draft
from ctxchat.core.settings import Settings

SCHEMA = {"type": "object", "properties": {"hot": {"type": "boolean"}}, "required": ["hot"]}


@pytest.fixture
def config(ollama_url, smol):
    settings = Settings(model=smol, num_ctx=512, max_reply=24, temperature=0, seed=1)
    return Config(settings, host=ollama_url)


async def reply(workspace, text, **settings):
    turn = await workspace.create(settings=settings).send(Draft(text))
    assert turn.plan.exact and turn.plan.tokens == turn.answer.usage.prompt_tokens
    return turn.answer.text


async def test_a_stop_string_ends_the_reply_and_a_schema_shapes_it(workspace):
    whole = await reply(workspace, "Describe the sea.", keep_alive=-1)
    stop = " " + whole.split()[3]
    stopped = await reply(workspace, "Describe the sea.", options={"stop": ["@@", stop]})
    assert stopped == whole.partition(stop)[0]
    answer = await reply(workspace, "Is the sun hot? Answer in JSON.", format=SCHEMA, keep_alive=0)
    assert isinstance(json.loads(answer)["hot"], bool)
