"""The kinds of word that tell a lasting fact from small talk, and a text read as such kinds."""

import re
import tomllib
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

from ctxchat.core.words import FUNCTION_WORDS, UNSPACED, listed, normalize

KINDS = {
    "self": "the speaker: I, we",
    "own": "what is the speaker's: my, our",
    "you": "the listener",
    "they": "points back at the sentence before: he, it",
    "this": "points at the chat itself: that, this",
    "is": "says how things stand: is, has",
    "state": "a verb of lasting states: live, work, be called",
    "lasting": "a noun that facts are about: sister, deadline, password",
    "rule": "a need or a ban: cannot, must, allergic",
    "habit": "the same, in words that small talk uses as much: always, need",
    "manner": "how the listener is to answer: replies, from now on",
    "not": "plain negation",
    "taste": "a preference: prefer, hate",
    "decide": "a decision or a commitment",
    "date": "a weekday, a month, a time",
    "count": "a number in words",
    "name": "a surname or a place, in a script without capitals",
    "remember": "asks for it to be kept: bear in mind",
    "correct": "announces a correction: I meant",
    "change": "says that something changed: no longer, moved",
    "lead": "an opener that says nothing: by the way",
    "thanks": "a pleasantry",
    "passing": "true for a moment: today, just",
    "mood": "chatter: lovely, tired, weather",
    "muse": "wondering and hearsay: maybe, I read",
    "topic": "introduces something to talk about: learn about, a question",
    "story": "a verb that narrates: went, watched",
    "ongoing": "marks something as under way",
    "ask": "a question word",
    "request": "a verb that starts an order: explain",
    "since": "starts a clause that is taken as true, even inside a question",
    "so": "starts a consequence",
    "plain": "grammar",
    "common": "an everyday word",
}
"""The kinds that the word lists give. A word's shape can also make it a `name`, a `story` or
`ongoing`, and gives the rest: `code` (A-113), `number`, `year`, `pause` and `rare` (in no list)."""

_TOKEN = re.compile(
    rf"[{UNSPACED}]|[^\W{UNSPACED}]+(?:(?:[-'’./@+:#]|://|(?<=\d),(?=\d))[^\W{UNSPACED}]+)*"
    r"|[,;:，；：()（）—–¿]| - "
    rf"|(?<=[{UNSPACED}]) (?=[\u4e00-\u9fff])"  # Chinese is often typed with spaces for commas.
)
_CODE = re.compile(r"\d{4}|\d-\d+-|[a-z]-?\d|\d[a-z]+\d|[@_/]|\w\w\.[a-z]{2}")
_LETTERS = re.compile("[a-z]+")
_DIGIT = re.compile(r"\d")
_FIRST_UNSPACED = "\u2e80"
_NAMEABLE = (None, "common", "mood", "story", "muse", "request", "thanks", "plain")
_GERUNDS = ("ing", "ando", "iendo")
_PRETERITES = ("ó", "aron", "ieron", "aba", "aban")
_AUXILIARIES = listed("is are was been keep keeps i'm we're it's estoy esta estan estamos sigue")
_ENDINGS = ("s", "es", "ed", "d", "ing", "ly", "er")


class Token(NamedTuple):
    kind: str
    word: str
    start: int
    end: int


class _Lexicon(NamedTuple):
    kinds: dict[str, str]
    """By word or phrase. A phrase's words are joined by a space, Chinese characters too."""
    openings: frozenset[str]
    """Every unfinished phrase."""


def spoken(text: str) -> str:
    """Which lists to read a text with. Cheaper and rougher than `words.language`."""
    found = set(_LETTERS.findall(normalize(text)))
    return max(("English", "Spanish"), key=lambda name: len(_lexicon(name).kinds.keys() & found))


def tokens(text: str, language: str, start: int, end: int) -> list[Token]:
    """One sentence of the text: the longest listed phrase at each place, or else one word."""
    kinds, openings = _lexicon(language)
    found = list(_TOKEN.finditer(text, start, end))
    normalized = [_normalized(match[0]) for match in found]
    read: list[Token] = []
    at = 0
    while at < len(found):
        word = phrase = normalized[at]
        last = ahead = at
        while phrase in openings and (ahead := ahead + 1) < len(found):
            phrase = f"{phrase} {normalized[ahead]}"
            if phrase in kinds:
                word, last = phrase, ahead
        kind = kinds.get(word)
        written = found[at][0]
        inside = bool(read) and read[-1].word != "¿"
        if inside and kind in _NAMEABLE and written[0].isupper() and word.isalpha():
            kind = "name"
        elif kind is None:
            kind = _unlisted(word, written, inside, kinds)
        if kind in ("rare", "common") and read:
            kind = _tense(written, read[-1]) or kind
        if kind == "lasting" and read and read[-1].word.endswith("我"):
            # Chinese leaves the possessive out, even in an order: 给我外甥 is "for my nephew".
            read[-1] = read[-1]._replace(kind="own")
        read.append(Token(kind, word, found[at].start(), found[last].end()))
        at = last + 1
    return read


@lru_cache(maxsize=8192)
def _normalized(word: str) -> str:
    return normalize(word).replace("’", "'")


def _tense(written: str, before: Token) -> str | None:
    if written.endswith(_GERUNDS):
        return "ongoing" if before.word in _AUXILIARIES else None
    if written.endswith("ed"):
        return "story" if before.kind in ("self", "lasting", "passing") else None
    return "story" if written.endswith(_PRETERITES) else None


def _unlisted(word: str, written: str, inside: bool, kinds: dict[str, str]) -> str:
    if word >= _FIRST_UNSPACED:
        return "rare"
    if not word.isalpha():
        if not word[0].isalnum():
            return "pause"
        if _CODE.search(word):
            return "year" if len(word) == 4 and "1000" < word < "2100" else "code"
        if _DIGIT.search(word):
            return "number"
        if inside and written[0].isupper():
            return "name"
        return kinds.get(word.removesuffix("'s"), "rare")
    for ending in _ENDINGS:
        if word.endswith(ending):
            stem = word.removesuffix(ending)
            kind = kinds.get(stem) or kinds.get(stem + "e")
            if kind in ("lasting", "mood", "date", "common", "topic"):
                return kind
    return "rare"


@cache
def _lexicon(language: str) -> _Lexicon:
    kinds = dict.fromkeys(FUNCTION_WORDS[language], "plain")
    for name in ("other", "chinese", language.lower()):
        lists = tomllib.loads((files(__package__) / "lexicon" / f"{name}.toml").read_text("utf-8"))
        # Backwards, so that a word in two lists takes the kind that comes first.
        for kind in reversed(KINDS):
            for entry in lists.get(kind, "").split():
                kinds[" ".join(_TOKEN.findall(normalize(entry).replace("_", " ")))] = kind
    phrases = (phrase.split(" ") for phrase in kinds)
    openings = (" ".join(parts[:end]) for parts in phrases for end in range(1, len(parts)))
    return _Lexicon(kinds, frozenset(openings))
