"""Storing byte strings so that what they share is stored once, wherever in them it lies.

A blob is cut where its content says (content-defined chunking), so a message is cut in the same
places in every request that repeats it, whatever the JSON's spacing. The chunks' hashes are grouped
in the same way, up to one root. A request thus adds its new text and a few inner nodes, even if its
start has changed too.
"""

import hashlib
import sqlite3
import zlib

import numpy as np

_HASH_BYTES = 16
_WINDOW = 32
_SMALLEST_CHUNK, _CUT_ONE_IN, _LARGEST_CHUNK = 256, 512, 4096
_GROUP_ONE_IN, _LARGEST_GROUP = 8, 32
_BYTE_WEIGHTS = np.frombuffer(hashlib.shake_128(b"ctxchat").digest(512), dtype="<u2")

Node = tuple[bool, bytes]
"""Whether it is a leaf, and then its chunk or its children's hashes."""


def put(db: sqlite3.Connection, blob: bytes) -> bytes:
    """Store one more use of a blob. Returns its key."""
    nodes: dict[bytes, Node] = {}

    def add(is_leaf: bool, data: bytes) -> bytes:
        key = hashlib.blake2b(data, digest_size=_HASH_BYTES, person=bytes([is_leaf])).digest()
        nodes[key] = is_leaf, data
        return key

    level = [add(True, chunk) for chunk in _chunks(blob)]
    while len(level) > 1:
        level = [add(False, b"".join(group)) for group in _groups(level)]
    pending = [level[0]]
    while pending:
        key = pending.pop()
        if _count_use(db, key, 1) == 1:
            is_leaf, data = nodes[key]
            stored = zlib.compress(data) if is_leaf else data
            db.execute("INSERT INTO nodes VALUES (?, ?, ?)", [key, is_leaf, stored])
            if not is_leaf:
                pending += _children(data)
    return level[0]


def get(db: sqlite3.Connection, key: bytes) -> bytes:
    """The blob that has this key."""
    is_leaf, data = _node(db, key)
    if not is_leaf:
        return b"".join(get(db, child) for child in _children(data))
    try:
        return zlib.decompress(data)
    except zlib.error:
        raise _damaged() from None


def release(db: sqlite3.Connection, key: bytes) -> None:
    """Give up one use of a blob, and delete the parts that no other blob has."""
    if _count_use(db, key, -1) == 0:
        is_leaf, data = _node(db, key)
        db.execute("DELETE FROM nodes WHERE hash = ?", [key])
        db.execute("DELETE FROM uses WHERE hash = ?", [key])
        if not is_leaf:
            for child in _children(data):
                release(db, child)


def _chunks(blob: bytes) -> list[bytes]:
    """Cut after each place where the weights of the last `_WINDOW` bytes have a round sum."""
    sums = np.cumsum(_BYTE_WEIGHTS[np.frombuffer(blob, dtype=np.uint8)], dtype=np.uint16)
    is_round = (sums[_WINDOW:] - sums[:-_WINDOW]) % _CUT_ONE_IN == 0
    cuts = bytes(_WINDOW) + is_round.tobytes()
    chunks, start = [], 0
    while start < len(blob):
        end = cuts.find(1, start + _SMALLEST_CHUNK, start + _LARGEST_CHUNK) + 1
        chunks.append(blob[start : end or start + _LARGEST_CHUNK])
        start += len(chunks[-1])
    return chunks or [b""]


def _groups(keys: list[bytes]) -> list[list[bytes]]:
    """Group hashes under parent nodes. Each group ends where a hash says, as chunks do."""
    groups: list[list[bytes]] = [[]]
    for key in keys:
        last = groups[-1]
        if len(last) == _LARGEST_GROUP or (len(last) > 1 and last[-1][0] % _GROUP_ONE_IN == 0):
            groups.append([])
        groups[-1].append(key)
    return groups


def _children(data: bytes) -> list[bytes]:
    return [data[start : start + _HASH_BYTES] for start in range(0, len(data), _HASH_BYTES)]


def _count_use(db: sqlite3.Connection, key: bytes, change: int) -> int:
    """Change a node's count of uses, and return the new count."""
    ((count,),) = db.execute(
        "INSERT INTO uses VALUES (?, ?)"
        " ON CONFLICT (hash) DO UPDATE SET count = count + excluded.count RETURNING count",
        [key, change],
    ).fetchall()
    return int(count)


def _node(db: sqlite3.Connection, key: bytes) -> Node:
    row = db.execute("SELECT is_leaf, data FROM nodes WHERE hash = ?", [key]).fetchone()
    if row is None:
        raise _damaged()
    return bool(row[0]), row[1]


def _damaged() -> sqlite3.DatabaseError:
    error = sqlite3.DatabaseError("a part of a captured call cannot be read")
    error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
    return error
