"""Notebooks, web pages, office documents and books as attachments."""

import io
import json
import zipfile
from datetime import date
from pathlib import Path

import pptx
import pytest
import xlsxwriter

from ctxchat.core.errors import CtxchatError
from ctxchat.transfer.attachments.gather import gather

CASES = Path(__file__).parent / "attachments"
PAGE = """<!DOCTYPE html><html><head><title>Plots</title><style>p {color: red}</style>
<script>track()</script></head><body><nav><a href="/">Home</a></nav><h1>Rules</h1>
<p>2*3 &lt; a_b, 10<sup>2</sup> m<p>See <a href="https://example.org/a">this</a> or <a
href="#b">that</a>.
<img src="data:image/png;base64,AAAA" alt="A map"><ol start=3><li>Dig<li>Sow</ol>
<table><tr><th>Plot<th>Rent<tr><td>B-17<td>40</table><header>One</header><footer>Two</footer>
<pre><code class="language-python">if a:
    print("```")</code></pre>"""
PAGE_TEXT = """Title: Plots

# Rules

2*3 < a_b, 10^2 m

See [this](https://example.org/a) or that.
[picture: A map]

3. Dig
4. Sow

| Plot | Rent |
| --- | --- |
| B-17 | 40 |

One

Two

````python
if a:
    print("```")
````"""


@pytest.fixture
def attach(tmp_path, monkeypatch):
    """Returns the text that would be sent, and the remarks."""
    monkeypatch.chdir(tmp_path)

    def attach(name, data, ending=""):
        Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
        gathered = gather([name + ending], vision=False)
        return gathered.files[0].content, " ".join(gathered.remarks)

    return attach


def docx(body, **parts):
    spaces = (
        'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
        'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"'
    )
    parts["document"] = f"<w:body>{body}</w:body>"
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, xml in parts.items():
            archive.writestr(f"word/{name}.xml", f"<w:{name} {spaces}>{xml}</w:{name}>")
    return data.getvalue()


def run(text):
    return f"<w:r><w:t>{text}</w:t></w:r>"


def test_a_notebooks_plot_is_left_out_and_that_is_said(attach):
    text, said = attach("a.ipynb", (CASES / "notebook-with-plot.ipynb").read_bytes())
    assert "plot([1, 2, 3])" in text and "[picture]" in text and len(text) < 200
    assert "a.ipynb (without 1 picture)" in said and "a.ipynb:raw" in said


@pytest.mark.parametrize("name", ["a.ipynb", "a.json"])
def test_a_notebook_gives_its_text_code_and_results(attach, name):
    outputs = [
        {"text": ["10%\r", "100%\n"]},
        {"data": {"text/plain": "<IPython.core.display.HTML object>", "text/html": "<b>Hi</b>"}},
        {"data": {"application/vnd.plotly.v1+json": {"x": float("nan")}}},
        {"ename": "KeyError", "traceback": ["\x1b[31mKeyError\x1b[0m: 'a'"]},
    ]
    cells = [
        {"cell_type": "markdown", "source": ["# 你好\n", "![map](data:image/png;base64,AAAA)"]},
        {"cell_type": "code", "source": "go()", "outputs": outputs},
    ]
    notebook = {"cells": cells, "metadata": {"kernelspec": {"language": "R"}}, "nbformat": 4}
    text, said = attach(name, json.dumps(notebook))
    assert text == (
        "# 你好\n![map]([picture])\n\n```R\ngo()\n```\n\n"
        "Output:\n```\n100%\n**Hi**\nKeyError: 'a'\n```"
    )
    assert "without 1 picture, 1 interactive output" in said


@pytest.mark.parametrize("name", ["a.html", "saved"])
def test_a_page_gives_its_text_and_code(attach, name):
    text, said = attach(name, PAGE)
    assert text == PAGE_TEXT
    assert "(without 1 style sheet, 1 script, 1 navigation menu, 1 picture)" in said


def test_code_keeps_its_lines_in_a_highlighters_table(attach):
    page = "<table><tr><td><pre><div>if a:</div><div>    b()</div></pre></table>"
    assert attach("a.htm", page)[0] == "```\nif a:\n    b()\n```"


def test_a_page_is_read_in_the_encoding_that_it_declares(attach):
    text, said = attach("a.html", '<meta charset="windows-1251"><p>Привет'.encode("cp1251"))
    assert text == "Привет" and "as cp1251" in said


