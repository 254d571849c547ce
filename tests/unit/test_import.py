import gzip
import io
import json
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.records import ToolCall
from ctxchat.store.archive import dump_chat
from ctxchat.transfer.importing import json_stream, sources
from ctxchat.transfer.importing.foreign import ForeignChat, Node
from ctxchat.transfer.importing.importer import import_file

SAMPLES = Path(__file__).parent / "imports"
TALK = [("user", "Soy Ana, 你好 🙂"), ("assistant", "Hola\nAna")]
PLAIN = [{"role": role, "content": content} for role, content in TALK]
PNG = "iVBORw0KGgo="


@pytest.fixture
def bring(store, tmp_path):
    async def bring(data, name=None):
        if not isinstance(data, bytes):
            data = (data if isinstance(data, str) else json.dumps(data)).encode()
        (tmp_path / "upload").write_bytes(data)
        return await import_file(store, tmp_path / "upload", name)

    return bring


async def talk(store, chat):
    return [(m.role, m.content) for m in await store.messages.branch(chat.head_id)]


def node(parent, role, *parts, **content):
    content = content or {"content_type": "text", "parts": list(parts)}
    return {"parent": parent, "message": {"author": {"role": role}, "content": content}}


def conversation(title="Trip", **extra):
    mapping = {
        "old": node("ask", "assistant", "First try"),
        "root": {"parent": None, "message": None},
        "blank": node("root", "system", ""),
        "ask": node("blank", "user", "Where?"),
        "new": node("ask", "assistant", "Second try"),
    }
    return {"title": title, "create_time": 1.7e9, "current_node": "old", "mapping": mapping | extra}


