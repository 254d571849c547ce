"""Sending, stopping, and what to do about a request that does not fit."""

import asyncio
from typing import TYPE_CHECKING, Any

from ctxchat.chat.session import Session
from ctxchat.context.strategies import strategies
from ctxchat.core.errors import CtxchatError, DoesNotFit, DraftTooLarge, UsageError
from ctxchat.core.limits import MIN_ROOM
from ctxchat.core.records import Draft
from ctxchat.ui import slash
from ctxchat.ui.commands import first_run
from ctxchat.ui.dialogs.dialog import Choose, Option

if TYPE_CHECKING:
    from ctxchat.ui.screen import ChatScreen


def submit(screen: "ChatScreen", argument: str) -> None:
    """Takes the draft at once, before any later key can reach it."""
    composer, session = screen.composer, screen.session
    text = composer.value
    if command := slash.parse(screen.keymap, text):
        action, argument = command
        if argument and not action.argument:
            raise UsageError(
                f"/{action.name} takes nothing after it. "
                "To send this as a message, start it with a space."
            )
        composer.sent.append(text)
        composer.set_value("")
        screen.perform(action, argument)
        return
    if (meant := slash.suggestion(screen.keymap, text)) and screen.doubted != text:
        screen.doubted = text
        screen.say(
            f"There is no {text.strip()}. Did you mean /{meant}? Enter again sends it as typed."
        )
        return
    if composer.draft.blank:
        return
    if screen.busy:
        screen.say(f"A reply is still being written. {screen.keymap.label('stop')} stops it.")
        return
    instead_of, draft = composer.editing, composer.take()
    composer.sent.append(text)
    screen.drafts.pending[session] = draft
    screen.previewer.give_way()
    _show_end(screen)
    screen.sync()
    screen.spawn(_paint_after_sending(screen))
    screen.spawn(_send(screen, session, draft, instead_of))


def stop(screen: "ChatScreen", argument: str) -> None:
    """Ends the nearest thing that can be ended."""
    session, composer = screen.session, screen.composer
    if session.replying:
        session.stop()
    elif screen.menu.completions:
        screen.menu.offer([])
    elif screen.transcript.selected is not None or screen.panel.past or not composer.has_focus:
        screen.transcript.select(None)
        screen.show_past(None)
        composer.focus()
    elif composer.editing is not None:
        composer.sent.append(composer.take().text)
    elif session.stop():
        screen.say("Background work stopped.")
    else:
        screen.transcript.go_to(None)


async def regenerate(screen: "ChatScreen", argument: str) -> None:
    """The argument names a strategy, a model, or both, for this answer alone."""
    session = screen.session
    once: dict[str, Any] = {}
    for word in argument.split():
        is_strategy = word.lower() in strategies()
        once |= {"strategy": word.lower()} if is_strategy else {"model": word}
    selected = screen.transcript.selected
    _show_end(screen)
    await session.regenerate(selected, **once)


def _show_end(screen: "ChatScreen") -> None:
    screen.uncover_transcript()
    screen.transcript.select(None)
    screen.transcript.go_to(None)
    screen.composer.focus()


async def _paint_after_sending(screen: "ChatScreen") -> None:
    with screen.app.batch_update():
        await asyncio.sleep(screen.workspace.config.delays.paint_after_send)
    screen.check_idle()


async def _send(
    screen: "ChatScreen", session: Session, draft: Draft, instead_of: int | None
) -> None:
    failure, before = None, session.chat.head_id
    try:
        await session.send(draft, instead_of)
    except CtxchatError as error:
        failure = error
    finally:
        # If the app is closing, a draft that is still pending is saved as the chat's draft.
        head = session.conversation.messages[-1:]
        answered = session.chat.head_id != before and head[0].role == "assistant"
        if answered:
            del screen.drafts.pending[session]
    if not answered:
        del screen.drafts.pending[session]
        await screen.drafts.give_back(session, draft, instead_of)
    screen.sync()
    if failure is None:
        return
    if session is not screen.session:
        raise CtxchatError(f"In {session.chat.name}: {failure}")
    if isinstance(failure, DoesNotFit) and not isinstance(failure, DraftTooLarge):
        await _make_room(screen, str(failure))
    elif isinstance(failure, first_run.SOLVABLE):
        await first_run.offer(screen, failure)
    else:
        retry = (
            "/regenerate asks again." if answered else "Your message is kept: Enter sends it again."
        )
        raise CtxchatError(f"{failure} {retry}")


async def _make_room(screen: "ChatScreen", refusal: str) -> None:
    session, composer = screen.session, screen.composer
    plan = await session.plan(composer.draft, composer.editing)
    options: list[Option[dict[str, Any]]] = []
    for name, cost in (await session.costs(plan)).items():
        if name in ("compact", "window") and name != plan.strategy and cost.fits:
            options.append(
                Option({"strategy": name}, f"Switch to {name}", f"{cost} tokens", name[0])
            )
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
    if changes := await screen.ask(Choose("This does not fit the window", text, options)):
        await session.change(**changes)
        screen.say("Now it fits. Enter sends it.")
