"""The lesson on screen: the welcome of an empty chat, the next step, and the two answers."""

from itertools import zip_longest
from typing import Any

from rich.segment import Segment
from rich.style import Style

from ctxchat.context.strategies import FULL, STATELESS
from ctxchat.core.display import counted, one_line
from ctxchat.core.records import Message
from ctxchat.ui.keys import Keymap
from ctxchat.ui.lesson import Instruction, Lesson
from ctxchat.ui.text.lines import Line, cells, clickable, fit, hang, paragraph, wrap
from ctxchat.ui.text.palette import BOLD, Palette

ANSWER_LINES = 4


def welcome(keymap: Keymap[Any], lesson: Lesson, palette: Palette, width: int) -> list[Line]:
    if lesson.retired:
        return [[], *paragraph("This chat is empty. @ attaches a file.", palette.muted, width)]
    forget, remember = (_key(keymap, name, palette) for name in (STATELESS, FULL))
    steps = [
        [Segment("Say your name.")],
        [Segment("Press "), forget, Segment(", so that no history is sent, and ask for it.")],
        [Segment("Press "), remember, Segment(", so that all of it is sent, and ask again.")],
    ]
    lines: list[Line] = [[], *paragraph("A model remembers nothing.", palette.strong, width)]
    lines += paragraph("It answers from the one request that it is sent.", palette.muted, width)
    lines.append([])
    for number, step in enumerate(steps, 1):
        lines += hang(
            Segment(f"{number}  ", palette.secondary), Segment("   "), wrap(step, width - 3)
        )
    return lines


def guide(keymap: Keymap[Any], step: Instruction, palette: Palette, width: int) -> list[Line]:
    """What stands above the composer once the chat has begun."""
    hides = f"{keymap.label('stop')} ends the lesson"
    if step.without and step.with_history:
        return [
            _rule("The same model, asked twice", hides, palette, width),
            *_side_by_side(step.without, step.with_history, palette, width),
            *paragraph("Only the request differed. It is the model's only memory.", None, width),
            [],
        ]
    forget, remember, send = (_key(keymap, name, palette) for name in (STATELESS, FULL, "send"))
    words: dict[str, list[str | Segment]] = {
        "forget": ["Press ", forget, ", so that no history is sent. Then ask for your name."],
        "ask": ["Now the model gets your next message alone. Ask: What is my name?"],
        "remember": ["It was not sent your name. Press ", remember, " to send the history too."],
        "ask again": [
            *("Press ", send, " to ask again. The last answer is kept as a version, "),
            "and is not sent: the model would copy it.",
        ],
    }
    said = [Segment(part) if isinstance(part, str) else part for part in words[step.stage]]
    title = f"Step {3 if step.question else 2} of 3"
    return [_rule(title, hides, palette, width), *wrap(said, width), []]


def _key(keymap: Keymap[Any], action: str, palette: Palette) -> Segment:
    return Segment(keymap.label(action), clickable(palette.primary + BOLD, action))


def _rule(title: str, hint: str, palette: Palette, width: int) -> Line:
    left = Segment(f"{title} ", palette.secondary + BOLD)
    right = Segment(f" {hint}", clickable(palette.muted, "stop"))
    return fit([left, Segment("─" * (width - cells([left, right])), palette.faint), right], width)


def _side_by_side(without: Message, sent: Message, palette: Palette, width: int) -> list[Line]:
    half = max((width - 3) // 2, 2)
    left = _answer("without history", without, palette.warning, palette, half)
    right = _answer("with history", sent, palette.success, palette, half)
    pairs = zip_longest(left, right, fillvalue=fit([], half))
    return [[*one, Segment(" │ ", palette.faint), *other] for one, other in pairs]


def _answer(title: str, reply: Message, colour: Style, palette: Palette, width: int) -> list[Line]:
    tokens = reply.usage and (reply.usage.prompt_tokens or reply.usage.predicted)
    cost = f" · {counted(tokens, 'token')} sent" if tokens else ""
    lines = paragraph(one_line(reply.content, width * (ANSWER_LINES + 1)), None, width - 1)
    if lines[ANSWER_LINES:]:
        lines[ANSWER_LINES - 1 :] = [[part for line in lines[ANSWER_LINES - 1 :] for part in line]]
    heading = [Segment(title, colour + BOLD), Segment(cost, palette.muted)]
    return [fit(line, width) for line in (heading, *lines)]
