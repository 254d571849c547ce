"""Whether a statement corrects an earlier one."""

import re

from ctxchat.core.words import normalize, terms

NEARBY_TURNS = 3

_ADMITS = (
    r"\b(?:correction|i was wrong|my (?:mistake|bad)|i misspoke|i meant|scratch that|correccion"
    r"|me equivoque|quise decir|queria decir|rectifico)\b|更正|纠正|[说写记搞弄]错|不对"
)
_CHANGES = (
    r"\b(?:actually|instead|no longer|not anymore|make (?:that|it)"
    r"|(?:is|are|'s|it's) now|now (?:is|it)"
    r"|(?:chang|mov|switch|updat|reschedul|postpon|push|rais|lower|increas|reduc|renam|extend)\w* "
    r"(?:[\w'-]+ ){0,6}to|en realidad|mejor dicho|ya no|ahora (?:es|son|sera)|al final"
    r"|(?:cambi|movi|pas[oa]|aplaz)\w* (?:\w+ ){0,5}(?:a|al|por))\b"
    r"|(?:\A|[.!?] )(?:no|nope|wait|oops|sorry|perdon|espera)[,.:;!] "
    r"|[改换][成为到]|其实|不是.{1,20}[而,]是|现在是|推迟|提前到"
)
_BY_ROLE = {"user": re.compile(f"{_ADMITS}|{_CHANGES}"), "assistant": re.compile(_ADMITS)}
_NUMBER = re.compile(r"\d+(?:[.,:/-]\d+)*")


def announces_correction(text: str, role: str) -> bool:
    """A reply says "instead" or "changed to" too often for that to count."""
    return _BY_ROLE[role].search(normalize(text).replace("’", "'")) is not None


def kinship(correction: str, earlier: str, turns_apart: int) -> float:
    """From 0 to 1, how surely a statement that announces a correction is about `earlier`."""
    plain = normalize(correction).replace("’", "'")
    # The subject stands in the sentence that corrects, if that has one.
    parts = re.split(r"(?<=[.!?;])\s+|[。！？；\n]", plain)
    said = " ".join(part for part in parts if _BY_ROLE["user"].search(part + " ") or len(parts) < 3)
    subject = {
        t for t in terms(_BY_ROLE["user"].sub(_without_marker, said or plain)) if not t.isdigit()
    }
    shared = len(subject & terms(earlier)) / len(subject) if subject else 0
    new, old = set(_NUMBER.findall(plain)), set(_NUMBER.findall(earlier))
    same_shape = bool({_shape(n) for n in new - old} & {_shape(n) for n in old})
    if len(subject) <= 1 and not shared:
        # "Actually 0.19" names no subject. It is about the nearest value of its kind.
        near = turns_apart <= NEARBY_TURNS
        return (0.6 * same_shape + 0.4 * near) if near or not subject else 0
    return min(shared + 0.25 * (shared > 0 and (same_shape or bool(new & old))), 1)


def _without_marker(found: re.Match[str]) -> str:
    """In "changed the port to", the words in between are the subject."""
    words = found[0].split()
    return f" {' '.join(words[1:-1]) if len(words) > 2 else ''} "


def _shape(number: str) -> str:
    return re.sub(r"\d{3,}", "000", re.sub(r"(?<!\d)\d{1,2}(?!\d)", "1", number))
