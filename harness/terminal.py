"""A program in a pseudo-terminal, with the time at which each thing reached the screen."""

import fcntl
import os
import pty
import queue
import re
import struct
import subprocess
import termios
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pyte

COLUMNS, ROWS = 140, 40
_COUNTS = re.compile(r"[\d,]+ tokens, exact|(?<=▶ draft).{20,} \d+ ")


class Terminal:
    """Output is timed as it arrives and interpreted later, so that watching slows nothing."""

    def __init__(self, command, env):
        self._fd, child = pty.openpty()
        fcntl.ioctl(child, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
        env = os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor"} | env
        env |= {"COLUMNS": str(COLUMNS), "LINES": str(ROWS), "LANG": "C.UTF-8"}
        # An installed program has its bytecode, so a checkout gets to keep its own.
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        self._screen = pyte.Screen(COLUMNS, ROWS)
        self._stream = pyte.ByteStream(self._screen)
        self.chunks = queue.SimpleQueue()
        self.started = time.monotonic()
        self.process = subprocess.Popen(
            command, stdin=child, stdout=child, stderr=child, env=env, start_new_session=True
        )
        os.close(child)
        threading.Thread(target=self._read, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.terminate()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        os.close(self._fd)

    @property
    def text(self):
        buffer = self._screen.buffer
        return "\n".join("".join(buffer[y][x].data for x in range(COLUMNS)) for y in range(ROWS))

    @property
    def counts(self):
        """The total and the draft's row, since under `recall` the total may happen to stay."""
        return [re.findall(r"\d[\d,]*", found)[-1] for found in _COUNTS.findall(self.text)]

    @property
    def memory_mb(self):
        """Resident memory, with that of any process it has started."""
        own = psutil.Process(self.process.pid)
        return sum(p.memory_info().rss for p in [own, *own.children(recursive=True)]) / 1e6

    def type(self, text):
        sent = time.monotonic()
        os.write(self._fd, text if isinstance(text, bytes) else text.encode())
        return sent

    def vanish(self):
        """Close the terminal under the program, which is in a session of its own."""
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), self._fd)

    def paste(self, text):
        return self.type(f"\x1b[200~{text}\x1b[201~")

    def when(self, *conditions, patience=120):
        """The time at which each condition first held. A string holds once it is on screen."""
        times, end, arrived = (
            [None] * len(conditions),
            time.monotonic() + patience,
            time.monotonic(),
        )
        while True:
            text = self.text
            for index, condition in enumerate(conditions):
                holds = condition in text if isinstance(condition, str) else condition(text)
                times[index] = times[index] or (arrived if holds else None)
            if all(times):
                return times if times[1:] else times[0]
            try:
                arrived, data = self.chunks.get(timeout=max(end - time.monotonic(), 0.001))
            except queue.Empty:
                raise TimeoutError(f"{conditions} never held. The screen:\n{text}") from None
            self._feed(data)

    def quiet(self, seconds=1.0):
        """Wait, and take in all that has arrived."""
        time.sleep(seconds)
        while not self.chunks.empty():
            self._feed(self.chunks.get()[1])

    def _feed(self, data):
        # pyte prints the keyboard protocol's sequences, which it does not know.
        self._stream.feed(re.sub(rb"\x1b\[[<>=][\d;]*u", b"", data))

    def _read(self):
        with suppress(OSError):
            while data := os.read(self._fd, 1 << 16):
                self.chunks.put((time.monotonic(), data))
