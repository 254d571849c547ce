"""What the random run does: keys, clicks, pastes, commands and resizes, all drawn from a seed."""

import random
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

from ctxchat.core.settings import SETTING_NAMES
from harness.chats import TOPICS

SIZES = {"small": (80, 24), "wide": (140, 40)}
ODD_SIZES = [(40, 12), (40, 40), (95, 24), (96, 24), (200, 6), (20, 8), (8, 30), (3, 3), (1, 1)]
FILES = {
    "notes.txt": b"The spare key is under the blue pot.\n",
    "my notes.md": "# 会议\n\n明天上午十点开会。\n".encode(),
    "long.txt": "".join(f"Clause {n} is about {TOPICS[n % 8]}.\n\n" for n in range(300)).encode(),
    "src/a.py": b"def one():\n    return 1\n",
    "latin.txt": b"caf\xe9 au lait\n",
    "binary.bin": bytes(range(256)),
    "empty.txt": b"",
    "schema.json": b'{"type": "object"}',
}
TEXTS = [
    *(f"My {topic} ticket is T-{1000 + n}. Any thoughts?" for n, topic in enumerate(TOPICS)),
    "Always answer briefly. My name is Ada, and I live in Lyon. " * 4,
    "我今天想去北京。\u3000¿Qué tal? 👩\u200d💻 می\u200cروم e\u0301\u0301",
    "Why?\n\x1b[31mFAILED\x1b[0m a.py\r\nThanks\x07",
    "[bold]not markup[/] [/x] [@click=app.quit]x[/] {0} %s \\",
    "```python\ndef f(x):\n\treturn x * 2\n```",
    "See @notes.txt and @src/ and @missing",
    "\u202eright to left\u2066 \ufffd \u2028",
    "word " * 1500,
    " ",
    "\n\n",
]
REPLIES = [
    "Noted.",
    "That rewards patience and steady practice. " * 6,
    "# Plan\n\n1. **One**\n   - `two`\n\n> 2*3*4 = 24\n\n[a link](https://example.org/a_b)",
    "```python\nprint('a')\n```\n\nand\n\n```\nnever closed",
    "| a | b |\n|---|---|\n| 中文 | x \\| y<br>z |\n\n$$\\frac{a}{b}$$",
    "<think>Let me see.</think>**注意：**先 👩\u200d💻 \x1b[2J [/b]",
    "x" * 300,
    "",
]
ARGUMENTS = [
    *FILES,
    *("on", "off", "all", "redo", "revert", "1", "2", "ticket", "T-1003", "src", "*.txt"),
    *("out.md", "out.json", "curl out.sh", "1 out.py", "notes.txt:1-1", "missing/out.md"),
    *("0", "-1", "9" * 30, "1e999", "nan", "²", "#1", "#²", "#" + "9" * 30, "self", "__class__"),
    *("'", '"a b', "[/]", "%", "*", "\\", "~nobody", ".", "file://", "a\nb", "\x1b[31m", "中文"),
    *("x" * 300, "notes.txt --encoding hex", "{", "[" * 2000, "AND (", "None"),
]
ALLOWED_TOOLS = ("slow", "echo", "die")
"""Calls of the others wait for approval."""
VALUES = ["", "0", "1", "0.5", "64", "300", "700", "2048", "8192", "on", "json", "low"]
KEYS = [
    *["enter", "escape", "tab", "up", "down"] * 4,
    *("left", "right", "home", "end", "pageup", "pagedown", "backspace", "delete", "shift+tab"),
    *("ctrl+a", "ctrl+e", "ctrl+k", "ctrl+u", "ctrl+w", "ctrl+z", "ctrl+y", "ctrl+x", "ctrl+v"),
    *("ctrl+s", "ctrl+d", "shift+left", "shift+up", "shift+home", "ctrl+left", "space"),
    *"yn123aé中/@[",
]


@dataclass(frozen=True)
class Step:
    kind: str
    """keys, paste, enter (paste, then press Enter), click, drag, scroll, resize or wait."""
    what: tuple

    def __str__(self):
        return f"{self.kind} {ascii(self.what)[:160]}"


