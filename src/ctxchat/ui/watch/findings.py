"""How each kind of finding is named and coloured."""

from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style

from ctxchat.core.display import counted
from ctxchat.ui.text.lines import Line, hang, paragraph
from ctxchat.ui.text.palette import BOLD, Palette
from ctxchat.watch.report import Finding


class Kind(NamedTuple):
    tag: str
    """For the list of calls."""
    headline: str
    grave: bool = False
    """Text was lost, and not only time."""

    @property
    def mark(self) -> str:
        return "×" if self.grave else "!"

    def style(self, palette: Palette) -> Style:
        return palette.error if self.grave else palette.warning


_KINDS = {
    "dropped": Kind("dropped", "The model never read some messages", grave=True),
    "cut": Kind("text cut", "The server cut into the text", grave=True),
    "not_rendered": Kind("not rendered", "Some text never reached the prompt", grave=True),
    "ignored_field": Kind("ignored field", "The server ignored a field"),
    "refused": Kind("refused", "The server refused it as too large", grave=True),
    "failed": Kind("failed", "The program got no whole reply", grave=True),
    "unreadable": Kind("unreadable", "ctxchat could not read the request"),
    "no_room": Kind("no room", "The reply had too little room", grave=True),
    "no_history": Kind("no history", "The program sent no history"),
    "system_changed": Kind("system changed", "The system prompt changed"),
    "cache_broken": Kind("cache broken", "The server had to read old text again"),
    "reload": Kind("reload", "The model was loaded again"),
}


def kind_of(finding: Finding) -> Kind:
    words = finding.code.replace("_", " ")
    kind = _KINDS.get(finding.code, Kind(words, words.capitalize()))
    if finding.code == "dropped" and (count := len(finding.messages)):
        headline = f"The model never read {counted(count, 'message')}"
        return kind._replace(tag=f"{count:,} dropped", headline=headline)
    return kind


def finding_codes() -> list[str]:
    return list(_KINDS)


def glossary(palette: Palette, width: int) -> list[Line]:
    lines = [[Segment("Findings", palette.secondary + BOLD)]]
    for kind in _KINDS.values():
        tag = Segment(f"{kind.mark} {kind.tag:<16}", kind.style(palette))
        lines += hang(tag, Segment(" " * 18), paragraph(kind.headline, None, width - 18))
    return lines
