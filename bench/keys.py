"""Key to echo and key to updated count at 10,000 messages, beside a bare Textual TextArea.

`python -m bench.keys [STRATEGY ...] [--quick] [--llama]`. The last measures on llama.cpp's server.
"""

import random
import sys
import time
from contextlib import contextmanager
from statistics import median

from bench import keep
from bench.homes import OTHER, THIS, command, homes_with, in_turn
from ctxchat.context.strategies import strategies
from harness import llama, real
from harness.chats import COMMAND
from harness.terminal import Terminal

DRAFT = "What was my budget for the sailing trip, ticket "
BARE = """
from textual.app import App
from textual.widgets import TextArea

class Bare(App):
    def compose(self):
        yield TextArea("ready")

Bare().run()
"""


def typing(terminal, keys, counts):
    """Milliseconds for each key. Digits are typed, since each is a token and moves the count."""
    chance, echoes, updates = random.Random(1), [], []
    for number in range(keys):
        if number % 20 == 0:
            terminal.type("\x15" if number else "")
            terminal.quiet(0.2)
            terminal.paste(typed := DRAFT)
            terminal.when(DRAFT.strip())
            terminal.quiet(1)
        before, digit = terminal.counts, str(chance.randrange(10))
        typed += digit
        sent = terminal.type(digit)
        # A typist's pace, with the screen read only afterwards.
        time.sleep(chance.uniform(0.15, 0.3))
        moved = (lambda _, before=before: terminal.counts != before) if counts else typed
        echoed, updated = terminal.when(lambda text, typed=typed: f" {typed}" in text, moved)
        echoes.append((echoed - sent) * 1000)
        updates.append((updated - sent) * 1000)
        terminal.quiet(0)
    return echoes, updates


def typed_in(homes, strategy, rounds):
    """For each checkout, the times to an echo and to a count. A round is 20 keys in each."""
    echoes, updates = ({name: [] for name in homes} for _ in range(2))
    for number in range(rounds):
        for name, env in in_turn(homes, number):
            with Terminal([*COMMAND, "--chat", "10000", "--strategy", strategy], env) as terminal:
                terminal.when("tokens, exact")
                terminal.quiet(2)
                echoed, updated = typing(terminal, 20, counts=True)
                terminal.type("\x15")
                terminal.quiet(0.2)
            echoes[name] += echoed
            updates[name] += updated
    return echoes, updates


@contextmanager
def on_ollama():
    with real.ollama() as server:
        yield server.url, server.gemma() or server.smol()


@contextmanager
def on_llama_cpp():
    with llama.server(real.GEMMA, template=llama.GEMMA, name="gemma") as url:
        yield url, "gemma"


def main(quick, against=None, only=(), server=on_ollama):
    rounds, result = 1 if quick else 3, {}
    with Terminal([sys.executable, "-c", BARE], {}) as terminal:
        terminal.when("ready")
        bare = typing(terminal, 20 * rounds, counts=False)[0]
    print(f"bare TextArea  echo {median(bare):.1f} ms")
    with (
        server() as (url, model),
        homes_with(url, model, [10_000], "background = false", against) as homes,
    ):
        for env in homes.values():
            command(env, "search", "budget")
            command(env, "preview", "budget", "--chat", "10000", "--strategy", "recall")
        for name in only or strategies():
            echoes, updates = typed_in(homes, name, rounds)
            if against:
                keep.side_by_side(f"{name} echo_ms", echoes[THIS], echoes[OTHER])
                keep.side_by_side(f"{name} count_ms", updates[THIS], updates[OTHER])
                continue
            ratio = round(median(echoes[THIS]) / median(bare), 2)
            echo, count = keep.spread(echoes[THIS], 1), keep.spread(updates[THIS], 1)
            result[name] = {"echo_ms": echo, "echo_ratio": ratio, "count_ms": count}
            print(
                f"{name:<14} echo {echo['median']} ms ({ratio}x, p95 {echo['p95']})"
                f"  count {count['median']} ms (p95 {count['p95']})"
            )
    if not (quick or against or only) and server is on_ollama:
        keep.save("keys", {"model": model, "bare_echo_ms": keep.spread(bare, 1), **result})


if __name__ == "__main__":
    main(
        "--quick" in sys.argv,
        only=[name for name in sys.argv if name in strategies()],
        server=on_llama_cpp if "--llama" in sys.argv else on_ollama,
    )
