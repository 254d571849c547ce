"""Whether a statement corrects an earlier one, judged from the two texts alone."""

import re
from functools import lru_cache
from typing import NamedTuple

from ctxchat.core.words import normalize, sentences, terms

RELATED = 0.5
"""From this `kinship` on, a statement is not sent without the correction."""
NEARBY_TURNS = 3

_ADMITS = (
    r"correction|i was wrong|got (?:that|it) wrong|my (?:mistake|bad)|i mis(?:spoke|read)|i meant"
    r"|scratch that|correccion|me equivoque|me confundi|quise decir|queria decir|rectifico"
)
_CHANGES = (
    r"actually|instead|no longer|not anymore|make (?:that|it)|changed my mind"
    r"|(?:is|are|'s|it's) now|now (?:is|it)"
    r"|(?:chang|mov|switch|updat|reschedul|postpon|push|rais|lower|increas|reduc|renam|extend)\w* "
    r"(?:[\w'.-]+ ){0,6}to|en realidad|mejor dicho|ya no|ahora (?:es|son|sera)|al final"
    r"|pensandolo (?:mejor|bien)"
    r"|(?:cambi|movi|pas[oa]|aplaz|actualiz)\w* (?:[\w.,]+ ){0,5}(?:a|al|por)"
)
_INTERJECTIONS = r"(?:no|nope|wait|oops|sorry|perdon|espera)[,.:;!](?: |\Z)"
_ADMITS_UNSPACED = r"更正|纠正|[说写记搞弄看]错了?|不对"
_CHANGES_UNSPACED = r"[改换][成为到]|其实|不是.{1,20}[而,]是|现在是|推迟|提前到|延长到"
_ADMISSION = re.compile(rf"\b(?:{_ADMITS})\b|{_ADMITS_UNSPACED}")
_CUE = re.compile(
    rf"\b(?:{_ADMITS}|{_CHANGES})\b|(?:\A|[.!?] ){_INTERJECTIONS}"
    rf"|{_ADMITS_UNSPACED}|{_CHANGES_UNSPACED}"
)
_ASCII_HINT = re.compile(rf"[^a-z](?:{_ADMITS}|{_CHANGES}|{_INTERJECTIONS})")
"""Rules out most ASCII text four times as fast as `_CUE`, which counts in a huge chat."""
_NUMBER = re.compile(r"\d+(?:[.,:/-]\d+)*")
_FILLER = terms("""
    sorry please wait use make set put let ok okay got noted thanks right sure understood think
    perdon favor usa pon vale entendido 应该 抱歉 好 明白 收到""")


class Claim(NamedTuple):
    """What a sentence is about, and the figures that it gives."""

    subject: frozenset[str]
    values: frozenset[str]


def announces_correction(text: str, role: str) -> bool:
    """A reply says "instead" or "changed to" too often for that to count."""
    plain = _plain(text)
    if plain.isascii() and not _ASCII_HINT.search(f" {plain}"):
        return False
    return (_CUE if role == "user" else _ADMISSION).search(plain) is not None


@lru_cache(maxsize=8192)
def correction_in(text: str) -> Claim:
    """What the sentences that announce a correction say. A question without a figure asks only."""
    said, unfinished = [], False
    for sentence in sentences(_plain(text)):
        asks = sentence.endswith("?") and not _NUMBER.search(sentence)
        if (unfinished or _CUE.search(sentence)) and not asks:
            said.append(_CUE.sub(_without_cue, sentence))
            # In "My mistake. It is 6543.", the next sentence goes on with it.
            unfinished = not any(_claim(said[-1]))
    return _claim(" ".join(said))


@lru_cache(maxsize=8192)
def claims_in(text: str) -> tuple[Claim, ...]:
    return tuple(map(_claim, sentences(_plain(text))))


def kinship(correction: str, earlier: str, turns_apart: int) -> float:
    """From 0 to 1, how surely a statement that announces a correction is about `earlier`.

    One without a subject, such as "Actually 0.19", is akin to every value of its form. The caller
    knows which of those is the nearest.
    """
    new = correction_in(correction)
    return max((claim_kinship(new, old, turns_apart) for old in claims_in(earlier)), default=0)


def claim_kinship(new: Claim, old: Claim, turns_apart: int) -> float:
    shared = len(new.subject & old.subject)
    if not new.values:
        # One of its words is the new value, which the old statement cannot have.
        if len(new.subject) == 1:
            return RELATED * (turns_apart <= 1 and not shared)
        return shared / len(new.subject) if new.subject - old.subject else 0
    alike = bool(replaced_values(new, old))
    if not shared:
        near = len(new.subject) == 1 and turns_apart <= NEARBY_TURNS
        return 0.6 * (alike and (near or not new.subject))
    if new.values <= old.values:
        return 0
    share = max(shared / len(new.subject), (shared - 1) / len(old.subject))
    return min(share + (0.25 if alike else 0 if old.values else -0.25), 1)


def replaced_values(new: Claim, old: Claim) -> set[str]:
    """The old figures that have the form of a new one, as 0.21 has that of 0.19."""
    forms = {_form(value) for value in new.values - old.values}
    return {value for value in old.values if _form(value) in forms}


def _plain(text: str) -> str:
    return normalize(text).replace("’", "'")


def _claim(plain: str) -> Claim:
    values = frozenset(value.replace(",", ".") for value in _NUMBER.findall(plain))
    return Claim(terms(_NUMBER.sub(" ", plain)) - _FILLER, values)


def _without_cue(found: re.Match[str]) -> str:
    """In "changed the port to", the words in between are the subject."""
    if found[0].startswith("不是"):
        return f" {found[0][2:-2]} "
    words = [] if _ADMISSION.fullmatch(found[0]) else found[0].lstrip(".!?").split()
    return f" {' '.join(words[1:-1])} "


def _form(number: str) -> str:
    whole, *rest = re.split(r"([.:/-])", number)
    return ("long" if len(whole) > 2 else "short") + "".join(rest[::2])
