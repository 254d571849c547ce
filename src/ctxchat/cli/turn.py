"""`ask` and `preview`: one turn without the app."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

import click

from ctxchat.chat.continuation import draft_for_rest, holds, required_unfinished_reply
from ctxchat.chat.file_reader import announcement
from ctxchat.chat.session import Session
from ctxchat.chat.workspace import Workspace
from ctxchat.cli.common.help import CommonFirst
from ctxchat.cli.common.options import (
    TEXT,
    attach_options,
    chat_option,
    continue_option,
    json_option,
    model_options,
    passages_option,
    tool_options,
    wait_option,
)
from ctxchat.cli.common.output import for_stdout, print_json
from ctxchat.cli.common.piped import PASSAGES_ADVICE, Input, attaches_stdin, read_input
from ctxchat.cli.common.projects import allow_remote_option, project_option
from ctxchat.cli.common.reply_printer import ReplyPrinter
from ctxchat.cli.common.session import attachments, chosen_chat, opened
from ctxchat.cli.common.status import StatusLine
from ctxchat.cli.report import budget_warning, out_of_room, plan_json, plan_text, refusal
from ctxchat.cli.steps import Steps
from ctxchat.context.plan import Plan
from ctxchat.context.wording import paragraphs
from ctxchat.core.display import one_line
from ctxchat.core.errors import DoesNotFit, UsageError
from ctxchat.core.paths import Paths
from ctxchat.core.records import Draft
from ctxchat.core.thinking import opens_thinking
from ctxchat.core.tools import call_text
from ctxchat.models.events import Delta, Event
from ctxchat.store.unsaved_ask import note_unsaved_ask


@click.command(
    cls=CommonFirst,
    common=(
        "--model",
        "--system",
        "--new",
        "--continue",
        "--chat",
        "--attach",
        "--passages",
        "--json",
    ),
)
@click.argument("text", nargs=-1, type=TEXT)
@chat_option("Continue this chat, creating it if it is missing. Without a chat, nothing is saved.")
@continue_option("Continue the chat last used.")
@project_option("Recall from this project's chats. A saved chat joins it.")
@allow_remote_option
@click.option("--new", is_flag=True, help="Start a saved chat. Continue it with -c.")
@click.option("--rest", is_flag=True, help="Ask for the rest of the chat's unfinished reply.")
@json_option
@attach_options
@passages_option
@wait_option
@tool_options
@model_options
def ask(
    text: tuple[str, ...],
    chat: str | None,
    resume: bool,
    project: str | None,
    allow_remote: bool,
    new: bool,
    rest: bool,
    as_json: bool,
    attach: tuple[str, ...],
    encoding: str | None,
    passages: bool,
    **flags: Any,
) -> None:
    """Send one message and print the reply.

    Piped input follows TEXT. With --attach -, it goes as a file. With --passages, only the parts
    of it that are relevant to TEXT are sent.
    """
    if new and (resume or chat is not None):
        raise UsageError("Use only one of --new, --chat and --continue.")
    if rest and (text or attach or not (chat or resume)):
        raise UsageError("--rest takes --chat NAME or --continue, and no text or attachment.")
    given = Input(()) if rest else read_input(attach, has_text=bool(text), passages=passages)
    message = paragraphs([" ".join(text), given.piped_text])
    if not (message.strip() or attach or rest):
        raise UsageError('There is nothing to send. Give some text: ctxchat ask "Hello".')
    chat = chosen_chat(chat, resume, project)
    if chat is None:
        # Also for --new, which may fail before its chat is stored.
        note_unsaved_ask(Paths.find())

    async def run() -> None:
        async with opened(
            chat,
            flags,
            create=not (resume or rest),
            sends=True,
            new=new,
            project=project,
            allow_remote=allow_remote,
        ) as (session, status, workspace):
            files = await attachments(session, given.attach, encoding, given.piped_file)
            draft = Draft(message, files).as_passages(passages)
            if rest:
                draft = await _draft_for_rest(session, status)
            try:
                plan = await session.settled_plan(draft)
                if plan.excess:
                    raise DoesNotFit(_refusal(plan, given.piped_text))
                saved = new or bool(chat)
                await _ask(workspace, session, status, draft, plan, as_json=as_json, saved=saved)
                if saved:
                    await _store_vectors_of_files(session, plan)
            finally:
                if new and session.chat.head_id is not None:
                    status.say(f"Saved as “{one_line(session.chat.name)}”. Continue it with -c.")

    asyncio.run(run())


@click.command(
    cls=CommonFirst, common=("--chat", "--continue", "--strategy", "--model", "--attach", "--json")
)
@click.argument("text", nargs=-1, type=TEXT)
@chat_option("Preview the next turn of this chat.")
@continue_option("Preview the next turn of the chat last used.")
@project_option("Preview it as a chat of this project.")
@allow_remote_option
@json_option
@click.option("--each-line", is_flag=True, help="Preview each piped line, and print JSON.")
@attach_options
@passages_option
@wait_option
@tool_options
@model_options
def preview(
    text: tuple[str, ...],
    chat: str | None,
    resume: bool,
    project: str | None,
    allow_remote: bool,
    as_json: bool,
    each_line: bool,
    attach: tuple[str, ...],
    encoding: str | None,
    passages: bool,
    **flags: Any,
) -> None:
    """Show what `ask` would send. A summary that is due is written first."""
    if each_line and attaches_stdin(attach):
        raise UsageError("Use only one of --each-line and --attach -: both read piped input.")
    chat = chosen_chat(chat, resume, project)
    given = read_input(attach, has_text=bool(text) and not each_line, passages=passages)
    piped = given.piped_text
    lines = piped.replace("\r\n", "\n").split("\n") if piped else []
    drafts = [paragraphs([" ".join(text), part]) for part in (lines if each_line else [piped])]

    async def run() -> None:
        opening = opened(chat, flags, create=False, project=project, allow_remote=allow_remote)
        async with opening as (session, status, _):
            files = await attachments(session, given.attach, encoding, given.piped_file)
            refused = ""
            for draft in drafts:
                plan = await session.settled_plan(Draft(draft, files).as_passages(passages))
                status.clear()
                if plan.unread:
                    status.say(announcement(plan.context, plan.unread, session.model))
                if as_json or each_line:
                    print_json(plan_json(plan, session.conversation.messages))
                else:
                    print(plan_text(plan, await session.costs(plan)))
                refused = refused or _refusal(plan, "" if each_line else piped)
            if refused:
                raise DoesNotFit(refused)

    asyncio.run(run())


async def _store_vectors_of_files(session: Session, plan: Plan) -> None:
    """A draft's vectors are only in memory. The app stores them later, but a command ends now."""
    found = plan.context.candidates
    if found.draft_matches and not found.by_words:
        context = await session.planner.context(Draft())
        await session.run_user_job(partial(session.planner.embed, context))


