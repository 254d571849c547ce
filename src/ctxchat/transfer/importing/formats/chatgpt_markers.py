"""ChatGPT's citations and widgets, which stand in its text as markers for its own page to draw."""

import re

from ctxchat.backends.dialects.values import as_list, as_text
from ctxchat.core.display import one_line
from ctxchat.transfer.importing.foreign import ForeignChat
from ctxchat.transfer.importing.formats.values import JsonObject, as_object, at, parsed

_SEPARATOR = "\ue202"
_MARKER = re.compile(
    r"(?P<space> ?)(?:&#8203;)?(?P<marker>\ue200(?P<fields>[^\ue200\ue201]*)(?:\ue201|\Z)"
    r"|:contentReference\[oaicite:\d+\]\{index=\d+\}"
    r"|``【oaicite:\d+】``|【oaicite:\d+】"
    r"|【\d+(?::\d+)?†[^【】\n]*】)(?:&#8203;)?"
)
# A formula's backslashes are not always escaped, so it is not parsed as JSON at once.
_FORMULA = re.compile(r'\{\s*"math_block_widget\w*":\s*\{\s*"content":\s*("(?:[^"\\]|\\.)*")')
_STRAY = re.compile("[\ue200-\ue206]")
_SIGNS = ("oaicite", "†", *map(chr, range(0xE200, 0xE207)))
"""Every marker has one of these, and looking for them is far quicker than the patterns."""


def cleaned(chat: ForeignChat, text: str, metadata: JsonObject) -> str:
    """The text with each marker as the words or the link that it stood for, or else without it."""
    if not any(sign in text for sign in _SIGNS):
        return text
    links = _links(text, metadata)

    def shown(found: re.Match[str]) -> str:
        kind, *fields = (found["fields"] or "cite").split(_SEPARATOR)
        if words := _words(kind, fields):
            return found["space"] + words
        if link := links.get(found["marker"]):
            return f" ({link})"
        what = "citation" if kind.endswith("cite") else f'widget of the kind "{one_line(kind, 40)}"'
        chat.remark(f"a {what} that the export gives no address for was left out")
        followed_by_word = text[found.end() : found.end() + 1].isalnum()
        return found["space"] if followed_by_word else ""

    return _STRAY.sub("", _MARKER.sub(shown, text))


def _words(kind: str, fields: list[str]) -> str:
    """What the reader saw of a marker that is a part of its sentence."""
    if not fields:
        return ""
    if kind.endswith("entity") or kind == "product":
        value = parsed(fields[0])  # Such as ["city", "Oslo", 0].
        return as_text(value[:2][-1] if isinstance(value, list) and value else fields[0])
    if formula := _FORMULA.match(fields[0]):
        source = formula[1]
        escaped = "\\\\" in source or "\\u" in source
        return "$$" + as_text(parsed(source) if escaped else source).strip('"') + "$$"
    if kind in ("url", "link", "link_title", "video"):
        return _link(fields[0], fields[-1]) if fields[-1].startswith("http") else fields[0]
    return ""


def _links(text: str, metadata: JsonObject) -> dict[str, str]:
    """Markdown links to the sources of each marker."""
    links = {}
    for citation in map(as_object, as_list(metadata.get("citations"))):
        start, stop = citation.get("start_ix"), citation.get("end_ix")
        if isinstance(start, int) and isinstance(stop, int):
            links[text[start:stop]] = _joined([citation.get("metadata")])
    for reference in map(as_object, as_list(metadata.get("content_references"))):
        if found := _joined(as_list(reference.get("items")) or [reference]):
            links[as_text(reference.get("matched_text"))] = found
    return links


def _joined(sources: list[object]) -> str:
    pairs = ((as_text(at(each, "title")), as_text(at(each, "url"))) for each in sources)
    return ", ".join(_link(title, url) for title, url in pairs if url)


def _link(title: str, url: str) -> str:
    label = re.sub(r"[\[\]\\]", r"\\\g<0>", one_line(title, 200))
    return f"[{label}]({url})" if label and title != url else url
