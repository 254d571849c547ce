"""The terms by which a passage is indexed and a draft is looked up."""

import re
from collections.abc import Iterator
from functools import lru_cache

from ctxchat.context.recall.corrections import announces_correction
from ctxchat.context.recall.splitting import split
from ctxchat.core.records import Message, PassageId
from ctxchat.core.words import content_words, normalize

INDEX_VERSION = 2
"""Raise this when passages or their terms change, and every chat is indexed again."""
CORRECTION = "ⅽorrection"
"""Marks a passage that may correct an earlier one. No normalized word is spelled so."""
LONGEST_WORD = 64

_NOT_A_LETTER = re.compile(r"[^0-9a-z\x80-\U0010ffff]")
"""Normalizing can bring these in, as from "⑴", and the index would split a term at them."""
_HUMP = re.compile(
    r"(?<=[A-Za-z])(?=[A-Z][a-z]{2})|(?<=[a-z])(?=[A-Z][a-z])|(?<=[A-Za-z]{3})(?=\d{1,3}$)"
)


def terms_of(text: str) -> Iterator[tuple[str, str]]:
    """Each term, with the word as it was written. `parseConfig` and `http2` give parts too."""
    for word in content_words(text):
        if len(word) <= LONGEST_WORD:
            for part in dict.fromkeys([word, *_HUMP.split(word)]):
                yield _stem(part), word


def indexed_passages(message: Message) -> Iterator[tuple[PassageId, list[str]]]:
    """The passages of a message and of its files, each with its distinct terms."""
    texts = [("", message.content)]
    texts += [(file.name, file.content * (file.kind == "text")) for file in message.attachments]
    for file, (name, text) in enumerate(texts):
        for number, passage in enumerate(split(text, name)):
            own = text[passage.start : passage.stop]
            around = [text[slice(*span)] for span in (passage.lead, passage.heading) if span]
            terms = [term for term, _ in terms_of("\n".join([own, *around, name]))]
            # A reply may open by repeating the user's correction, in the user's manner.
            role = "user" if number == 0 else message.role
            said = (
                not file
                and passage.kind != "code"
                and message.role != "tool"
                and not message.is_output
            )
            if said and announces_correction(own, role):
                terms.append(CORRECTION)
            yield PassageId(message.id, file, number), list(dict.fromkeys(terms))


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    """English and Spanish endings both go, so a word's term does not depend on its sentence."""
    plain = _NOT_A_LETTER.sub("", normalize(word))
    if len(plain) <= 3 or not (plain.isascii() and plain.isalpha()):
        return plain
    import snowballstemmer

    # A stemmer keeps state, and this runs in several threads.
    for language in ("english", "spanish"):
        plain = snowballstemmer.stemmer(language).stemWord(plain)
    return plain