def zipped(**members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in members.items():
            archive.writestr(name, json.dumps(value))
    return data.getvalue()


def sample(name):
    data = (SAMPLES / name).read_bytes()
    return gzip.decompress(data) if name.endswith(".gz") else data


INDENTED = json.dumps(PLAIN, indent=2, ensure_ascii=False)
FORMS = {
    "wrapped": {"messages": PLAIN},
    "lines": "\n" + "\r\n\r\n".join(map(json.dumps, PLAIN)) + "\n\n",
    "crlf": INDENTED.replace("\n", "\r\n"),
    "case": [{"Role": r, "CONTENT": c} for r, (_, c) in zip(["Human", "MODEL"], TALK, strict=True)],
    "parts": [{"role": r, "content": [{"type": "text", "text": c}]} for r, c in TALK],
    "zip": zipped(**{"chat.json": PLAIN}),
    **{codec: INDENTED.encode(codec) for codec in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")},
}


@pytest.mark.parametrize("form", FORMS)
async def test_every_form_of_a_message_list_is_the_same_chat(store, bring, form):
    (new,) = (await bring(FORMS[form])).imported
    assert await talk(store, new.chat) == TALK
    again = await bring(PLAIN)
    assert (again.imported, again.duplicates) == ((), (new.chat.name,))


async def test_system_tool_and_odd_messages_lose_no_text(store, bring):
    call = {"function": {"name": "add", "arguments": '{"a": 1}'}}
    items = [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "system", "content": "Be brief."},
        {"role": "tool", "content": "2"},
        {"role": "Developer", "content": "No emoji."},
        {"role": "narrator", "content": "Later"},
        {"role": "user", "content": ""},
        {"role": "user", "content": [{"image_url": {"url": f"data:image/png;base64,{PNG}"}}]},
    ]
    (new,) = (await bring(items)).imported
    assert new.chat.settings == {"system": "Be brief.\n\nNo emoji."}
    assert await talk(store, new.chat) == [
        ("assistant", ""),
        ("tool", "2"),
        ("user", "[narrator]\nLater"),
        ("user", ""),
    ]
    assert (await store.messages.branch(new.chat.head_id))[-1].attachments[0].content == PNG
    moved, narrator, empty = new.remarks
    assert "system prompt (2 times)" in moved and "narrator" in narrator and "empty" in empty


async def test_lone_surrogates_and_nuls_are_stored(store, bring):
    text = "a\ud83dA \udc00 \0 \\ud800 🙂 \x1b[2J"
    (new,) = (
        await bring({"title": text, "messages": [{"role": "user", "content": text}]})
    ).imported
    assert await talk(store, new.chat) == [("user", "a\ufffdA \ufffd \0 \\ud800 🙂 \x1b[2J")]
    assert new.chat.name.isprintable()


async def test_a_name_creates_a_chat_and_never_adds_to_one(store, bring):
    await bring(PLAIN)
    (new,) = (await bring(PLAIN, "mine")).imported
    assert (new.chat.name, new.chat.named) == ("mine", True)
    for taken in ("mine", new.chat.id):
        with pytest.raises(CtxchatError, match="never adds"):
            await bring(PLAIN, taken)
    with pytest.raises(UsageError, match="several chats"):
        await bring([conversation("a"), conversation("b")], "both")
    assert list((await store.chats.sizes()).values()) == [2, 2]


async def test_chatgpt_keeps_branches_and_reports_what_it_skips(store, bring):
    rich = conversation(
        about=node("root", "user", user_profile="I am Ana.", user_instructions="Be brief."),
        photo=node("new", "user", {"content_type": "image_asset_pointer"}, "And this?"),
        mull=node("photo", "assistant", thoughts=[{"content": "Hmm"}]),
        code=node("mull", "assistant", content_type="code", text="print(1)"),
    )
    first = [conversation(), {"title": "Void", "mapping": {}}, {"title": "Bad", "mapping": 1}]
    data = zipped(
        **{"x/conversations-000.json": first, "x/conversations-001.json": [rich], "user.json": {}}
    )
    report = await bring(data)
    plain, second = report.imported
    assert (plain.chat.name, second.chat.name, plain.chat.created) == ("Trip", "Trip (2)", 1.7e9)
    assert await talk(store, plain.chat) == [("user", "Where?"), ("assistant", "First try")]
    assert [skip.what for skip in report.skipped] == ["Void", "Bad"]
    assert second.chat.settings == {"system": "I am Ana.\nBe brief."}
    assert "picture" in second.remarks[0]
    messages = (await dump_chat(store, second.chat.id)).messages
    assert [(m.parent_id, m.content, m.thinking) for m in messages[1:]] == [
        (1, "First try", ""),
        (1, "Second try", ""),
        (3, "And this?", ""),
        (4, "print(1)", "Hmm"),
    ]
    assert (await bring(data)).duplicates == ("Trip", "Trip (2)")


async def test_an_unpacked_export_folder(store, tmp_path):
    (tmp_path / "conversations.json").write_text(json.dumps([conversation()]))
    steps = []
    assert (await import_file(store, tmp_path, None, steps.append)).imported[0].messages == 3
    assert (steps[-1].chats, steps[-1].done) == (1, steps[-1].total)


async def test_a_chain_ten_thousand_deep_given_newest_first(store, bring):
    mapping = {str(n): node(str(n - 1), "user", str(n)) for n in reversed(range(10_000))}
    (new,) = (await bring([{"mapping": mapping, "current_node": "gone"}])).imported
    assert [text for _, text in await talk(store, new.chat)] == list(map(str, range(10_000)))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.integers(-1, 8), min_size=1, max_size=8))
def test_any_parent_links_become_a_tree_with_every_message(parents):
    chat = ForeignChat(nodes={n: Node(up, "user", str(n)) for n, up in enumerate(parents)})
    messages = chat.finish().archive.messages
    assert sorted(int(m.content) for m in messages) == list(range(len(parents)))
    for message in messages:
        own = parents[int(message.content)]
        if message.parent_id:
            assert message.parent_id < message.id
            assert messages[message.parent_id - 1].content == str(own)
        else:
            above = [own]
            while 0 <= above[-1] < len(parents) and len(above) < 9:
                above.append(parents[above[-1]])
            assert len(above) == 1 or int(message.content) in above


