"""Planted facts: how many are still in the request after 60 turns, with a budget of 1,024 tokens.

The draft names none of them, so they are there by the summary and not by recall.
Two tables. The first has no summary calls, so it can cover many chats: code picks the facts
either way. The second takes a few held-out chats, has SmolLM2-135M write F4's summary and a plain
rolling one beside that of quoted lines, and has SmolLM2-360M answer from each request.
"""

import argparse
import asyncio
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from bench import keep, public_chats
from bench.planted import HELD_OUT, LANGUAGES, TUNING, make_chat
from ctxchat.chat.workspace import Workspace
from ctxchat.config.checks import with_changes
from ctxchat.config.file import Config
from ctxchat.core.model import request_for
from ctxchat.core.paths import Paths
from ctxchat.core.records import Draft, Message, PromptMessage
from ctxchat.core.settings import Settings
from ctxchat.core.words import normalize
from ctxchat.models.answer import Answer
from harness import real

SETTINGS = Settings(budget=1024, temperature=0, seed=0, max_reply=32)
DRAFTS = {"en": "Thanks, go on.", "es": "Gracias, sigue.", "zh": "谢谢，请继续。"}
SEEDS = 10
ASKED = 8
"""Questions that the larger model answers, for each chat and strategy."""
PLAIN_PIECE = 2048
PLAIN_TOKENS = 200
PLAIN_ASK = "Summarize the conversation so far. Keep every fact that the user stated."


async def play(workspace, chat, *, by_turn):
    """A session that holds the chat. `by_turn` folds whenever that is due, without the model."""
    session = workspace.create()
    await session.prepare()
    conversation = session.conversation
    for said, reply in chat.turns:
        if by_turn:
            await fold_by_code(session, said)
        for role, text in (("user", said), ("assistant", reply)):
            await conversation.append(Message(0, conversation.chat.head_id, role, text))
    return session


async def fold_by_code(session, draft):
    await public_chats.settle(session, Draft(draft))


async def roll_summary(session):
    """What most clients do: the model rewrites one summary as it reads the chat, piece by piece."""
    context = (await session.plan(Draft())).context
    history, summary, first = context.history, "", 0
    while first < len(history.live):
        stop = first + 1
        while stop < len(history.live) and history.turn_tokens(first, stop + 1) <= PLAIN_PIECE:
            stop += 1
        so_far = [PromptMessage("system", summary)] if summary else []
        piece = range(history.first_message(first), history.first_message(stop))
        messages = [*so_far, *map(history.prompt_message, piece), PromptMessage("user", PLAIN_ASK)]
        request = request_for(context.settings, context.model, messages)
        summary = await answer(session, replace(request, max_reply=PLAIN_TOKENS))
        first = stop
    return summary


async def answer(session, request):
    written = Answer()
    await session.run_user_job(
        lambda job: job.call(session.model, "").ask("reply", request, written)
    )
    return written.text


async def planned_request(session, draft, **changes):
    plan = await session.plan(Draft(draft), settings=with_changes(session.settings, changes))
    assert plan.exact and plan.tokens <= SETTINGS.budget
    return plan.request


def holds(text, words):
    return normalize(words) in normalize(text)


def score(tally, fact, request):
    history = "\n".join(wire.content for wire in request.messages[:-1])
    kept = holds(history, fact.words)
    tally["facts"] += 1
    tally["kept"] += kept
    tally["stale"] += bool(fact.stale) and not kept and holds(history, fact.stale)


async def without_model(workspace, pools, seeds):
    tallies = defaultdict(Counter)
    for pool in pools:
        for language in LANGUAGES:
            for seed in range(seeds):
                chat = make_chat(pool, language, seed)
                row = f"{'held out' if pool == HELD_OUT else 'tuning'}, {language}"
                for name, by_turn in (("compact, imported", False), ("compact, by turn", True)):
                    session = await play(workspace, chat, by_turn=by_turn)
                    await fold_by_code(session, DRAFTS[language])
                    request = await planned_request(session, DRAFTS[language])
                    for fact in chat.facts:
                        score(tallies[row, name], fact, request)
                request = await planned_request(session, DRAFTS[language], strategy="window")
                for fact in chat.facts:
                    score(tallies[row, "window"], fact, request)
    return tallies


async def with_model(workspace, reader, languages, asked):
    tallies = defaultdict(Counter)
    for language in languages:
        chat = make_chat(HELD_OUT, language, 0)
        due, by_f4 = [await play(workspace, chat, by_turn=False) for _ in range(2)]
        await by_f4.summaries.fold_now()
        for session in (due, by_f4):
            await session.settled_plan(Draft(DRAFTS[language]))
        ways = {
            "compact": (due, {}),
            "compact, F4": (by_f4, {}),
            "plain summary": (due, {"strategy": "window", "system": await roll_summary(due)}),
            "window": (due, {"strategy": "window"}),
        }
        for name, (session, changes) in ways.items():
            tally = tallies[language, name]
            unasked = await planned_request(session, DRAFTS[language], **changes)
            for number, fact in enumerate(chat.facts):
                score(tally, fact, unasked)
                if number < asked:
                    request = await planned_request(session, fact.question, **changes)
                    reply = await answer(session, replace(request, model=reader))
                    tally["asked"] += 1
                    tally["answered"] += holds(reply, fact.words)
            show({(language, name): tally})
    return tallies


def show(tallies):
    for (chats, name), tally in tallies.items():
        kept = f"{tally['kept']}/{tally['facts']} ({tally['kept'] / tally['facts']:.1%})"
        answers = f"  answered {tally['answered']}/{tally['asked']}" if tally["asked"] else ""
        line = f"{chats:<13} {name:<18} in the request {kept:<17} only stale {tally['stale']}"
        print(line + answers, flush=True)


async def measure(server, home, part, quick, tokens, embed_model):
    model = (part == "code" and tokens == "gemma" and server.gemma()) or server.smol()
    print(f"In the tokens of {model}:")
    config = Config(replace(SETTINGS, model=model, embed_model=embed_model), host=server.url)
    workspace = await Workspace.open(Paths.under(home), config, keep_chats=False)
    try:
        if part == "model":
            languages, asked = (LANGUAGES[:1], 2) if quick else (LANGUAGES, ASKED)
            return await with_model(workspace, server.smol360(), languages, asked)
        tallies = await without_model(workspace, [*TUNING, HELD_OUT], 1 if quick else SEEDS)
        show(tallies)
        return tallies
    finally:
        await workspace.close()


def main(quick, parts=("code", "model"), tokens="gemma", embed_model=None):
    with real.ollama() as server, tempfile.TemporaryDirectory() as home:
        for part in parts:
            tallies = asyncio.run(measure(server, Path(home), part, quick, tokens, embed_model))
            if not quick:
                rows = [{"chats": c, "strategy": s, **tally} for (c, s), tally in tallies.items()]
                keep.save(f"facts_{part}", {"ollama": server.version, "rows": rows})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", choices=["code", "model"], help="Make one of the two tables.")
    parser.add_argument("--tokens", choices=["gemma", "smol"], default="gemma", help="of table one")
    parser.add_argument("--embed-model", help="as ctxchat's own option")
    given = parser.parse_args()
    main(
        given.quick,
        [given.only] if given.only else ["code", "model"],
        given.tokens,
        given.embed_model,
    )
