"""Having the trimmer change calls while the proxy holds them, for `--strategy` and `--num-ctx`."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ctxchat.backends.routes import read_request
from ctxchat.backends.routes.reading import GENERATE
from ctxchat.core.log import explained, tolerated
from ctxchat.fitting.trimmer import Trimmed, Trimmer
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.proxy.messages import Rewritten
from ctxchat.watch.report import Report

ONE_PROMPT = (
    "--strategy cannot trim a request that is one prompt, so it went on as it was. "
    "Have the program send its history as messages, on a chat route."
)


def _is_untrimmable_prompt(exchange: Exchange, report: Report, budget: int | None) -> bool:
    """Whether a call is one prompt that is too large, or is on the route for flat prompts."""
    if exchange.trimming or not report.sent:
        return False
    limit = budget or report.window or report.sent
    if exchange.route != GENERATE and report.sent <= limit:
        return False
    messages = read_request(exchange.route, exchange.body).request.messages
    return sum(message.role != "system" for message in messages) <= 1


class Rewrites:
    def __init__(
        self, trimmer: Trimmer, settings: Mapping[str, Any], notice: Callable[[str], None]
    ) -> None:
        self._trimmer, self._settings, self._notice = trimmer, settings, notice
        self._said_one_prompt = False
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._done: dict[int, Trimmed] = {}

    def begin(self, exchange: Exchange, forward: Callable[[Rewritten], None]) -> bytes | None:
        """`forward` is called whatever goes wrong. Returns the body with only its window set."""
        task = self._tasks[exchange.id] = asyncio.create_task(self._rewrite(exchange, forward))
        task.add_done_callback(lambda _: self._tasks.pop(exchange.id))
        with tolerated("foreseeing a call's window", Exception):
            return self._trimmer.window_only(exchange.route, exchange.body)
        return None

    def end(self, exchange: Exchange) -> Exchange:
        """Add what the strategy did. If the client has hung up meanwhile, stop the work for it."""
        if task := self._tasks.get(exchange.id):
            task.cancel()
        done = self._done.pop(exchange.id, Trimmed())
        return replace(exchange, trimming=done.sentence, trim=done.trim)

    def explain_untrimmed(self, exchange: Exchange, report: Report) -> None:
        """Say, once in a run, that a strategy can do nothing for a request that is one prompt."""
        if self._said_one_prompt or "strategy" not in self._settings:
            return
        if _is_untrimmable_prompt(exchange, report, self._settings.get("budget")):
            self._said_one_prompt = True
            self._notice(ONE_PROMPT)

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        await self._trimmer.close()

    async def _rewrite(self, exchange: Exchange, forward: Callable[[Rewritten], None]) -> None:
        body = None
        try:
            trimmed = await self._trimmer.trim(exchange.route, exchange.body)
            body, self._done[exchange.id] = trimmed.body, trimmed
            for text in trimmed.notices:
                self._notice(text)
        except Exception as error:
            self._notice(f"A request went on untrimmed. {explained(error, 'trimming')}")
        finally:
            forward(Rewritten(exchange.id, body))
