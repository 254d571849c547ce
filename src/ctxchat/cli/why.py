"""`why`: where a phrase stands in a chat, and whether the next request holds it."""

import asyncio
from functools import partial
from typing import Any

import click

from ctxchat.chat.session import Session
from ctxchat.chat.why import why_in
from ctxchat.cli.common.options import (
    TEXT,
    attach_options,
    chat_option,
    continue_option,
    json_option,
    mcp_option,
    model_options,
    passages_option,
    wait_option,
)
from ctxchat.cli.common.output import print_json
from ctxchat.cli.common.projects import project_option
from ctxchat.cli.common.session import attachments, chosen_chat, opened
from ctxchat.cli.report import refusal
from ctxchat.context.why import Mention, Why
from ctxchat.core.display import visible
from ctxchat.core.errors import DoesNotFit, UsageError
from ctxchat.core.records import Draft
from ctxchat.core.words import searchable


@click.command()
@click.argument("words", metavar="PHRASE", nargs=-1, type=TEXT)
@chat_option("The chat to look in.")
@continue_option("Look in the chat last used.")
@project_option("Look as a chat of this project would.")
@click.option(
    "--draft", default="", type=TEXT, help="The next message, which decides what is recalled."
)
@json_option
@attach_options
@passages_option
@wait_option
@mcp_option
@model_options
def why(
    words: tuple[str, ...],
    chat: str | None,
    resume: bool,
    project: str | None,
    draft: str,
    as_json: bool,
    attach: tuple[str, ...],
    encoding: str | None,
    passages: bool,
    **flags: Any,
) -> None:
    """Say where a phrase stands, and whether it would be sent. No chat model is run."""
    phrase, chat = " ".join(words), chosen_chat(chat, resume, project)
    if (chat is None and not project) or not searchable(phrase):
        raise UsageError("Name a phrase and a chat: ctxchat why order number --chat NAME.")

    async def run() -> None:
        async with opened(chat, flags, create=False, project=project) as (session, status, _):
            await session.prepare()
            await session.tools.start()
            files = await attachments(session, attach, encoding)
            message = Draft(draft, files).as_passages(passages)
            await _embed(session, message)
            plan = await session.plan(message)
            answer = await why_in(session, phrase, plan)
            status.clear()
            if session.sharing.is_withheld:
                status.say("Other chats and remembered notes are left out: see ask --allow-remote.")
            if as_json:
                own = {"phrase": phrase, "strategy": plan.strategy, "fits": not plan.excess}
                print_json(own | _json(answer))
            else:
                print(visible(_text(answer)))
            if plan.excess:
                raise DoesNotFit(refusal(plan))

    asyncio.run(run())


async def _embed(session: Session, draft: Draft) -> None:
    """Make the vectors that `ask` would. This is not a send, so a remote server gets no text."""
    embed = partial(session.planner.embed, await session.planner.context(draft))
    await (embed() if session.leaves_machine else session.run_user_job(embed))


def _text(answer: Why) -> str:
    places = (f"{each.where}: {each.fate}\n    {each.place.text}" for each in answer.findings)
    ways = {"pin": "A pin, which /why offers in the app,", "include": "/exclude on that turn"}
    remedy = answer.remedy and ways.get(answer.remedy, f"--strategy {answer.remedy}")
    if answer.focus and answer.focus.chat and answer.remedy:
        remedy = "Pinning that line as a note, which /why offers in the app,"
    parts = [answer.text, "\n".join(places), remedy and f"{remedy} brings it back."]
    return "\n\n".join(filter(None, parts))


def _json(answer: Why) -> dict[str, Any]:
    return {
        "present": answer.present,
        "explanation": answer.text,
        "last_request": answer.last_request,
        "remedy": answer.remedy,
        "places": [_place_json(finding) for finding in answer.findings],
    }


def _place_json(finding: Mention) -> dict[str, Any]:
    place = finding.place
    return {
        "source": place.speaker,
        "chat": {"id": place.block.source.chat, "name": finding.chat} if finding.chat else None,
        "turn": finding.turn,
        "file": place.file or None,
        "line": place.line,
        "text": place.text,
        "exact": finding.exact,
        "sent": finding.sent,
        "status": finding.status,
        "reply": finding.reply.status if finding.reply else None,
    }
