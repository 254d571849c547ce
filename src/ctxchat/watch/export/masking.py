"""Masking what look like keys and tokens in lines of JSON.

A mask is as long as its secret, because reports refer to text by position.
"""

import re
from collections.abc import Sequence

from ctxchat.core.masking import MIN_KEY_LENGTH, SECRET_NAME, masked
from ctxchat.transfer.attachments.secrets import ACCESS_TOKEN, PRIVATE_KEY_HEADER

_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_VALUE = (
    rf"(?=[^\s\\\"\d]{{0,200}}+\d)(?![\d.-]+(?!\w))[\w+/=.~!@#$%^&-]{{{MIN_KEY_LENGTH},}}(?<!\.)"
)
"""A value with a digit that is not a number."""
_PATTERNS = [
    re.compile(pattern.encode())
    for pattern in (
        rf"{PRIVATE_KEY_HEADER}(?=[^\"]{{0,200}}?[\w+/]{{40}})"
        r"((?:[\w+/=:, ]|-(?!-)|\\+[nr/])++)",
        rf"((?:{ACCESS_TOKEN})[\w-]*)",
        rf"(?=[shgxAe]){_WORD_START}((?:sk-|hf_|gsk_|glpat-|xox[a-z]-|AIza)(?=[\w-]{{0,99}}[\dA-Z])"
        r"[\w-]{16,}|eyJ[\w-]{8,999}+\.[\w-]{8,}+\.[\w-]+)",
        r"://[^\s/:@\"\\]*:([^\s/@\"\\]+)@",
        rf"(?:Bearer|Basic) ({_VALUE})",
        rf"(?i:{SECRET_NAME.pattern})[\\\"']* *(?:[:=]|is:? ) *[\\\"']*({_VALUE})",
    )
]
_ESCAPE_OR_WORD = re.compile(rb"(\\++(?:u[0-9a-fA-F]{4}|[nrt])?)|[\w+/-]{%d,}" % MIN_KEY_LENGTH)
_ESCAPE_OR_CHARACTER = re.compile(rb"(\\+[nr])|\\*.")


def mask_secrets(lines: Sequence[bytes]) -> tuple[list[bytes], int]:
    """The lines with `*` for each character of a secret, and the number of different secrets."""
    found: set[bytes] = set()

    def mask_match(match: re.Match[bytes]) -> bytes:
        secret, whole, start = match[1], match[0], match.start(1) - match.start()
        found.add(re.sub(rb"\\+[nr]", b" ", secret).replace(b"\\", b"").strip())
        stars = _ESCAPE_OR_CHARACTER.sub(lambda each: each[1] or b"*", secret)
        return whole[:start] + stars + whole[start + len(secret) :]

    text = b"\n".join(lines)
    for pattern in _PATTERNS:
        text = pattern.sub(mask_match, text)
    if not found:
        return list(lines), 0
    # A secret may come again without its name, and a finding may quote a part of one.
    distinct = [one for one in found if not any(one in other for other in found - {one})]
    joined = b"\n".join(distinct)
    # JSON may escape a slash or a plus sign, which hides a secret from a plain search.
    repeated = [s for s in distinct if _looks_random(s) and (s in text or b"/" in s or b"+" in s)]

    def mask_part(word: re.Match[bytes]) -> bytes:
        is_part = not word[1] and word[0] in joined and _looks_random(word[0])
        return b"*" * len(word[0]) if is_part else word[0]

    text = _ESCAPE_OR_WORD.sub(mask_part, masked(text, repeated, keep_length=True))
    return text.split(b"\n"), len(distinct)


def _looks_random(word: bytes) -> bool:
    """Whether it is unlike an ordinary word or number, and so can be masked wherever it is."""
    is_mixed = re.search(rb"[A-Za-z].*\d|\d.*[A-Za-z]|[a-z].*[A-Z]", word)
    return len(word) >= MIN_KEY_LENGTH and bool(is_mixed)
