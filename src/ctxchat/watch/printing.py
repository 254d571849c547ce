"""A report as text for people."""

import textwrap
from collections.abc import Sequence
from itertools import groupby

from ctxchat.core.blocks import Block, caption
from ctxchat.core.display import counted, one_line, visible
from ctxchat.watch.report import Report

WIDTH = 100
LONG_RUN = 8
"""Of more messages than this with one fate, only the first and the last few are listed."""


_FATES = {"dropped by the server": "dropped", "cut by the server": "cut"}
_FATES |= {"not rendered": "omitted", "partly rendered": "in part"}


def token_figures(report: Report) -> str:
    """The tokens that were sent, forwarded and read. Empty if they are not known."""
    if report.sent is None:
        return ""
    about = "" if report.exact else "~"
    figures = [f"sent {about}{counted(report.sent, 'token')}"]
    if report.forwarded is not None:
        figures.append(f"forwarded {about}{report.forwarded:,}")
    if report.read is not None:
        counted_by_server = report.usage and report.usage.prompt_tokens == report.read
        figures.append(f"read {'' if counted_by_server else about}{report.read:,}")
    return ", ".join(figures)


def report_line(report: Report) -> str:
    """One line: the call, and how much of it the model read."""
    parts = [f"call {report.id}", one_line(report.route), one_line(report.model)]
    parts.append(token_figures(report))
    parts.append(f"context limit {report.window:,}" if report.window else "")
    return " · ".join(filter(None, parts))


def report_text(report: Report, blocks: Sequence[Block] = ()) -> str:
    """The line, the findings, and `blocks` if any are given. It is safe for a terminal."""
    remarks = [f"{finding.code}: {finding.text}" for finding in report.findings]
    if report.why_estimated and report.sent is not None:
        remarks.append(f"~ because {report.why_estimated}.")
    lines = [report_line(report), *map(_wrapped, [*remarks, *report.notes])]
    if blocks:
        lines += ["", *_listing(blocks)]
    return "\n".join(lines)


def _wrapped(text: str) -> str:
    return textwrap.fill(
        visible(text), WIDTH, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
    )


def _listing(blocks: Sequence[Block]) -> list[str]:
    lines = []
    for (kind, _), group in groupby(blocks, lambda block: (block.kind, block.status)):
        run = list(group)
        if kind == "message" and len(run) > LONG_RUN:
            hidden = run[3:-3]
            size = f"{len(hidden):,} more, {counted(sum(each.tokens for each in hidden), 'token')}"
            lines += [*map(_line, run[:3]), f"{'':<18}… {size}", *map(_line, run[-3:])]
        else:
            lines += map(_line, run)
    return lines


def _line(block: Block) -> str:
    fate, index = _FATES.get(block.status, block.status), block.source.message
    tokens = f"{block.tokens:,} " if block.counts else f"({block.tokens:,})"
    label, text = caption(block)
    label = one_line(label, 20) if index is None else f"{index} {one_line(label, 20)}"
    return f"{fate:<9}{tokens:>8} {label}{': ' if text else ''}{one_line(text, 60)}"
