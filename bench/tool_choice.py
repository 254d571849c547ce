"""How often the right tool is offered, and how much sooner the first token then comes.

Give a file `{budget, catalogues: [{tools, questions: [{question, tool}]}]}`. Each question is
previewed in an empty chat, on a real Ollama.
"""

import argparse
import asyncio
import json
import statistics
import tempfile
import time
from pathlib import Path

from bench import keep
from ctxchat.chat.workspace import Workspace
from ctxchat.config.file import Config
from ctxchat.core.delays import Delays
from ctxchat.core.paths import Paths
from ctxchat.core.records import Draft
from ctxchat.core.settings import Settings
from ctxchat.embedder.files import DEFAULT, folder_of
from harness import real

MATCHING = {"words": "none", "words and meaning": f"hf:{DEFAULT}"}


async def offered(workspace, catalogues, embed_model):
    hits, tokens = 0, []
    for catalogue in catalogues:
        session = workspace.create(None, {"tools": catalogue["tools"], "embed_model": embed_model})
        for each in catalogue["questions"]:
            plan = await session.settled_plan(Draft(each["question"]))
            has_tool = any(tool.name == each["tool"] for tool in plan.request.tools)
            hits += has_tool and plan.tokens <= plan.limits.budget
            tokens.append(plan.tokens)
    return {"offered": hits, "questions": len(tokens), "median tokens": statistics.median(tokens)}


async def first_token(workspace, catalogue, strategy):
    """From the draft to the first token, with the model loaded and nothing cached.

    The model's context limit may not hold a whole catalogue. Both strategies get what it holds.
    """
    draft, tools = Draft(catalogue["questions"][0]["question"]), list(catalogue["tools"])
    whole = workspace.create(None, {"strategy": "full", "tools": tools})
    await whole.prepare()
    while (await whole.plan(draft)).excess or (await whole.settled_plan(draft)).excess:
        tools.pop()
        await whole.change(tools=tools)
    # A system prompt of its own keeps the other strategy's request from being reused.
    session = workspace.create(None, {"strategy": strategy, "tools": tools, "system": strategy})
    started = time.monotonic()
    turn = await session.send(draft)
    return {
        "seconds": round(time.monotonic() - started, 2),
        "tools": len(turn.plan.request.tools),
        "tokens": turn.answer.usage.prompt_tokens,
    }


async def measure(home, url, model, budget, catalogues):
    settings = Settings(model=model, budget=budget, max_reply=1)
    config = Config(settings, host=url, delays=Delays(for_vectors=600))
    workspace, results = await Workspace.open(Paths.under(home), config, keep_chats=False), {}
    try:
        for name, embed_model in MATCHING.items():
            results[name] = await offered(workspace, catalogues, embed_model)
            print(f"{name:<20}{results[name]}", flush=True)
        for strategy in ("compact", "full"):
            results[strategy] = await first_token(workspace, catalogues[0], strategy)
            print(f"{strategy:<20}{results[strategy]}", flush=True)
    finally:
        await workspace.close()
    return results


def main(quick, path=None):
    if not path:
        print("Skipped. Give the file of catalogues as the argument.")
        return
    if not folder_of(DEFAULT):
        raise SystemExit("The embedding model is not downloaded. Run `ctxchat setup` first.")
    data = json.loads(Path(path).read_bytes())
    catalogues = data["catalogues"][: 1 if quick else None]
    with real.ollama(threads=1) as server, tempfile.TemporaryDirectory() as home:
        work = measure(Path(home), server.url, server.smol_tools(), data["budget"], catalogues)
        results = asyncio.run(work)
    print(f"{results['full']['seconds'] / results['compact']['seconds']:.1f} times sooner")
    if not quick:
        keep.save("tool_choice", results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--quick", action="store_true")
    main(**vars(parser.parse_args()))
