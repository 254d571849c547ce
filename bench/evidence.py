"""How often the request holds what a question about a public chat or document needs.

Give the files of `bench.public_chats` as arguments, or in CTXCHAT_PUBLIC_CHATS with the system's
path separator between them. Summaries are made by code, so no model's gist can help.
"""

import argparse
import asyncio
import math
import os
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from bench import keep, public_chats
from ctxchat.chat.workspace import Workspace
from ctxchat.config.file import Config
from ctxchat.context.recall.quoting import tokens_of
from ctxchat.core.delays import Delays
from ctxchat.core.paths import Paths
from ctxchat.core.records import Draft
from ctxchat.core.settings import Settings
from harness import real

WAYS = {
    "compact": {"strategy": "compact", "embed_model": None},
    "recall": {"strategy": "recall", "embed_model": None},
    "compact, words": {"strategy": "compact", "embed_model": "none"},
    "recall, words": {"strategy": "recall", "embed_model": "none"},
    "project": {"strategy": "compact", "embed_model": None},
    "window": {"strategy": "window", "embed_model": "none"},
}


def evidence_in(plan, question, needs):
    sent = "\n".join(message.content for message in plan.request.messages)
    within = plan.tokens <= plan.limits.budget
    return within and public_chats.holds(sent.removesuffix(question), needs)


async def ask_all(workspace, chat, way):
    """For each question: its kind, whether its evidence is sent, and the passages' tokens."""
    session = await public_chats.opened(workspace, chat, as_project=way == "project")
    await session.change(**WAYS[way])
    await public_chats.settle(session, Draft("?", chat.files).as_passages(True))
    for kind, (question, needs) in zip(chat.kinds, chat.questions, strict=True):
        plan = await session.plan(Draft(question, chat.files).as_passages(True))
        assert plan.exact and not plan.context.candidates.by_words, plan.sentence
        quoted = tokens_of(plan.context, [*plan.selection.recalled, *plan.selection.excerpts])
        yield kind, evidence_in(plan, question, needs), quoted


async def measure(home, config, chats, ways):
    rows = defaultdict(list)
    workspace = await Workspace.open(Paths.under(Path(home)), config, keep_chats=False)
    try:
        for chat in chats:
            for way in ways:
                if way == "project" and not chat.sessions:
                    continue
                async for kind, *row in ask_all(workspace, chat, way):
                    rows[f"{way}, {kind}" if " on " in kind else way].append(row)
    finally:
        await workspace.close()
    return {
        name: {
            "questions": len(each),
            "found": sum(found for found, _ in each),
            "passage_tokens": statistics.median(tokens for _, tokens in each),
        }
        for name, each in rows.items()
    }


def main(quick, paths=(), model="gemma", ways=tuple(WAYS)):
    paths = paths or list(
        filter(None, os.environ.get("CTXCHAT_PUBLIC_CHATS", "").split(os.pathsep))
    )
    if not paths:
        print("Skipped. Set CTXCHAT_PUBLIC_CHATS to the data's files.")
        return
    results = {}
    # One home, since a second would take the first for another client and not probe the model.
    with real.ollama() as server, tempfile.TemporaryDirectory() as home:
        name = (model == "gemma" and server.gemma()) or server.smol()
        config = Config(Settings(model=name), host=server.url, delays=Delays(for_vectors=math.inf))
        for path in map(Path, paths):
            chats = public_chats.read(path)[: 1 if quick else None]
            results[path.stem] = asyncio.run(measure(home, config, chats, ways))
            for way, row in results[path.stem].items():
                found, asked = row["found"], row["questions"]
                print(
                    f"{path.stem:<20}{way:<26}{found:>4}/{asked} ({found / asked:.1%}), "
                    f"median {row['passage_tokens']:.0f} tokens of passages",
                    flush=True,
                )
    if not quick:
        keep.save("evidence", {"model": name, "results": results})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--model", choices=["gemma", "smol"], default="gemma", help="whose tokens")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    main(**vars(parser.parse_args()))
