"""Sending, stopping, and what to do about a request that does not fit."""

import asyncio
from typing import Any

from ctxchat.chat.conversation import ReplyNotSaved
from ctxchat.chat.session import Session
from ctxchat.context.plan import Plan
from ctxchat.context.strategies import strategies
from ctxchat.core.errors import CtxchatError, DoesNotFit, DraftTooLarge, UsageError
from ctxchat.core.limits import MIN_ROOM
from ctxchat.core.log import explained
from ctxchat.core.records import Draft
from ctxchat.ui import slash
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.commands import dropped, first_run
from ctxchat.ui.dialogs.dialog import Choose
from ctxchat.ui.input_queue import input_released
from ctxchat.ui.widgets.options import Option

_OFFER_KEYS = {"compact": "c", "window": "w"}
"""Any other strategy is chosen by its number."""
_AS_PASSAGES: dict[str, Any] = {}
"""The one offer that changes the draft, and no setting."""


def submit(ui: ChatUI, argument: str) -> None:
    """Enter: runs a command or sends. It takes the draft before any later key can reach it."""
    composer, session = ui.composer, ui.session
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
        ui.doubted_text = text
        ui.say(f"There is no {text.strip()}. Did you mean /{meant}? Enter again sends it as typed.")
        return
    if ui.doubted_text != text and (paths := dropped.paths_in(text)):
        ui.start_command(dropped.offer_draft(ui, paths), "/attach")
        return
    if composer.draft.blank:
        return
    if ui.busy:
        ui.say(f"A reply is still being written. {ui.keymap.label('stop')} stops it.")
        return
    ui.mentions.before_send()
    instead_of, draft = composer.editing, composer.take()
    preview = ui.previewer.preview_for(session)
    composer.sent.append(text)
    ui.drafts.pending[session] = draft
    ui.previewer.pause_for_send()
    _show_end(ui)
    ui.sync()
    ui.spawn(_paint_after_sending(ui), "/send")
    ui.spawn(_send(ui, session, draft, instead_of, preview.plan if preview else None), "/send")


def stop(ui: ChatUI, argument: str) -> None:
    """Esc: ends the reply, else the menu, the selection, the edit or background work."""
    session, composer = ui.session, ui.composer
    if session.replying:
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


async def regenerate(ui: ChatUI, argument: str) -> None:
    """The argument names a strategy, a model, or both, for this answer alone."""
    once: dict[str, Any] = {}
    for word in argument.split():
        is_strategy = word.lower() in strategies()
        once |= {"strategy": word.lower()} if is_strategy else {"model": word}
    selected = ui.transcript.selected
    _show_end(ui)
    with input_released():
        await ui.session.regenerate(selected, **once)


def passages(ui: ChatUI, argument: str) -> None:
    composer = ui.composer
    if argument.lower() not in ("", "on", "off"):
        raise UsageError("/passages takes on or off.")
    composer.set_as_passages(argument.lower() == "on" if argument else not composer.as_passages)
    if composer.as_passages:
        ui.say("Files that pass the budget will go as the passages that bear on the draft.")
    else:
        ui.say("Files will go whole.")


def _show_end(ui: ChatUI) -> None:
    ui.show_message(None)
    ui.transcript.go_to(None)
    ui.composer.focus()


async def _paint_after_sending(ui: ChatUI) -> None:
    with ui.screen.app.batch_update():
        await asyncio.sleep(ui.workspace.config.delays.paint_after_send)
    ui.screen.check_idle()


async def _send(
    ui: ChatUI, session: Session, draft: Draft, instead_of: int | None, shown: Plan | None
) -> None:
    failure, before, unsaved = None, session.chat.head_id, session.conversation.unsaved
    try:
        await session.send(draft, instead_of, shown=shown)
    except Exception as error:
        failure = explained(error, "/send")
    finally:
        # If the app is closing, a draft that is still pending is saved as the chat's draft.
        head = session.conversation.messages[-1:]
        answered = session.chat.head_id != before and head[0].role == "assistant"
        answered = answered or session.conversation.unsaved not in (None, unsaved)
        if answered:
            del ui.drafts.pending[session]
    if not answered:
        del ui.drafts.pending[session]
        await ui.drafts.give_back(session, draft, instead_of)
    ui.sync()
    if failure is None:
        return
    if session is not ui.session:
        raise CtxchatError(f"In {session.chat.name}: {failure}")
    if isinstance(failure, DoesNotFit) and not isinstance(failure, DraftTooLarge):
        await _make_room(ui, str(failure))
    elif isinstance(failure, ReplyNotSaved):
        raise CtxchatError(f"{failure} It is kept until you quit, and /export writes it to a file.")
    elif isinstance(failure, first_run.SOLVABLE):
        await first_run.offer(ui, failure)
    else:
        retry = (
            "/regenerate asks again." if answered else "Your message is kept: Enter sends it again."
        )
        raise CtxchatError(f"{failure} {retry}")


async def _make_room(ui: ChatUI, refusal: str) -> None:
    session, composer = ui.session, ui.composer
    plan = await session.plan(composer.draft, composer.editing)
    options: list[Option[dict[str, Any]]] = []
    if plan.whole_files:
        label, detail = "Send it as passages", "those that bear on the draft"
        options.append(Option(_AS_PASSAGES, label, detail, "p"))
    for name, cost in (await session.costs(plan)).items():
        if strategies()[name].budgeted and name != plan.strategy and cost.fits:
            key = _OFFER_KEYS.get(name, "")
            options.append(Option({"strategy": name}, f"Switch to {name}", f"{cost} tokens", key))
    window, most = plan.limits.window, plan.context.model.max_window
    larger = window
    while larger == window or larger < window + plan.excess + 4 * MIN_ROOM:
        larger *= 2
    larger = min(larger, most or larger)
    if larger >= window + max(plan.excess, 1):
        label = f"Use a larger window, {larger:,}"
        options.append(Option({"num_ctx": larger}, label, "more memory, and a longer wait", "l"))
    if not options:
        raise DoesNotFit(f"{refusal} Nothing was sent. Shorten the draft, or use another model.")
    text = f"{refusal} Nothing was sent, and your draft stays."
    changes = await ui.ask(Choose("This does not fit the window", text, options))
    if changes is _AS_PASSAGES:
        composer.set_as_passages(True)
        ui.say("The panel shows the passages. Enter sends them, and /passages goes back.")
    elif changes:
        await session.change(**changes)
        ui.say("Now it fits. Enter sends it.")
