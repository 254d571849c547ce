"""Sending a message, and stopping, continuing or repeating its reply."""

import asyncio
from typing import Any

from ctxchat.chat.continuation import can_go_on, draft_for_rest, required_unfinished_reply
from ctxchat.chat.conversation import ReplyNotSaved
from ctxchat.chat.session import Session
from ctxchat.context.plan import Plan
from ctxchat.context.strategies import strategies
from ctxchat.core.errors import CtxchatError, DoesNotFit, DraftTooLarge, UsageError
from ctxchat.core.log import explained, tolerated
from ctxchat.core.records import Draft
from ctxchat.ui import slash
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.commands import dropped, first_run, room
from ctxchat.ui.input_queue import input_released


def submit(ui: ChatUI, argument: str) -> None:
    """Enter: runs a command or sends. It takes the draft before any later key can reach it."""
    composer = ui.composer
    text = composer.value
    if command := slash.parse(ui.keymap, text):
        action, argument = command
        if argument and not action.argument:
            raise UsageError(
                f"/{action.name} takes nothing after it. "
                "To send this as a message, start it with a space."
            )
        composer.sent.append(text)
        composer.set_value("")
        ui.perform(action, argument)
        return
    if (meant := slash.suggestion(ui.keymap, text)) and ui.doubted_text != text:
        ui.doubted_text, typed = text, text.split()[0]
        ui.say(f"There is no {typed}. Did you mean /{meant}? Enter again sends it as typed.")
        return
    if ui.doubted_text != text and (paths := dropped.paths_in(text)):
        ui.start_command(dropped.offer_draft(ui, paths), "/attach")
        return
    again = ui.lesson.asking_again(composer.draft) if composer.editing is None else None
    if composer.draft.blank and not again:
        return
    must_wait = ui.busy or ui.session in ui.drafts.queued
    if must_wait and (again or composer.editing is not None):
        ui.say(f"An edit cannot be queued. {ui.keymap.label('stop')} stops the reply.")
        return
    ui.mentions.before_send()
    instead_of, draft = composer.editing, composer.take()
    if again:
        draft, instead_of = again
    composer.sent.append(text or draft.text)
    if must_wait:
        ui.drafts.queue(draft)
        ui.draw_activity()
    else:
        _begin(ui, draft, instead_of, {})


def follow_queue(ui: ChatUI) -> None:
    """Send each queued message whose chat has its reply. If that is unfinished, give it back."""
    drafts = ui.drafts
    for session in list(drafts.queued):
        if session.replying or session in drafts.pending:
            continue
        if session.has_finished_reply:
            draft = drafts.pending[session] = drafts.queued.pop(session)
            ui.spawn(_send_queued(ui, session, draft), "/send")
        else:
            drafts.unqueue(session)
        ui.sync()


async def _send_queued(ui: ChatUI, session: Session, draft: Draft) -> None:
    with tolerated("saving the draft", CtxchatError):
        await ui.drafts.forget_sent(session, draft)
    await _send(ui, session, draft, None, None, {})


async def continue_reply(ui: ChatUI, argument: str) -> None:
    """The rest comes as a turn of its own, so the unfinished reply stays as it was written."""
    session = ui.session
    if ui.busy:
        raise CtxchatError("A reply is still being written.")
    reply = required_unfinished_reply(session.conversation)
    draft = draft_for_rest(reply)
    plan = await session.plan(draft)
    once = {} if can_go_on(plan, reply) else await room.room_to_continue(ui, plan, reply)
    if once is not None and session is ui.session and not ui.busy:
        _begin(ui, draft, None, once)


def _begin(ui: ChatUI, draft: Draft, instead_of: int | None, once: dict[str, Any]) -> None:
    session = ui.session
    preview = ui.previewer.preview_for(session)
    ui.drafts.pending[session] = draft
    ui.previewer.pause_for_send()
    if not ui.workspace.toolbox.is_started:
        ui.say("The message goes once the MCP servers have started.")
    _show_end(ui)
    ui.sync()
    ui.spawn(_paint_after_sending(ui), "/send")
    shown = preview.plan if preview else None
    ui.spawn(_send(ui, session, draft, instead_of, shown, once), "/send")


