"""Enter to the first token on screen, beside the same request sent straight to Ollama.

The request is sent once beforehand, so that both find it in the server's cache and the difference
is ctxchat's own: planning, storing, sending and painting.
"""

import json
import sys
import time
from contextlib import ExitStack

import httpx

from bench import keep
from bench.homes import OTHER, THIS, command, homes_with, in_turn
from harness import real, talk
from harness.chats import COMMAND
from harness.terminal import Terminal

CONFIG = 'background = false\nstrategy = "window"\nbudget = 1024\ntemperature = 0\nmax_reply = 12'


def direct(client, request):
    """Seconds to the first token that shows, and that token."""
    sent, first = time.monotonic(), None
    with client.stream("POST", "/api/chat", json=request) as response:
        for line in response.iter_lines():
            if not first and (text := json.loads(line)["message"]["content"].strip()):
                first = time.monotonic() - sent, text
    return first


def one_turn(client, terminal, env, turn):
    """Milliseconds to the first token: straight from Ollama, on screen, and the difference."""
    mark = f"#{turn}."
    draft = f"{talk.question(9000 + turn)} {mark}"
    request = json.loads(command(env, "preview", draft, "--chat", "1000", "--json"))["request"]
    direct(client, request)
    terminal.paste(draft)
    terminal.quiet(1)
    straight, token = direct(client, request)
    terminal.quiet(1)
    sent = terminal.type("\r")
    time.sleep(1)

    def shows(text):
        chat = "\n".join(line[:80] for line in text.split("\n")[:-4])
        reply = chat.partition(mark)[2].partition("· window")[2].split("\n")
        return bool(reply[1:]) and reply[1].strip().startswith(token)

    through = terminal.when(shows) - sent
    terminal.quiet(1)
    return [seconds * 1000 for seconds in (straight, through, through - straight)]


def main(quick, against=None):
    with ExitStack() as stack:
        server = stack.enter_context(real.ollama())
        client = stack.enter_context(
            httpx.Client(base_url=server.url, timeout=300, trust_env=False)
        )
        model = server.smol()
        homes = stack.enter_context(homes_with(server.url, model, [1000], CONFIG, against))
        terminals, times = {}, {name: [] for name in homes}
        for name, env in homes.items():
            terminals[name] = stack.enter_context(Terminal([*COMMAND, "--chat", "1000"], env))
            terminals[name].when("tokens, exact")
        for turn in range(5 if quick else 25):
            for name, env in in_turn(homes, turn):
                times[name].append(one_turn(client, terminals[name], env, turn))
    result = {"model": model}
    for index, figure in enumerate(("direct_ms", "app_ms", "extra_ms")):
        values = {name: [turn[index] for turn in turns] for name, turns in times.items()}
        result[figure] = keep.spread(values[THIS], 1)
        if against:
            keep.side_by_side(figure, values[THIS], values[OTHER])
        else:
            print(f"{figure}: {result[figure]}")
    if not (quick or against):
        keep.save("delay", result)


if __name__ == "__main__":
    main("--quick" in sys.argv)
