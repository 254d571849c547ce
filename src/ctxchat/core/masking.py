"""Masking known credentials, such as those that a server quotes in an error."""

import re
from collections.abc import Iterable

MIN_KEY_LENGTH = 8
"""A shorter secret may be part of an ordinary word, so it is masked only as a whole word."""
SECRET_NAME = re.compile("auth|cookie|key|password|secret|signature|token", re.IGNORECASE)
"""A part of the name of a header, field or variable that may hold a secret."""


def masked(answer: bytes, secrets: Iterable[bytes], *, keep_length: bool = False) -> bytes:
    """The answer with `***` for each secret, whether it is plain, JSON-escaped or URL-encoded."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        pattern = b"".join(map(_spellings, secret.decode(errors="surrogateescape")))
        if len(secret) < MIN_KEY_LENGTH:
            pattern = rb"(?:(?<![^\W_])|(?<=%[0-9A-Fa-f]{2}))" + pattern + rb"(?![^\W_])"
        answer = re.sub(pattern, b"*" * (len(secret) if keep_length else 3), answer)
    return answer


def _spellings(character: str) -> bytes:
    """A pattern for one character. JSON that is quoted in JSON has up to three backslashes."""
    plain = character.encode(errors="surrogateescape")
    if plain.isalnum():
        return plain
    in_url = b"".join(b"%%%02x" % byte for byte in plain)
    code_units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).encode().split()
    in_json = b"".join(rb"\\{1,2}u" + unit for unit in code_units)
    literal = b"[ +]" if character == " " else re.escape(plain)
    return rb"(?i:%s|%s|\\{0,3}%s)" % (in_url, in_json, literal)
