"""Export, the round trip and forks, on a chat that the store's own methods built."""

import json
import os
import sqlite3
import subprocess
import sys
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from ctxchat.backends.dialects.ollama import WIRE
from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import (
    Attachment,
    Call,
    Draft,
    Fact,
    Message,
    PromptMessage,
    Summary,
    Usage,
)
from ctxchat.core.request import Request
from ctxchat.store.archive import dump_chat, fork_chat, load_chat
from ctxchat.store.chats import new_chat
from ctxchat.store.drafts import SavedDraft
from ctxchat.store.store import Store
from ctxchat.store.whole_chat import Archive
from ctxchat.transfer.exporting.exporter import export_chat
from ctxchat.transfer.importing.importer import import_file

FILES = (Attachment("a.txt", "text", "one\ntwo"), Attachment("b.png", "image", "iVBORw0KGgo="))
CALL = Call(0, "reply", "/api/chat", "m", "full", 2048, 0, Usage(9, True, 9, 0, total_s=0.25))


@pytest.fixture
async def other():
    """A second store, whose ids do not start at 1."""
    store = await Store.open(None)
    await build(store, "Filler")
    yield store
    assert await store.check() == []
    await store.close()


def body(*texts):
    return Request(WIRE, "m", tuple(PromptMessage("user", text) for text in texts)).body


async def build(store, name="Trip"):
    chat = await store.chats.add(new_chat(name, {"system": "Sé breve.", "temperature": 0.0}))

    async def say(parent, role, text, **more):
        return (await store.messages.add(chat.id, Message(0, parent, role, text, **more)))[0].id

    async def call(kind, *texts):
        return (await store.calls.add(chat.id, replace(CALL, kind=kind), body(*texts))).id

    ask = await say(None, "user", "你好\r\n\0", attachments=FILES)
    reply = await say(ask, "assistant", "Hola", thinking="Hmm", call_id=await call("reply", "你好"))
    await call("summary", "Summarize")
    summary = Summary(0, reply, "Gist", (Fact(1, "Ana", 1.5),), "Edit", "user", "Why", (ask,))
    await store.summaries.retire([(await store.summaries.add(chat.id, summary)).id])
    await store.summaries.add(chat.id, summary)
    aside = await say(reply, "user", "Secret")
    aside = await say(aside, "assistant", "Kept", call_id=await call("reply", "你好", "Secret"))
    await call("summary", "Summarize the Secret")
    await store.summaries.add(chat.id, Summary(0, aside, "Secret gist"))
    last = await say(reply, "user", "More")
    await say(last, "assistant", "", state="stopped", model="m", strategy="full")
    await store.messages.flag([ask], "excluded", True)
    await store.messages.flag([reply], "pinned", True)
    await store.notes.add(chat.id, "A note")
    await store.drafts.save(chat.id, Draft("half a tho"), SavedDraft())
    return await store.chats.get(chat.id)


async def bodies(store, chat):
    return [await store.calls.body(call.id) for call in await store.calls.of_chat(chat.id)]


async def reimport(store, tmp_path, text, name=None):
    (tmp_path / "chat.json").write_bytes(text.encode())
    return await import_file(store, tmp_path / "chat.json", name)


async def test_json_round_trips_without_loss(store, other, tmp_path):
    chat = await build(store)
    text = await export_chat(store, chat, "json")
    listed = [(m["role"], m["content"]) for m in json.loads(text)["messages"]]
    assert listed == [(m.role, m.content) for m in await store.messages.branch(chat.head_id)]

    (new,) = (await reimport(other, tmp_path, text)).imported
    copy = await other.chats.get("Trip")
    assert (new.remarks, copy) == ((), replace(chat, head_id=copy.head_id))
    assert await export_chat(other, copy, "json") == text
    assert await bodies(other, copy) == await bodies(store, chat)
    unnumbered = {"id": 0, "parent_id": None, "call_id": None}
    branch = await other.messages.branch(copy.head_id)
    assert [replace(m, **unnumbered) for m in branch] == [
        replace(m, **unnumbered) for m in await store.messages.branch(chat.head_id)
    ]
    marks = await other.summaries.marks(copy.id)
    summary = await other.summaries.get(marks[0].id)
    assert (len(marks), summary.last_id, summary.without) == (2, branch[1].id, (branch[0].id,))
    assert (summary.facts, summary.edit) == ((Fact(1, "Ana", 1.5),), "Edit")
    later = await other.calls.add(copy.id, CALL, body("你好", "Next"))
    assert await other.calls.body(later.id) == body("你好", "Next")


