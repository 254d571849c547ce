"""What "the second option" and "that function you wrote" point at: the model's list or code."""

import re
from collections.abc import Iterator, Mapping
from functools import partial

from ctxchat.context.recall.library import Library
from ctxchat.context.recall.splitting import Kind
from ctxchat.core.records import Match, PassageId
from ctxchat.core.words import normalize

LOOK_BACK = 200
MAX_PASSAGES = 4
NAMED = 0.5
"""From this score on, the draft's words say which list or code it means."""

_ORDINAL = (
    r"first|second|third|fourth|fifth|sixth|last|other|\d(?:st|nd|rd|th)"
    r"|primer[oa]?|segund[oa]|tercer[oa]?|cuart[oa]|quint[oa]|ultim[oa]"
)
_ENTRY = (
    r"(?:option|one|idea|suggestion|point|step|item|approach|alternative|choice|way"
    r"|opcion|sugerencia|punto|paso|alternativa|propuesta)e?s?"
)
_CODE = r"(?:function|method|class|script|code|snippet|query|funcion|metodo|clase|codigo|consulta)"
_POINTERS: dict[Kind, re.Pattern[str]] = {
    "list": re.compile(
        rf"\b(?:(?:{_ORDINAL}|those|these|your|esas|esos|tus) (?:\w+ ){{0,2}}{_ENTRY}"
        rf"|{_ENTRY} #?(?:\d|two|three|four|dos|tres)|(?:that|your|esa|tu) lista?"
        rf"|{_ENTRY} (?:that )?you (?:gave|listed|suggested|offered)"
        rf"|(?:la|el) (?:{_ORDINAL})(?=\W*$))\b"
        r"|第[一二三四五六\d][个种条项点步](?:方案|选项|方法|办法|建议)?|最后一[个种条项]"
        r"|(?:方案|选项)[一二三四五\d]"
    ),
    "code": re.compile(
        rf"\b(?:(?:that|your|esa|ese|tu) (?:\w+ )?{_CODE}|{_CODE} (?:that )?you (?:\w+ )?"
        rf"(?:wrote|gave|showed|made)|{_CODE} que (?:me )?(?:escribiste|diste|hiciste))\b"
        r"|(?:那[个段]|你[写给]的|刚才的|之前的).{0,6}(?:函数|代码|脚本|方法)"
    ),
}
_POINTING = re.compile(
    rf"\b(?:{_ORDINAL}|{_ENTRY}|{_CODE}|\d|two|three|four|dos|tres|lista?|wrote|gave|listed|made"
    r"|suggested|offered|showed|escribiste|diste|hiciste)\b|[^\x00-\x7f]+"
)
_NUMBERED = re.compile(r"(?i)(?:\bop[tc]i[oó]n |方案|选项)[1-4一二三四]|\b1\) .*\b2\) ")
"""Options that are numbered in headings or within a sentence."""
_REASONS = {
    "list": "the list that the draft points at",
    "code": "the code that the draft points at",
}


def referred_to(draft: str, library: Library, scores: Mapping[PassageId, float]) -> list[Match]:
    """The model's latest list or code, unless the draft's other words match an earlier one well."""

    def score(ids: list[PassageId]) -> float:
        return max(scores.get(id_, 0) for id_ in ids)

    found = []
    for kind, _, candidates in _pointers(draft, library):
        best = max(candidates, key=score)
        chosen = best if score(best) >= NAMED else candidates[0]
        found += [Match(id_, 1.0, reason=_REASONS[kind]) for id_ in chosen[:MAX_PASSAGES]]
    return found


def pointing_words(draft: str, library: Library) -> str:
    """The words that only point. In "that parse function", "parse" also says which."""
    phrases = " ".join(phrase for _, phrase, _ in _pointers(draft, library))
    return " ".join(_POINTING.findall(phrases))


def _pointers(draft: str, library: Library) -> Iterator[tuple[Kind, str, list[list[PassageId]]]]:
    """Each phrase of the draft's that points, if there is anything of its kind to point at."""
    plain = normalize(draft[:1000])
    for kind, pointer in _POINTERS.items():
        if phrase := pointer.search(plain):
            candidates = library.history.memo(("latest", kind), partial(_of_kind, library, kind))
            if candidates:
                yield kind, phrase[0], candidates


def _of_kind(library: Library, kind: Kind) -> list[list[PassageId]]:
    """The passages of that kind in each reply that has any, the latest reply first."""

    def fits(id_: PassageId) -> bool:
        own = library.siblings(id_)[id_.number].kind
        return own == kind or (kind == "list" and bool(_NUMBERED.search(library.text(id_))))

    replies = (m for m in library.history.messages[: -LOOK_BACK - 1 : -1] if m.role == "assistant")
    return [ids for reply in replies if (ids := list(filter(fits, library.passages_of(reply))))]
