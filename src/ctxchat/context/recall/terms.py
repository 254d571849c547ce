"""What a passage is indexed by, and a draft looked up by: its terms, and the text to embed."""

import re
from collections.abc import Iterator
from functools import lru_cache

from ctxchat.context.recall.splitting import Passage, split
from ctxchat.core.records import Message, PassageId
from ctxchat.core.words import content_words, normalize, spaced_language, words

INDEX_VERSION = 4
"""Raise this when passages or their terms change, and every chat is indexed again."""
LONGEST_WORD = 64

_NOT_A_LETTER = re.compile(r"(?![0-9a-z])[\x00-\x7f]")
"""Normalizing can bring these in, as from "⑴", and the index would split a term at them."""
_HUMP = re.compile(
    r"(?<=[A-Za-z])(?=[A-Z][a-z]{2})|(?<=[a-z])(?=[A-Z][a-z])|(?<=[A-Za-z]{3})(?=\d{1,3}$)"
)


def terms_of(text: str) -> Iterator[tuple[str, str]]:
    """Each term, with the word as it was written. `parseConfig` and `http2` give parts too.

    A word always has its English stem, so that a name is the same term in any sentence.
    """
    language = spaced_language(words(text))
    for word in content_words(text, language):
        if len(word) <= LONGEST_WORD:
            for part in dict.fromkeys([word, *_HUMP.split(word)]):
                yield _stem(part, "English"), word
                if language != "English":
                    yield _stem(part, language), word


def is_part(term: str, word: str) -> bool:
    return bool(_HUMP.search(word)) and term != _stem(word, "English")


def in_context(text: str, passage: Passage) -> str:
    """A passage's text behind its heading and its lead, by which it is found too."""
    spans = [span for span in (passage.heading, passage.lead) if span and span[1] <= passage.start]
    if len(spans) == 2 and spans[1][0] <= spans[0][0] < spans[1][1]:
        del spans[0]
    return "\n".join(text[start:stop] for start, stop in (*spans, passage[:2])).strip()


def indexed_passages(message: Message) -> Iterator[tuple[PassageId, list[str]]]:
    """The passages of a message and of its files, each with its distinct terms."""
    texts = [("", message.content)]
    texts += [(f.name, f.content if f.kind == "text" else "") for f in message.attachments]
    for file, (name, text) in enumerate(texts):
        for number, passage in enumerate(split(text, name)):
            terms = (term for term, _ in terms_of(f"{in_context(text, passage)}\n{name}"))
            yield PassageId(message.id, file, number), list(dict.fromkeys(terms))


@lru_cache(maxsize=50_000)
def _stem(word: str, language: str) -> str:
    plain = _NOT_A_LETTER.sub("", normalize(word))
    if len(plain) <= 3 or not (plain.isascii() and plain.isalpha()):
        return plain
    import snowballstemmer

    # A stemmer keeps state, and this runs in several threads.
    stem: str = snowballstemmer.stemmer(language.lower()).stemWord(plain)
    return stem