async def test_an_export_is_a_duplicate_of_its_own_chat_until_that_changes(store, tmp_path):
    chat = await build(store)
    text = await export_chat(store, chat, "json")
    assert (await reimport(store, tmp_path, text)).duplicates == ("Trip",)
    await store.notes.add(chat.id, "Newer")
    (new,) = (await reimport(store, tmp_path, text)).imported
    assert (new.chat.name, new.chat.id != chat.id) == ("Trip (2)", True)


async def test_an_export_without_the_drafts_files_is_still_a_duplicate(store, tmp_path):
    chat = await build(store)
    await store.drafts.save(chat.id, Draft("See", FILES), await store.drafts.of_chat(chat.id))
    exported = json.loads(await export_chat(store, chat, "json"))
    del exported["draft_attachments"]
    report = await reimport(store, tmp_path, json.dumps(exported))
    assert report.duplicates == (chat.name,) and not report.imported


async def test_an_edited_export_is_checked(store, other, tmp_path):
    document = json.loads(await export_chat(store, await build(store), "json"))
    del document["messages"][1]
    document["messages"].append({"role": "User", "content": "Added"})
    document["settings"] |= {"host": "elsewhere", "num_ctx": -1}
    document["pieces"][0] += "changed"
    (new,) = (await reimport(other, tmp_path, json.dumps(document))).imported
    branch = await other.messages.branch(new.chat.head_id)
    assert [m.content for m in branch[1:]] == ["More", "", "Added"]
    assert set(new.chat.settings) == {"system", "temperature"}
    assert (len(new.remarks), await bodies(other, new.chat)) == (3, [])


async def test_the_export_grows_with_the_chat_and_not_its_square(store):
    chat, sizes = await store.chats.add(new_chat("Long")), []
    for turn in range(1, 81):
        await store.calls.add(chat.id, CALL, body(*(f"turn {n} " * 9 for n in range(turn))))
        if turn % 40 == 0:
            sizes.append(len(await export_chat(store, chat, "json")))
    assert sizes[1] < 2.1 * sizes[0]


async def test_a_load_that_fails_stores_nothing(store, other):
    archive = await dump_chat(store, (await build(store)).id)
    broken = replace(archive, notes=(None,))
    with pytest.raises(sqlite3.IntegrityError):
        await load_chat(other, broken)
    assert await other.chats.find("Trip") is None
    assert len(await other.chats.sizes()) == 1


async def test_a_fork_holds_its_branch_and_no_other_text(other):
    chat = await build(other)
    before = await export_chat(other, chat, "json")
    branch = await other.messages.branch(chat.head_id)
    fork = await fork_chat(other, chat.id, branch[2].id)
    assert (fork.name, fork.settings, fork.draft) == ("Trip (fork)", chat.settings, "")
    assert await export_chat(other, chat, "json") == before
    await other.delete_chat(chat.id)
    copies = await other.messages.branch(fork.head_id)
    assert [m.content for m in copies] == [m.content for m in branch[:3]]
    assert await bodies(other, fork) == [body("你好"), body("Summarize")]
    assert [mark.last_id for mark in await other.summaries.marks(fork.id)] == [copies[1].id]
    text = await export_chat(other, fork, "json")
    assert ("A note" in text, "Secret" in text) == (True, False)
    with pytest.raises(CtxchatError, match="not in this chat"):
        await fork_chat(other, fork.id, 1)


async def test_markdown_shows_the_branch(store):
    text = await export_chat(store, await build(store), "markdown")
    assert text.startswith("# Trip\n\n## System prompt\n\nSé breve.\n\n## Pinned note\n\nA note\n")
    assert "*Attached file:* a.txt\n\n```text\none\ntwo\n```" in text
    assert "## User\n\nMore\n\n## Assistant · m · stopped\n" in text
    assert "Secret" not in text


