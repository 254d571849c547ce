"""Counts of chats with tools against real servers', and what learning and counting cost."""

import asyncio
import statistics
import time
from dataclasses import replace

from ctxchat.tokens.load_tools import learn_tools

from bench import keep
from ctxchat.core.model import request_for
from ctxchat.core.paths import Paths
from ctxchat.core.settings import Settings
from ctxchat.provision.server.connect import connect
from ctxchat.tokens.load import load_counter
from harness import llama, real
from harness.tool_chats import TOOLS, varied_chats

LONG_CHAT = 1000


async def measure(url, name, chats):
    connection = await connect(Paths.under(real.CACHE), url, None)
    server = connection.server
    try:
        model = await server.describe(name)
        request = request_for(Settings(max_reply=1), model)
        counter, seconds = await load_counter(server, model, request, None), []
        for tools in (TOOLS[1:], TOOLS):
            started = time.perf_counter()
            counter = await learn_tools(server, counter, replace(request, tools=tools))
            seconds.append(round(time.perf_counter() - started, 2))
        equal = 0
        for chat in varied_chats(chats, seed=1):
            if counter.served:
                await counter.served.learn(server, [counter.render(chat, TOOLS)])
            usage = await server.usage_of(replace(request, messages=chat, tools=TOOLS))
            exact = counter.exact and not counter.why_tools_estimated(chat, TOOLS)
            equal += exact and counter.prompt(chat, TOOLS) == usage.prompt_tokens
    finally:
        await connection.close()
    return {
        "exact and equal": f"{equal} of {chats}",
        "first tool set, s": seconds[0],
        "another tool set, s": seconds[1],
        f"counting {LONG_CHAT:,} messages again, ms": counting_ms(counter),
    }


def counting_ms(counter):
    """Each message by itself, and then the whole prompt."""
    messages, times = [], []
    for chat in varied_chats(LONG_CHAT):
        if len(messages) < LONG_CHAT and chat[-1].role == "tool":
            messages += [message for message in chat if message.role != "system"]
    for _ in range(10):
        started = time.process_time()
        sum(map(counter.whole_message, messages))
        counter.prompt(messages, TOOLS)
        times.append(time.process_time() - started)
    return round(statistics.median(times) * 1000, 1)


def main(quick):
    chats = 2 if quick else 12
    with real.ollama() as ollama:
        results = {"Ollama": asyncio.run(measure(ollama.url, ollama.smol_tools(), chats))}
        gguf = llama.gguf_of(ollama, ollama.smol())
        with llama.server(gguf, template=llama.CHATML_TOOLS, name="smol") as url:
            results["llama.cpp"] = asyncio.run(measure(url, "smol", chats))
    print(results)
    if not quick:
        keep.save("tool_counts", results)