def replies(seed, count):
    """A script for the server: mostly slow enough to act during, with every way of failing."""
    pick = random.Random(seed)
    faults = [{"end": end} for end in ("length", "error", "silence", "garbage", "drop")]
    faults += [{"status": 500}, {"miscount": 7}, {"calls": [["look_up", {"word": "pot"}]]}]
    calls = [["slow", {"seconds": 0.2}], ["fail", {}], ["picture", {}], ["die", {}]]
    calls += [["echo", {"text": text}] for text in TEXTS[-11:-3]]
    return [
        {"text": pick.choice(REPLIES), "chunk": 24, "delay": pick.choice([0, 0.02, 0.06])}
        | ({"thinking": "Let me think. " * 5} if pick.random() < 0.15 else {})
        | ({"calls": pick.sample(calls, pick.randint(1, 2))} if pick.random() < 0.25 else {})
        | (pick.choice(faults) if pick.random() < 0.2 else {})
        for _ in range(count)
    ]


class Steps:
    """Commands and their keys come from the app's own table, so a new action is tried too."""

    def __init__(self, seed, ui, size):
        self._pick, self._ui, self._size = random.Random(seed), ui, size
        self._actions = list(ui.keymap.actions.values())
        self._bound = [key for action in self._actions for key in ui.keymap.keys(action.name)]
        self._untried = []
        self._folds = cycle([Step("enter", ("/compact all",)), Step("keys", ("f4",))])
        self._queued = []

    def next(self):
        if self._queued:
            return self._queued.pop(0)
        if self._ui.screen.is_active:
            weights = {self._key: 38, self._burst: 6, self._message: 16, self._command: 16}
            weights[self._fold] = 3
        else:
            weights = {self._key: 45, self._burst: 6, self._escape: 22}
        weights |= {self._paste: 4, self._mouse: 12, self._resize: 3, self._wait: 2}
        if self._ui.screen.app.size != self._size:
            weights[self._usual_size] = 12
        return self._pick.choices(list(weights), list(weights.values()))[0]()

    def _any_key(self):
        return self._pick.choice(self._bound if self._pick.random() < 0.4 else KEYS)

    def _key(self):
        return Step("keys", (self._any_key(),))

    def _burst(self):
        return Step("keys", tuple(self._any_key() for _ in range(self._pick.randint(2, 5))))

    def _escape(self):
        return Step("keys", ("escape",))

    def _message(self):
        return Step("enter", (f"{self._pick.choice(TEXTS)} #{self._pick.randrange(10**6)}",))

    def _fold(self):
        """The model writes a summary only when asked, and later steps should meet it at work."""
        stop = [self._escape()] if self._ui.session.replying else []
        self._queued = [*stop, next(self._folds), Step("wait", (0.2,))]
        return self.next()

    def _paste(self):
        dropped = [Path(name).absolute().as_uri() for name in FILES]
        return Step("paste", (self._pick.choice([*TEXTS, *ARGUMENTS, *VALUES, *dropped]),))

    def _command(self):
        """Every action has its turn before any has another."""
        pick = self._pick
        self._untried = self._untried or pick.sample(self._actions, len(self._actions))
        action, argument = self._untried.pop(), ""
        if action.name == "set" or pick.random() < 0.08:
            name = pick.choice([*SETTING_NAMES, "self", "option top_k", "option"])
            value = pick.choice(VALUES if pick.random() < 0.6 else ARGUMENTS)
            return Step("enter", (f"/set {name} {value}",))
        if pick.random() < (0.7 if action.argument else 0.1):
            offered = list(action.options(self._ui, "")) if action.options else []
            argument = pick.choice(offered if offered and pick.random() < 0.6 else ARGUMENTS)
        return Step("enter", (f"/{action.name} {argument}",))

    def _mouse(self):
        width, height = self._ui.screen.app.size
        start, end = ((self._pick.randrange(width), self._pick.randrange(height)) for _ in "ab")
        return self._pick.choice(
            [
                *[Step("click", (start, 1))] * 4,
                Step("click", (start, 3)),
                Step("drag", (start, end)),
                Step("scroll", (start, "up")),
                Step("scroll", (start, "down")),
            ]
        )

    def _resize(self):
        return Step("resize", self._pick.choice([*SIZES.values(), *ODD_SIZES]))

    def _usual_size(self):
        return Step("resize", self._size)

    def _wait(self):
        return Step("wait", (0.1,))