@pytest.mark.parametrize("role", ["user", "assistant"])
@pytest.mark.parametrize(
    "content",
    [
        "<script>x</script>",
        "a <b>c",
        "```py\nopen",
        "## User\nfake",
        "![](p.png)",
        "[a]: /b",
        "<!--",
    ],
)
async def test_markdown_keeps_text_as_text(store, role, content):
    chat = await store.chats.add(new_chat("<i>*x*"))
    first, _ = await store.messages.add(chat.id, Message(0, None, role, content))
    await store.messages.add(chat.id, Message(0, first.id, "assistant", "**Bold** `<b>`"))
    text = await export_chat(store, chat, "markdown")
    assert [t.content for t in MarkdownIt().parse(text) if t.type == "fence"] == [content + "\n"]
    page = MarkdownIt().render(text)
    assert page.startswith("<h1>&lt;i&gt;*x*</h1>")
    assert page.endswith("</h2>\n<p><strong>Bold</strong> <code>&lt;b&gt;</code></p>\n")


def test_the_commands_pipe_utf8_under_any_locale(tmp_path):
    legacy = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    env = os.environ | legacy | {"CTXCHAT_HOME": str(tmp_path), "PYTHONIOENCODING": "cp1252"}

    def run(*arguments, piped=b""):
        command = [sys.executable, "-m", "ctxchat", *arguments]
        return subprocess.run(command, input=piped, env=env, capture_output=True, check=False)

    messages = json.dumps([{"role": "user", "content": "año 你好 \x1b[0m"}]).encode("utf-16")
    done = run("import", "-", "--chat", "mine", piped=messages)
    assert (done.returncode, done.stdout.split()[1]) == (0, b"mine")
    assert done.stderr.strip() == b"Imported 1 chat with 1 message."
    printed = run("export", "mine", "--format", "markdown").stdout
    assert "año 你好 \x1b[0m".encode() in printed
    run("export", "mine", "--output", str(tmp_path / "chat.md"))
    assert (tmp_path / "chat.md").read_bytes() == printed
    missing = run("export", "other")
    assert (missing.returncode, missing.stdout, b"no chat named" in missing.stderr) == (
        1,
        b"",
        True,
    )


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
async def test_control_codes_never_reach_a_terminal(tmp_path):
    store = await Store.open(tmp_path / "ctxchat.db")
    chat = await store.chats.add(new_chat("mine"))
    await store.messages.add(chat.id, Message(0, None, "user", "\x1b]0;title\x07"))
    await store.close()
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "ctxchat", "export", "mine", "--format", "markdown"]
    env = os.environ | {"CTXCHAT_HOME": str(tmp_path)}
    subprocess.run(command, stdout=terminal, env=env, check=True)
    shown = os.read(screen, 4096).decode()
    os.close(screen)
    os.close(terminal)
    assert "␛]0;title␇" in shown


@pytest.mark.parametrize("text", ["", "See these"])
async def test_json_keeps_the_attachments_of_a_draft(store, other, tmp_path, text):
    chat = await build(store)
    assert "draft_attachments" not in await export_chat(store, chat, "json")
    draft = Draft(text, FILES).as_passages(True)
    await store.drafts.save(chat.id, draft, await store.drafts.of_chat(chat.id))
    exported = await export_chat(store, chat, "json")
    (new,) = (await reimport(other, tmp_path, exported)).imported
    assert (await other.drafts.of_chat(new.chat.id)).draft == draft
    assert await export_chat(other, new.chat, "json") == exported
    assert json.loads(exported)["version"] == 1
    fork = await fork_chat(store, chat.id, chat.head_id)
    assert (await store.drafts.of_chat(fork.id)).draft == Draft()


@pytest.mark.parametrize("edited", [False, True])
@pytest.mark.parametrize(
    ("name", "named", "title"),
    [
        ("My password is hunter2", False, "Plan a day out"),
        ("My password is hunter2 (2) (fork)", True, "Plan a day out"),
        ("My password is hunt...", True, "Plan a day out"),
        ("Trip", True, "Trip"),
    ],
)
async def test_markdown_without_excluded_has_none_of_their_text(store, name, named, title, edited):
    file = Attachment("keys.txt", "text", "one\nhunter3")
    secret = "My password is hunter2. Keep it safe."
    messages = (
        Message(1, None, "user", secret, excluded=True, attachments=(file,)),
        Message(2, 1, "assistant", "I will keep hunter2 safe."),
        Message(3, None if edited else 2, "user", "Plan a day out"),
    )
    chat = replace(new_chat(name), named=named, head_id=3)
    notes = (secret, "keys.txt line 2: hunter3", "Be brief")
    chat = await load_chat(store, Archive(chat, messages, notes))
    text = await export_chat(store, chat, "markdown", without_excluded=True)
    assert text.startswith(f"# {title}\n") and "Be brief" in text and "hunt" not in text
    assert "hunter2" in await export_chat(store, chat, "markdown")
