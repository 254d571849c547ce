"""Words, sentences and languages, for text with and without spaces."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

UNSPACED = "\u0e01-\u0e5b\u3041-\u30fa\u30fc\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3\uf900-\ufaff"
"""Scripts whose words cannot be found by spaces, as the inside of a character class."""

CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_UNSPACED = re.compile(f"[{UNSPACED}]")
_WORD = re.compile(rf"[{UNSPACED}]+|(?:[^\W_{UNSPACED}]|[\u0900-\u0963])+")
_ACCENT = re.compile("[\u0300-\u036f]")
# Python sorts a run of combining marks in quadratic time, so a long run is normalized in parts.
_MANY_MARKS = re.compile(r"((?:[^\w\x00-\x7f]|[\uff9e\uff9f]){32})")
_STOP = re.compile(
    r"""(?<![.!?…।؟])[.!?…।؟]++["'”’)\]*]*+(?=\s|$)|[。！？]+[”’」）]*|[!?](?=[^\x00-\x7f])|\n"""
)
_NO_STOP = re.compile(
    r"(?:\b(?:[A-Z]|Dra?|Mrs?|Ms|Sra?|Srta|St|Prof|No|Av|Avda|Apt|vs|approx|núm|e\.g|i\.e)|^\d+)$"
)


def listed(words: str) -> frozenset[str]:
    return frozenset(words.split())


FUNCTION_WORDS = {
    "English": listed("""
        a about after again all also am an and any are aren as at be because been before being both
        but by can cannot could couldn d did didn do does doesn doing don down each for from had
        has have haven having he her here hers him his how i if in into is isn it its just ll m me
        might mine more most much my myself no nor not now of off on only or other our ours out
        over re s shall she should so some such t than that the their them then there these they
        this those to too up us ve very was wasn we were what when where which while who whom
        whose why will with would wouldn you your yours"""),
    "Spanish": listed("""
        a al algo alguna alguno algun ante aqui asi aun como con cual cuales cuando cuanto cuanta
        cuantos cuantas de del desde donde e el ella ellas ellos en entre era eres es esa esas ese
        eso esos esta estaba estamos estan estar estas este esto estos estoy fue ha han has hasta
        hay he hemos la las le les lo los mas me mi mis mucho muy ni no nos nosotros nuestra
        nuestras nuestro nuestros o os para pero por porque que quien se ser si sido sobre somos
        soy su sus tambien tan te tengo ti tiene tu tus un una unas uno unos usted y ya yo"""),
    "French": listed("au avec ce dans de des du elle est et il je la le les mon ne nous pas pour "
                     "que qui sont sur un une vous"),
    "German": listed("auf das dem den der die ein eine es fur habe ich ist mein meine mit nicht "
                     "sich sie sind und von wie wir zu"),
    "Portuguese": listed("a ao com da das de do dos e em eu isso meu minha na nao no o os para "
                         "por que sao um uma voce"),
    "Italian": listed("che con da del della di e gli ho il io la le mia mio nel non per sono "
                      "un una"),
}  # fmt: skip
STOP_CHARACTERS = frozenset("的了是在我你您他她它们們吗嗎呢吧啊呀嘛哦这這那很也都就和与么麼什怎")
_SCRIPTS = {
    "Japanese": "[\u3041-\u30fa]",
    "Chinese": "[\u4e00-\u9fff]",
    "Korean": "[\uac00-\ud7a3]",
    "Cyrillic": "[\u0400-\u04ff]+",
    "Arabic": "[\u0600-\u06ff]+",
    "Greek": "[\u0370-\u03ff]+",
    "Hebrew": "[\u05d0-\u05ea]+",
    "Devanagari": "[\u0900-\u0963]+",
    "Thai": "[\u0e01-\u0e5b]",
}


def normalize(text: str) -> str:
    """Lower case, without accents or full-width forms."""
    if text.isascii():
        return text.lower()
    return "".join(map(_without_accents, _MANY_MARKS.split(text))).lower()


def _without_accents(text: str) -> str:
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))


def searchable(text: str) -> str:
    """`normalize`, with one space between words and one kind of apostrophe, to find a phrase in."""
    return " ".join(normalize(text).replace("’", "'").split())


def unspaced(text: str) -> bool:
    """Whether the text starts in a script without spaces."""
    return _UNSPACED.match(text) is not None


def words(text: str) -> list[str]:
    """A run of Chinese or Japanese comes back as one word."""
    return _WORD.findall(text)


def spaced_language(found: Sequence[str]) -> str:
    """The language whose function words are commonest among these words. English by default."""
    plain = Counter(map(normalize, found))
    return max(
        FUNCTION_WORDS, key=lambda n: sum(plain[w] for w in plain.keys() & FUNCTION_WORDS[n])
    )


def content_words(text: str, language: str = "") -> Iterator[str]:
    """The words that carry meaning, as written. Without spaces, each pair of characters is one.

    Only the function words of the text's own language go, since "Ella" and "soy" are English too.
    """
    found = words(text)
    function_words = FUNCTION_WORDS[language or spaced_language(found)]
    for word in found:
        if not unspaced(word):
            if normalize(word) not in function_words:
                yield word
            continue
        for run in "".join(" " if c in STOP_CHARACTERS else c for c in word).split():
            yield from (run[i : i + 2] for i in range(max(1, len(run) - 1)))


def terms(text: str) -> frozenset[str]:
    """Content words, cut so that most forms of one word are equal in any language."""
    return frozenset(
        word.removesuffix("s")[:5] if word.isalpha() else word
        for word in content_words(normalize(text))
    )


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for stop in _STOP.finditer(text):
        at = stop.start()
        if stop.group() == "." and _NO_STOP.search(text[max(start, at - 8) : at]):
            continue
        if text[start : stop.end()].strip():
            yield start, stop.end()
        start = stop.end()
    if text[start:].strip():
        yield start, len(text)


def sentences(text: str) -> list[str]:
    return [text[start:end].strip() for start, end in sentence_spans(text)]


def language(text: str) -> str | None:
    """The language, or the script where that is all one can tell. `None` without evidence."""
    found = Counter(words(normalize(text)))
    votes = {
        name: sum(count for word, count in found.items() if word in known)
        for name, known in FUNCTION_WORDS.items()
    }
    if not text.isascii():
        votes["Spanish"] += sum(map(text.count, "¿¡ñ"))
        votes |= {name: len(re.findall(script, text)) for name, script in _SCRIPTS.items()}
        # Japanese is written with Chinese characters too.
        if votes["Japanese"] * 5 > votes["Chinese"]:
            votes["Japanese"] += votes.pop("Chinese")
    best = max(votes, key=votes.__getitem__)
    return best if votes[best] else None