def _refusal(plan: Plan, piped_text: str) -> str:
    """Why the plan cannot be sent, with advice for piped text that is itself over the budget."""
    if plan.excess and plan.context.history.counter.text(piped_text) > plan.limits.budget:
        return f"{refusal(plan)} {PASSAGES_ADVICE}"
    return refusal(plan)


async def _draft_for_rest(session: Session, status: StatusLine) -> Draft:
    await session.conversation.load()
    reply = required_unfinished_reply(session.conversation)
    draft = draft_for_rest(reply)
    plan = await session.settled_plan(draft)
    if not (plan.excess or holds(plan, reply)):
        status.say(f"{plan.strategy} leaves that reply out, so the model gets only its last words.")
    return draft


async def _ask(
    workspace: Workspace,
    session: Session,
    status: StatusLine,
    draft: Draft,
    plan: Plan,
    *,
    as_json: bool,
    saved: bool,
) -> None:
    for warning in (plan.warning, plan.over_budget and budget_warning(plan)):
        if warning and not any(warning in said for said in session.tools.advice.values()):
            status.say(warning)
    before = session.conversation.messages
    prompt = session.model.counter.render(plan.request.messages, plan.request.tools)
    printer = ReplyPrinter(status, expects_thinking=opens_thinking(prompt))
    steps = Steps(session, status, printer)

    def echo(event: Event) -> None:
        if isinstance(event, Delta) and session.turn and not as_json:
            answer = session.turn.answer
            printer.show(answer.text, may_be_thinking=answer.may_be_thinking)

    workspace.listen(echo)
    workspace.listen(steps.on_event)
    try:
        turn = await session.send(draft, shown=plan)
    except BaseException:
        with suppress(OSError):  # The terminal may be what ended this turn.
            printer.close()
        raise
    printer.close()
    assert turn
    if as_json:
        report = plan_json(turn.plan, before, turn.answer)
        print_json(report | {"steps": steps.as_json()} if workspace.toolbox.servers else report)
    elif (
        turn.plan.selection.start or turn.plan.recalled or turn.plan.coverage or turn.plan.shortens
    ):
        status.say(f"{turn.plan.strategy}: {turn.plan.sentence}")
    if (calls := steps.without_server(turn.answer.tool_calls)) and not as_json:
        status.clear()
        print(for_stdout("\n".join(map(call_text, calls))))
        status.say("The model called a tool. ctxchat does not run tools that no MCP server has.")
    if turn.answer.state == "length":
        status.say(out_of_room(turn.answer, session.chat.name if saved else None))
    elif not (turn.answer.text.strip() or turn.answer.tool_calls):
        status.say("The model's reply was empty.")
