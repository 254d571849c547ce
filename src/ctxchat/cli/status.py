"""What a command is waiting for, on stderr."""

import asyncio
import sys
import time

from ctxchat.chat.events import Activity, Busy, Event, Notice
from ctxchat.core.display import visible

QUIET_S = 0.5
"""A wait shorter than this is not worth a word on a terminal."""
LOG_AFTER_S = 5.0


class StatusLine:
    """One line that rewrites itself on a terminal. In a log, a line for each long phase."""

    def __init__(self) -> None:
        self._activity: Activity | None = None
        self._logged: Activity | None = None
        self._shown = False
        self._live = sys.stderr.isatty()
        self._ticker = asyncio.create_task(self._tick())

    def on_event(self, event: Event) -> None:
        if isinstance(event, Busy):
            self._activity = event.activity
            self.clear()
        elif isinstance(event, Notice):
            self.say(event.text)

    def say(self, text: str) -> None:
        self.clear()
        print(f"ctxchat: {visible(text)}", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._shown = False

    def close(self) -> None:
        self._ticker.cancel()
        self.clear()

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(0.2)
            activity, now = self._activity, time.monotonic()
            # The reply itself shows that it is being written.
            if not activity or (activity.phase == "writing" and sys.stdout.isatty()):
                continue
            if self._live and now - activity.started > QUIET_S:
                print(f"\r\x1b[K{activity.describe(now)}", end="", file=sys.stderr, flush=True)
                self._shown = True
            elif now - activity.started > LOG_AFTER_S and activity is not self._logged:
                self._logged = activity
                self.say(activity.describe(now))
