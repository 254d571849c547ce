"""How often the request holds what a question about a public chat needs.

Give the files of `bench.public_chats` as arguments, or in CTXCHAT_PUBLIC_CHATS with the system's
path separator between them. Summaries are made by code, so no model's gist can help.
"""

import argparse
import asyncio
import os
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from bench import keep, public_chats
from ctxchat.chat.workspace import Workspace
from ctxchat.config.file import Config
from ctxchat.context.strategies import strategies
from ctxchat.core.paths import Paths
from ctxchat.core.records import Draft
from ctxchat.core.settings import Settings
from ctxchat.planning.summary_writer import summary_by_code
from harness import real

STRATEGIES = ("compact", "window", "recall")


async def fold_if_due(session):
    context = (await session.plan(Draft())).context
    if target := strategies()[context.settings.strategy].fold_due(context):
        await session.conversation.add_summary(await summary_by_code(context, target, "no model"))


def evidence_in(plan, question, needs):
    sent = "\n".join(message.content for message in plan.request.messages)
    within = plan.tokens <= plan.limits.budget
    return within and public_chats.holds(sent.removesuffix(question), needs)


async def measure(home, config, chats, ways):
    tallies = defaultdict(Counter)
    workspace = await Workspace.open(Paths.under(Path(home)), config, keep_chats=False)
    try:
        for chat in chats:
            session = await public_chats.opened(workspace, chat)
            for name, settings in ways.items():
                await session.change(**settings)
                await fold_if_due(session)
                if "embed_model" in settings:
                    await session.settled_plan(Draft())
                for question, needs in chat.questions:
                    plan = await session.plan(Draft(question))
                    assert plan.exact, plan.why_estimated
                    found = evidence_in(plan, question, needs)
                    tallies[name].update(questions=1, found=found, tokens=plan.tokens)
    finally:
        await workspace.close()
    return tallies


def main(quick, paths=(), model="gemma", embed=False):
    paths = paths or list(
        filter(None, os.environ.get("CTXCHAT_PUBLIC_CHATS", "").split(os.pathsep))
    )
    if not paths:
        print("Skipped. Set CTXCHAT_PUBLIC_CHATS to the data's files.")
        return
    ways, results = {name: {"strategy": name} for name in STRATEGIES}, {}
    # One home, since a second would take the first for another client and not probe the model.
    with real.ollama() as server, tempfile.TemporaryDirectory() as home:
        name = (model == "gemma" and server.gemma()) or server.smol()
        if embed:
            ways["recall with MiniLM"] = {"strategy": "recall", "embed_model": server.minilm()}
        for path in map(Path, paths):
            chats = public_chats.read(path)[: 1 if quick else None]
            config = Config(Settings(model=name), host=server.url)
            results[path.stem] = asyncio.run(measure(home, config, chats, ways))
            for way, tally in results[path.stem].items():
                found, asked = tally["found"], tally["questions"]
                figures = (
                    f"{found:>4}/{asked} ({found / asked:.1%}), {tally['tokens'] // asked} tokens"
                )
                print(f"{path.stem:<18}{way:<20}{figures}", flush=True)
    if not quick:
        keep.save("evidence", {"model": name, "results": results})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--model", choices=["gemma", "smol"], default="gemma", help="whose tokens")
    parser.add_argument("--embed", action="store_true", help="also try recall with MiniLM")
    main(**vars(parser.parse_args()))
