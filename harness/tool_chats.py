"""Tools and chats full of what servers rewrite: key order, unknown fields, escapes, numbers."""

import json
import random

from ctxchat.core.records import Message, PromptMessage, ToolCall
from ctxchat.core.tools import tool_of
from ctxchat.store.chats import new_chat

SCHEMAS = [
    {
        "function": {
            "parameters": {
                "additionalProperties": False,
                "properties": {
                    "unit": {"enum": ["°C", "°F"], "type": "string", "default": "°C"},
                    "city": {"description": "A <city> & its 国家", "type": "string"},
                },
                "required": ["city"],
                "type": "object",
            },
            "strict": True,
            "name": "get_weather",
            "description": 'Say "sunny"\nor not.',
        },
        "type": "function",
    },
    {
        "type": "function",
        "function": {
            "name": "files.search",
            "description": "Search files.",
            "parameters": {
                "type": "object",
                "properties": {
                    "globs": {"type": "array", "items": {"type": "string"}, "minItems": 1}
                },
            },
        },
    },
]
TOOLS = tuple(map(tool_of, SCHEMAS))
ARGUMENTS = (
    "{}",
    '{"unit":"°C",   "city": "São Paulo"}',
    json.dumps({"z": {"b": [1, -2, None], "a": True}, "code": "if a < b && c:\n\tprint('北京🙂')"}),
    '{"lat": 48.85, "days": 3.0}',
)
TEXTS = ("Hi", " It's 21°C.\n\n", "你好，世界", '{"rows": [1, 2]}', "def f():\n    return 1\n", "3")


def varied_chats(number, seed=0):
    """Each ends with the user's message or with a result, as a request does."""
    chance = random.Random(seed)

    def step(index):
        calls = tuple(
            ToolCall(chance.choice(TOOLS).name, chance.choice(ARGUMENTS), f"id{index:04}{n:03}")
            for n in range(chance.choice((1, 1, 2, 4)))
        )
        results = (
            PromptMessage("tool", chance.choice(("", *TEXTS)), (), (), call.name, call.id)
            for call in calls
        )
        return [
            PromptMessage("assistant", chance.choice(("", "", *TEXTS[:2])), (), calls),
            *results,
        ]

    for _ in range(number):
        system = chance.choice((None, "", "Be brief.\n"))
        chat = [] if system is None else [PromptMessage("system", system)]
        for turns_left in reversed(range(chance.randint(1, 3))):
            chat.append(PromptMessage("user", chance.choice(TEXTS)))
            steps = chance.randint(0, 2)
            for _ in range(steps):
                chat += step(len(chat))
            if turns_left and (not steps or chance.random() < 0.7):
                chat.append(PromptMessage("assistant", chance.choice(TEXTS)))
        yield tuple(chat)


async def session_for(workspace, chat, name="test", tools=SCHEMAS, **settings):
    """A session that holds `chat`, with the draft that sends it again and the id it replaces."""
    system = {"system": chat[0].content} if chat[0].role == "system" else {}
    offered = {"tools": json.dumps(tools)} if tools else {}
    store, parent = workspace.store, None
    stored = await store.chats.add(new_chat(name, system | offered | settings))
    for sent in chat[len(system) :]:
        links = {key: getattr(sent, key) for key in ("tool_calls", "tool_name", "tool_call_id")}
        message = Message(0, parent, sent.role, sent.content, **links)
        parent = (await store.messages.add(stored.id, message))[0].id
    session = await workspace.session(await store.chats.get(stored.id))
    await session.prepare()
    await session.conversation.load()
    question = await session.conversation.question_for(None)
    return session, session.conversation.draft_of(question), question.id
