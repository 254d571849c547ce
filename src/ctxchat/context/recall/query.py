"""Reading a draft as a query: its own words, and those that it takes over from the last turn."""

import re
from typing import NamedTuple

from ctxchat.context.history import History
from ctxchat.context.recall.terms import is_part, terms_of
from ctxchat.core.words import listed, normalize

DRAFT_END = 1500
"""Characters read from each end of a draft: the question comes before or after a paste."""
MAX_TERMS = 48
FOLLOW_UP_WORDS = 2
"""A draft with more words of its own names its subject itself."""

# Such words are in every chat, and any two messages made of them are close in meaning.
_ACKNOWLEDGING = listed("""
    thanks thank thx please ok okay yes yeah sure great good nice cool fine right perfect hello hi
    go continue keep going gracias muchas favor vale bien genial perfecto hola sigue continua
    adelante
""")
_ACKNOWLEDGING_UNSPACED = re.compile("谢谢|多谢|好的|请?继续[说讲]?")


class Term(NamedTuple):
    term: str
    word: str
    """As the user wrote it."""
    inherited: bool = False
    """It is from the turn that the draft follows up. No passage is recalled for such alone."""
    is_part: bool = False
    """It is only a part of its word, as "2" is of "http2"."""


def query_of(draft: str, history: History) -> list[Term]:
    """Empty for a draft that asks nothing of the past, such as "thanks, go on"."""
    own = _terms(draft)
    if own and follows_up(draft):
        for term, earlier in _subject(history).items():
            own.setdefault(term, earlier._replace(inherited=True))
    return list(own.values())


def follows_up(draft: str) -> bool:
    """Whether the draft is short enough to lean on the turn before, as "and its address?" does."""
    return len({term.word for term in _terms(draft).values()}) <= FOLLOW_UP_WORDS


def only_acknowledges(text: str) -> bool:
    """Whether it says nothing but "thanks" or "go on", if that."""
    return not _terms(text)


def ends_of(text: str, characters: int = DRAFT_END) -> str:
    return f"{text[:characters]} {text[-characters:]}" if len(text) > 2 * characters else text


def _subject(history: History) -> dict[str, Term]:
    """The terms of the last message of the user's that was not itself a follow-up."""
    said = [history.messages[turn.start] for turn in history.live[:-4:-1]]
    texts = [message.content for message in said if message.opens_turn]
    return _terms(next((text for text in texts if not follows_up(text)), "".join(texts[:1])))


def _terms(text: str) -> dict[str, Term]:
    found = terms_of(_ACKNOWLEDGING_UNSPACED.sub(" ", ends_of(text)))
    terms = [
        (term, Term(term, word, is_part=is_part(term, word))) for term, word in dict(found).items()
    ]
    if "?" not in text[-2:] and all(normalize(t.word) in _ACKNOWLEDGING for _, t in terms):
        return {}
    del terms[MAX_TERMS // 2 : -MAX_TERMS // 2]
    return dict(terms)
