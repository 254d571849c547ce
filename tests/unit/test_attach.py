import base64
import io
import os

import pypdf
import pytest
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Attachment
from ctxchat.transfer.attachments.reader import MAX_ATTACHMENT_BYTES, read_attachment


@pytest.fixture
def attach(tmp_path):
    def attach(data, vision=False):
        (tmp_path / "file").write_bytes(data)
        return read_attachment(tmp_path / "file", vision=vision)

    return attach


def entries(**values):
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in values.items()})


def pdf(*pages, password=None):
    writer = pypdf.PdfWriter()
    font = entries(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page, stream = writer.add_blank_page(200, 200), DecodedStreamObject()
        stream.set_data(f"BT /F1 12 Tf 10 100 Td ({text}) Tj ET".encode())
        page[NameObject("/Resources")] = entries(Font=entries(F1=font))
        page.replace_contents(stream)
    if password is not None:
        writer.encrypt(password, "owner")
    data = io.BytesIO()
    writer.write(data)
    return data.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_is_the_same_however_it_was_saved(attach, encoding, newline):
    text = "def año():\n\n\treturn '¿qué?'\n"
    assert attach(text.replace("\n", newline).encode(encoding)) == Attachment("file", "text", text)


@pytest.mark.parametrize("password", [None, ""])
def test_a_pdf_gives_its_text_and_marks_a_page_without_any(attach, password):
    data = pdf("One", "", "Three", password=password)
    assert attach(data).content == "One\n\n[page 2 has no text]\n\nThree"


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
    "is encrypted": pdf("One", password="secret"),
    "damaged PDF": pdf("One")[:200],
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
    causes = {tmp_path: "is a folder", tmp_path / "gone": "There is no file"}
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe")
        causes[tmp_path / "pipe"] = "a device or a pipe"
    for path, cause in causes.items():
        with pytest.raises(CtxchatError, match=cause):
            read_attachment(path, vision=True)
