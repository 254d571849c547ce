"""The text, code and results of a Jupyter notebook, as Markdown."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from ctxchat.core.display import fenced
from ctxchat.core.surrogates import repaired
from ctxchat.transfer.attachments.conversion import PICTURE_DATA, Converted, picture_mark

Lines = str | list[str]

_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|\x08")
_PICTURE = re.compile(
    PICTURE_DATA + r'|(?<=\]\()attachment:[^)\n]{1,255}|(?<=src=")attachment:[^"\n]{1,255}'
)
_PICTURE_FORMS = ("image/", "application/pdf")
_OTHER_DATA = re.compile(r"data:\w+/[\w.+-]+;base64,[\w+/=]{100,}")
_PLACEHOLDER = re.compile(r"<(?:Figure size|IPython\.)[^\n]*>")
_BARE_OBJECT = re.compile(r"<[\w.]+(?: object)? at 0x\w+>|alt\.\w*Chart\(\.\.\.\)")
"""The plain form of a result, such as a styled table, that only its other forms show."""


# nbformat's own reader would bring a schema validator and Jupyter's core with it.
class _Output(msgspec.Struct):
    text: Lines = ""
    data: dict[str, Any] = {}
    traceback: list[str] = []
    ename: str = ""
    evalue: str = ""
    png: Any = None
    jpeg: Any = None
    """Before format 4, a picture was a field of the output."""


class _Cell(msgspec.Struct):
    cell_type: str
    source: Lines | None = None
    input: Lines = ""
    """The source of code, before format 4."""
    outputs: list[_Output] | None = None


class _Worksheet(msgspec.Struct):
    cells: list[_Cell]


class _Notebook(msgspec.Struct):
    nbformat: Any
    cells: list[_Cell] = []
    worksheets: list[_Worksheet] = []
    metadata: dict[str, Any] | None = None


def notebook_text(text: str) -> Converted | None:
    """A notebook as Markdown, or `None` if the text is not a notebook."""
    try:
        # Unlike msgspec's parser, json's takes the NaN that some outputs hold.
        notebook = msgspec.convert(json.loads(text), _Notebook)
    except (ValueError, msgspec.ValidationError, RecursionError):
        return None
    cells = notebook.cells + [cell for sheet in notebook.worksheets for cell in sheet.cells]
    language, left_out = _language(notebook.metadata or {}), Counter[str]()
    blocks = [block for cell in cells for block in _cell_markdown(cell, language, left_out)]
    joined = "\n\n".join(block for block in blocks if block.strip())
    # JSON can spell half of a character, which no request can hold.
    return Converted(repaired(joined), left_out)


def _language(metadata: dict[str, Any]) -> str:
    match metadata:
        case {"language_info": {"name": str(name)}} | {"kernelspec": {"language": str(name)}}:
            return re.sub(r"[^\w+#-]", "", name)
    return ""


def _cell_markdown(cell: _Cell, language: str, left_out: Counter[str]) -> Iterator[str]:
    source = _joined(cell.source or cell.input)
    if cell.cell_type != "code":
        yield _without_embedded_data(source, left_out)
    elif source.strip():
        yield fenced(source, language)
    shown = (_output_text(output, left_out).strip("\n") for output in cell.outputs or ())
    if results := "\n".join(filter(None, shown)):
        yield f"Output:\n{fenced(results)}"


def _output_text(output: _Output, left_out: Counter[str]) -> str:
    forms = output.data
    plain = _joined(forms.get("text/plain") or output.text)
    if _PLACEHOLDER.fullmatch(plain.strip()) or (len(forms) > 1 and _BARE_OBJECT.fullmatch(plain)):
        plain = ""
    if output.png or output.jpeg or any(form.startswith(_PICTURE_FORMS) for form in forms):
        left_out["picture"] += 1
        return f"{picture_mark()} {plain}".strip()
    if output.traceback or output.ename:
        plain = "\n".join(output.traceback) or f"{output.ename}: {output.evalue}"
    if any(form.startswith("application/vnd.jupyter.widget") for form in forms):
        left_out["interactive output"] += 1
    if plain:
        # A progress bar draws itself again after each carriage return.
        lines = _TERMINAL_CODE.sub("", plain).split("\n")
        plain = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
        return _without_embedded_data(plain, left_out)
    for form in ("text/markdown", "text/latex", "application/json"):
        if form in forms:
            return _without_embedded_data(_joined(forms[form]), left_out)
    if "text/html" in forms:
        from ctxchat.transfer.attachments.web_page import page_text

        page = page_text(repaired(_joined(forms["text/html"])))
        left_out.update(page.left_out)
        return page.text
    left_out["interactive output"] += bool(forms)
    return ""


def _without_embedded_data(text: str, left_out: Counter[str]) -> str:
    text, count = _PICTURE.subn(picture_mark(), text)
    left_out["picture"] += count
    text, count = _OTHER_DATA.subn("[file]", text)
    left_out["embedded file"] += count
    return text


def _joined(value: object) -> str:
    """A text that is stored whole or as its lines. Any other value is given as JSON."""
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
