"""The title bar, the key hints, and the greeting of an empty chat."""

from collections.abc import Iterable

from rich.segment import Segment

from ctxchat.chat.session import Session
from ctxchat.core.limits import limits_for
from ctxchat.ui.keys import Keymap
from ctxchat.ui.text.lines import Line, cells, clickable, hang, joined, paragraph, spread, wrap
from ctxchat.ui.text.palette import BOLD, Palette
from ctxchat.ui.text.words import short_model


def title_bar(session: Session, incognito: bool, palette: Palette, width: int) -> list[Line]:
    info, settings = session.model.info, session.settings
    left = [Segment("ctxchat  ", palette.primary + BOLD)]
    if incognito:
        left.append(Segment("incognito  ", palette.accent + BOLD))
    left.append(Segment(session.chat.name, clickable(palette.text, "chats")))
    right = [
        Segment("↗ leaves this machine" * session.leaves_machine, palette.warning + BOLD),
        Segment(short_model(info.name) or "no model", clickable(palette.text, "model")),
        Segment("thinking" * (settings.think and info.thinks), palette.accent),
        Segment(
            f"window {limits_for(settings, info).window:,}", clickable(palette.muted, "settings")
        ),
    ]
    return [spread(left, [Segment(" "), *joined(right, palette.muted)], width)]


def key_hints(
    keymap: Keymap, hints: Iterable[tuple[str, str]], palette: Palette, width: int
) -> list[Line]:
    """`hints` are actions and their labels. Those that do not fit are left out, the last first."""
    line: Line = []
    for action, label in hints:
        hint = [
            Segment(keymap.label(action), clickable(palette.primary + BOLD, action)),
            Segment(f" {label}", clickable(palette.muted, action)),
        ]
        if cells([*line, *hint]) <= width:
            line += [*hint, Segment("  ")]
    return [line]


def welcome(keymap: Keymap, palette: Palette, width: int) -> list[Line]:
    def key(action: str) -> Segment:
        return Segment(keymap.label(action), clickable(palette.primary + BOLD, action))

    steps = [
        [Segment("Say your name.")],
        [Segment("Press "), key("stateless"), Segment(", so that no history is sent.")],
        [Segment("Ask for your name. Then press "), key("full"), Segment(" and ask again.")],
    ]
    lines: list[Line] = [[], *paragraph("A model remembers nothing.", palette.strong, width)]
    lines += paragraph("It answers from the one request that it is sent.", palette.muted, width)
    lines.append([])
    for number, step in enumerate(steps, 1):
        lines += hang(
            Segment(f"{number}  ", palette.secondary), Segment("   "), wrap(step, width - 3)
        )
    return lines
