"""Enter to the first token on screen, beside the same request sent straight to Ollama.

The request is sent once beforehand, so that both find it in the server's cache and the difference
is ctxchat's own: planning, storing, sending and painting.
"""

import json
import sys
import time
from statistics import median

import httpx

from bench import keep, talk
from bench.terminal import CTXCHAT, Terminal, command, home_with
from harness import real

CONFIG = 'background = false\nstrategy = "window"\nbudget = 1024\ntemperature = 0\nmax_reply = 12'


def direct(client, request):
    """Seconds to the first token that shows, and that token."""
    sent, first = time.monotonic(), None
    with client.stream("POST", "/api/chat", json=request) as response:
        for line in response.iter_lines():
            if not first and (text := json.loads(line)["message"]["content"].strip()):
                first = time.monotonic() - sent, text
    return first


def main(quick):
    straight, through = [], []
    with (
        real.ollama() as server,
        httpx.Client(base_url=server.url, timeout=300, trust_env=False) as client,
    ):
        model = server.smol()
        with (
            home_with(server.url, model, [1000], CONFIG) as env,
            Terminal([*CTXCHAT, "--chat", "1000"], env) as terminal,
        ):
            terminal.when("tokens, exact")
            for turn in range(5 if quick else 25):
                mark = f"#{turn}."
                draft = f"{talk.question(9000 + turn)} {mark}"
                request = json.loads(command(env, "preview", draft, "--chat", "1000", "--json"))[
                    "request"
                ]
                direct(client, request)
                terminal.paste(draft)
                terminal.quiet(1)
                seconds, token = direct(client, request)
                straight.append(seconds * 1000)
                terminal.quiet(1)
                sent = terminal.type("\r")
                time.sleep(1)

                def shows(text, mark=mark, token=token):
                    chat = "\n".join(line[:80] for line in text.split("\n")[:-4])
                    reply = chat.partition(mark)[2].partition("· window")[2].split("\n")
                    return bool(reply[1:]) and reply[1].strip().startswith(token)

                through.append((terminal.when(shows) - sent) * 1000)
                terminal.quiet(1)
    extra = [ours - theirs for ours, theirs in zip(through, straight, strict=True)]
    print(f"direct {median(straight):.0f} ms, through the app {median(through):.0f} ms")
    print(f"our own delay, ms: {keep.spread(extra, 1)}")
    if not quick:
        figures = {"direct_ms": straight, "app_ms": through, "extra_ms": extra}
        keep.save("delay", {"model": model} | {k: keep.spread(v, 1) for k, v in figures.items()})


if __name__ == "__main__":
    main("--quick" in sys.argv)
