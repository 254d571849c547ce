"""Counts of chats with tools against real servers', and how close the estimates are."""

import asyncio
import statistics
import time
from dataclasses import replace
from functools import partial

from bench import keep
from ctxchat.core.model import request_for
from ctxchat.core.paths import Paths
from ctxchat.core.settings import Settings
from ctxchat.provision.server.connect import connect
from ctxchat.tokens.load import load_counter
from ctxchat.tokens.measure import learn_tools, measure, render_on
from harness import llama, real
from harness.tool_chats import TOOLS, varied_chats

LONG_CHAT = 1000


async def compare(url, name, chats):
    connection = await connect(Paths.under(real.CACHE), url, None)
    server = connection.server
    try:
        model = await server.describe(name)
        request = replace(request_for(Settings(max_reply=1), model), tools=TOOLS)
        counter = await load_counter(server, model, replace(request, tools=()), None)
        render = partial(render_on, server)
        started = time.perf_counter()
        counter = await learn_tools(counter, request, render)
        calibrating = time.perf_counter() - started
        equal, errors, seconds = 0, [], []
        for chat in varied_chats(chats, seed=1):
            sent = replace(request, messages=chat)
            if counter.served:
                await counter.served.learn(server, [counter.render(chat, TOOLS)])
            started = time.perf_counter()
            count = await measure(sent, counter, render)
            seconds.append(time.perf_counter() - started)
            actual = (await server.usage_of(sent)).prompt_tokens
            equal += not count.why_estimated and count.tokens == actual
            errors.append(abs(counter.prompt(chat, TOOLS) - actual) / actual)
    finally:
        await connection.close()
    return {
        "exact and equal": f"{equal} of {chats}",
        "largest error of an estimate, %": round(100 * max(errors), 1),
        "calibrating for a tool set, s": round(calibrating, 2),
        "measuring a request, ms": round(statistics.median(seconds) * 1000, 1),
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
        results = {"Ollama": asyncio.run(compare(ollama.url, ollama.smol_tools(), chats))}
        gguf = llama.gguf_of(ollama, ollama.smol())
        with llama.server(gguf, template=llama.CHATML_TOOLS, name="smol") as url:
            results["llama.cpp"] = asyncio.run(compare(url, "smol", chats))
    print(results)
    if not quick:
        keep.save("tool_counts", results)
