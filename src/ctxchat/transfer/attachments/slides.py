"""The text of a PowerPoint presentation, under a heading for each slide."""

import io
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from pptx import Presentation
from pptx.shapes.group import GroupShape
from pptx.shapes.picture import Picture

from ctxchat.context.recall.lines import SLIDE_HEADING
from ctxchat.transfer.attachments.conversion import Converted, check_unpacked_size, picture_mark


def slides_text(data: bytes, name: str) -> Converted:
    """Each slide's title, text, tables and speaker's notes."""
    check_unpacked_size(data, name)
    blocks, left_out = [], Counter[str]()
    for number, slide in enumerate(Presentation(io.BytesIO(data)).slides, 1):
        title = slide.shapes.title
        words = " ".join(title.text_frame.text.split()) if title is not None else ""
        blocks.append(f"{SLIDE_HEADING}{number}: {words}".removesuffix(": "))
        blocks += _texts((shape for shape in slide.shapes if shape != title), left_out)
        notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
        if notes is not None and notes.text.strip():
            blocks.append(f"Speaker's notes: {notes.text}")
    # A vertical tab is the library's line break within a paragraph.
    return Converted("\n\n".join(filter(str.strip, blocks)).replace("\v", "\n"), left_out)


def _texts(shapes: Iterable[Any], left_out: Counter[str]) -> Iterator[str]:
    for shape in shapes:
        if isinstance(shape, GroupShape):
            yield from _texts(shape.shapes, left_out)
        elif isinstance(shape, Picture):
            left_out["picture"] += 1
            yield picture_mark()
        elif shape.has_text_frame:
            yield "\n".join("  " * each.level + each.text for each in shape.text_frame.paragraphs)
        elif getattr(shape, "has_table", False):
            header, *rows = ([cell.text for cell in row.cells] for row in shape.table.rows)
            yield "\n".join(map(_table_row, [header, ["---"] * len(header), *rows]))
        elif hasattr(shape, "has_chart"):
            left_out["chart" if shape.has_chart else "embedded object"] += 1


def _table_row(cells: list[str]) -> str:
    escaped = (" ".join(cell.split()).replace("|", "\\|") for cell in cells)
    return f"| {' | '.join(escaped)} |"
