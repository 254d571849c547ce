"""`/why PHRASE`: is it in the next request, and if not, what took it out?"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ctxchat.context.plan import IN_REQUEST, Plan
from ctxchat.context.strategies import strategies
from ctxchat.context.wording import file_block
from ctxchat.core.records import Message
from ctxchat.core.words import searchable


@dataclass(frozen=True)
class Why:
    present: bool
    text: str
    message_id: int | None = None
    """Where it was last said."""
    remedy: str | None = None
    """What brings it back: a strategy's name, or "pin" or "include" for that message."""


def explain(phrase: str, plan: Plan, others: Mapping[str, Plan], last_request: str = "") -> Why:
    """`others` are other strategies' plans, and `last_request` the text behind the last reply."""
    wanted, history = searchable(phrase), plan.history

    def holds(text: str) -> bool:
        return wanted in searchable(text)

    said = [i for i, message in enumerate(history.messages) if holds(_text(message))]
    if places := _places(plan, said, holds):
        text = f"It is in the next request: {_listed(places)}."
        last = history.messages[-1] if history.messages else None
        if last and last.role == "assistant" and not holds(last.content):
            if holds(last_request):
                text += (
                    " It was in the last request too, so if the reply missed it, the model "
                    "overlooked it. Ask more directly, or try a larger model."
                )
            elif last_request:
                text += " It was not in the last request, so the last reply could not use it."
        return Why(True, text, history.ids[said[-1]] if said else None)
    if not said:
        return Why(False, "It is not in the next request, and nobody said it on this branch.")

    # The user's own statement matters more than a reply that repeats it.
    index = max(said, key=lambda i: (plan.status(i) != "excluded", history.messages[i].role, i))
    message, turn = history.messages[index], history.turn_at(index).number
    who = "You" if message.role == "user" else "The model"
    text = f"It is not in the next request. {who} said it in turn {turn}, {_cause(plan, index)}."
    return Why(False, text, message.id, _remedy(plan, index, others, holds))


def _places(plan: Plan, said: list[int], holds: Callable[[str], bool]) -> list[str]:
    context, history = plan.context, plan.history
    notes = history.notes if plan.selection.pins else ()
    fixed = {
        "the model's own messages": "\n".join(
            message.content for message in context.model.messages
        ),
        "the system prompt": context.system,
        "a pinned note": "\n".join(note.text for note in notes),
        "the summary": plan.selection.summary,
    }
    places = [f"in {name}" for name, text in fixed.items() if holds(text)]
    for index in said:
        if (status := plan.status(index)) in IN_REQUEST:
            how = "verbatim" if status == "sent" else status
            places.append(f"in turn {history.turn_at(index).number} ({how})")
    if holds(context.draft_message.content):
        places.append("in the draft")
    return list(dict.fromkeys(places))


def _cause(plan: Plan, index: int) -> str:
    status = plan.status(index)
    if status == "excluded":
        return "which you excluded"
    if status == "summarized":
        return f"which {plan.strategy} folded into a summary that leaves it out"
    why_dropped = strategies()[plan.strategy].why_dropped
    return why_dropped(plan.selection) if why_dropped else f"which {plan.strategy} dropped"


def _remedy(
    plan: Plan, index: int, others: Mapping[str, Plan], holds: Callable[[str], bool]
) -> str | None:
    if plan.status(index) == "excluded":
        return "include"
    # The strategy that sends the most verbatim is the likeliest to keep it on later turns too.
    for name, other in sorted(others.items(), key=lambda item: item[1].selection.start):
        if not other.excess and any(holds(message.content) for message in other.request.messages):
            return name
    # A pin sends it under any strategy but stateless, which a front then leaves as well.
    return "pin"


def _text(message: Message) -> str:
    files = (file_block(file) for file in message.attachments if file.kind == "text")
    return "\n".join([*files, message.content])


def _listed(places: list[str]) -> str:
    shown = places if len(places) <= 4 else [*places[:3], f"in {len(places) - 3} more places"]
    return shown[0] if len(shown) == 1 else f"{', '.join(shown[:-1])} and {shown[-1]}"