@pytest.mark.parametrize("wrapped", [True, False])
async def test_open_webui(store, bring, wrapped):
    thought = (
        '<details type="reasoning" done="true">\n<summary>Thought</summary>\n> Hmm\n</details>'
    )
    file = {"name": "a.txt", "file": {"data": {"content": "Inside"}}}
    messages = {
        "q": {"parentId": None, "role": "user", "content": "Hi", "files": [file]},
        "a": {
            "parentId": "q",
            "role": "assistant",
            "content": f"{thought}\nOne",
            "timestamp": 17e8,
        },
        "b": {"parentId": "q", "role": "assistant", "content": "Two"},
    }
    chat = {
        "title": "Web",
        "params": {"system": "Be kind.", "temperature": "hot", "seed": 7},
        "history": {"currentId": "a", "messages": messages},
    }
    (new,) = (await bring([{"chat": chat} if wrapped else chat])).imported
    ask, reply = await store.messages.branch(new.chat.head_id)
    assert (reply.content, reply.thinking, reply.created) == ("One", "Hmm", 17e8)
    assert (new.chat.name, new.messages, ask.attachments[0].content) == ("Web", 3, "Inside")
    assert new.chat.settings == {"system": "Be kind.", "seed": 7}
    assert "temperature" in new.remarks[0]


async def test_oterm(store, bring):
    report = await bring(sample("oterm.db.gz"))
    trip, hosted = (new.chat for new in report.imported)
    assert await talk(store, trip) == [("user", "¿Dónde está esto?"), ("assistant", "En Cádiz.")]
    assert (await store.messages.branch(trip.head_id))[0].attachments[0].kind == "image"
    options = {"model": "gemma3:1b", "system": "Be brief.", "temperature": 0.2, "num_ctx": 4096}
    options["options"] = {"top_p": 0.9}
    assert (trip.settings, hosted.name, hosted.settings) == (options, "中文", {})
    assert [(skip.what, skip.why) for skip in report.skipped] == [("Unused", "it has no messages")]


@pytest.mark.parametrize(
    ("name", "ages"),
    [
        ("llm-old.db.gz", ["old"]),
        ("llm-both.db.gz", ["old", "new"]),
        ("llm-logs.json", ["old", "new"]),
    ],
)
async def test_llm(store, bring, name, ages):
    report = await bring(sample(name))
    expected = []
    for age in ages:
        prompts = [f"{age} chat, año 你好", "second"]
        prompts += ["third, after the upgrade"] if age == "old" and "new" in ages else []
        expected += [
            [f"{age} sum", "", "5", "It is 5."],
            [f"The {age} gate code is 4412.\n{age} files", f"Heard: {age} files"],
            [text for prompt in prompts for text in (prompt, f"Heard: {prompt}")],
        ]
    wholes = [await dump_chat(store, new.chat.id) for new in report.imported]
    branches = [[m.content for m in whole.branch(whole.chat.head_id)] for whole in wholes]
    assert sorted(branches) == sorted(expected)
    assert sum(len(whole.messages) for whole in wholes) == sum(map(len, expected))
    assert sum(whole.chat.settings == {"system": "Be brief."} for whole in wholes) == len(ages)
    sums = [whole for whole in wholes if whole.chat.name.endswith("sum")]
    assert len(sums) == len(ages)
    for whole in sums:
        _, call, result, _ = whole.messages
        assert call.tool_calls == (ToolCall("add", '{"a": 2, "b": 3}', "call-1"),)
        assert (result.role, result.tool_name, result.tool_call_id) == ("tool", "add", "call-1")
        (tool,) = json.loads(whole.chat.settings["tools"])
        assert tool["function"]["parameters"]["required"] == ["a", "b"]
    pictures = sum(f.kind == "image" for w in wholes for m in w.messages for f in m.attachments)
    assert pictures == (len(ages) if name.endswith(".gz") else 0)
    assert len((await bring(sample(name))).duplicates) == len(expected)


async def test_a_foreign_database_is_never_changed(store, tmp_path):
    path = tmp_path / "what? #1%.db"
    path.write_bytes(sample("oterm.db.gz"))
    with closing(sqlite3.connect(path)) as owner:
        owner.execute("PRAGMA journal_mode = WAL")
        owner.execute("INSERT INTO message VALUES (NULL, 3, 'user', 'Only in the log', '[]')")
        owner.execute("UPDATE message SET images = '[oops' WHERE chat_id = 2")
        owner.commit()
        report = await import_file(store, path)
    assert [new.chat.name for new in report.imported] == ["Trip", "Unused"]
    assert "damaged" in report.skipped[0].why
    before = path.read_bytes()
    assert len((await import_file(store, path)).duplicates) == 2
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


