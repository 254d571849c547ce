"""`why`: where a phrase stands in a chat, and whether the next request holds it."""

import asyncio
from typing import Any

import click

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
)
from ctxchat.cli.common.output import print_json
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
@click.option(
    "--draft", default="", type=TEXT, help="The next message, which decides what is recalled."
)
@json_option
@attach_options
@passages_option
@mcp_option
@model_options
def why(
    words: tuple[str, ...],
    chat: str | None,
    resume: bool,
    draft: str,
    as_json: bool,
    attach: tuple[str, ...],
    encoding: str | None,
    passages: bool,
    **flags: Any,
) -> None:
    """Say where a phrase stands, and whether it would be sent. No model is run."""
    phrase, chat = " ".join(words), chosen_chat(chat, resume)
    if chat is None or not searchable(phrase):
        raise UsageError("Name a phrase and a chat: ctxchat why order number --chat NAME.")

    async def run() -> None:
        async with opened(chat, flags, create=False) as (session, status, _):
            await session.prepare()
            await session.tools.start()
            files = await attachments(session, attach, encoding)
            plan = await session.plan(Draft(draft, files).as_passages(passages))
            answer = await why_in(session, phrase, plan)
            status.clear()
            if as_json:
                own = {"phrase": phrase, "strategy": plan.strategy, "fits": not plan.excess}
                print_json(own | _json(answer))
            else:
                print(visible(_text(answer)))
            if plan.excess:
                raise DoesNotFit(refusal(plan))

    asyncio.run(run())


def _text(answer: Why) -> str:
    places = (f"{each.where}: {each.fate}\n    {each.place.text}" for each in answer.findings)
    ways = {"pin": "A pin, which /why offers in the app,", "include": "/exclude on that turn"}
    remedy = answer.remedy and ways.get(answer.remedy, f"--strategy {answer.remedy}")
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
        "turn": finding.turn,
        "file": place.file or None,
        "line": place.line,
        "text": place.text,
        "exact": finding.exact,
        "sent": finding.sent,
        "status": finding.status,
        "reply": finding.reply.status if finding.reply else None,
    }
