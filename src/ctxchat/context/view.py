"""A request as the panel shows it, whether it is a draft, a past call or another program's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ctxchat.context.plan import Plan
from ctxchat.context.strategies import strategies
from ctxchat.core.blocks import Block
from ctxchat.core.model import request_for
from ctxchat.core.records import Usage


@dataclass(frozen=True, eq=False, kw_only=True)
class RequestView:
    title: str = ""
    model: str
    strategy: str
    sentence: str
    """What was trimmed, or what changed since the request before."""
    tokens: int
    exact: bool
    shares: Mapping[str, int]
    """How many of the tokens are `fixed`, `summary`, `history`, `passages` and `draft`."""
    window: int
    reserve: int = 0
    budget: int | None = None
    """Set if the request was made to stay within a budget, and does."""
    trimmed: bool = False
    refusal: str = ""
    warning: str = ""
    why_estimated: str = ""
    blocks: Sequence[Block]
    turns: int = 0
    path: str
    body: Callable[[], bytes]
    prompt: Callable[[], str | None]
    """This and `body` are slow for a long chat. `None` unless the request's model is in use."""
    usage: Usage | None = None
    """What the server reported, once it has answered."""


def view_of_plan(plan: Plan) -> RequestView:
    limits = plan.limits
    within_budget = strategies()[plan.strategy].budgeted and plan.tokens <= limits.budget
    return RequestView(
        model=plan.context.model.name,
        strategy=plan.strategy,
        sentence=plan.sentence,
        tokens=plan.tokens,
        exact=plan.exact,
        shares=plan.blocks.shares(),
        window=limits.window,
        reserve=limits.reserve,
        budget=limits.budget if within_budget else None,
        trimmed=plan.selection.start > 0 or plan.shortens,
        refusal=plan.refusal,
        warning=plan.warning,
        why_estimated=plan.why_estimated,
        blocks=plan.blocks,
        turns=len(plan.history.turns),
        path=request_for(plan.context.settings, plan.context.model).path,
        body=lambda: plan.request.body,
        prompt=lambda: plan.prompt,
    )