REFUSED = {
    "it is empty": b"",
    "it has no messages": {"messages": []},
    "not a chat": {"name": "package"},
    "JSON, but not a chat": list(range(1000)),
    'message 2 has no "role"': [PLAIN[0], {"content": "x"}],
    'message 1 has no "content"': [{"role": "user", "body": "x"}],
    "line 3, column 2": json.dumps(PLAIN[0]) + "\n\n{oops}",
    "cut short at line": INDENTED[:-20],
    "nested too deeply": "[" * 1_000_000,
    "number is too long": "[" + "9" * 5000 + "]",
    "binary": bytes(range(256)),
    "zip that cannot be read": zipped(**{"conversations.json": PLAIN})[:-30],
    "no conversations.json": zipped(**{"a.txt": 1}),
    "database that cannot be read": sample("oterm.db.gz")[:200],
    "newer ctxchat": {"format": "ctxchat", "version": 2},
    "messages 1 role must be one of": {"format": "ctxchat", "messages": [{"role": 5}]},
    "messages 1 content must be text, but is missing": {
        "format": "ctxchat",
        "messages": [{"Role": " USER", "content": None}],
    },
    "chat created must be a number": {"format": "ctxchat", "created": 10**30, "messages": PLAIN},
}


@pytest.mark.parametrize("cause", REFUSED)
async def test_a_bad_file_names_the_cause_and_stores_nothing(store, bring, cause):
    with pytest.raises(CtxchatError, match=cause):
        await bring(REFUSED[cause])
    assert await store.chats.recent() == []


async def test_too_large_is_refused_before_anything_is_unpacked(store, bring, monkeypatch):
    monkeypatch.setattr(sources, "MAX_UNPACKED_BYTES", 2000)
    with pytest.raises(CtxchatError, match="limit is 4 GB"):
        await bring(zipped(**{"conversations.json": [conversation()] * 20}))
    assert await store.chats.recent() == []


async def test_chats_before_a_break_in_the_file_are_kept(bring):
    report = await bring(json.dumps([conversation("a"), conversation("b")])[:-40])
    assert [new.chat.name for new in report.imported] == ["a"]
    assert "cut short" in report.fault


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(VALUES, max_size=6), st.integers(4, 40), st.booleans())
def test_where_the_reads_fall_makes_no_difference(items, size, escaped):
    data = io.BytesIO(json.dumps(items, ensure_ascii=escaped, indent=1).encode("utf-8-sig"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "CHUNK_BYTES", size)
        assert list(json_stream.json_items(data.read, "f")) == [*items, json_stream.END_OF_LIST]


def test_a_long_list_is_read_a_little_at_a_time(monkeypatch):
    monkeypatch.setattr(json_stream, "CHUNK_BYTES", 1000)
    data = io.BytesIO(json.dumps(PLAIN * 1000, indent=0).encode()[:-1] + b"?")
    items = json_stream.json_items(data.read, "f")
    assert (next(items), data.tell()) == (PLAIN[0], 1000)
    with pytest.raises(CtxchatError, match="line 8,002, column 1"):
        list(items)


async def test_versions_are_ordered_by_time_and_a_lost_current_one_is_remarked(store, bring):
    chat = conversation() | {"current_node": "gone"}
    for key, time in (("ask", 1.7e9), ("new", 1.7e9 + 1), ("old", 1.7e9 + 2)):
        chat["mapping"][key]["message"]["create_time"] = time
    (new,) = (await bring([chat])).imported
    messages = (await dump_chat(store, new.chat.id)).messages
    assert [m.content for m in messages] == ["Where?", "Second try", "First try"]
    assert (await talk(store, new.chat))[-1] == ("assistant", "First try")
    assert "current message is missing" in new.remarks[0]


async def test_chats_of_one_title_are_numbered_round_those_that_are_there(bring):
    titles = ["Trip (3)", "Trip (old)", "Trip", "Trip", "Trip"]
    chats = [conversation(title) | {"create_time": 1e9 + n} for n, title in enumerate(titles)]
    names = [new.chat.name for new in (await bring(chats)).imported]
    assert names == ["Trip (3)", "Trip (old)", "Trip", "Trip (2)", "Trip (4)"]


async def test_a_fault_in_json_is_quoted(bring):
    with pytest.raises(CtxchatError, match="line 1, column 1, where it has '```json'"):
        await bring(f"```json\n{json.dumps(PLAIN)}\n```")
