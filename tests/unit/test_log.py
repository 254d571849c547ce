"""The log file, and what a command does about a bug."""

import os
import stat

import pytest

from ctxchat.core.log import MAX_BYTES, OLDER_FILES, explained, log_to
from ctxchat.core.paths import Paths

SECRET = "my locker code is 4417"


@pytest.fixture
def bug(monkeypatch):
    """Loading the config fails, with chat text in the error and in its cause."""

    def fail(paths):
        raise KeyError(SECRET) from ValueError(SECRET)

    monkeypatch.setattr("ctxchat.cli.common.options.load_config", fail)


@pytest.mark.parametrize("command", [("ask", SECRET), ("compare", "name"), ()])
def test_a_bug_is_one_line_and_is_logged_without_its_message(cli, bug, command):
    done, file = cli(*command), Paths.find().log_file
    assert (done.status, done.out, done.err.count("\n")) == (1, "", 1)
    assert "KeyError" in done.err and str(file) in done.err
    logged = file.read_text()
    assert "KeyError" in logged and "in configured" in logged and "4417" not in logged


def test_incognito_logs_nothing(cli, bug, home):
    done = cli("--incognito")
    assert done.status == 1 and "KeyError" in done.err and not home.exists()


def test_an_expected_error_is_logged_by_its_type_alone(cli, scripted):
    scripted.say(status=500, error=SECRET)
    assert SECRET in cli("ask", "--chat", SECRET, SECRET).err
    logged = Paths.find().log_file.read_text()
    assert "BackendError" in logged and "4417" not in logged


def test_a_log_that_cannot_be_written_changes_nothing(cli, bug):
    Paths.find().log_file.mkdir(parents=True)
    done = cli("ask", "Hello")
    assert (done.status, done.err.count("\n")) == (1, 1)


def test_the_log_rotates_and_every_file_is_private(home):
    log_to(Paths.find().log_file)
    try:
        for _ in range(50):
            explained(KeyError(), "x" * (MAX_BYTES // 10))
    finally:
        log_to(None)
    files = [path.stat() for path in home.iterdir()]
    assert len(files) == 1 + OLDER_FILES and all(file.st_size <= MAX_BYTES for file in files)
    if os.name == "posix":
        assert {stat.S_IMODE(file.st_mode) for file in files} == {0o600}
        assert stat.S_IMODE(home.stat().st_mode) == 0o700


def test_doctor_names_the_log(cli):
    assert str(Paths.find().log_file) in cli("doctor").out
