"""How often a trimmed request still holds the ids that a recorded agent used in its next call.

Give a file `{budget, runs: [{messages, steps: [{before, needs}]}]}`. Each request goes through
`watch`'s trimmer, on a real Ollama. The server's own trimming is read from its rendered prompt.
"""

import argparse
import asyncio
import json
import tempfile
from collections import Counter
from pathlib import Path

import httpx

from bench import keep
from ctxchat.config.file import Config
from ctxchat.core.paths import Paths
from ctxchat.fitting.trimmer import Trimmer
from harness import real

WINDOW, DEFAULT_BUDGET = 4096, 3072
ROUTE = "/v1/chat/completions"
STRATEGIES = ("compact", "window", "recall")


def rendered(url, model, messages):
    """What Ollama itself leaves of the messages."""
    body = {"model": model, "messages": messages, "_debug_render_only": True}
    answer = httpx.post(url + ROUTE, json=body, timeout=120, trust_env=False).json()
    return answer["_debug_info"]["rendered_template"]


async def trimmed(trimmer, model, messages):
    result = await trimmer.trim(ROUTE, json.dumps({"model": model, "messages": messages}).encode())
    assert not any("untrimmed" in notice for notice in result.notices), result.notices
    return (json.loads(result.body)["messages"], result.tokens) if result.body else (messages, None)


async def measure(home, url, model, runs, strategy, budget, every_call):
    flags, tally = {"strategy": strategy, "budget": budget}, Counter()
    trimmer = await Trimmer.open(Paths.under(home), Config(host=url), flags)
    try:
        for run in runs:
            messages, before = run["messages"], []
            needs = {step["before"]: step["needs"] for step in run["steps"]}
            calls = [n for n, message in enumerate(messages) if message["role"] == "assistant"]
            for stop in calls if every_call else needs:
                sent, tokens = await trimmed(trimmer, model, messages[:stop])
                if tokens:
                    extends = sent[: len(before)] == before
                    tally.update(trimmed=1, filled=tokens >= 0.6 * budget, extends=extends)
                if stop in needs:
                    text = json.dumps(sent)
                    tally.update(steps=1, kept=all(need in text for need in needs[stop]))
                before = sent
    finally:
        await trimmer.close()
    return tally


def main(quick, path=None, strategies=STRATEGIES, every_call=False):
    if not path:
        print("Skipped. Give the file of recorded runs as the argument.")
        return
    data, results = json.loads(Path(path).read_bytes()), {}
    runs = data["runs"][: 3 if quick else None]
    with real.ollama(threads=1) as server, tempfile.TemporaryDirectory() as home:
        model = server.smol_tools()
        for budget in (data["budget"], DEFAULT_BUDGET):
            for strategy in strategies:
                work = measure(Path(home), server.url, model, runs, strategy, budget, every_call)
                tally = results[f"{strategy} {budget}"] = asyncio.run(work)
                line = f"{strategy:<8}{budget:>6}  kept {tally['kept']}/{tally['steps']}"
                line += f"  60% full {tally['filled']}/{tally['trimmed']}"
                print(
                    line + f"  extends {tally['extends']}/{tally['trimmed']}" * every_call,
                    flush=True,
                )
        own = [
            all(need in prompt for need in step["needs"])
            for run in runs
            for step in run["steps"]
            for prompt in [rendered(server.url, model, run["messages"][: step["before"]])]
        ]
        print(f"Ollama  {WINDOW:>6}  kept {sum(own)}/{len(own)}")
    if not quick:
        keep.save("agents", results | {"server": {"kept": sum(own), "steps": len(own)}})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--strategies", nargs="+", default=STRATEGIES)
    parser.add_argument("--every-call", action="store_true", help="also count cache extensions")
    main(**vars(parser.parse_args()))
