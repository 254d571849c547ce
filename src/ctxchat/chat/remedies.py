"""Ways to bring back what a request lacks. Each is tried on a plan, which gives its price."""

import asyncio
from dataclasses import dataclass, replace

from ctxchat.chat.session import Session
from ctxchat.context.input import ContextInput
from ctxchat.context.mentions import Mention, brings_back
from ctxchat.context.places import definition_around
from ctxchat.context.plan import Plan
from ctxchat.context.strategies import strategies
from ctxchat.core.display import duration, one_line
from ctxchat.core.records import Draft, Note
from ctxchat.planning.planner import cost_once_summarized


@dataclass(frozen=True)
class Remedy:
    """Changes to a chat."""

    label: str
    strategy: str = ""
    include: int | None = None
    """A message of the turn to let back in."""
    pins: tuple[int, ...] = ()
    note: str = ""
    price: str = ""
    """The tokens of the request after the changes, and the wait for its first token."""


async def remedies(session: Session, mention: Mention | None, plan: Plan) -> list[Remedy]:
    """Those that make `plan` send the place, or without one the whole chat. Cheapest first."""
    tried: list[tuple[Remedy, Plan]] = []
    if not mention or (mention.is_missing and not mention.chat):
        for name, other in (await session.alternatives(plan)).items():
            if brings_back(mention, other) if mention else _sends_everything(other):
                label = f"Keep {name}" if other is plan else f"Switch to {name}"
                label += "" if mention else ", and send it all"
                tried.append((Remedy(label, strategy=name), other))
        # Of strategies that send the same, the chat's own is offered, or else one with a budget.
        tried.sort(key=lambda t: (t[1] is not plan, not strategies()[t[1].strategy].budgeted))
        tried = list({other.prompt: (r, other) for r, other in reversed(tried)}.values())
    for remedy in _changes(mention) if mention else ():
        context = await asyncio.to_thread(_changed, plan.context, remedy)
        other = await session.planner.plan(context)
        if (remedy.pins or remedy.note) and not other.selection.pins:
            other = await _with_pins(session, other)
            label = f"{remedy.label}, under {other.strategy}"
            remedy = replace(remedy, label=label, strategy=other.strategy)
        if not other.excess if remedy.note else mention and brings_back(mention, other):
            tried.append((remedy, other))
            if remedy.note:
                break  # A line is offered only if its function does not fit.
    priced = [await _priced(session, *each) for each in tried]
    return [remedy for _, remedy in sorted(priced, key=lambda each: each[0])]


async def apply(session: Session, remedy: Remedy) -> None:
    conversation = session.conversation
    if remedy.include is not None:
        await conversation.exclude(remedy.include, False)
    for message_id in remedy.pins:
        await conversation.pin(message_id, True)
    if remedy.note and all(note.text != remedy.note.strip() for note in conversation.notes):
        await conversation.add_note(remedy.note)
    if remedy.strategy and remedy.strategy != session.settings.strategy:
        await session.change(strategy=remedy.strategy)


async def pin_note(session: Session, text: str) -> None:
    """Pin a note, and leave a strategy that would not send it."""
    await apply(session, Remedy("", note=text))
    plan = await session.plan(Draft())
    if not plan.selection.pins:
        await session.change(strategy=(await _with_pins(session, plan)).strategy)


async def replace_note(session: Session, note: Note, text: str) -> None:
    """Give the chats that get this note another in its place. An empty text only removes it."""
    if note.project is None:
        await session.conversation.add_note(text)
        await session.conversation.remove_note(note.id)
        return
    if text:
        await session.conversation.store.projects.add_note(note.project, text)
    await session.sharing.forget(note.id)


def _changes(mention: Mention) -> list[Remedy]:
    """A part of a file becomes a note, since a pin on its message would send every file whole.

    So does a line of another chat.
    """
    place, message_id = mention.place, mention.message_id
    include = message_id if mention.status == "excluded" else None
    found = [Remedy("Let that turn back in", include=include)] if include else []
    if code := definition_around(place):
        note = f"{place.file} line {code.line}: \n{code.text}"
        found.append(Remedy(f"Pin all of {one_line(code.title, 24)}", note=note))
    if place.line or mention.chat:
        source = f"{place.file} line {place.line}: " if place.line else ""
        found.append(Remedy("Pin that line, as a note", note=source + place.text))
    elif message_id is not None:
        found.append(Remedy("Pin that message", include=include, pins=(message_id,)))
        if mention.reply:
            pins = message_id, mention.reply.message_id
            found.append(Remedy("Pin it with its reply", include=include, pins=pins))
    return found


def _changed(context: ContextInput, remedy: Remedy) -> ContextInput:
    """The context as it would be after the remedy. Nothing is stored."""
    old = context.whole_history or context.history
    changed = {id_: replace(old.messages[old.position[id_]], pinned=True) for id_ in remedy.pins}
    if remedy.include is not None:
        turn = old.turn_at(old.position[remedy.include])
        for message in old.messages[turn.start : turn.stop]:
            changed[message.id] = replace(changed.get(message.id, message), excluded=False)
    history = old.with_changes(changed.values(), [Note(0, remedy.note)] if remedy.note else [])
    return replace(context.without_candidates(), history=history, whole_history=None, _steps=[])


async def _with_pins(session: Session, plan: Plan) -> Plan:
    """The same under a strategy that sends pins and keeps to the budget."""
    others = (await session.alternatives(plan)).values()
    able = (each for each in others if each.selection.pins and strategies()[each.strategy].budgeted)
    return min(able, key=lambda each: each.selection.pending)


def _sends_everything(plan: Plan) -> bool:
    return not (plan.excess or plan.selection.start or plan.shortens)


async def _priced(session: Session, remedy: Remedy, plan: Plan) -> tuple[tuple[int, ...], Remedy]:
    """The remedy with its price, after a key that sorts the shortest wait first."""
    cost, forecast = cost_once_summarized(plan), await session.forecast(plan)
    wait = "wait unknown"
    if cost.at_most:
        wait = "a summary first"
    elif forecast and forecast.seconds is not None:
        wait = f"wait ~{duration(max(forecast.seconds, 0.1))}"
    order = cost.at_most, forecast.unread if forecast else cost.tokens, cost.tokens
    return order, replace(remedy, price=f"{cost} tokens · {wait}")
