"""Whether a draft is about a file as a whole, so that no passage answers it."""

import re
from collections.abc import Iterable

from ctxchat.context.documents.pointers import names_a_place
from ctxchat.context.recall.lines import path_of
from ctxchat.core.words import content_words, normalize

LONGEST = 400

_FILE = (
    r"(?:file|doc|document|attachment|pdf|paper|report|article|book|text|code|codebase|folder"
    r"|directory|project|repo|repository|package|archivo|fichero|documento|adjunto|informe"
    r"|articulo|libro|texto|codigo|carpeta|proyecto)s?\b|文件夹?|文档|文章|附件|报告|论文|代码|项目|全文"
)
_SUMMARY = (
    r"\b(?:summar\w+|sum (?:\w+ )?up|overview|gist|tl;? ?dr"
    r"|(?:main|key) (?:point|idea|takeaway|topic|theme)s?|resum(?:e|en|ir|elo|ela|eme|emelo)"
    r"|(?:puntos|ideas) (?:clave|principales)|de que (?:se )?(?:trata|va)n?"
    r"|what(?:'?s| is) (?:it|this) about)\b"
    rf"|\bwhat(?:'?s| is) (?:this|the) (?:{_FILE}) about\b"
    r"|总结|概括|概述|摘要|归纳|要点|大意|主要内容|[讲说写][了的]?[是些]?什么"
)
_OVERVIEW = (
    rf"{_SUMMARY}|\b(?:outline|table of contents|esquema|que (?:hay|contiene)"
    r"|what(?:'?s| is) in(?:side)?)\b|大纲|有什么内容"
)
_FILLER = (
    r"\b(?:please|give|write|tell|show|make|provide|explain|describe|read|review|look|say|says"
    r"|contains?|contents?|covers?|structure|attached|sent|gave|shared|earlier|whole|entire|short"
    r"|brief|briefly|quick|few|one|two|three|five|\d+|sentences?|lines?|words?|paragraphs?|bullets?"
    r"|points?|english|spanish|chinese|ok|okay|thanks|favor|puedes|haz|hazme|dame|dime|explica|dice"
    r"|todo|breve|frases?|lineas?|espanol|ingles)\b"
    r"|请|帮|给|一下|[这那][个份篇些本]|整[个篇]|简[单要]|内容|主要|里面?|介绍|解释|看看|关于|有"
)
_NAMES_A_FILE = rf"(?<![a-z]){_FILE}"
_OVERVIEW_OF_FILE = (
    rf"(?:{_OVERVIEW}) (?:(?:of|del?|th[ie]s?e?|that|my|attached|whole|el|est[ea]) )*(?:{_FILE})"
    r"|\bsummari[sz]e it(?:[,.?!]| (?:for|in|as|with|and|so)\b)"
    # Any noun can stand for a file, as in "this lease", if no subject follows it.
    rf"|(?:{_SUMMARY}) (?:of |de )?(?:this|these|the (?:attached|whole|entire)|est[eao]s?)"
    r"(?: [a-z]+)?(?:\W*$|[,.?!]| (?:for|in|as|with|and|so|para|en)\b)"
    rf"|(?:{_SUMMARY})(?:一下)?[这整][个份篇些本张部]\w{{0,4}}\W*$"
)
_ORDERS_A_SUMMARY = r"\b(?:summari[sz]e|an? (?:\w+ )?summary|un resumen)\b|^resume\b|总结|概括"
_OF_SOMETHING_ELSE = (
    r"\b(?:don'?t|not|no|without|sin)(?: need to| me)? (?:summar|resum)"
    r"|\bsummar\w+ (?:this|these|the following):"
    r"|\b(?:say|said|\w+thing|section|chapter|part|dice|parte|seccion|capitulo)s? "
    r"(?:about|on|regarding|sobre|acerca de) "
    r"|\b(?:this|our|the|whole|entire|your|last|est[ea]|nuestra|la|tu) "
    r"(?:chat|conversation|discussion|thread|answer|reply|conversacion|charla|respuesta)\b"
    r"|不[要用]总结|[里中]关于|的(?:部分|章节)|对话|聊天"
)
_ASKS_OLD = (
    r"\b(?:old|older|earlier|previous|previously|original|originally|formerly|used to"
    r"|(?:first|both) versions?|version \d|changed"
    r"|differ\w*|compare|anterior|antigu[oa]|antes|cambi(?:o|ado|os)|diferencias?)\b"
    r"|\bbefore\W*$|旧|之前|以前|原来|上个版本|变化|区别"
)
_NO_SUBJECT = f"{_OVERVIEW}|{_NAMES_A_FILE}|{_FILLER}"


def is_named(name: str, draft: str) -> bool:
    base = path_of(name).rpartition("/")[2].lower()
    return base in draft.lower() and bool(
        re.search(rf"(?<![a-z0-9_]){re.escape(base)}(?![a-z0-9_])", draft.lower())
    )


def speaks_of_a_file(draft: str) -> bool:
    return re.search(_NAMES_A_FILE, normalize(draft[:LONGEST])) is not None


def asks_for_old_version(draft: str) -> bool:
    return re.search(_ASKS_OLD, normalize(draft[:LONGEST])) is not None


def asks_for_summary(draft: str, names: Iterable[str], *, attached: bool) -> bool:
    """True of "summarize this", and not of "what is in it?", which an outline answers.

    With the files `attached` to this very draft, an order need not say that it means them.
    """
    # A file's name is no request, even if it is summary.md.
    plain = re.sub(r"[a-z0-9_/-]+\.[a-z]+", "file", normalize(draft[:LONGEST].replace("’", "'")))
    if attached and re.search(_ORDERS_A_SUMMARY, plain):
        return not _is_about_a_part(draft)
    return re.search(_SUMMARY, plain) is not None and about_whole_file(draft, names)


def about_whole_file(draft: str, names: Iterable[str]) -> bool:
    """True of "summarize this", and not of "summarize what it says about tax"."""
    if _is_about_a_part(draft):
        return False
    plain = draft.lower().replace("’", "'")
    for name in names:
        if is_named(name, plain):
            base = path_of(name).rpartition("/")[2].lower()
            plain = re.sub(rf"@?(?:[\w.-]*/)*{re.escape(base)}(?::[\d-]+)?", "file", plain)
    plain = normalize(plain)
    if re.search(_OVERVIEW_OF_FILE, plain):
        return True
    asks = re.search(_OVERVIEW, plain) or re.search(_NAMES_A_FILE, plain)
    return bool(asks) and not any(content_words(re.sub(_NO_SUBJECT, " ", plain)))


def _is_about_a_part(draft: str) -> bool:
    """Whether it asks for a place or a subject in a file, or for something that is no file."""
    if len(draft) > LONGEST or names_a_place(draft):
        return True
    return re.search(_OF_SOMETHING_ELSE, normalize(draft.replace("’", "'"))) is not None
