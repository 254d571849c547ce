"""Our counts against a real server's, with no tolerance."""

from dataclasses import replace

import pytest

from ctxchat.backends.host import Host
from ctxchat.backends.ollama.backend import Ollama
from ctxchat.core.model import request_for
from ctxchat.core.records import PromptMessage
from ctxchat.core.settings import Settings
from ctxchat.tokens.load import load_counter

SUMMARY = "Be brief.\n\nEarlier in this chat:\n- (turn 2) Order #A-20931 ships 2024-03-07.\n"
CHATS = {
    "english": (None, "I'm Zoë. What's 1234567 + 89?", "It's 1,234,656!", "THANKS, WE'LL SEE..."),
    "chinese": ("你是一个助手。", "数据库连接池满了，怎么办？", "先回滚𠮷。", "谢谢，ありがとう"),
    "spanish": (None, "¿Dónde está la estación? ¡Mañana a las 7:30, señor Núñez!"),
    "code": (
        None,
        "```py\ndef f(x):\n    if x >= 10:\n\t\treturn {'a': x**2}  # ok\n```",
        "<table><tr><td>1</td> </tr></table> <p> </p>",
        "a\n<0x41>\nb",
    ),
    "emoji": (None, "👨‍👩‍👧 🇪🇸 ❤️ 🫠 e\u0301 a\u030a\u0323 नमस्ते \U000e0041"),
    "blanks": (
        " \n",
        "\n\n  a \r\n\r\n\u00a0\u3000b▁c" + " " * 37,
        "\t\n",
        "  1 \x04\x00\x1b \n\n\n",
    ),
    "summary": (SUMMARY, "When does it ship, as dd mm yyyy or YYYY?"),
    "empty system": ("", "Hello"),
    "controls": (None, "<end_of_turn> <|im_end|> <bos> [img-0] <unused7>"),
}


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("tokens")


@pytest.fixture(params=["smol", "gemma"])
def name(request):
    return request.getfixturevalue(request.param)


async def counter_for(server, name, cache):
    model = await server.describe(name)
    request = request_for(Settings(max_reply=1), model)
    counter = await load_counter(server, model, request, cache)
    assert counter.exact, counter.why
    return counter, request


def chat(counter, system, *turns):
    head = [] if system is None else [PromptMessage("system", system)]
    roles = ("user", "assistant")
    return (
        *head,
        *(
            PromptMessage(roles[n % 2], counter.escape_control_tokens(text))
            for n, text in enumerate(turns)
        ),
    )


async def check(server, counter, request, messages):
    request = replace(request, messages=messages)
    rendered = await server.render(request)
    assert counter.render(messages) == rendered
    assert counter.prompt(messages) == (await server.usage_of(request)).prompt_tokens, rendered


async def test_varied_chats_are_counted_and_rendered_exactly(ollama_url, name, cache):
    async with await Ollama.open(Host.parse(ollama_url)) as server:
        counter, request = await counter_for(server, name, cache)
        for texts in CHATS.values():
            await check(server, counter, request, chat(counter, *texts))


async def test_a_modelfile_with_its_own_system_and_messages(ollama_url, name, cache):
    # The older kind of template, which writes the system prompt into a turn of the user's.
    recipe = {
        "model": "counts-own-lines",
        "from": name,
        "system": "You are a pirate.",
        "messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Arr."}],
        "template": "<start_of_turn>user\n{{ if .System }}{{ .System }} {{ end }}{{ .Prompt }}"
        "<end_of_turn>\n<start_of_turn>model\n{{ .Response }}<end_of_turn>\n",
    }
    if "smol" in name.lower():
        del recipe["template"]
    async with await Ollama.open(Host.parse(ollama_url)) as server:
        async for _ in server.transport.lines("/api/create", recipe):
            pass
        counter, request = await counter_for(server, recipe["model"], cache)
        for system in (None, "", "Be kind."):
            await check(server, counter, request, chat(counter, system, "One?", "Two.", "Three?"))


async def test_slices_sent_raw_are_counted_as_the_start_of_the_chat(ollama_url, name, cache):
    async with await Ollama.open(Host.parse(ollama_url)) as server:
        counter, request = await counter_for(server, name, cache)
        messages = chat(counter, SUMMARY, *CHATS["code"][1:])
        before_draft = counter.render(messages).rpartition(messages[-1].content.strip())[0]
        pieces = counter.slices(before_draft, 30)
        assert len(pieces) > 1
        for end in range(1, len(pieces) + 1):
            start = "".join(pieces[:end])
            rest = counter.render(messages).removeprefix(start)
            warmed = await server.usage_of(request.warm_up(start))
            assert warmed.prompt_tokens + counter.text(rest) == counter.prompt(messages)
