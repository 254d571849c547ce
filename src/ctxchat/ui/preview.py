"""Following the draft with the request that it would make, off the path of the keystroke."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from textual.dom import DOMNode
from textual.message import Message

from ctxchat.chat.planner import Cost
from ctxchat.chat.prompt_cache import Forecast
from ctxchat.chat.session import Session
from ctxchat.context.plan import Plan
from ctxchat.core.delays import Delays
from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Draft
from ctxchat.core.settings import Settings
from ctxchat.ui.debouncer import Debouncer
from ctxchat.ui.panel.outline import Outline


@dataclass(frozen=True)
class Subject:
    session: Session
    draft: Draft
    instead_of: int | None
    settings: Settings


@dataclass(frozen=True)
class Preview:
    session: Session
    plan: Plan
    outline: Outline
    costs: Mapping[str, Cost]
    """Those of the other strategies may be a keystroke behind."""
    forecast: Forecast | None
    in_flight: bool
    """This is the request that is being answered."""


class Previewer:
    class Ready(Message):
        def __init__(self, preview: Preview | CtxchatError) -> None:
            super().__init__()
            self.preview = preview

    def __init__(self, owner: DOMNode, subject: Callable[[], Subject], delays: Delays) -> None:
        self.preview: Preview | None = None
        self._owner, self._subject, self._delays = owner, subject, delays
        self._own = Debouncer(owner, self._plan, delays.before_preview, "the preview")
        self._others = Debouncer(owner, self._price, delays.before_costs, "the preview")
        self._resumes = 0.0
        self.wake = self._own.wake

    @property
    def running(self) -> bool:
        return self._own.running or self._others.running

    def give_way(self) -> None:
        self._resumes = time.monotonic() + self._delays.preview_after_send

    async def _its_turn(self) -> None:
        if (wait := self._resumes - time.monotonic()) > 0:
            await asyncio.sleep(wait)

    async def _plan(self) -> None:
        await self._its_turn()
        subject = self._subject()
        session, reply = subject.session, subject.session.turn
        try:
            if reply and subject.draft.blank and reply.plan.context.settings == subject.settings:
                plan = reply.plan
            else:
                plan = await session.plan(subject.draft, subject.instead_of, subject.settings)
        except CtxchatError as error:
            self._owner.post_message(self.Ready(error))
            return
        in_flight = reply is not None and plan is reply.plan
        old = self.preview if self.preview and self.preview.session is session else None
        if old and old.plan is plan:
            return
        outline = await asyncio.to_thread(Outline, plan)
        costs = {**(old.costs if old else {}), plan.strategy: Cost.of(plan)}
        forecast = old.forecast if old else None
        self._show(Preview(session, plan, outline, costs, forecast, in_flight))
        self._others.wake()

    async def _price(self) -> None:
        await self._its_turn()
        if not (priced := self.preview):
            return
        with suppress(CtxchatError):
            forecast = await priced.session.forecast(priced.plan)
            costs = await priced.session.costs(priced.plan)
            if (now := self.preview) and now.session is priced.session:
                costs[now.plan.strategy] = Cost.of(now.plan)
                self._show(replace(now, costs=costs, forecast=forecast))

    def _show(self, preview: Preview) -> None:
        self.preview = preview
        self._owner.post_message(self.Ready(preview))
