"""How often a real model answers questions about a public chat, under each strategy.

Give a file of `bench.public_chats` as the argument, and a running server with --host. Each question
is asked on its own after the whole chat, as F8 would ask it. An answer is right if it holds the
question's `needs`.

A run of SmolLM3 takes up to an hour on one thread. Every reply is kept in bench/results/replies/ by
the hash of its request, so a run that is stopped goes on where it was, and after a change only the
requests that differ are sent.
"""

import argparse
import asyncio
import hashlib
import json
import re
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from bench import keep, public_chats
from ctxchat.chat.workspace import Workspace
from ctxchat.config.file import Config
from ctxchat.context.strategies import strategies
from ctxchat.context.summary import text as summary_text
from ctxchat.core.paths import Paths
from ctxchat.core.records import Draft
from ctxchat.core.settings import Settings
from ctxchat.models.answer import Answer
from ctxchat.planning.summary_writer import SummaryWriter

SETTINGS = Settings(num_ctx=4096, max_reply=32, temperature=0, seed=1)
STRATEGIES = ("full", "compact", "window")
REPLIES = keep.RESULTS / "replies"


async def fill_in(answer, request, ask):
    """Give `answer` the kept reply to `request`. If there is none, `ask` fills it in."""
    path = REPLIES / f"{hashlib.sha256(request.body).hexdigest()}.json"
    if path.exists():
        kept = json.loads(path.read_bytes())
        answer.text, answer.state = kept["text"], kept["state"]
        return
    await ask()
    REPLIES.mkdir(parents=True, exist_ok=True)
    kept = {"request": request.as_json(), "text": answer.text, "state": answer.state}
    path.with_suffix(".part").write_text(json.dumps(kept), "utf-8")
    path.with_suffix(".part").replace(path)


class KeptWriter(SummaryWriter):
    """It never sends the same request twice, and so has none read ahead in slices."""

    async def _ask(self, request):
        answer = Answer()
        await fill_in(answer, request, lambda: self.call.ask("summary", request, answer))
        return answer


async def fold_with_gist(session):
    async def fold(job):
        context = (await session.plan(Draft())).context
        strategy = strategies()[context.settings.strategy]
        if target := strategy.fold_due(context):
            context = await session.planner.core.matcher.for_fold(context, target, job)
            call = job.call(session.model, strategy.name)
            await session.conversation.add_summary(await KeptWriter(context, target, call).write())

    await session.run_user_job(fold)


async def answered(session, question):
    """A turn that has its answer, and has left the chat as it was."""

    async def ask(job):
        turn = await session.prepare_turn(job, Draft(question), None, session.settings)
        assert not turn.plan.excess
        await fill_in(turn.answer, turn.plan.request, lambda: turn.ask(None))
        return turn

    return await session.run_user_job(ask)


async def in_cache_order(session, questions):
    """Sorted by their prompts, so that each shares the longest start with the one before."""
    prompts = {text: (await session.plan(Draft(text))).prompt for text, _ in questions}
    return sorted(questions, key=lambda item: prompts[item[0]])


def mostly_holds(text, needs):
    """Whether the text has over half of the words of `needs`, which allows for a paraphrase."""
    wanted, said = (set(re.findall(r"\w+", each.lower())) for each in (" ".join(needs), text))
    return len(wanted & said) > len(wanted) / 2


async def measure(url, model, chats, names, gist):
    rows = defaultdict(list)
    with tempfile.TemporaryDirectory() as home:
        config = Config(replace(SETTINGS, model=model), host=url)
        workspace = await Workspace.open(Paths.under(Path(home)), config, keep_chats=False)
        try:
            for chat in chats:
                session = await public_chats.opened(workspace, chat)
                for name in names:
                    await session.change(strategy=name)
                    if gist:
                        await fold_with_gist(session)
                    await public_chats.settle(session, Draft("?"))
                    for question, needs in await in_cache_order(session, chat.questions):
                        turn = await answered(session, question)
                        rows[name].append(row := scored(turn, question, needs))
                        mark = "right" if row["right"] else "wrong"
                        print(f"{name:<8}{mark} {question} {row['answer']!r}", flush=True)
        finally:
            await workspace.close()
    return rows


def scored(turn, question, needs):
    text = turn.answer.text
    sent = "\n".join(message.content for message in turn.plan.request.messages)
    return {
        "question": question,
        "answer": text,
        "tokens": turn.plan.tokens,
        "evidence": public_chats.holds(sent.removesuffix(question), needs),
        "right": public_chats.holds(text, needs),
        "mostly_right": mostly_holds(text, needs),
    }


def show(rows):
    figures = ("evidence", "right", "mostly_right")
    print(f"\n{'':<8} questions", *(f"{name:>13}" for name in (*figures, "mean tokens")))
    for name, each in rows.items():
        counts = [sum(row[figure] for row in each) for figure in figures]
        tokens = round(sum(row["tokens"] for row in each) / len(each))
        print(f"{name:<8} {len(each):>9}", *(f"{number:>13}" for number in (*counts, tokens)))


def main(path, host, model, strategy, chat, gist):
    chats = public_chats.read(path)
    if gist:
        summary_text.ROOMY = 0  # Or else, in a small budget, quoted facts would crowd it out.
    asked = [chats[number - 1] for number in chat] if chat else chats
    rows = asyncio.run(measure(host, model, asked, strategy, gist))
    show(rows)
    if not chat:
        keep.save("answers", {"model": model, "gist": gist, "results": rows})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--host", required=True)
    parser.add_argument("--model", help="needed if the server has several")
    parser.add_argument("--strategy", nargs="+", choices=list(strategies()), default=STRATEGIES)
    parser.add_argument("--chat", nargs="+", type=int, help="only these chats, counted from 1")
    parser.add_argument("--gist", action="store_true", help="the model writes some of the summary")
    main(**vars(parser.parse_args()))
