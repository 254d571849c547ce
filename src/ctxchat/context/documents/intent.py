"""Whether a draft is about a file as a whole, so that no passage answers it."""

import re
from collections.abc import Iterable

from ctxchat.context.recall.lines import path_of
from ctxchat.core.words import content_words, normalize

LONGEST = 400

_FILE = (
    r"(?:file|doc|document|attachment|pdf|paper|report|article|book|text|code|codebase|folder"
    r"|directory|project|repo|repository|package|archivo|fichero|documento|adjunto|informe"
    r"|articulo|libro|texto|codigo|carpeta|proyecto)s?\b|文件夹?|文档|文章|附件|报告|论文|代码|项目|全文"
)
_OVERVIEW = (
    r"\b(?:summar\w+|sum (?:\w+ )?up|overview|outline|gist|tl;? ?dr|table of contents"
    r"|(?:main|key) (?:point|idea|takeaway|topic|theme)s?|resum(?:e|en|ir|elo|ela|eme|emelo)"
    r"|esquema|(?:puntos|ideas) (?:clave|principales)|de que (?:se )?(?:trata|va)n?"
    r"|que (?:hay|contiene)|what(?:'?s| is) in(?:side)?|what(?:'?s| is) (?:it|this) about)\b"
    r"|总结|概括|概述|摘要|大纲|归纳|要点|大意|主要内容|[讲说写][了的]?[是些]?什么|有什么内容"
)
_FILLER = (
    r"\b(?:please|give|write|tell|show|make|provide|explain|describe|read|review|look|say|says"
    r"|contains?|contents?|covers?|structure|attached|sent|gave|shared|earlier|whole|entire|short"
    r"|brief|briefly|quick|few|one|two|three|five|\d+|sentences?|lines?|words?|paragraphs?|bullets?"
    r"|points?|english|spanish|chinese|ok|okay|thanks|favor|puedes|haz|hazme|dame|dime|explica|dice"
    r"|todo|breve|frases?|lineas?|espanol|ingles)\b"
    r"|请|帮|给|一下|[这那][个份篇些本]|整[个篇]|简[单要]|内容|主要|里面?|介绍|解释|看看|关于|有"
)
_NAMES_A_FILE = re.compile(rf"(?<![a-z]){_FILE}")
_ASKS_OVERVIEW = re.compile(_OVERVIEW)
_OVERVIEW_OF_FILE = re.compile(
    rf"(?:{_OVERVIEW}) (?:(?:of|del?|th[ie]s?e?|that|my|attached|whole|el|est[ea]) )*(?:{_FILE})"
)
_NO_SUBJECT = re.compile(f"{_OVERVIEW}|{_NAMES_A_FILE.pattern}|{_FILLER}")


def is_named(name: str, draft: str) -> bool:
    base = path_of(name).rpartition("/")[2].lower()
    return base in draft.lower() and bool(
        re.search(rf"(?<![a-z0-9_]){re.escape(base)}(?![a-z0-9_])", draft.lower())
    )


def speaks_of_a_file(draft: str) -> bool:
    return _NAMES_A_FILE.search(normalize(draft[:LONGEST])) is not None


def about_whole_file(draft: str, names: Iterable[str]) -> bool:
    """True of "summarize this", and not of "summarize what it says about tax"."""
    if len(draft) > LONGEST:
        return False
    plain = draft.lower().replace("’", "'")
    for name in names:
        if is_named(name, plain):
            base = path_of(name).rpartition("/")[2].lower()
            plain = re.sub(rf"@?(?:[\w.-]*/)*{re.escape(base)}(?::[\d-]+)?", "file", plain)
    plain = normalize(plain)
    if _OVERVIEW_OF_FILE.search(plain):
        return True
    asks = _ASKS_OVERVIEW.search(plain) or _NAMES_A_FILE.search(plain)
    return bool(asks) and not any(content_words(_NO_SUBJECT.sub(" ", plain)))
