"""Word's automatic numbers of clauses and headings, written into their paragraphs as text."""

import re
from collections import defaultdict
from typing import Any

from lxml import etree

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_LEVELS = 9
_ROMAN = {
    "m": 1000,
    "cm": 900,
    "d": 500,
    "cd": 400,
    "c": 100,
    "xc": 90,
    "l": 50,
    "xl": 40,
    "x": 10,
    "ix": 9,
    "v": 5,
    "iv": 4,
    "i": 1,
}
_MAX_SPELLED = 4000


def with_numbers(document: bytes, numbering: bytes, styles: bytes | None) -> bytes:
    """The document's XML, in which numbered paragraphs are plain ones that start with a number."""
    parser = etree.XMLParser(resolve_entities=False)
    root, lists = etree.fromstring(document, parser), _Lists(etree.fromstring(numbering, parser))
    by_id = _by(etree.fromstring(styles, parser), "style", "styleId") if styles else {}
    for properties in root.iterfind(f".//{_W}p/{_W}pPr"):
        if properties.find(f"{_W}rPr/{_W}del") is not None:
            continue
        inherited, style = [properties], _value([properties], "pStyle")
        while style in by_id and len(inherited) <= _LEVELS:
            inherited += by_id[style].findall(f"{_W}pPr") or [by_id[style]]
            style = _value([by_id[style]], "basedOn")
        depth = int(_value(inherited, "numPr", "ilvl") or 0)
        if number := lists.next_number(_value(inherited, "numPr", "numId"), depth):
            _take_out_of_list(properties)
            properties.addnext(run := etree.Element(f"{_W}r"))
            etree.SubElement(run, f"{_W}t").text = f"{'  ' * depth}{number} "
    return bytes(etree.tostring(root))


class _Lists:
    """The document's lists, with how far each has counted."""

    def __init__(self, numbering: Any) -> None:
        self._lists = _by(numbering, "num", "numId")
        self._definitions = _by(numbering, "abstractNum", "abstractNumId")
        self._counts = defaultdict[str, dict[int, int]](dict)
        """By definition and depth. Lists of one definition count on from each other."""
        self._begun: set[tuple[str, int]] = set()

    def next_number(self, list_id: str, depth: int) -> str:
        """Such as "2.1" or "(b)". Empty for a bullet, or a paragraph outside any list."""
        if list_id not in self._lists or not 0 <= depth < _LEVELS:
            return ""
        own = self._lists[list_id]
        definition, overrides = _value([own], "abstractNumId"), _by(own, "lvlOverride", "ilvl")
        sources = [self._definitions.get(definition, own), *overrides.values()]
        levels = {int(n): [level] for s in sources for n, level in _by(s, "lvl", "ilvl").items()}
        counts, level = self._counts[definition], levels.get(depth, [])

        def start(at: int) -> int:
            override = [overrides[str(at)]] if str(at) in overrides else []
            restart = _value(override, "startOverride")
            return int(restart or _value(levels.get(at, []), "start") or 1)

        def spelled(placeholder: re.Match[str]) -> str:
            at = int(placeholder[1]) - 1
            is_legal = level[0].find(f"{_W}isLgl") is not None
            style = "decimal" if is_legal else _value(levels.get(at, []), "numFmt")
            return _spelled(counts.setdefault(at, start(at)), style)

        restarts = str(depth) in overrides and (list_id, depth) not in self._begun
        self._begun.add((list_id, depth))
        counts[depth] = start(depth) if restarts or depth not in counts else counts[depth] + 1
        for deeper in range(depth + 1, _LEVELS):
            counts.pop(deeper, None)
        if _value(level, "numFmt") == "bullet":
            return ""
        return re.sub(r"%([1-9])", spelled, _value(level, "lvlText")[:100])


def _spelled(number: int, style: str) -> str:
    """Styles other than letters and Roman numerals give digits."""
    text = "" if style == "none" else f"{number:02}" if style == "decimalZero" else str(number)
    if style.endswith("Letter") and 0 < number < _MAX_SPELLED:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif style.endswith("Roman") and 0 < number < _MAX_SPELLED:
        text = ""
        for letters, worth in _ROMAN.items():
            times, number = divmod(number, worth)
            text += letters * times
    return text.upper() if style.startswith("upper") else text


def _take_out_of_list(properties: Any) -> None:
    """List 0 is no list, whatever the paragraph's style says."""
    etree.strip_elements(properties, f"{_W}numPr")
    place = etree.SubElement(properties, f"{_W}numPr")
    for tag in ("ilvl", "numId"):
        etree.SubElement(place, _W + tag, {f"{_W}val": "0"})


def _by(parent: Any, tag: str, attribute: str) -> dict[str, Any]:
    return {child.get(_W + attribute): child for child in parent.iterfind(_W + tag)}


def _value(elements: list[Any], *tags: str) -> str:
    """The value at this path, in the first of the elements that has it."""
    found = (element.find("/".join(_W + tag for tag in tags)) for element in elements)
    return next((each.get(f"{_W}val", "") for each in found if each is not None), "")
