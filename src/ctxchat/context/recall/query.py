"""Reading a draft as a query: its own words, and those that it takes over from the last turn."""

import re
from dataclasses import dataclass

from ctxchat.context.history import History
from ctxchat.context.recall.terms import terms_of
from ctxchat.core.words import listed, normalize

DRAFT_END = 1500
"""Characters read from each end of a draft: the question comes before or after a paste."""
MOST_TERMS = 48
FOLLOW_UP_TERMS = 3
"""A draft with more terms of its own names its subject itself."""
INHERITED = 0.7
"""What a word of the turn before counts for, beside one of the draft's own."""

_CONVERSATIONAL = listed("""
    thanks thank thx please ok okay yes yeah sure great good nice cool fine right well sorry hello
    hi hey go continue keep going tell say said explain remind remember mention mentioned earlier
    gracias favor vale bien bueno genial hola sigue continua dime explica dije dijiste recuerdas
    谢谢 好 好的 继续 请问 告诉 一下 多少 之前 刚才 记得
""")
_LEANS = re.compile(
    r"\A\W*(?:and|but|what about|how about|y|pero)\b|\b(?:its?|they|them|their|that|there|he|she"
    r"|his|her|sus?|eso|esa|ese|ella|alli)\b|[它他她呢]|[那这][里儿个家边]|\A那"
)


@dataclass(frozen=True)
class Term:
    term: str
    word: str
    """As the user wrote it."""
    weight: float = 1.0


def query_of(draft: str, history: History) -> list[Term]:
    """Empty for a draft that asks nothing of the past, such as "thanks, go on"."""
    own = _terms(draft)
    if own and len(own) <= FOLLOW_UP_TERMS and history.live and _LEANS.search(normalize(draft)):
        before = _subject(history)
        return [
            *own.values(),
            *(Term(t, x.word, INHERITED) for t, x in before.items() if t not in own),
        ]
    return list(own.values())


def _subject(history: History) -> dict[str, Term]:
    """The terms of the last message of the user's that was not itself a follow-up."""
    terms: dict[str, Term] = {}
    for turn in history.live[:-4:-1]:
        said = history.messages[turn.start].content
        terms = _terms(said)
        if len(terms) > FOLLOW_UP_TERMS or (terms and not _LEANS.search(normalize(said))):
            break
    return terms


def _terms(text: str) -> dict[str, Term]:
    if len(text) > 2 * DRAFT_END:
        text = f"{text[:DRAFT_END]} {text[-DRAFT_END:]}"
    found = [Term(t, word) for t, word in terms_of(text) if normalize(word) not in _CONVERSATIONAL]
    distinct = list({term.term: term for term in found}.values())
    if len(distinct) > MOST_TERMS:
        distinct = distinct[: MOST_TERMS // 2] + distinct[-MOST_TERMS // 2 :]
    return {term.term: term for term in distinct}
