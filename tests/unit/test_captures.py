"""Captures come back byte for byte, grow linearly, keep to their size and leave nothing behind."""

import json
import os
import random
import sqlite3
import zlib
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxchat.core.errors import StoreError
from ctxchat.watch.captures import blobs
from ctxchat.watch.captures.store import CAPTURES, Capture, CaptureStore
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.report import Finding, Report


def text(seed, size=600):
    return random.Random(seed).randbytes(size // 2).hex()


def call(number, body):
    return Exchange(id=number, route="/api/chat", body=body, answer=b"ok", status=200)


@pytest.fixture
def db():
    with closing(sqlite3.connect(":memory:")) as db:
        CAPTURES.migrate(db)
        yield db


@settings(max_examples=30)
@given(st.lists(st.tuples(st.binary(max_size=300), st.integers(0, 200)), max_size=5))
def test_blobs_come_back_whole_until_their_last_use_is_released(repeats):
    with closing(sqlite3.connect(":memory:")) as db:
        CAPTURES.migrate(db)
        held = [(blobs.put(db, part * times), part * times) for part, times in repeats * 2]
        while held:
            assert all(blobs.get(db, key) == blob for key, blob in held)
            blobs.release(db, held.pop()[0])
        assert not db.execute("SELECT hash FROM nodes UNION SELECT hash FROM uses").fetchall()


@pytest.mark.parametrize(
    "write",
    [
        lambda turns: json.dumps({"messages": turns}, separators=(",", ":")),
        lambda turns: json.dumps({"messages": turns, "stream": True}, indent=3),
        lambda turns: json.dumps({"system": f"It is {len(turns)} o'clock", "messages": turns}),
        lambda turns: json.dumps({"prompt": " ".join(turn["content"] for turn in turns)}),
    ],
    ids=["compact", "indented", "changing start", "one string"],
)
def test_a_growing_conversation_takes_linear_space(db, write):
    turns, sizes = [], []
    for number in range(160):
        turns.append({"role": "user", "content": text(number)})
        blobs.put(db, write(turns).encode())
        sizes += db.execute("SELECT sum(length(data) + length(hash)) FROM nodes").fetchone()
    assert sizes[159] < 2.4 * sizes[79]
    assert sizes[159] < 4 * len(write(turns))


async def test_the_oldest_calls_make_way_and_the_file_keeps_to_its_size(tmp_path):
    async with CaptureStore(tmp_path / "captures.db", 200_000) as store:
        capture = await store.numbered(Capture.new("server"))
        deleted = 0
        for number in range(1, 41):
            deleted += await store.add(capture, call(number, text(number, 20_000).encode()))
        assert 0 < deleted == 40 - (await store.captures())[0].calls
        assert await store.exchange(capture.id, deleted) is None
        assert await store.exchange(capture.id, 40) == call(40, text(40, 20_000).encode())
    assert (tmp_path / "captures.db").stat().st_size <= 200_000


async def test_reports_come_in_pages_from_either_end():
    async with CaptureStore(None) as store:
        capture = await store.numbered(Capture.new("server"))
        reports = [Report(id=n, route="r", findings=(Finding("cut", "t", (n,)),)) for n in range(7)]
        for number in range(1, 7):
            await store.add(capture, call(number, b"{}"))
        for report in reports[1:6]:
            await store.set_report(capture.id, report)
        assert await store.reports(capture.id, limit=2) == reports[4:6]
        assert await store.reports(capture.id, before=4, limit=2) == reports[2:4]
        assert await store.reports(capture.id, after=0, limit=2) == reports[1:3]
        (unanalysed,) = await store.reports(capture.id, after=5, bare=True)
        assert (unanalysed.id, unanalysed.exact) == (6, False)


@pytest.mark.skipif(os.name != "posix", reason="file modes")
async def test_the_files_are_private_and_a_deleted_capture_leaves_nothing(tmp_path):
    folder, shared = tmp_path / "new", text(0, 5000).encode()
    async with CaptureStore(folder / "captures.db") as store:
        kept = await store.numbered(Capture.new("server"))
        await store.add(kept, call(1, shared))
        gone = await store.numbered(Capture.new("server", "telltale-program"))
        await store.add(gone, call(1, shared + text(1, 200_000).encode()))
        assert {path.stat().st_mode & 0o077 for path in [folder, *folder.iterdir()]} == {0}
        await store.delete(gone.id)
        left = b"".join(path.read_bytes() for path in folder.glob("*") if path.suffix != ".db-shm")
        assert b"telltale" not in left
        assert len(left) < 60_000
        assert (await store.exchange(kept.id, 1)).body == shared


async def test_a_file_that_is_not_ours_to_write_is_named_and_left(tmp_path):
    path = tmp_path / "captures.db"
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    for content, problem in [(path.read_bytes(), "newer ctxchat"), (b"junk" * 999, "damaged")]:
        path.write_bytes(content)
        async with CaptureStore(path) as store:
            with pytest.raises(StoreError, match=problem):
                await store.captures()
        assert path.read_bytes() == content


def stored_text(path):
    with closing(sqlite3.connect(path)) as db:
        leaves = db.execute("SELECT data FROM nodes WHERE is_leaf").fetchall()
    return b"".join(zlib.decompress(data) for (data,) in leaves)


@pytest.mark.parametrize("reported_first", [True, False])
@pytest.mark.parametrize("code", ["no_history", "system_changed", "cache_broken"])
async def test_a_deleted_call_is_not_quoted_by_the_next(tmp_path, code, reported_first):
    own = Finding("dropped", "Its own.")
    second = Report(id=2, route="", previous=1, findings=(own, Finding(code, "Call 1: quokka")))
    third = Report(id=3, route="", previous=2, findings=(Finding(code, "Call 2: wombat"),))
    async with CaptureStore(path := tmp_path / "captures.db") as store:
        capture = await store.numbered(Capture.new("server"))
        for number, body in enumerate([b"quokka", b"wombat", b"numbat"], 1):
            await store.add(capture, call(number, body))
        if not reported_first:
            await store.delete(capture.id, {1})
        for report in (second, third):
            await store.set_report(capture.id, report)
        if reported_first:
            assert await store.reports(capture.id) == [second, third]
            await store.delete(capture.id, {1})
        cleaned, untouched = await store.reports(capture.id)
        assert (cleaned.findings, untouched) == ((own,), third) and "Call 1" in cleaned.notes[0]
        assert (await store.captures())[0].findings == 2
    assert b"quokka" not in stored_text(path)


async def test_opening_captures_of_the_latest_format_changes_nothing(tmp_path):
    async with CaptureStore(path := tmp_path / "captures.db") as store:
        await store.add(await store.numbered(Capture.new("server")), call(1, b"Hi"))
    before = path.read_bytes()
    async with CaptureStore(path) as store:
        assert (await store.exchange(1, 1)).body == b"Hi"
    assert (path.read_bytes(), list(tmp_path.glob("captures*"))) == (before, [path])
