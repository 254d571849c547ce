"""How often the request holds what a question about a long document or a folder of code needs.

The document is the language reference that ships with Python for `help()`, and the folder is the
source of httpx. The questions, in documents.json, are model-labelled. Each is asked on the files'
own turn, as passages, and again some turns later.
"""

import argparse
import asyncio
import json
import math
import tempfile
from pathlib import Path
from pydoc_data.topics import topics

import httpx

from bench import keep, public_chats
from bench.evidence import evidence_in
from ctxchat.chat.workspace import Workspace
from ctxchat.config.file import Config
from ctxchat.core.delays import Delays
from ctxchat.core.paths import Paths
from ctxchat.core.records import Attachment, Draft, Message
from ctxchat.core.settings import Settings
from harness import real, talk

BUDGET = 2048
TURNS_BETWEEN = 12
QUESTIONS = json.loads(Path(__file__).with_suffix(".json").read_bytes())


def document():
    """Some topics are sections of others, and are left out."""
    texts = dict.fromkeys(text.strip() for text in topics.values())
    distinct = [t for t in texts if not any(t[-300:] in o and len(o) > len(t) for o in texts)]
    return (Attachment("reference.txt", "text", "\n\n\n".join(distinct)),)


def code():
    root = Path(httpx.__file__).parent
    return tuple(
        Attachment(path.relative_to(root.parent).as_posix(), "text", path.read_text("utf-8"))
        for path in sorted(root.rglob("*.py"))
    )


async def chat_after(workspace, files):
    """A session whose first turn sent the files as passages, and that then went on."""
    session = workspace.create(None, {})
    await session.prepare()
    said = [Draft("Have a look at this.", files).as_passages(True), Draft("I have. Ask away.")]
    for turn in range(TURNS_BETWEEN):
        said += [Draft(talk.question(turn)), Draft(talk.answer(turn, 8))]
    for number, each in enumerate(said):
        role = ("user", "assistant")[number % 2]
        message = Message(0, session.chat.head_id, role, each.text, attachments=each.attachments)
        await session.conversation.append(message)
    await public_chats.settle(session, Draft("?"))
    return session


async def found_by(session, questions, files, misses):
    found = 0
    await public_chats.settle(session, Draft("?", files).as_passages(True))
    for question, needs in questions:
        plan = await session.plan(Draft(question, files).as_passages(True))
        assert plan.exact and not plan.context.candidates.by_words, plan.sentence
        found += (hit := evidence_in(plan, question, needs))
        if misses and not hit:
            print(f"  missed: {question}")
    return found


async def measure(config, sets, misses):
    results = {}
    with tempfile.TemporaryDirectory() as home:
        workspace = await Workspace.open(Paths.under(Path(home)), config, keep_chats=False)
        try:
            for name, files in (("document", document()), ("code", code())):
                new, later = workspace.create(None, {}), await chat_after(workspace, files)
                await new.prepare()
                text = "\n".join(file.content for file in files)
                tokens = sum(map(new.model.counter.text, text.split("\n\n")))
                print(f"{name}: {len(files)} files, about {tokens:,} tokens", flush=True)
                for which in sets:
                    # Another version of Python or httpx may word a few things differently.
                    asked = [q for q in QUESTIONS[name][which] if public_chats.holds(text, q[1])]
                    results[f"{name}, {which}"] = result = {
                        "written": len(QUESTIONS[name][which]),
                        "asked": len(asked),
                        "own turn": await found_by(new, asked, files, misses),
                        "later turn": await found_by(later, asked, (), misses),
                    }
                    print(f"  {which}:", ", ".join(f"{k} {n}" for k, n in result.items()))
        finally:
            await workspace.close()
    return results


def main(quick, model="gemma", misses=False):
    with real.ollama() as server:
        name = (model == "gemma" and server.gemma()) or server.smol()
        settings, delays = Settings(model=name, budget=BUDGET), Delays(for_vectors=math.inf)
        config = Config(settings, host=server.url, delays=delays)
        sets = ["tuning"] if quick else ["tuning", "held_out"]
        results = asyncio.run(measure(config, sets, misses))
    if not quick:
        keep.save("documents", {"model": name, "results": results})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="without the held-out questions")
    parser.add_argument("--model", choices=["gemma", "smol"], default="gemma", help="whose tokens")
    parser.add_argument("--misses", action="store_true", help="list the questions that fail")
    main(**vars(parser.parse_args()))