@pytest.mark.parametrize(
    ("name", "source", "ending"),
    [
        ("a.html", PAGE, ":raw"),
        ("a.html", PAGE, ":1-99"),
        ("a.php", PAGE, ""),
        ("a.html", '{% extends "base" %}<p>Hi</p>', ""),
        ("a.html", "<html><script>draw()</script></html>", ""),
        ("a.ipynb", "{", ":raw"),
        ("a.json", '{"cell_type": "neuron"}', ""),
    ],
)
def test_source_stays_source(attach, name, source, ending):
    assert attach(name, source, ending) == (source, "")


def test_a_word_document_gives_its_text_and_names_the_rest(attach):
    cells = "".join(f"<w:tc><w:p>{run(text)}</w:p></w:tc>" for text in ("B-17", "40"))
    body = (
        f'<w:p><w:pPr><w:pStyle w:val="Heading1"/></w:pPr>{run("Año")}</w:p>'
        f'<w:p><w:del w:id="1">{run("Monday")}</w:del><w:ins>{run("a_b &lt;i&gt;")}</w:ins>'
        '<w:r><w:footnoteReference w:id="2"/></w:r><m:oMath></m:oMath></w:p>'
        f"<w:tbl><w:tr>{cells}</w:tr></w:tbl>"
    )
    note = f'<w:footnote w:id="2"><w:p>{run("A note")}</w:p></w:footnote>'
    text, said = attach("a.docx", docx(body, footnotes=note, header1=run("Draft")))
    assert text == "# Año\n\na_b <i>[1]\n\n| B-17 | 40 |\n| --- | --- |\n\n1. A note"
    assert said.endswith("a.docx (without 1 page header, 1 equation, 1 tracked deletion).")


def test_a_word_document_keeps_indentation_and_the_columns_of_a_table(attach):
    code = f"<w:p>{run('if a:')}</w:p><w:p>{run('  b()')}<w:r><w:br/><w:tab/></w:r>{run('c')}</w:p>"
    table = f"<w:tbl><w:tr><w:tc><w:p>{run('a|b')}</w:p></w:tc></w:tr></w:tbl>"
    assert attach("a.docx", docx(code + table)) == (
        "if a:\n\n  b()  \n\tc\n\n| a\\|b |\n| --- |",
        "",
    )


def test_a_word_document_keeps_fields_ruby_and_breaks(attach):
    field = f'<w:fldSimple w:instr="DATE">{run("May 1")}</w:fldSimple>'
    ruby = f"<w:ruby><w:rt>{run('かん')}</w:rt><w:rubyBase>{run('漢')}</w:rubyBase></w:ruby>"
    body = f'<w:p>{field}<w:r><w:br w:type="page"/></w:r><w:r>{ruby}</w:r></w:p>'
    assert attach("a.docx", docx(body))[0] == "May 1  \n漢"


def test_a_merged_cell_leaves_the_others_in_their_columns(attach):
    page = "<table><tr><th>a<th>b<th>c<tr><td rowspan=2 colspan=2>x<td>1<tr><td>2<tr><td>y</table>"
    assert attach("a.html", page)[0].split("\n")[2:] == ["| x | | 1 |", "| | | 2 |", "| y |"]


def test_a_page_keeps_its_choices_and_formulas(attach):
    page = "<input type=checkbox checked>A <input type=radio>B <script type=math/tex>x^2</script>"
    page += "<select><option>S<option selected>L</select>"
    assert attach("a.html", page)[0] == "[x] A [ ] B $x^2$\n\nS\n\nL (selected)"


def test_a_notebook_gives_a_styled_table_and_no_embedded_sound(attach):
    styled = {"text/plain": "<pandas.io.formats.style.Styler at 0x7f>", "text/html": "<p>B-17"}
    cells = [
        {"cell_type": "markdown", "source": f'<audio src="data:audio/wav;base64,{"A" * 400}">'},
        {"cell_type": "code", "outputs": [{"text": "\x1b[?25lDone"}, {"data": styled}]},
    ]
    text, said = attach("a.ipynb", json.dumps({"cells": cells, "nbformat": 4}))
    assert text == '<audio src="[file]">\n\nOutput:\n```\nDone\nB-17\n```'
    assert "without 1 embedded file" in said


