"""What "the second option" and "that function you wrote" point at: the model's list or code."""

import re
from collections.abc import Mapping

from ctxchat.context.recall.library import Library
from ctxchat.context.recall.splitting import Kind
from ctxchat.core.records import Match, PassageId
from ctxchat.core.words import normalize

LOOK_BACK = 200
MOST_PASSAGES = 4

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
        r"|第[一二三四五六\d][个种条项点步]|最后一[个种条项]|(?:方案|选项)[一二三四五\d]"
    ),
    "code": re.compile(
        rf"\b(?:(?:that|your|esa|ese|tu) (?:\w+ )?{_CODE}|{_CODE} (?:that )?you (?:\w+ )?"
        rf"(?:wrote|gave|showed|made)|{_CODE} que (?:me )?(?:escribiste|diste|hiciste))\b"
        r"|(?:那[个段]|你[写给]的|刚才的|之前的).{0,6}(?:函数|代码|脚本|方法)"
    ),
}
_REASONS = {
    "list": "the list that the draft points at",
    "code": "the code that the draft points at",
}


def referred_to(draft: str, library: Library, scores: Mapping[PassageId, float]) -> list[Match]:
    """The model's latest list or code, unless the draft's other words match an earlier one well."""
    plain, found = normalize(draft[:1000]), []
    for kind, pointer in _POINTERS.items():
        if pointer.search(plain):
            candidates = library.history.memo(("latest", kind), lambda k=kind: _of_kind(library, k))  # type: ignore[misc]
            best = max(candidates, key=lambda ids: max(scores.get(i, 0) for i in ids), default=[])
            named = best and max(scores.get(id_, 0) for id_ in best) >= 0.5
            chosen = best if named or not candidates else candidates[0]
            found += [Match(id_, 1.0, reason=_REASONS[kind]) for id_ in chosen[:MOST_PASSAGES]]
    return found


def _of_kind(library: Library, kind: Kind) -> list[list[PassageId]]:
    """The passages of that kind in each reply that has any, the latest reply first."""
    found = []
    for message in library.history.messages[: -LOOK_BACK - 1 : -1]:
        if message.role == "assistant" and library.holds(message.id):
            passages = enumerate(library.siblings(PassageId(message.id, 0, 0)))
            if ids := [PassageId(message.id, 0, n) for n, each in passages if each.kind == kind]:
                found.append(ids)
    return found
