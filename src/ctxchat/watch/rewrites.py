"""Having the trimmer change calls while the proxy holds them, for `--strategy` and `--num-ctx`."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from ctxchat.backends.routes import read_request
from ctxchat.core.log import explained, tolerated
from ctxchat.fitting.trimmer import Trimmed, Trimmer
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.proxy.messages import Rewritten
from ctxchat.watch.report import Report

ONE_PROMPT = (
    "--strategy cannot trim a request that is one prompt, so it went on as it was. "
    "Have the program send its history as messages, on a chat route."
)


def is_untrimmable_prompt(exchange: Exchange, report: Report, budget: int | None) -> bool:
    """Whether a call is one prompt that is too large, or is on the route for flat prompts."""
    if exchange.trimming or not report.sent:
        return False
    if exchange.route != "/api/generate" and report.sent <= (
        budget or report.window or report.sent
    ):
        return False
    messages = read_request(exchange.route, exchange.body).request.messages
    return sum(message.role != "system" for message in messages) <= 1


class Rewrites:
    def __init__(self, trimmer: Trimmer, notice: Callable[[str], None]) -> None:
        self._trimmer, self._notice = trimmer, notice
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
