"""The title bar, the key hints, and the greeting of an empty chat."""

from collections.abc import Iterable

from rich.segment import Segment

from ctxchat.chat.session import Session
from ctxchat.context.request import limits_for
from ctxchat.ui.keys import Keymap
from ctxchat.ui.text.ink import BOLD, Ink
from ctxchat.ui.text.lines import Line, cells, clickable, hang, joined, paragraph, spread, wrap
from ctxchat.ui.text.words import short_model


def title_bar(session: Session, ink: Ink, width: int) -> list[Line]:
    info, settings = session.model.info, session.settings
    left = [Segment("ctxchat  ", ink.primary + BOLD)]
    if session.workspace.incognito:
        left.append(Segment("incognito  ", ink.accent + BOLD))
    left.append(Segment(session.chat.name, clickable(ink.text, "chats")))
    right = [
        Segment("↗ leaves this machine" * session.readiness.leaves_machine, ink.warning + BOLD),
        Segment(short_model(info.name) or "no model", clickable(ink.text, "model")),
        Segment("thinking" * (settings.think and info.thinks), ink.accent),
        Segment(f"window {limits_for(settings, info).window:,}", clickable(ink.muted, "settings")),
    ]
    return [spread(left, [Segment(" "), *joined(right, ink.muted)], width)]


def key_hints(keymap: Keymap, hints: Iterable[tuple[str, str]], ink: Ink, width: int) -> list[Line]:
    """`hints` are actions and their labels. Those that do not fit are left out, the last first."""
    line: Line = []
    for action, label in hints:
        hint = [
            Segment(keymap.label(action), clickable(ink.primary + BOLD, action)),
            Segment(f" {label}", clickable(ink.muted, action)),
        ]
        if cells([*line, *hint]) <= width:
            line += [*hint, Segment("  ")]
    return [line]


def welcome(keymap: Keymap, ink: Ink, width: int) -> list[Line]:
    def key(action: str) -> Segment:
        return Segment(keymap.label(action), clickable(ink.primary + BOLD, action))

    steps = [
        [Segment("Say your name.")],
        [Segment("Press "), key("stateless"), Segment(", so that no history is sent.")],
        [Segment("Ask for your name. Then press "), key("full"), Segment(" and ask again.")],
    ]
    lines: list[Line] = [[], *paragraph("A model remembers nothing.", ink.strong, width)]
    lines += paragraph("It answers from the one request that it is sent.", ink.muted, width)
    lines.append([])
    for number, step in enumerate(steps, 1):
        lines += hang(Segment(f"{number}  ", ink.secondary), Segment("   "), wrap(step, width - 3))
    return lines