@pytest.mark.parametrize("form", ["text/plain", "text/html"])
def test_half_a_character_in_a_notebook_is_replaced(attach, form):
    cell = {"cell_type": "code", "outputs": [{"data": {form: "cut \ud83d"}}]}
    assert "cut \ufffd" in attach("a.ipynb", json.dumps({"cells": [cell], "nbformat": 4}))[0]


def test_numbered_clauses_count_on_across_prose(attach):
    text, _ = attach("a.docx", (CASES / "lease.docx").read_bytes())
    clauses = [line[:7] for line in text.split("\n") if line[:1].isdigit()]
    assert clauses == ["1. Rent", "2. No p", "3. Noti"]


def test_headings_and_lists_get_the_numbers_that_word_shows(attach):
    def level(depth, style, text):
        return (
            f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{style}"/>'
            f'<w:lvlText w:val="{text}"/></w:lvl>'
        )

    def item(list_id, depth):
        place = f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{list_id}"/></w:numPr>'
        return f"<w:p><w:pPr>{place}</w:pPr>{run('x')}</w:p>"

    levels = [("upperRoman", "Part %1"), ("decimal", "%1.%2"), ("lowerLetter", "(%3)")]
    levels = "".join(level(n, *each) for n, each in enumerate([*levels, ("bullet", "o")]))
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride>'
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>' + "".join(
        f'<w:num w:numId="{n}"><w:abstractNumId w:val="0"/>{own}</w:num>'
        for n, own in ((1, ""), (2, restart))
    )
    styles = (
        '<w:style w:type="paragraph" w:styleId="Heading1"><w:name w:val="heading 1"/>'
        '<w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>'
    )
    heading = f'<w:p><w:pPr><w:pStyle w:val="Heading1"/></w:pPr>{run("Rent")}</w:p>'
    body = heading + item(1, 1) + item(1, 2) * 2 + heading + item(1, 1) + item(2, 0) * 2
    text, _ = attach("a.docx", docx(body + item(1, 3), numbering=numbering, styles=styles))
    *numbered, bullet = text.split("\n\n")
    assert numbered == [
        *("# Part I Rent", "  I.1 x", "    (a) x", "    (b) x"),
        *("# Part II Rent", "  II.1 x", "Part IX x", "Part X x"),
    ]
    assert bullet.startswith("- ") and bullet.endswith("x")


def xlsx(**cells):
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        sheet = book.add_worksheet("Año")
        sheet.write_row("A1", ["name", "paid", "on"])
        sheet.write_row("A3", ["Lind,\nMara", 0.1 + 0.2])
        sheet.write_datetime("C3", date(2026, 5, 1), book.add_format({"num_format": "d/m/yy"}))
        sheet.write_formula("B4", "=6*7", None, 42)
        sheet.write_formula("C4", "=1/0", None, "#DIV/0!")
        for place, value in cells.items():
            sheet.write(place, value)
        book.add_worksheet("Empty")
        book.add_worksheet("Secret").hide()
    return data.getvalue()


def slides():
    deck = pptx.Presentation()
    first, second = (deck.slides.add_slide(deck.slide_layouts[n]) for n in (1, 6))
    first.shapes.title.text, first.placeholders[1].text = "Plan", "Dig\nSow"
    first.notes_slide.notes_text_frame.text = "Smile."
    second.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Grouped"
    table = second.shapes.add_table(2, 1, 0, 0, 9, 9).table
    table.cell(0, 0).text, table.cell(1, 0).text = "Plot", "B-17"
    deck.save(data := io.BytesIO())
    return data.getvalue()


def epub(text="Two", **more):
    page = '<html xmlns="http://www.w3.org/1999/xhtml"><head><title/></head><body>{}</body></html>'
    files = {
        "META-INF/container.xml": '<container><rootfile full-path="b/p.opf"/></container>',
        "b/p.opf": '<package><item id="a" href="a%20a.xhtml"/><item id="z" href="../z.xhtml"/>'
        '<itemref idref="z"/><itemref idref="a"/></package>',
        "b/a a.xhtml": page.format(f"<p>{text}</p><img src='a.png'/>"),
        "z.xhtml": page.format("<h1>Año&nbsp;uno &amp; dos&mdash;</h1>"),
    }
    files |= {f"META-INF/{name}.xml": xml for name, xml in more.items()}
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def test_a_spreadsheet_gives_the_values_of_its_visible_sheets(attach):
    text, said = attach("a.xlsx", xlsx())
    assert text == '## Sheet: Año\nname,paid,on\n"Lind, Mara",0.3,2026-05-01\n,42,#DIV/0!'
    assert "without 1 hidden sheet" in said


