import base64
import os
from pathlib import Path

import pytest

from ctxchat.core.errors import CtxchatError
from ctxchat.core.limits import MAX_ATTACHMENT_BYTES
from ctxchat.core.records import Attachment
from ctxchat.transfer.attachments.gather import gather

CASES = Path(__file__).parent / "attachments"


def read_attachment(path, vision):
    (file,) = gather([str(path)], vision=vision).files
    return file


@pytest.fixture
def attach(tmp_path):
    def attach(data, vision=False):
        (tmp_path / "file").write_bytes(data)
        return read_attachment(tmp_path / "file", vision=vision)

    return attach


def pdf(*pages, annotations="", catalog=""):
    """A PDF with a text on each page. It has no index of its objects, which readers rebuild."""
    font = "/Resources<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    notes = f"/Annots[{annotations}]"
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{catalog}>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>",
    ]
    for text in pages:
        lines = " T* ".join(f"({line}) Tj" for line in text.split("\n"))
        stream = f"BT /F1 12 Tf 14 TL 10 100 Td {lines} ET"
        objects += [
            f"<</Type/Page/Parent 2 0 R{font}{notes}/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(stream)}>>stream\n{stream}\nendstream",
        ]
    body = "".join(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>".encode()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_is_the_same_however_it_was_saved(attach, encoding, newline):
    text = "def año():\n\n\treturn '¿qué?'\n"
    assert attach(text.replace("\n", newline).encode(encoding)) == Attachment("file", "text", text)


def test_a_pdf_gives_its_text_and_marks_a_page_without_any(attach):
    data = pdf("One", "", "A well-\nknown end")
    assert attach(data).content == (
        "[page 1]\nOne\n\n[page 2 has no text]\n\n[page 3]\nA well-\nknown end"
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("chinese-cid.pdf", "明天上午十点开会"),
        ("aes-no-password.pdf", "The bins are emptied on Tuesdays."),
        ("filled-form.pdf", 'Plot number:\n[form field "plot", after "Plot number:": B-17]'),
    ],
)
def test_cjk_fonts_open_encryption_and_form_values_are_read(name, text):
    assert read_attachment(CASES / name, vision=False).content == text


@pytest.mark.parametrize(
    ("catalog", "ticked"), [("/AcroForm<</Fields[]>>", "checked"), ("", "Yes")]
)
def test_a_pdf_gives_its_fields_and_comments(attach, catalog, ticked):
    annotations = (
        "<</Subtype/Widget/FT/Tx/T(f1)/V(Ana)/Rect[90 95 150 112]>>"
        "<</Subtype/Widget/FT/Btn/T(member)/V/Yes/AS/Yes/AP<</N<</Yes<<>>>>>>/Rect[0 0 9 9]>>"
        "<</Subtype/Text/Contents(Ask her)/Rect[0 0 9 9]>>"
    )
    assert attach(pdf("Name:", annotations=annotations, catalog=catalog)).content.split("\n") == [
        "Name:",
        '[form field "f1", after "Name:": Ana]',
        f'[form field "member": {ticked}]',
        "[comment: Ask her]",
    ]


def test_glyphs_that_are_no_letters_are_marked_and_never_sent_as_gibberish(attach):
    assert attach(pdf("The sum \\001 of all")).content == "The sum \ufffd of all"
    with pytest.raises(CtxchatError, match="gibberish"):
        attach(pdf("7KH\\003KDQJDU\\003RSHQV"))


@pytest.mark.parametrize("data", [b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff\xe0", b"RIFF\n\0\0\0WEBP"])
def test_a_picture_needs_vision(attach, data):
    assert attach(data, vision=True) == Attachment("file", "image", base64.b64encode(data).decode())
    with pytest.raises(CtxchatError, match="cannot see pictures"):
        attach(data)


REFUSED = {
    "is empty": b" \r\n",
    "is binary": b"\x7fELF\2\1\1" + bytes(40),
    "zip archive": b"PK\3\4",
    "PNG or JPEG": b"GIF89a",
    "a scan": pdf("", ""),
    "is encrypted": (CASES / "needs-password.pdf").read_bytes(),
    "damaged PDF": pdf("One")[:60],
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_file_and_cause(attach, cause):
    with pytest.raises(CtxchatError, match=f"^file .*{cause}"):
        attach(REFUSED[cause], vision=True)


def test_the_limit_is_twenty_megabytes(attach):
    assert len(attach(b"a" * MAX_ATTACHMENT_BYTES).content) == 20_000_000
    with pytest.raises(CtxchatError, match="over the 20 MB limit"):
        attach(b"a" * (MAX_ATTACHMENT_BYTES + 1))


def test_what_is_not_a_file(tmp_path):
    causes = {tmp_path: "holds no file", tmp_path / "gone": "There is no file"}
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe")
        causes[tmp_path / "pipe"] = "a device or a pipe"
    for path, cause in causes.items():
        with pytest.raises(CtxchatError, match=cause):
            read_attachment(path, vision=True)
