"""A model's `tokenizer.ggml.*` arrays, rearranged as the byte ranks that tiktoken merges by."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ctxchat.tokens.splits import SPLITS

UNKNOWN, CONTROL, USER_DEFINED, BYTE = 2, 3, 4, 6
GAP = b"\xff"
"""Separates the pieces. This byte never occurs in UTF-8."""
END = "\ufdd1"
"""A noncharacter that counts for nothing. After a text, it stops tiktoken looking that up whole."""

# Splitting into words would be quicker, but tiktoken looks each word up whole, and would find
# tokens that merging never reaches, such as Gemma's ` yyyy`.
_WHOLE = "(?s).+"
# Some Gemma files list these as ordinary pieces, and the server overrules them.
_TURNS = ("<start_of_turn>", "<end_of_turn>")
# User-defined pieces are mostly blanks and HTML tags. These are the ones that steer a model.
_STEERING = re.compile(r"[<\[].*[|｜_].*[>\]]|</?think>|<unused\d+>")
# llama.cpp makes control tokens of these by their names, whatever type the file gives them.
_BY_NAME = frozenset(
    """</s> <eos> <EOT> _<EOT> [EOT] [EOS] [e~[ <end_of_turn> <end_of_utterance> <turn|> <|end|>
    <|endoftext|> <|end_of_text|> <|im_end|> <|eot|> <|eot_id|> <|eom_id|> <|return|> <|call|>
    <|calls|> <|flush|> <|tool_response> <|start|> <|message|> <|channel|> <|constrain|>
    <｜end▁of▁sentence｜>""".split()  # noqa: SIM905
)
SCORES, MERGES = "scores", "merges"
"""How characters are merged. A byte-level vocabulary's way has the name of its split."""
# Newer Ollama puts one of the others in place of a `default`, by the model's family.
_FOR_DEFAULT = ("default", "llama-bpe", "gpt-4o", "tekken")


class UnknownVocabulary(Exception):
    """The vocabulary cannot be used. The message completes “Counts are estimated because”."""


@dataclass(frozen=True)
class Vocabulary:
    merging: str
    """The way of merging that `pieces`, `weights` and `split` stand for."""
    mergings: list[str]
    """Every way that the arrays allow, the likeliest first."""
    pieces: bytes
    """Every piece of two bytes or more, in the order of merging. Ranks 0 to 255 are the bytes."""
    weights: bytes
    """For each rank, how many of the model's tokens it stands for."""
    split: str
    specials: list[str]
    """Pieces that are cut out before any merging, in the vocabulary's order."""
    named: list[str]
    """Ordinary pieces that a server may take for specials, by their names."""
    controls: list[str]
    """The pieces that the model or some server acts on."""
    marks_spaces: bool
    """The model writes a space as `▁`, so it cannot tell the two apart."""
    space_prefix: bool
    """By the metadata, llama.cpp puts a space before each stretch between specials."""
    bos: str
    """The token that the server puts before each prompt, if it does."""


def read_vocabulary(info: Mapping[str, Any], merging: str = "") -> Vocabulary:
    """Read a vocabulary from the `model_info` of a verbose `/api/show`.

    `merging` is one of its `mergings`, by default the likeliest.
    """
    given = {key.removeprefix("tokenizer.ggml."): value for key, value in info.items()}
    if not given.get("tokens"):
        raise UnknownVocabulary("the server gives no vocabulary for this model")
    try:
        return _read(given, merging)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError):
        raise UnknownVocabulary("the model's vocabulary is incomplete") from None


def steers(token: str, control: bool) -> bool:
    """Whether a special token acts on the model. `control` is what its file says of that."""
    acts = control or token in _BY_NAME or bool(_STEERING.fullmatch(token))
    return acts and len(token.strip("▁ \t\r\n")) > 1


def _mergings(given: Mapping[str, Any]) -> list[str]:
    kind, pre = given.get("model"), given.get("pre") or "default"
    # No byte-level vocabulary has `▁`, whatever the file calls itself.
    if kind in ("llama", "gemma4") or (kind == "gpt2" and "▁" in given["tokens"]):
        gemma4 = "gemma4" in (kind, pre, given.get("general.architecture"))
        return [way for way in ((MERGES, SCORES) if gemma4 else (SCORES, MERGES)) if given.get(way)]
    if kind == "gpt2" and pre in SPLITS:
        return list(_FOR_DEFAULT) if pre == "default" else [pre]
    name = pre if kind == "gpt2" else kind
    raise UnknownVocabulary(f"the model's tokenizer ({name}) is not one that ctxchat knows")


def _read(given: Mapping[str, Any], merging: str) -> Vocabulary:
    tokens: list[str] = given["tokens"]
    types: list[int] = given["token_type"]
    gemma = given.get("general.architecture", "").startswith("gemma")
    mergings = _mergings(given)
    merging = merging or mergings[0]

    if merging == MERGES:
        ranked = _by_character(_merged(given["merges"]), tokens)
    elif merging == SCORES:
        ranked = _by_character(_by_score(tokens, types, given["scores"]), tokens)
    else:
        ranked = _by_byte(_merged(given["merges"]), tokens)

    specials = {
        token: sort
        for token, sort in zip(tokens, types, strict=True)
        if token and (sort in (UNKNOWN, CONTROL, USER_DEFINED) or (gemma and token in _TURNS))
    }
    named = sorted(_BY_NAME.intersection(tokens).difference(specials))
    controls = [token for token, sort in specials.items() if steers(token, sort != USER_DEFINED)]
    scored = merging == SCORES
    usual_bos = scored or given.get("pre") in ("llama3", "llama-bpe", "tekken")
    return Vocabulary(
        merging=merging,
        mergings=mergings,
        pieces=GAP.join(list(ranked)[256:]),
        weights=bytes(ranked.values()),
        split=SPLITS.get(merging, _WHOLE),
        specials=list(specials),
        named=named,
        controls=controls + named,
        marks_spaces=merging not in SPLITS,
        space_prefix=scored and bool(given.get("add_space_prefix", True)),
        bos=tokens[given.get("bos_token_id", 1)] if given.get("add_bos_token", usual_bos) else "",
    )


def _merged(merges: list[str]) -> Iterator[str]:
    return (merge[0] + merge[1:].replace(" ", "", 1) for merge in merges)


def _by_score(tokens: list[str], types: list[int], scores: list[float]) -> Iterator[str]:
    # Runs of blanks share one score, and the server then grows the leftmost run as far as it can.
    order = [index for index, sort in enumerate(types) if sort not in (CONTROL, BYTE)]
    order.sort(key=lambda index: -len(tokens[index]))
    order.sort(key=lambda index: -scores[index])
    return (tokens[index] for index in order)


def _by_character(merged: Iterable[str], tokens: list[str]) -> dict[bytes, int]:
    """Ranks for a model that merges characters, where tiktoken merges bytes.

    So each character is put together first, byte by byte. One that is left unfinished, or is no
    token itself, counts as its bytes, as it does in the model.
    """
    pieces = [piece.replace("▁", " ") for piece in merged if " " not in piece]
    single = {token for token in tokens if len(token) == 1}
    ranked = {bytes([byte]): 1 for byte in range(256)}
    for character in sorted(single.union(char for piece in pieces for char in piece)):
        spelled = character.encode()
        for end in range(2, len(spelled) + 1):
            ranked[spelled[:end]] = end
        if character in single:
            ranked[spelled] = 1
    for piece in pieces:
        if len(piece) > 1:
            ranked.setdefault(piece.encode(), 1)
    return ranked | {END.encode()[:2]: 2, END.encode(): 0}


def _by_byte(merged: Iterable[str], tokens: list[str]) -> dict[bytes, int]:
    """Ranks for a model that spells each byte as one printable character."""
    printable = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    others = [byte for byte in range(256) if byte not in printable]
    byte_of = {byte: byte for byte in printable} | dict(enumerate(others, start=256))
    known = set(tokens)
    # The server drops a byte that has no token.
    ranked = {bytes([byte]): int(chr(code) in known) for code, byte in byte_of.items()}
    ranked = dict(sorted(ranked.items()))
    for piece in merged:
        spelled = piece.translate(byte_of).encode("latin-1")
        if piece in known and GAP not in spelled:
            ranked.setdefault(spelled, 1)
    return ranked
