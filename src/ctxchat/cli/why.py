"""`why`: where a phrase appears in a chat, and whether the next request holds it."""

import asyncio
from contextlib import ExitStack
from functools import cache, partial
from typing import Any

import click

from ctxchat.cause.scoring import words_in
from ctxchat.cause.search import Cause
from ctxchat.chat.cause import estimate_seconds, find_cause
from ctxchat.chat.session import Session
from ctxchat.chat.why import why_in
from ctxchat.chat.workspace import Workspace
from ctxchat.cli.common.cause import (
    allow_cause_option,
    cause_json,
    cause_progress,
    cause_text,
    confirmation,
    state_time,
)
from ctxchat.cli.common.help import CommonFirst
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
from ctxchat.context.mentions import Mention
from ctxchat.context.why import Why
from ctxchat.core.display import visible
from ctxchat.core.errors import DoesNotFit, UsageError
from ctxchat.core.records import Draft
from ctxchat.core.words import searchable
from ctxchat.models.events import Busy, Event


@click.command(cls=CommonFirst, common=("--chat", "--continue", "--draft", "--cause", "--json"))
@click.argument("words", metavar="PHRASE", nargs=-1, type=TEXT)
@chat_option("The chat to look in.")
@continue_option("Look in the chat last used.")
@project_option("Look as a chat of this project would.")
@click.option(
    "--draft", default="", type=TEXT, help="The next message, which decides what is recalled."
)
@click.option(
    "--cause",
    "finds_cause",
    is_flag=True,
    help="PHRASE is part of the last reply: run the model to find what made it say that.",
)
@allow_cause_option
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
    finds_cause: bool,
    allow_remote: bool,
    as_json: bool,
    attach: tuple[str, ...],
    encoding: str | None,
    passages: bool,
    **flags: Any,
) -> None:
    """Say where a phrase appears, and whether it would be sent. Only --cause runs a model."""
    phrase, chat = " ".join(words), chosen_chat(chat, resume, project)
    if finds_cause and chat is None:
        raise UsageError("--cause needs a chat: ctxchat why 4821 --chat NAME --cause.")
    if (chat is None and not project) or not searchable(phrase):
        raise UsageError("Name a phrase and a chat: ctxchat why order number --chat NAME.")

    async def run() -> None:
        async with opened(chat, flags, create=False, project=project) as (
            session,
            status,
            workspace,
        ):
            await session.prepare()
            cause = await _cause(workspace, session, phrase, allow_remote) if finds_cause else None
            if cause and not as_json:
                print(visible(cause_text(cause)))
                return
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
                print_json(own | _json(answer) | ({"cause": cause_json(cause)} if cause else {}))
            else:
                print(visible(_text(answer)))
            if plan.excess and not cause:
                raise DoesNotFit(refusal(plan))

    asyncio.run(run())


async def _cause(workspace: Workspace, session: Session, phrase: str, allow_remote: bool) -> Cause:
    """For the chat's last reply."""
    await session.conversation.load()
    replies = [m for m in session.conversation.messages if m.role == "assistant"]
    if not replies:
        raise UsageError("That chat has no reply yet.")
    words_in(replies[-1].content, phrase)  # Words that the reply lacks are refused at once.
    state_time(await estimate_seconds(session, replies[-1].id))
    with ExitStack() as stack:
        # The bar starts with the work, since a question may come first.
        bar = cache(lambda: stack.enter_context(cause_progress()))

        def show(event: Event) -> None:
            activity = event.activity if isinstance(event, Busy) else None
            if activity and activity.phase == "experimenting":
                bar()(activity.amount / 100)

        workspace.listen(show)
        confirm = confirmation(allow_remote=allow_remote)
        return await find_cause(session, replies[-1].id, phrase, confirm)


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
