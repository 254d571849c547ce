"""What became of the selected call: its tokens, its findings, the reply and what changed."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial

from rich.segment import Segment

from ctxchat.core.display import counted, duration, one_line, some_of
from ctxchat.ui.text.lines import Line, cells, chunks, fit, hang, joined, paragraph, wrap
from ctxchat.ui.text.palette import BOLD, ITALIC, Palette
from ctxchat.ui.watch.call import ShownCall
from ctxchat.ui.watch.findings import kind_of
from ctxchat.ui.widgets.line_view import Draw
from ctxchat.ui.widgets.pager import Pager
from ctxchat.watch.report import Finding, Report

MOST_QUOTED = 4
BRIEF_REPLY = 100
LABEL_CELLS = 14
_INDENT = Segment("  ")
_COMMAND = re.compile("(`[^`]+`)")


class Details(Pager):
    def __init__(self) -> None:
        super().__init__()
        self._sections: Sequence[Draw] = ()

    def show(self, sections: Sequence[Draw]) -> None:
        self._sections = sections
        self.action_jump(0)

    def item_count(self) -> int:
        return min(len(self._sections), 1)

    def parts_of(self, item: int) -> Sequence[Draw]:
        return self._sections


def heading(call: ShownCall, focused: bool, palette: Palette, width: int) -> list[Line]:
    exchange, rule = call.exchange, palette.primary if focused else palette.faint
    facts = [
        f"{datetime.fromtimestamp(exchange.started):%H:%M:%S}" if exchange.started else "",
        "" if exchange.total_s is None else f"took {duration(exchange.total_s)}",
        one_line(exchange.client, 32),
    ]
    name = Segment(f"Call {exchange.id}", palette.accent + BOLD)
    line = joined([name, *(Segment(fact, palette.muted) for fact in facts)], palette.muted)
    return [fit([*line, Segment(" " + "─" * (width - cells(line) - 1), rule)], width)]


def sections(call: ShownCall, strategy: str) -> Iterator[Draw]:
    """The parts of a call's details. `strategy` is the one that trims requests, if it is known."""
    report = call.report
    if call.in_flight:
        yield partial(_remark, "Its findings follow once the server has answered.")
        return
    yield partial(_meters, report, strategy)
    if report.reply.strip() or report.tool_calls:
        yield partial(_reply_start, report)
    for finding in sorted(report.findings, key=lambda finding: not kind_of(finding).grave):
        yield partial(_finding_lines, finding, call)
    if not report.findings and report.read:
        yield partial(_all_read, report)
    calls = "\n".join(f"{each.name}({each.arguments})" for each in report.tool_calls)
    estimated = (
        report.why_estimated and f"The counts are estimates, because {report.why_estimated}."
    )
    is_long = one_line(report.reply, BRIEF_REPLY) != report.reply.strip()
    texts = {
        "The whole reply": report.reply if is_long else "",
        "Tools that it called": calls,
        "Thinking": report.thinking,
        f"Since call {report.previous}": report.changes if report.previous else "",
        "Notes": "\n".join(filter(None, [estimated, *report.notes])),
    }
    for title, text in texts.items():
        if text.strip():
            yield partial(_title, title)
            yield from (partial(_text, part) for part in chunks(text.strip()))


def _meters(report: Report, strategy: str, palette: Palette, width: int) -> list[Line]:
    """A bar for each stage of the request, to one scale, with the context limit marked."""
    if report.sent is None:
        return []
    stages = [
        ("program sent", report.sent),
        (f"after {one_line(strategy or 'ctxchat', LABEL_CELLS - 7)}", report.forwarded),
        ("model read", report.read),
    ]
    known = [(label, tokens) for label, tokens in stages if tokens is not None]
    reached = report.sent if report.forwarded is None else report.forwarded
    window, about = report.window or 0, "" if report.exact else "~"
    most = max(window, *(tokens for _, tokens in known), 1)
    digits = len(f"{about}{most:,}")
    room = max(width - LABEL_CELLS - digits - len(" tokens  "), 4)
    limit, lines = min(window * room // most, room - 1) if window else room, []
    for label, tokens in known:
        filled = min(-(-tokens * room // most), room)
        lost = -(-reached * room // most) - filled if label == "model read" else 0
        bar = [Segment("━" * filled, palette.primary), Segment("╍" * lost, palette.error)]
        bar.append(Segment("─" * (room - cells(bar)), palette.faint))
        figure = Segment(f"{about}{tokens:,}".rjust(digits), palette.strong)
        name = Segment(label.ljust(LABEL_CELLS), palette.muted)
        lines.append([name, figure, Segment(" tokens  ", palette.muted), *bar])
    if window:
        at, label = width - room + limit, f"context limit {window:,}"
        mark = f"{label} ↑".rjust(at + 1) if at > len(label) else f"{'↑':>{at + 1}} {label}"
        lines.append([Segment(mark, palette.muted)])
    return lines


def _reply_start(report: Report, palette: Palette, width: int) -> list[Line]:
    names = some_of([call.name for call in report.tool_calls])
    text = one_line(report.reply.strip() or f"a call to {names}", BRIEF_REPLY)
    lines = paragraph(text, palette.secondary, width - LABEL_CELLS)
    label = Segment("model replied".ljust(LABEL_CELLS), palette.muted)
    return hang(label, Segment(" " * LABEL_CELLS), lines)


def _finding_lines(finding: Finding, call: ShownCall, palette: Palette, width: int) -> list[Line]:
    kind = kind_of(finding)
    style = kind.style(palette)
    lines = [[], *paragraph(f"{kind.mark} {kind.headline}", style + BOLD, width)]
    indexes = [index for index in finding.messages if index in call.messages]
    quoted = indexes if len(indexes) <= MOST_QUOTED else indexes[: MOST_QUOTED - 1]
    names = [f"{index} {one_line(call.messages[index].label, 12)}" for index in quoted]
    for index, name in zip(quoted, names, strict=True):
        who = Segment(f"{name:<{max(map(len, names))}}  ", palette.muted)
        text = Segment(one_line(call.messages[index].text, width), style)
        lines.append(fit([Segment("  ┃ ", style), who, text], width))
    if more := len(indexes) - len(quoted):
        lines.append(
            [Segment("  ┃ ", style), Segment(f"and {more:,} more", palette.muted + ITALIC)]
        )
    parts = enumerate(_COMMAND.split(finding.text))
    said = [Segment(part, palette.primary if number % 2 else None) for number, part in parts]
    return [*lines, *hang(_INDENT, _INDENT, wrap(said, width - 2))]


def _all_read(report: Report, palette: Palette, width: int) -> list[Line]:
    text = "The model read the whole request"
    if report.left_out:
        text = f"It fits, with {counted(len(report.left_out), 'message')} trimmed by ctxchat"
    return [[], *paragraph(f"✓ {text}", palette.success + BOLD, width)]


def _remark(text: str, palette: Palette, width: int) -> list[Line]:
    return paragraph(text, palette.muted, width)


def _title(title: str, palette: Palette, width: int) -> list[Line]:
    return [[], [Segment(title, palette.secondary + BOLD)]]


def _text(text: str, palette: Palette, width: int) -> list[Line]:
    return hang(_INDENT, _INDENT, paragraph(text, None, width - 2))
