"""Reading a draft as a query: its own words, and those that it takes over from the last turn."""

import re
from functools import cache
from typing import NamedTuple

from ctxchat.context.history import History
from ctxchat.context.recall.library import Library
from ctxchat.context.recall.references import pointing_words
from ctxchat.context.recall.terms import terms_of
from ctxchat.core.words import listed, normalize, searchable

DRAFT_END = 1500
"""Characters read from each end of a draft: the question comes before or after a paste."""
MAX_TERMS = 48
FOLLOW_UP_TERMS = 3
"""A draft with more terms of its own names its subject itself."""

_CONVERSATIONAL = listed("""
    thanks thank thx please ok okay yes yeah sure great good nice cool fine right well sorry hello
    hi hey go continue keep going tell say said explain remind remember mention mentioned earlier
    gracias favor vale bien bueno genial hola sigue continua dime explica dije dijiste recuerdas
    muchas adelante perfect perfecto
""")
_CONVERSATIONAL_CHINESE = re.compile(
    "谢谢|多谢|好的|请?继续[说讲]?|请问|告诉|解释|一下|多少|之前|刚才|记得"
)
_GENERAL_WORDS = """
    give write make get use work help need want know think show find try let like way thing one
    best better tip idea example kind lot many little short shorter long longer simple detail
    happen same big small large come mean
    dame escribe haz hacer puedes puedo quiero necesito ayuda mejor manera forma ejemplo cosa
    可以 需要 知道 一个 一些 哪个 哪些 如何 帮忙 好 请 做 写"""
_ASKS_LIMIT = re.compile(
    r"\bhow (?:many|much|long|big|large)\b|\b(?:limit|maxim|cuant)|最[多大]|上限"
)
_LEANS = re.compile(
    r"\A\W*(?:and|but|what about|how about|y|pero)\b"
    r"|\b(?:its?|they|them|their|this|those|these|that(?! (?:i|we|you)\b)|above|he|she|his|her"
    r"|(?<!is )(?<!are )(?<!was )(?<!were )there(?! (?:is|are)\b)|sus?|es[oae]|esto|ella|alli)\b"
    r"|[它他她呢]|[那这][里儿个家边]|\A那"
)
_LOOKS_BACK = re.compile(
    r"\b(?:my|our|we|did|was|were|had|again|earlier|before|previous\w*|remind|remember"
    r"|(?:i|you)(?:'ve| have)|have (?:i|you)|(?:i|you) (?:\w+ed|said|told|gave|wrote|chose|set)"
    r"|mis?|nuestr[oa]s?|eran?|fue|dije|\w+[ai]ste|antes|recuerd\w+)\b"
    r"|我[的们]|之前|刚才|前面|上次|记得|来着|[说提]过|你(?:说|推荐|提到|给|写)"
)


class Term(NamedTuple):
    term: str
    word: str
    """As the user wrote it."""
    general: bool = False
    """It would fit a request on any subject."""
    inherited: bool = False
    """It is from the turn that the draft follows up."""

    @property
    def names_subject(self) -> bool:
        """The other terms only support these: no passage is recalled for them alone."""
        return not (self.general or self.inherited)


def query_of(draft: str, history: History) -> list[Term]:
    """Empty for a draft that asks nothing of the past, such as "thanks, go on"."""
    own = _terms(draft)
    for term, _ in terms_of(pointing_words(draft, Library(history))):
        if term in own:
            own[term] = own[term]._replace(general=True)
    if not any(term.names_subject for term in own.values()):
        return []
    if len(own) <= FOLLOW_UP_TERMS and follows_up(draft):
        for term, earlier in _subject(history).items():
            own.setdefault(term, earlier._replace(inherited=True))
    if history.with_files and _ASKS_LIMIT.search(normalize(draft[:DRAFT_END])):
        # That is what code and settings call a limit.
        own |= {
            term: own.get(term, Term(term, word, general=True)) for term, word in terms_of("max")
        }
    return list(own.values())


def follows_up(draft: str) -> bool:
    """Whether the draft leans on the turn before it, as "and its address?" does."""
    plain = normalize(draft[:DRAFT_END])
    leaning = _LEANS.search(plain)
    # Later in a draft, "it" is something that the draft itself has named.
    return bool(leaning and len(_terms(plain[: leaning.start()])) <= FOLLOW_UP_TERMS)


def looks_back(draft: str) -> bool:
    """Whether the draft speaks of the past, or of something that only the chat can have told."""
    return _LOOKS_BACK.search(searchable(_ends(draft))) is not None


@cache
def _general_terms() -> frozenset[str]:
    """Made on first use, since stemming loads a library that a launch does not need."""
    return frozenset(term for term, _ in terms_of(_GENERAL_WORDS))


def _subject(history: History) -> dict[str, Term]:
    """The terms of the last message of the user's that was not itself a follow-up."""
    terms: dict[str, Term] = {}
    for turn in history.live[:-4:-1]:
        if history.messages[turn.start].role == "tool":
            break
        said = history.messages[turn.start].content
        terms = _terms(said)
        if len(terms) > FOLLOW_UP_TERMS or (terms and not follows_up(said)):
            break
    return terms


def _ends(text: str) -> str:
    return f"{text[:DRAFT_END]} {text[-DRAFT_END:]}" if len(text) > 2 * DRAFT_END else text


def _terms(text: str) -> dict[str, Term]:
    found = {
        term: Term(term, word, term in _general_terms())
        for term, word in terms_of(_CONVERSATIONAL_CHINESE.sub(" ", _ends(text)))
        if normalize(word) not in _CONVERSATIONAL
    }
    distinct = list(found.items())
    if len(distinct) > MAX_TERMS:
        distinct = distinct[: MAX_TERMS // 2] + distinct[-MAX_TERMS // 2 :]
    return dict(distinct)
