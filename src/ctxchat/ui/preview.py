"""Following the draft with the request that it would make, without delaying the keys."""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from textual.dom import DOMNode

from ctxchat.chat.session import Session
from ctxchat.context.plan import Plan
from ctxchat.context.strategies import strategies
from ctxchat.context.view import RequestView, view_of_plan
from ctxchat.core.delays import Delays
from ctxchat.core.errors import CtxchatError
from ctxchat.core.log import tolerated
from ctxchat.core.records import Draft
from ctxchat.core.settings import Settings
from ctxchat.models.prompt_cache import Forecast
from ctxchat.planning.planner import Cost
from ctxchat.ui.panel.chart import Series, points_of
from ctxchat.ui.widgets.debouncer import Debouncer

CHARTED_MESSAGES = 400


@dataclass(frozen=True)
class Subject:
    """What to preview."""

    session: Session
    draft: Draft
    instead_of: int | None
    settings: Settings


@dataclass(frozen=True)
class Preview:
    session: Session
    plan: Plan
    view: RequestView
    costs: Mapping[str, Cost]
    """Those of the other strategies may be a keystroke behind."""
    forecast: Forecast | None
    in_flight: bool
    """This is the request that is being answered."""


class Previewer:
    def __init__(
        self,
        owner: DOMNode,
        subject: Callable[[], Subject],
        ready: Callable[[], None],
        delays: Delays,
    ) -> None:
        self._subject, self._ready, self._delays = subject, ready, delays
        self._planning = Debouncer(owner, self._plan, delays.before_preview, "the preview")
        self._pricing = Debouncer(owner, self._price, delays.before_costs, "the preview")
        self._measuring = Debouncer(owner, self._measure, 0, "the preview")
        self._preview: Preview | None = None
        self._resumes = 0.0
        self.wake = self._planning.wake

    @property
    def running(self) -> bool:
        return self._planning.running or self._pricing.running or self._measuring.running

    def preview_for(self, session: Session) -> Preview | None:
        return self._preview if self._preview and self._preview.session is session else None

    async def series(self) -> Series:
        if not self._preview:
            return Series(())
        plan = self._preview.plan
        history = plan.history
        recent = range(len(history.messages))[-CHARTED_MESSAGES:]
        turns = [history.turn_at(index).number for index in recent]
        points = points_of(history.messages[-CHARTED_MESSAGES:], turns)
        used = {plan.strategy, *(point.strategy for point in points)}
        budgeted = any(each.budgeted for name, each in strategies().items() if name in used)
        return Series(points, plan.limits.budget if budgeted else None)

    def pause_for_send(self) -> None:
        self._resumes = time.monotonic() + self._delays.preview_after_send

    async def _plan(self) -> None:
        await asyncio.sleep(self._resumes - time.monotonic())
        subject = self._subject()
        session, turn = subject.session, subject.session.turn
        if turn and subject.draft.blank and turn.plan.context.settings == subject.settings:
            plan = turn.plan
        else:
            plan = await session.plan(
                subject.draft, subject.instead_of, subject.settings, wait=False
            )
        old, in_flight = self.preview_for(session), turn is not None and plan is turn.plan
        if old and old.plan is plan and old.in_flight == in_flight:
            return
        view = await asyncio.to_thread(view_of_plan, plan)
        costs = {**(old.costs if old else {}), plan.strategy: Cost.of(plan)}
        forecast = old.forecast if old else None
        self._preview = Preview(session, plan, view, costs, forecast, in_flight)
        self._ready()
        self._pricing.wake()
        if not (view.exact or in_flight or plan.count):
            self._measuring.wake()

    async def _price(self) -> None:
        await asyncio.sleep(self._resumes - time.monotonic())
        if not (priced := self._preview):
            return
        with tolerated("counting the other strategies", CtxchatError):
            forecast = await priced.session.forecast(priced.plan)
            costs = await priced.session.costs(priced.plan, wait=False)
            if now := self.preview_for(priced.session):
                costs[now.plan.strategy] = Cost.of(now.plan)
                self._preview = replace(now, costs=costs, forecast=forecast)
                self._ready()

    async def _measure(self) -> None:
        """After a pause, replace an estimate with the server's count. That is too slow per key."""
        before = self._preview
        await asyncio.sleep(self._delays.before_measuring)
        if not (before and self._preview and self._preview.plan is before.plan) or before.in_flight:
            return
        with tolerated("counting the request", CtxchatError):
            plan = await before.session.measured(before.plan)
            view = await asyncio.to_thread(view_of_plan, plan)
            if (now := self._preview).plan is before.plan:
                costs = {**now.costs, plan.strategy: Cost.of(plan)}
                self._preview = replace(now, plan=plan, view=view, costs=costs)
                self._ready()
