"""Short forms of a text, of any length, that keep what a later step is likeliest to need."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

from ctxchat.context.forms.names import DATE, is_name, names_in
from ctxchat.core.words import sentence_spans, unspaced, words

LONG_VALUE = 80
"""In characters. A longer string is prose, and a longer line is cut into sentences."""
MAX_PIECE = 320
MAX_IDS = 200
FEW_IDS = 8
"""A result that is plain text keeps all of its ids, if it has no more than these."""
_RECORD = re.compile(r"""\{\s*["']\w+["']:""")
_NEW_TASK = "\nNew task:\n"
_ONE_WORD = re.compile(r"[\w@./:#+-]{1,80}")
MAX_PARSED = 1_000_000
MAX_PIECES = 4000
"""Of a text with more lines, those at its two ends are considered."""
_ID_KEY = re.compile(
    r"(?i:(?:^|[\W_])(?:ids?|uuid|key|code|number|sku|ref|path|url|error))$|[a-z]Ids?$"
)
_NAME_OR_AMOUNT_KEY = re.compile(
    r"(?i)name|title|status|price|amount|total|cost|balance|fee|count|quantity|qty"
)
_FAILURE = re.compile(r"(?i)\b(?:error|exception|fail\w*|fatal|denied|warning)\b|错误|失败")

Path = tuple[str | int, ...]


class Need(IntEnum):
    """How much a value is needed. Those that are needed least go first."""

    ID = 0
    NAME_OR_AMOUNT = 1
    DETAIL = 2
    PROSE = 3


class _Value(NamedTuple):
    need: Need
    path: Path
    value: Any
    characters: int
    """What it adds to the digest, with its key."""


def needed_characters(text: str) -> tuple[int, int]:
    """The length of a digest with the text's ids, and of one with its names and amounts too."""
    if parsed := _parsed(text):
        values = parsed[1]
        ids = sum(value.characters for value in values if value.need is Need.ID)
        return ids, sum(value.characters for value in values if value.need < Need.DETAIL)
    named = sum(len(name) + 2 for name in names_in(text))
    # In a bare list, ids take about twice the tokens of the text around them.
    named *= 2 if _ids_to_keep(text) else 1
    return named, named


@lru_cache(maxsize=1024)
def ids_in(text: str) -> dict[str, str]:
    """Each id and date in a text, in order, with its key if the text is JSON."""
    if not (parsed := _parsed(text)):
        return dict.fromkeys(sorted(names_in(text), key=text.find)[:MAX_IDS], "")
    found: dict[str, str] = {}
    for need, path, value, _ in parsed[1]:
        if len(found) < MAX_IDS and (need is Need.ID or DATE.fullmatch(str(value))):
            key = next((part for part in reversed(path) if isinstance(part, str)), "")
            # Neither may bring free text, which could pass for the user's.
            if _ONE_WORD.fullmatch(str(value)):
                found.setdefault(str(value), key if _ONE_WORD.fullmatch(key) else "")
    return found


def is_json(text: str) -> bool:
    return _parsed(text) is not None


def digest(text: str, characters: int) -> str:
    """About so many characters of the text, with a mark for what is left out. JSON stays JSON."""
    if parsed := _parsed(text):
        return _json_digest(*parsed, characters)
    return _text_digest(text, characters)


def result_digest(text: str, characters: int) -> str:
    """A digest of a result. One of plain text also keeps a joined task, and lists its lost ids."""
    if is_json(text):
        return digest(text, characters)
    if (task := joined_task(text)) and len(task) <= characters:
        return _digest_with_ids(text.removesuffix(task), characters - len(task)) + task
    return _digest_with_ids(text, characters)


def _digest_with_ids(text: str, characters: int) -> str:
    ids, reserved = _ids_to_keep(text), 0
    while True:
        short = _text_digest(text, characters - reserved)
        lost = " ".join(name for name in ids if name not in short)
        if len(lost) > characters:
            lost = lost[: max(characters, 0) + 1].rpartition(" ")[0]
        if len(lost) <= reserved:
            return f"{short.removesuffix(')')}, with {lost})" if lost else short
        reserved = len(lost)


def joined_task(text: str) -> str:
    """The user's next task, which smolagents sends in one message with the output before it."""
    _, label, task = text.rpartition(_NEW_TASK)
    return label + task if label else ""


def _ids_to_keep(text: str) -> list[str]:
    """Those of a plain text that has few, or that holds a printed record."""
    ids = ids_in(text)
    return list(ids) if len(ids) <= FEW_IDS or _RECORD.search(text) else []


@lru_cache(maxsize=1024)
def _parsed(text: str) -> tuple[Any, list[_Value]] | None:
    """A JSON object or list, and its values in order of need."""
    if len(text) > MAX_PARSED or not text.lstrip().startswith(("{", "[")):
        return None
    try:
        document = json.loads(text)
        values = list(_values(document, (), set()))
    except (ValueError, RecursionError):
        return None
    return (document, sorted(values, key=lambda value: value.need)) if document else None


def _values(node: Any, path: Path, seen: set[object]) -> Iterator[_Value]:
    if isinstance(node, dict | list) and node:
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _values(child, (*path, key), seen)
        return
    keys = [part for part in path if isinstance(part, str)]
    need = _need(node, keys)
    new_keys = [
        key for n, key in enumerate(path, 1) if path[:n] not in seen and isinstance(key, str)
    ]
    if need is Need.ID and node in seen:
        need = Need.DETAIL
    if need < Need.DETAIL:
        seen.update([node, *(path[:n] for n in range(1, len(path)))])
    yield _Value(need, path, node, len(_written(node)) + 2 + sum(len(key) + 4 for key in new_keys))


def _need(value: Any, keys: list[str]) -> Need:
    if isinstance(value, str) and len(value) > LONG_VALUE:
        return Need.PROSE
    if isinstance(value, bool) or not isinstance(value, str | int | float) or value == "":
        return Need.DETAIL
    is_code = isinstance(value, str) and is_name(value) and not value.replace("_", "").islower()
    if is_code or (keys and _ID_KEY.search(keys[-1])):
        return Need.ID
    if isinstance(value, str) and is_name(value) and any(map(str.isdigit, value)):
        return Need.ID
    is_named = any(_NAME_OR_AMOUNT_KEY.search(key) for key in keys[-2:])
    return Need.NAME_OR_AMOUNT if is_named or DATE.fullmatch(str(value)) else Need.DETAIL


def _json_digest(document: Any, values: list[_Value], characters: int) -> str:
    kept: dict[Path, int] = {}
    for value in values:
        if value.characters <= characters or (value.need is Need.PROSE and characters > LONG_VALUE):
            kept[value.path] = min(value.characters, characters)
            characters -= kept[value.path]
    parents = {path[:length] for path in kept for length in range(len(path) + 1)}

    def pruned(node: Any, path: Path) -> Any:
        if path in kept:
            is_cut = isinstance(node, str) and len(node) > kept[path]
            return _text_digest(node, kept[path] - len(str(path[-1]))) if is_cut else node
        if isinstance(node, dict):
            return {k: pruned(v, (*path, k)) for k, v in node.items() if (*path, k) in parents}
        return [pruned(v, (*path, n)) for n, v in enumerate(node) if (*path, n) in parents]

    result = pruned(document, ())
    if left_out := len(values) - len(kept):
        mark = f"{left_out:,} left out"
        result = result | {"…": mark} if isinstance(result, dict) else [*result, f"… {mark}"]
    return _written(result)


def _written(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _text_digest(text: str, characters: int) -> str:
    kept, too_long = [], []
    for start, stop in _ranked_pieces(text):
        if stop - start + 2 <= characters:
            kept.append((start, stop))
            characters -= stop - start + 2
        else:
            too_long.append(start)
    # What room is left goes to the start of the best piece that did not fit.
    if too_long and characters > (LONG_VALUE // 2 if kept else 0):
        start = too_long[0]
        kept.append((start, _word_end(text, start, start + characters)))
    result, position = "", 0
    for start, stop in sorted(kept):
        gap = text[position:start]
        result += ("\n…\n" if result else "…\n") if gap.strip() else gap
        result, position = result + text[start:stop], stop
    left_out = len(text) - sum(stop - start for start, stop in kept)
    return f"{result}\n({left_out:,} characters left out)".lstrip()


@lru_cache(maxsize=256)
def _ranked_pieces(text: str) -> list[tuple[int, int]]:
    """Lines or sentences: the ends, failures and new identifiers first, then the least usual."""
    pieces = list(_pieces(text))
    del pieces[MAX_PIECES // 2 : -MAX_PIECES // 2]
    own = [{w for w in words(text[a:b].lower()) if not w.isdigit()} for a, b in pieces]
    frequency = Counter(word for each in own for word in each)
    named: set[str] = set()
    scores = []
    for number, (start, stop) in enumerate(pieces):
        names = names_in.__wrapped__(text[start:stop]) - named
        named |= names
        rarity = sum(math.log(len(pieces) / frequency[word]) for word in own[number])
        score = rarity / (len(own[number]) + 1) / math.log(len(pieces) + 1)
        score += bool(names) + 2 * bool(_FAILURE.search(text, start, stop))
        scores.append(score + 3 / (1 + number) ** 2 + 1.5 / (len(pieces) - number) ** 2)
    return [pieces[n] for n in sorted(range(len(pieces)), key=scores.__getitem__, reverse=True)]


def _pieces(text: str) -> Iterator[tuple[int, int]]:
    for line in re.finditer(r"(?m)^.*\S", text):
        spans = sentence_spans(line[0]) if len(line[0]) > 2 * LONG_VALUE else [(0, len(line[0]))]
        for start, stop in spans:
            at, end = line.start() + start, line.start() + stop
            while end - at > MAX_PIECE:
                cut = _word_end(text, at, at + MAX_PIECE)
                yield at, cut
                at = cut
            yield at, end


def _word_end(text: str, start: int, stop: int) -> int:
    """The last place up to `stop` that is not inside a word. A very long word is cut at `stop`."""
    if stop >= len(text) or unspaced(text[stop]):
        return min(stop, len(text))
    places = range(stop, max(start, stop - LONG_VALUE), -1)
    otherwise = stop if stop - start >= LONG_VALUE else start
    return next((at for at in places if text[at].isspace() or unspaced(text[at - 1])), otherwise)
