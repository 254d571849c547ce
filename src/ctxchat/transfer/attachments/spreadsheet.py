"""The cells of a spreadsheet, as CSV under a heading for each sheet."""

import csv
import io
import re
from collections import Counter
from datetime import datetime, time

from python_calamine import CalamineWorkbook, CellError, SheetVisibleEnum

from ctxchat.context.recall.lines import SHEET_HEADING
from ctxchat.transfer.attachments.conversion import Converted, TooMuchText, xml_parts

MAX_CELLS = 20_000_000
"""The library holds every cell of the rectangle around a sheet's values, empty or not."""

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]{1,3})(\d{1,7})"[^<>]*(?<!/)>')
_SKIPPED = {"chart": rb"<(?:c:)?chartSpace ", "picture": rb"<xdr:pic>", "comment": rb"<comment "}


def spreadsheet_text(data: bytes, name: str, max_text_bytes: int) -> Converted:
    """The values of the visible sheets. A formula gives the result that was saved with it."""
    left_out, text = Counter[str](), io.StringIO()
    for xml in xml_parts(data, name).values() if data.startswith(b"PK") else ():
        if _area(xml) > MAX_CELLS:
            raise TooMuchText(name)
        left_out.update({noun: len(re.findall(tag, xml)) for noun, tag in _SKIPPED.items()})
        left_out["uncalculated formula"] += len(re.findall(rb"</f>(?:<v ?/>|<v></v>)?</c>", xml))
    writer = csv.writer(text, lineterminator="\n")
    with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
        for sheet in book.sheets_metadata:
            if sheet.visible != SheetVisibleEnum.Visible:
                left_out["hidden sheet"] += 1
                continue
            heading = f"\n{SHEET_HEADING}{sheet.name}\n"
            values = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for row in values.to_python(preserve_errors=True):
                if any(cells := list(map(_cell_text, row))):
                    text.write(heading)
                    heading = ""
                    writer.writerow(cells)
                if text.tell() > max_text_bytes:
                    raise TooMuchText(name)
    return Converted(text.getvalue().strip(), left_out)


def _area(xml: bytes) -> int:
    """How many cells lie between A1 and a sheet's last row and column."""
    cells = _FILLED_CELL.findall(xml)
    last = max((column for column, _ in cells), key=lambda name: (len(name), name), default=b"")
    columns = sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(last)))
    return int(columns * max((int(row) for _, row in cells), default=0))


def _cell_text(value: object) -> str:
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, float):
        return f"{value:.15g}"  # A spreadsheet's own precision, which hides binary rounding.
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return " ".join(str(value).split())