@pytest.mark.parametrize("name", ["accounts.xls", "accounts.ods"])
def test_other_kinds_of_spreadsheet(attach, name):
    assert attach(name, (CASES / name).read_bytes())[0] == "## Sheet: May\nname,paid\nMara,637"


def test_slides_give_their_text_tables_and_notes(attach):
    assert attach("a.pptx", slides())[0].split("\n\n") == [
        *("## Slide 1: Plan", "Dig\nSow", "Speaker's notes: Smile."),
        *("## Slide 2", "Grouped", "| Plot |\n| --- |\n| B-17 |"),
    ]


def test_a_book_gives_its_chapters_in_reading_order(attach):
    text, said = attach("a.epub", epub())
    assert " ".join(text.split()) == "# Año uno & dos— Two [picture]" and "1 picture" in said


def test_xhtml_keeps_the_text_of_cdata(attach):
    listing = "<pre><![CDATA[if (a<b && c>d) go();]]></pre>"
    for name, data in (("a.epub", epub(listing)), ("a.xhtml", f"<p>Code</p>{listing}")):
        assert "```\nif (a<b && c>d) go();\n```" in attach(name, data)[0]


def with_a_word_document(archive):
    """Office stores an embedded document uncompressed, so its own zip headers show."""
    with zipfile.ZipFile(data := io.BytesIO(archive), "a") as outer:
        outer.writestr("embeddings/a.docx", docx(f"<w:p>{run('Inner')}</w:p>"))
    return data.getvalue()


@pytest.mark.parametrize(("name", "make"), [("a.pptx", slides), ("a.xlsx", xlsx), ("a.epub", epub)])
def test_a_document_is_not_taken_for_one_that_it_embeds(attach, name, make):
    assert attach(name, with_a_word_document(make()))[0] == attach(name, make())[0]


def test_a_folder_counts_books_by_their_text(tmp_path):
    for number in range(3):
        (tmp_path / f"{number}.epub").write_bytes(epub("a" * 2_000_000))
    assert len(gather([str(tmp_path)], vision=False).files) == 2


REFUSED = {
    "damaged spreadsheet": ("a.xlsx", xlsx()[:-200]),
    "too much text": ("a.xlsx", xlsx(XFD1048576=1)),
    "damaged presentation": ("a.pptx", slides()[:-200]),
    "damaged EPUB": ("a.epub", epub()[:-50]),
    "without DRM": ("a.epub", epub(encryption='<e><CipherReference URI="z.xhtml"/></e>')),
    "a zip archive": ("a.zip", with_a_word_document(b"")),
    "damaged notebook": ("a.ipynb", '{"cells": ['),
    "nested too deeply": ("a.html", "<div>a" * 1000),
    "is empty": ("a.docx", docx("")),
    "damaged Word document": ("a.docx", docx("<w:p>")),
    "is a damaged Word": ("a.docx", docx(run("Hi"))[:80]),
    "one with a password": ("a.docx", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(attach, cause):
    with pytest.raises(CtxchatError, match=cause):
        attach(*REFUSED[cause])


def test_a_word_document_is_limited_by_its_unpacked_size(attach):
    with pytest.raises(CtxchatError, match="too much text"):
        attach("a.docx", docx(" " * 20_000_001))


def test_a_folder_counts_word_documents_by_their_text(tmp_path):
    data = docx(f"<w:p>{run('a' * 2_000_000)}</w:p>")
    for number in range(20):
        (tmp_path / f"{number}.docx").write_bytes(data)
    gathered = gather([str(tmp_path)], vision=False)
    assert len(gathered.files) == 2 and len(gathered.left_out["over the limit of 5.0 MB"]) == 18


@pytest.mark.parametrize("cell", ["colspan=1000 rowspan=999", "data-covered=99999999"])
def test_merged_cells_cannot_inflate_a_page(attach, cell):
    text, said = attach("a.html", "<table>" + f"<tr><td {cell}>x" * 350)
    assert text.count("x") == 350 and len(text) < 5000
    assert ("without 1 table layout" in said) == ("colspan" in cell)
