"""Attaching folders, globs and lines, and the names that files get."""

import os
from pathlib import Path

import pytest

from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.transfer.attachments.gather import MAX_BYTES, MAX_FILES, gather
from ctxchat.transfer.attachments.sources import Names


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def read(*typed, **how):
    return gather(typed, vision=False, **how)


def names(*typed, **how):
    return [file.name for file in read(*typed, **how).files]


def test_a_folder_honours_each_gitignore_and_says_what_it_left_out():
    write({".git/HEAD": "x", ".gitignore": "*.log\r\n/p/build/\r\n\\\n", "p/.git": "x"})
    write({"p/a.py": "a", "p/empty.py": "", "p/tool": bytes(99), "p/sub/own.txt": "x"})
    write({"p/sub/.gitignore": "!keep.log\n/own.txt\n.gitignore", "p/sub/keep.log": "x"})
    assert read("p").left_out["git's own data"] == ["p/.git"]
    Path("p/.git").unlink()
    write({"p/build/out.js": "x", "p/run.log": "x", "p/own.txt": "x"})
    gathered = read("p")
    assert list(gathered.by_name) == ["p/a.py", "p/own.txt", "p/sub/keep.log"]
    assert gathered.remarks == [
        "Left out: p/build/, p/run.log, p/sub/.gitignore and 1 more (in .gitignore); "
        "p/empty.py (empty); p/tool (binary, or an unknown encoding)."
    ]
    assert names("p/build", "p/run.log") == ["p/build/out.js", "p/run.log"]


def test_a_folders_hidden_files_go_only_when_they_are_named():
    write({"p/a.py": "a", "p/.env": "KEY=1", "p/.github/ci.yml": "x"})
    assert names("p") == ["p/a.py"]
    assert read("p").remarks == ["Left out: p/.env, p/.github/ (hidden)."]
    assert names("p/.env", "p/.github/**") == ["p/.env", "p/.github/ci.yml"]


@pytest.mark.skipif(os.name == "nt", reason="links and pipes")
def test_links_stay_inside_and_a_pipe_is_not_opened():
    write({"p/a": "a", "secret": "s"})
    for link, target in {"out": "../secret", "up": "..", "loop": ".", "b": "a", "c": "c"}.items():
        Path("p", link).symlink_to(target)
    os.mkfifo("p/pipe")
    gathered = read("p")
    assert list(gathered.by_name) == ["p/a", "p/b"]
    assert gathered.left_out["a link that leads outside"] == ["p/out", "p/up/"]
    assert gathered.left_out["unreadable"] == ["p/c", "p/pipe"]


def test_a_folder_has_limits():
    write({f"p/{n:03}": "x" for n in range(MAX_FILES + 2)} | {"p/0": "x" * (MAX_BYTES + 1)})
    gathered = read("p")
    assert len(gathered.files) == MAX_FILES
    assert gathered.left_out == {
        "over the limit of 5.0 MB": ["p/0"],
        "over the limit of 500 files": ["p/500", "p/501"],
    }


@pytest.mark.parametrize(
    ("glob", "found"),
    [
        ("*.py", "a.py"),
        ("**/*.py", "a.py s/[id].py s/b.py s/t/c.py"),
        ("s/**", "s/[id].py s/b.py s/t/c.py s/t/d.md"),
        ("*/t/?.md", "s/t/d.md"),
        ("s/*", "s/[id].py s/b.py"),
        ("s/[id].py", "s/[id].py"),
        (".*/*.py", ".venv/e.py"),
    ],
)
def test_globs(glob, found):
    write(dict.fromkeys(["a.py", "s/b.py", "s/[id].py", "s/t/c.py", "s/t/d.md", ".venv/e.py"], "x"))
    assert names(glob) == found.split()


