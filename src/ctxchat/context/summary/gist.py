"""The prose half of a summary: asking for it, judging it, and standing in for it."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence

from ctxchat.core.words import CODE_BLOCK, language, normalize, sentences, terms, unspaced, words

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
_REPLY = re.compile(
    r"(?i)\A\W*(?:(?:i['’]m|i am|i['’]d be|i would be) (?:so |very |really )?"
    r"(?:glad|happy|sorry|here|ready|excited|afraid|not sure|an? (?:ai|language))"
    r"|(?:i apologi[sz]e|i can(?:not|['’]t)|as an ai|thanks?|you['’]re welcome|hello|hi|hey"
    r"|hola|gracias|lo siento|me alegr[ao]|de nada)\b|你好|您好|谢谢|抱歉|对不起|很高兴|不客气)"
)
"""How a small model starts when it goes on chatting instead of summarizing."""
_FIGURE = re.compile(r"\d{2,}")
_ABOUT_ANY_CHAT = terms(
    """chat conversation summary user assistant covered discussed talked asked answered explained
    mentioned topics including glad happy help conversación resumen usuario asistente habló
    preguntó temas 对话 总结 用户 助手 讨论 询问 话题"""
)
SHARED = 1 / 3
"""How many of a gist's words, at least, must come from the chat."""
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
        if whole:
            return whole
    return gist


def flaw(gist: str, source: str, cut_off: bool, by_user: str = "") -> str | None:
    """Why the gist is no summary of `source`, as words that follow "the summary".

    `by_user`, the user's part of the source, sets the language where the replies differ from it.
    """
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
    spoken, written = language(by_user) or language(source), language(gist)
    if spoken and written and spoken != written:
        return "was in another language"
    if _REPLY.match(gist):
        return "was only another reply"
    own = terms(gist) - _ABOUT_ANY_CHAT
    shared = own & terms(source)
    # One word in common is chance, unless the gist has no other.
    if not own or len(shared) < max(SHARED * len(own), min(2, len(own))):
        return "was not about the chat"
    if set(_FIGURE.findall(gist)) - set(_FIGURE.findall(source)):
        return "made up a figure"
    return None


def extracts(texts: Sequence[str], room: int, cost: Callable[[str], int]) -> str:
    """The sentences that cover most of what the texts keep returning to, in their order."""
    step = max(1, math.ceil(len(texts) / SAMPLED_TEXTS))
    openings = (CODE_BLOCK.sub("\n", text[:SAMPLED_CHARACTERS]) for text in texts[::step])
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
    return [
        unit for word in words(normalize(text)) for unit in (word if unspaced(word) else [word])
    ]


def _runs(units: Sequence[str], length: int) -> list[tuple[str, ...]]:
    return [tuple(units[i : i + length]) for i in range(len(units) - length + 1)]


def _copied(units: Sequence[str], source: Sequence[str], length: int) -> float:
    length = min(length, len(units))
    known, runs = set(_runs(source, length)), _runs(units, length)
    return sum(run in known for run in runs) / len(runs)