def stop(ui: ChatUI, argument: str) -> None:
    """Esc: takes back a queued message, or ends the reply, menu, edit, work or lesson."""
    session, composer = ui.session, ui.composer
    ui.mark_causes()
    was_queued = session in ui.drafts.queued
    ui.drafts.unqueue(session)
    if was_queued and composer.has_focus:
        ui.draw_activity()
    elif session.replying:
        session.stop()
    elif ui.menu.completions:
        ui.menu.offer([])
    elif ui.transcript.selected is not None or ui.past or not composer.has_focus:
        ui.transcript.select(None)
        ui.show_past(None)
        composer.focus()
    elif composer.editing is not None:
        composer.sent.append(composer.take().text)
    elif session.stop():
        ui.say("Background work stopped.")
    else:
        ui.transcript.go_to(None)
        if ui.lesson.step:
            ui.lesson.end()
            ui.start_command(ui.retire_lesson(), "ending the lesson")
            ui.sync()


async def regenerate(ui: ChatUI, argument: str) -> None:
    """The argument names a strategy, a model, or both, for this answer alone."""
    once: dict[str, Any] = {}
    for word in argument.split():
        is_strategy = word.lower() in strategies()
        once |= {"strategy": word.lower()} if is_strategy else {"model": word}
    selected = ui.transcript.selected
    _show_end(ui)
    session = ui.session
    try:
        with input_released():
            await session.regenerate(selected, **once)
    except DoesNotFit as refusal:
        if not session.last_turn or "model" in once:
            raise
        await room.make_room(ui, session, session.last_turn.plan, str(refusal), drafted=False)


def _show_end(ui: ChatUI) -> None:
    ui.mark_causes()
    ui.show_message(None)
    ui.transcript.go_to(None)
    ui.composer.focus()


async def _paint_after_sending(ui: ChatUI) -> None:
    with ui.screen.app.batch_update():
        await asyncio.sleep(ui.workspace.config.delays.paint_after_send)
    ui.screen.check_idle()


async def _send(
    ui: ChatUI,
    session: Session,
    draft: Draft,
    instead_of: int | None,
    shown: Plan | None,
    once: dict[str, Any],
) -> None:
    failure, before, unsaved = None, session.chat.head_id, session.conversation.unsaved
    try:
        await session.send(draft, instead_of, shown=shown, **once)
    except Exception as error:
        failure = explained(error, "/send")
    finally:
        # If the app is closing, a draft that is still pending is saved as the chat's draft.
        head = session.conversation.messages[-1:]
        answered = session.chat.head_id != before and head[0].role != "user"
        answered = answered or session.conversation.unsaved not in (None, unsaved)
        if answered:
            del ui.drafts.pending[session]
    if failure or not answered:
        ui.drafts.unqueue(session)
    if not answered:
        del ui.drafts.pending[session]
        await ui.drafts.give_back(session, draft, instead_of)
    follow_queue(ui)
    ui.sync()
    if failure is None:
        return
    if session is not ui.session:
        raise CtxchatError(f"In {session.chat.name}: {failure}")
    if isinstance(failure, DoesNotFit) and answered and session.last_turn:
        await room.make_room(ui, session, session.last_turn.plan, str(failure), drafted=False)
    elif isinstance(failure, DoesNotFit) and not isinstance(failure, DraftTooLarge):
        plan = await session.plan(ui.composer.draft, ui.composer.editing)
        await room.make_room(ui, session, plan, str(failure))
    elif isinstance(failure, ReplyNotSaved):
        raise CtxchatError(f"{failure} It is kept until you quit, and /export writes it to a file.")
    elif isinstance(failure, first_run.SOLVABLE):
        await first_run.offer(ui, failure)
    else:
        retry = (
            "/regenerate asks again." if answered else "Your message is kept: Enter sends it again."
        )
        raise CtxchatError(f"{failure} {retry}")
