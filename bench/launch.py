"""Launch time and memory: beside oterm at 1,000 messages, and at 10,000 beside two."""

import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

from bench import keep
from bench.homes import LAST_WORDS, OTHER, THIS, chat_of, homes_with, in_turn
from harness import real
from harness.chats import COMMAND
from harness.terminal import Terminal

OTERM = "oterm==0.26.*"
SIZES = (2, 1000, 10_000)

FILL_OTERM = """
import asyncio, json, sys
from oterm.store.store import Store
from oterm.types import ChatModel, MessageModel

async def fill():
    store = await Store.get_store()
    chat = await store.save_chat(ChatModel(name="bench", model=sys.argv[1]))
    for m in json.load(sys.stdin):
        await store.save_message(MessageModel(chat_id=chat, role=m["role"], text=m["content"]))

asyncio.run(fill())
"""
RUN_OTERM = """
import oterm.utils

async def is_up_to_date():
    return True, None, None

oterm.utils.is_up_to_date = is_up_to_date
from oterm.cli.oterm import cli
cli()
"""


def usable(terminal, patience=120):
    """Seconds until the last message is on screen and a typed word has been echoed."""
    terminal.when(LAST_WORDS, patience=patience)
    while True:
        terminal.type("zq")
        try:
            return terminal.when("zq", patience=2) - terminal.started
        except TimeoutError:
            if time.monotonic() - terminal.started > patience:
                raise


def ours(env, size):
    with Terminal([*COMMAND, "--chat", str(size)], env) as terminal:
        seconds = usable(terminal)
        counted = terminal.when("tokens, exact") - terminal.started
        terminal.quiet(2)
        memory = terminal.memory_mb
        terminal.type("\x15")
        terminal.quiet(0.2)
        return {"usable_s": seconds, "exact_count_s": counted, "memory_mb": memory}


def oterm(url, model, size):
    python = real.CACHE / "oterm/bin/python"
    if not python.with_name("oterm").exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", OTERM], check=True)
    with tempfile.TemporaryDirectory() as folder:
        env = {"OTERM_DATA_DIR": folder, "OLLAMA_URL": url, "HOME": folder}
        Path(folder, "config.json").write_text('{"splash-screen": false}')
        chat = json.dumps(chat_of(size)).encode()
        subprocess.run(
            [python, "-c", FILL_OTERM, model], input=chat, env=os.environ | env, check=True
        )
        with Terminal([python, "-c", RUN_OTERM], env) as terminal:
            seconds = usable(terminal, patience=600)
            terminal.quiet(2)
            return {"usable_s": seconds, "memory_mb": terminal.memory_mb}


def summed(runs):
    return {name: keep.spread([run[name] for run in runs], 2) for name in runs[0]}


def launches(homes, rounds):
    """For each checkout and size, the figures of each launch. The first launch is cold."""
    runs = {name: {size: [] for size in SIZES} for name in homes}
    for number in range(1 + rounds):
        for size in SIZES:
            for name, env in in_turn(homes, number):
                runs[name][size].append(ours(env, size))
    return runs


def main(quick, against=None):
    with real.ollama() as server:
        model = server.gemma() or server.smol()
        with homes_with(server.url, model, SIZES, "background = false", against) as homes:
            runs = launches(homes, 1 if quick else 6 if against else 5)
        if against:
            for size, key in product(SIZES, ("usable_s", "exact_count_s", "memory_mb")):
                both = ([run[key] for run in runs[name][size][1:]] for name in (THIS, OTHER))
                keep.side_by_side(f"{size} {key}", *both)
            return
        result = {f"ctxchat {size}": summed(runs[THIS][size][1:]) for size in SIZES}
        result |= {
            f"ctxchat {size}, first opening": summed(runs[THIS][size][:1]) for size in SIZES[1:]
        }
        for size, times in () if quick else ((2, 1), (1000, 2)):
            result[f"oterm {size}"] = summed([oterm(server.url, model, size) for _ in range(times)])
    for name, figures in result.items():
        print(f"{name:<30}", *(f"{key} {value['median']:<8}" for key, value in figures.items()))
    ratios = {}
    for above, below in (("ctxchat 10000", "ctxchat 2"), ("oterm 1000", "ctxchat 1000")):
        for key in ("usable_s", "memory_mb") if above in result else ():
            ratio = result[above][key]["median"] / result[below][key]["median"]
            ratios[f"{key}: {above} / {below}"] = round(ratio, 2)
    print(*(f"{name} = {ratio}" for name, ratio in ratios.items()), sep="\n")
    if not quick:
        keep.save("launch", {"model": model, "ratios": ratios, **result})


if __name__ == "__main__":
    main("--quick" in sys.argv)
