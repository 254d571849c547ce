"""The prose half of a summary: asking for it, judging it, and standing in for it."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence

from ctxchat.context.words import fold, language, sentences, terms, unspaced, words

_ASK = {
    "English": "Summarize our whole conversation so far in at most {words} words.",
    "Spanish": "Resume toda nuestra conversación en español, en {words} palabras como máximo.",
    "Chinese": "请用中文总结以上全部对话，不超过{words}字。",
}
_ASK_ANY = "Summarize our whole conversation so far in at most {words} words, in {language}."
_PREAMBLE = re.compile(
    r"(?i)\A(?:(?:sure|certainly|of course|okay|ok|claro|por supuesto|好的|当然)[!,.，。！]\s*)?"
    r"(?:[^\n:：.。]{0,80}(?:summary|resumen|总结|摘要)[^\n:：.。]{0,60}[:：]\**\s*)?"
)
_WHOLE = re.compile(r"""[.!?。！？।]["'”’」)）*]*\Z""")
_FENCE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
SAMPLED_TEXTS = 300
SAMPLED_CHARACTERS = 600


def instruction(sample: str, words: int) -> str:
    """The message that asks for a summary of the conversation above it."""
    name = language(sample[-4000:]) or "English"
    return _ASK.get(name, _ASK_ANY).format(words=words, language=name)


def tidy(gist: str, cut_off: bool) -> str:
    """Without its preamble, and without the broken sentence at the end of a cut-off gist."""
    gist = _PREAMBLE.sub("", gist.strip()).strip()
    if cut_off and not _WHOLE.search(gist):
        whole = gist.removesuffix("".join(sentences(gist)[-1:])).strip()
        if len(whole) * 3 >= len(gist):
            return whole
    return gist


def flaw(gist: str, source: str, cut_off: bool) -> str | None:
    """Why the gist is no summary of `source`, as words that follow "the summary"."""
    said = _units(gist)
    if len(said) < 3:
        return "was empty"
    runs = _runs(said, 4)
    if len(set(runs)) < 0.7 * len(runs):
        return "repeated itself"
    if cut_off:
        return "was cut off"
    if _copied(said, _units(instruction(source, 0)), 3) > 0.5:
        return "echoed the instruction"
    if _copied(said, _units(source), 6) > 0.8:
        return "echoed the chat"
    spoken, written = language(source), language(gist)
    if spoken and written and spoken != written:
        return "was in another language"
    own = terms(gist)
    if len(own & terms(source)) < 0.25 * len(own):
        return "was not about the chat"
    return None


def extracts(texts: Sequence[str], room: int, cost: Callable[[str], int]) -> str:
    """The sentences that cover most of what the texts keep returning to, in their order."""
    step = max(1, math.ceil(len(texts) / SAMPLED_TEXTS))
    openings = (_FENCE.sub("\n", text[:SAMPLED_CHARACTERS]) for text in texts[::step])
    found = {s: terms(s) for text in openings for s in sentences(text)[:3] if len(s) <= 240}
    counts = Counter(term for own in found.values() for term in own)
    worth = {term: math.log(1 + count) for term, count in counts.items()}

    def value(sentence: str) -> float:
        return sum(worth[term] for term in found[sentence]) / math.sqrt(len(found[sentence]) + 4)

    picked: set[str] = set()
    left = sorted((s for s in found if found[s]), key=value, reverse=True)[:100]
    text = ""
    while left:
        best = max(left, key=value)
        left.remove(best)
        if not value(best) or cost(best) > room - cost(text):
            continue
        longer = " ".join(s for s in found if s in picked or s == best)
        if cost(longer) <= room:
            text = longer
            picked.add(best)
            worth.update(dict.fromkeys(found[best], 0.0))
    return text


def shorten(text: str, room: int, cost: Callable[[str], int]) -> str:
    """The whole sentences from the start of the text that fit the room."""
    if cost(text) <= room:
        return text
    kept, end = "", 0
    for sentence in sentences(text):
        end = text.index(sentence, end) + len(sentence)
        if cost(text[:end]) > room:
            break
        kept = text[:end]
    return kept


def _units(text: str) -> list[str]:
    return [unit for word in words(fold(text)) for unit in (word if unspaced(word) else [word])]


def _runs(units: Sequence[str], length: int) -> list[tuple[str, ...]]:
    return [tuple(units[i : i + length]) for i in range(len(units) - length + 1)]


def _copied(units: Sequence[str], source: Sequence[str], length: int) -> float:
    length = min(length, len(units))
    known, runs = set(_runs(source, length)), _runs(units, length)
    return sum(run in known for run in runs) / len(runs)
