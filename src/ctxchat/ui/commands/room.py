"""What to offer when a request, or the reply that it is to continue, does not fit."""

from typing import Any

from ctxchat.chat.continuation import can_go_on
from ctxchat.chat.session import Session
from ctxchat.context.plan import Plan
from ctxchat.context.strategies import FULL, strategies
from ctxchat.core.errors import CtxchatError
from ctxchat.core.limits import MIN_ROOM
from ctxchat.core.records import Message
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.dialogs.dialog import Choose
from ctxchat.ui.widgets.options import Option

Changes = dict[str, Any]

_OFFER_KEYS = {"compact": "c", "window": "w"}
"""Any other strategy is chosen by its number."""
_AS_PASSAGES: Changes = {}
"""The one offer that changes the draft, and no setting."""


async def make_room(
    ui: ChatUI, session: Session, plan: Plan, refusal: str, *, drafted: bool = True
) -> None:
    """`drafted` says that the refused message is in the composer, and not one asked again."""
    costs = await session.costs(plan)
    if session is not ui.session:
        raise CtxchatError(f"In {session.chat.name}: {refusal}")
    options: list[Option[Changes | None]] = []
    if plan.whole_files and drafted:
        label, detail = "Send it as passages", "those relevant to your message"
        options.append(Option(_AS_PASSAGES, label, detail, "p"))
    for name, cost in costs.items():
        if strategies()[name].budgeted and name != plan.strategy and cost.fits:
            key = _OFFER_KEYS.get(name, "")
            options.append(Option({"strategy": name}, f"Switch to {name}", f"{cost} tokens", key))
    window = plan.limits.window
    larger = _larger_window(plan, window + plan.excess + 4 * MIN_ROOM)
    if larger >= window + max(plan.excess, 1):
        options.append(_raising(larger, {}))
    outcome = "Nothing was sent, and your draft stays." if drafted else "Nothing was sent."
    if plan.context.draft.steps:
        outcome = "The tools' results are kept, but were not sent."
    text = f"{refusal} {outcome}"
    if not options:
        text += " Shorten the draft, or use another model."
        options.append(Option(None, "Close"))
    with ui.telling_refusal():
        changes = await ui.ask(Choose("This does not fit", text, options))
    if changes is _AS_PASSAGES:
        ui.composer.set_as_passages(True)
        ui.say("The panel shows the passages. Enter sends them, and /passages goes back.")
    elif changes:
        await session.change(**changes)
        ui.say(f"Now it fits. {'Enter sends it' if drafted else '/regenerate asks again'}.")


async def room_to_continue(ui: ChatUI, plan: Plan, reply: Message) -> Changes | None:
    """Ask how to go on from a reply that `plan` has no room for. Gives settings for that turn."""
    session = ui.session
    plans = await session.alternatives(plan)
    options: list[Option[Changes]] = []
    for name, other in plans.items():
        if can_go_on(other, reply):
            detail = f"this once: {other.tokens:,} tokens"
            options.append(Option({"strategy": name}, f"Continue under {name}", detail))
    needed = plans[FULL].tokens + 2 * plan.limits.reserve
    larger = _larger_window(plan, min(needed, 2 * plan.limits.window))
    if not options and larger > plan.limits.window:
        # The whole of the old window holds the reply's turn, and the new part is left for the rest.
        budget = min(plan.limits.window + plan.context.draft_tokens + MIN_ROOM, larger * 7 // 8)
        strategy = plan.strategy if plan.selection.pins else FULL
        options.append(_raising(larger, {"budget": budget, "strategy": strategy}))
    roomy = (name for name, other in plans.items() if other.tokens <= other.limits.budget)
    if name := max(roomy, key=lambda n: (n == plan.strategy, plans[n].tokens), default=""):
        label, detail = "Continue from its last words", "the model sees no more of it"
        options.append(Option({"strategy": name}, label, detail))
    text = f"Under {plan.strategy}, the request cannot hold that reply and leave room for the rest."
    if not options:
        ui.say(f"{text} Shorten the system prompt or the pins, or use another model.", "error")
        return None
    with ui.telling_refusal():
        changes = await ui.ask(Choose("Continue the reply", text, options))
    if changes and "num_ctx" in changes:
        await session.change(num_ctx=changes["num_ctx"])
    return changes


def _larger_window(plan: Plan, wanted: int) -> int:
    """The window, doubled until it is `wanted` or as large as the model allows."""
    larger = 2 * plan.limits.window
    while larger < wanted:
        larger *= 2
    return min(larger, plan.context.model.max_window or larger)


def _raising(window: int, others: Changes) -> Option[Any]:
    label = f"Raise the context limit to {window:,}"
    return Option({"num_ctx": window, **others}, label, "more memory and waiting", "l")
