"""An exported capture as one HTML page, which has no script and fetches nothing."""

from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.resources import files
from typing import NamedTuple

import jinja2

from ctxchat.core.blocks import Block, caption
from ctxchat.core.display import counted, one_line, visible
from ctxchat.ui.watch.findings import kind_of
from ctxchat.watch.export.lines import Export, ExportedCall
from ctxchat.watch.printing import token_figures


class Row(NamedTuple):
    """One block of a call."""

    block: Block
    label: str
    preview: str
    anchor: str
    """The id of the row that has the whole text. A text is written out only once."""
    is_first: bool


def page_of(export: Export, secrets: int | None) -> str:
    """`secrets` is how many were masked, or `None` if masking was off."""
    anchors: dict[str, str] = {}

    def rows(call: ExportedCall) -> Iterator[Row]:
        for block in call.blocks:
            if block.change == "left":
                continue
            label, text = caption(block)
            is_first = block.text not in anchors
            anchor = anchors.setdefault(block.text, f"text-{len(anchors)}")
            yield Row(block, one_line(label, 20), one_line(text, 160), anchor, is_first)

    environment = jinja2.Environment(
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: visible(value) if isinstance(value, str) else value,
    )
    environment.filters["kind_of"] = kind_of
    template = environment.from_string((files(__package__) / "page.html").read_text("utf-8"))
    return template.render(
        capture=export.capture,
        calls=export.calls,
        started=f"{datetime.fromtimestamp(export.capture.started, UTC):%Y-%m-%d %H:%M} UTC",
        findings=sum(len(call.report.findings) for call in export.calls),
        secrets=secrets,
        rows=rows,
        counted=counted,
        token_figures=token_figures,
    )
