"""A file is written whole or not at all."""

import os
import stat
from contextlib import contextmanager

import pytest

from ctxchat.core.errors import CtxchatError
from ctxchat.core.writing import write_file, write_private

resource = pytest.importorskip("resource")


@contextmanager
def room_for(size):
    """No file may grow beyond `size`, as if the disk were then full."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("write", [write_file, write_private])
@pytest.mark.parametrize("linked", [False, True])
def test_a_full_disk_leaves_the_old_file_and_no_new_one(tmp_path, write, linked):
    (old := tmp_path / "old").write_bytes(b"old")
    if linked:
        os.link(old, tmp_path / "link")
    before = set(tmp_path.iterdir())
    for path in (old, tmp_path / "new"):
        with pytest.raises((CtxchatError, OSError), match="too large"), room_for(100):
            write(path, b"x" * 200)
    assert old.read_bytes() == b"old" and set(tmp_path.iterdir()) == before


def test_links_and_the_mode_are_kept(tmp_path):
    (real := tmp_path / ("r" * 250)).write_bytes(b"old")
    real.chmod(0o640)
    (soft := tmp_path / "soft").symlink_to(real)
    write_file(soft, b"new")
    assert soft.is_symlink() and real.read_bytes() == b"new"
    assert stat.S_IMODE(real.stat().st_mode) == 0o640
    os.link(real, hard := tmp_path / "hard")
    for data in (b"a longer one", b"short"):
        write_file(hard, data)
        assert real.read_bytes() == data


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_file(pipe, b"through")
        assert reader.read() == b"through" and pipe.is_fifo()


def test_an_export_that_does_not_fit_leaves_the_last_one(cli, tmp_path):
    cli("import", "-", "--chat", "big", stdin=f'[{{"role": "user", "content": "{"ab " * 99999}"}}]')
    (old := tmp_path / "old.json").write_text("old")
    with room_for(100_000):
        done = cli("export", "big", "-o", old)
    assert done.status == 1 and f"Cannot write {old}" in done.err and old.read_text() == "old"


def test_writing_a_file_removes_the_abandoned_partial_files_beside_it(tmp_path):
    abandoned, in_use = (tmp_path / f".ctxchat-{digit * 12}.partial" for digit in "01")
    abandoned.touch()
    in_use.touch()
    os.utime(abandoned, (0, 0))
    write_file(tmp_path / "chat.md", b"text")
    assert list(tmp_path.glob(".*")) == [in_use]
