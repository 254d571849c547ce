"""Other people's chats with questions about them. The data is its authors', and is not shipped.

A file is LoCoMo's own JSON, or else
`{budget, chats: [{name, messages, files, questions: [{question, kind, needs}]}]}`.
"""

import json
import re
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from ctxchat.core.records import Attachment, Message
from ctxchat.store.archive import load_chat
from ctxchat.store.chats import new_chat
from ctxchat.store.whole_chat import Archive

LOCOMO_BUDGET = 2048
UNANSWERABLE = 5


@dataclass(frozen=True)
class PublicChat:
    messages: list
    """Roles and texts."""
    questions: list
    """Each question, and the strings that must be in the request for it to be answerable."""
    budget: int
    kinds: list
    """Of each question."""
    files: tuple = ()
    """To attach to each question, as passages."""
    sessions: tuple = ()
    """For a chat that was held on several days, the number of messages on each."""


def read(path):
    data = json.loads(Path(path).read_bytes())
    if isinstance(data, list):
        return [_locomo(sample) for sample in data]
    return [
        PublicChat(
            [(message["role"], message["content"]) for message in chat["messages"]],
            [(item["question"], item["needs"]) for item in chat["questions"]],
            data["budget"],
            [item.get("kind", "") for item in chat["questions"]],
            tuple(
                Attachment(name, "text", text.removeprefix("\ufeff"))
                for name, text in chat.get("files", {}).items()
            ),
        )
        for chat in data["chats"]
    ]


def _locomo(sample):
    talk = sample["conversation"]
    sessions = sorted(int(key[8:]) for key in talk if re.fullmatch(r"session_\d+", key))
    said = {
        line["dia_id"]: (
            "user" if line["speaker"] == talk["speaker_a"] else "assistant",
            f"{line['speaker']}: {line['text']}",
        )
        for number in sessions
        for line in talk[f"session_{number}"]
    }
    questions = [
        (item["question"], [said[name][1] for name in item["evidence"]])
        for item in sample["qa"]
        if item["category"] != UNANSWERABLE
        and item["evidence"]
        and all(name in said for name in item["evidence"])
    ]
    return PublicChat(
        list(said.values()),
        questions,
        LOCOMO_BUDGET,
        [""] * len(questions),
        sessions=tuple(len(talk[f"session_{number}"]) for number in sessions),
    )


async def opened(workspace, chat, *, as_project=False):
    """A session on the chat, stored as an import would.

    With `as_project`, each of its days is a chat of a new project, and the last one is opened.
    """
    project, said = new_chat().id if as_project else "", iter(chat.messages)
    for day, size in enumerate(chat.sessions if as_project else [len(chat.messages)], 1):
        messages = tuple(
            Message(number, number - 1 or None, role, text)
            for number, (role, text) in enumerate(islice(said, size), 1)
        )
        record = new_chat(f"Day {day}" if as_project else None, {"budget": chat.budget}, project)
        record = replace(record, head_id=len(messages) or None)
        stored = await load_chat(workspace.store, Archive(record, messages))
    session = await workspace.session(stored)
    await session.prepare()
    return session


async def settle(session, draft):
    """Write the summary that is due, and make every vector."""

    async def work(job):
        planner = session.planner
        context = await planner.context(draft)
        _, summary = await planner.core.catch_up(context, job)
        if summary:
            await session.conversation.add_summary(summary)

    await session.run_user_job(work)


def holds(text, needs):
    """Whether every string is in the text, ignoring case and runs of spaces."""
    plain = " ".join(text.lower().split())
    return all(" ".join(need.lower().split()) in plain for need in needs)