def test_lines_are_named_by_their_range():
    write({"a.txt": "1\r\n2\f\r\n3\r\n4\r\n"})
    files = read("a.txt:2-3", "a.txt:4", "a.txt:3-99").files
    assert {file.name: file.content for file in files} == {
        "a.txt:2-3": "2\f\n3",
        "a.txt:4-4": "4",
        "a.txt:3-4": "3\n4",
    }


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("p/a:3-4", "only 2 lines"),
        ("p/a:2-1", "not a range"),
        ("p/a:0-1", "not a range"),
        ("p:1-2", "has no lines"),
        ("p/*.rs", "matches no file"),
        ("gone/*", "matches no file"),
        ("", "is empty"),
    ],
)
def test_what_gives_no_file_is_refused(typed, cause):
    write({"p/a": "1\n2\n"})
    with pytest.raises(CtxchatError, match=cause):
        read(typed)


def test_files_of_one_name_are_told_apart():
    write(dict.fromkeys(["a/u.py", "b/u.py", "../c/u.py", "../d/u.py", "../é f.md"], "x"))
    assert names("a/u.py", "./b/u.py", str(Path("a/u.py").absolute())) == ["a/u.py", "b/u.py"]
    assert names("../c/u.py", "../d/u.py") == ["c/u.py", "d/u.py"]
    assert names(Path("../é f.md").resolve().as_uri(), "../c") == ["é f.md", "c/u.py"]
    known = Names()
    one_by_one = [names(f"../{folder}/u.py", names=known) for folder in "cdc"]
    assert one_by_one == [["u.py"], ["d/u.py"], ["u.py"]]


def test_the_encoding_is_named_and_can_be_given():
    korean, russian = "내일 오전 열 시에 회의가 있습니다. 자료를 준비해 주세요.", "Привет"
    write({"k": korean.encode("cp949"), "p/r": russian.encode("cp1251"), "p/u": russian})
    write({"p/z": b"\xff\0\0\1"})
    gathered = read("k", "p/u")
    assert gathered.files[0].content == korean and gathered.encodings == {"cp949": ["k"]}
    assert [file.content for file in read("p", encoding="cp1251").files] == [russian, russian]
    assert read("p/r", encoding="cp1251").files[0].content == russian
    with pytest.raises(UsageError, match="not an encoding"):
        read("p", encoding="klingon")


def test_likely_secrets_are_named_and_go_only_by_their_own_name():
    secrets = ["credentials.json", "id_rsa", "prod.env", "server.key", "terraform.tfstate"]
    write({f"p/{name}": "x" for name in [*secrets, "secrets.py", "id_rsa.pub"]})
    write({"p/z": "-----BEGIN PRIVATE KEY-----\n" + "A" * 64})
    assert names("p") == names("p/*") == ["p/id_rsa.pub", "p/secrets.py"]
    assert all(f"p/{name}" in read("p").remarks[0] for name in [*secrets, "z"])
    assert names("p/id_rsa", "p/z") == ["p/id_rsa", "p/z"]


@pytest.mark.skipif(os.name == "nt", reason="links")
@pytest.mark.parametrize("target", [".env", "a.log", "out/a", ".git/config", "id_rsa"])
def test_a_link_is_judged_by_its_target_too(target):
    write({"p/.gitignore": "*.log\nout/", f"p/{target}": "x", "p/sub/a": "a"})
    Path("p/sub/link").symlink_to(f"../{target}")
    assert names("p") == names("p/**") == ["p/sub/a"]


@pytest.mark.parametrize(
    "rules",
    [
        {".git/HEAD": "x", ".gitignore": "build/\n*.tmp"},
        {".git/info/exclude": "*.tmp"},
        {".git": "gitdir: ../g/w", "../g/w/commondir": "..", "../g/info/exclude": "*.tmp"},
        {".gitignore": "*.tmp"},
        {".gitignore": "*.tmp\n" + "*a" * 30 + "*b\n" + "**/a/" * 20 + "b"},
    ],
)
def test_ignore_rules_hold_in_a_named_folder(rules):
    write(rules | {"build/" + "a" * 60: "x", "build/b.tmp": "x"})
    assert names("build") == ["build/" + "a" * 60]
    if os.name != "nt":
        Path("../link").symlink_to(Path("build").absolute())
        assert names("../link") == ["link/" + "a" * 60]
