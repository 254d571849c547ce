"""Each program's tools, thinking, files and settings, and the remarks on what is left out."""

import gzip
import html
import json
import sqlite3
import zipfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from ctxchat.backends.dialects.ollama import OllamaWire
from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import PromptMessage, ToolCall
from ctxchat.core.request import Request
from ctxchat.core.tools import tool_of, tools_in
from ctxchat.store.archive import dump_chat
from ctxchat.store.store import Store
from ctxchat.transfer.exporting.exporter import export_chat
from ctxchat.transfer.importing.importer import import_file, import_request
from ctxchat.transfer.importing.sources import ImportSource

SAMPLES = Path(__file__).parent / "imports"
PNG = "iVBORw0KGgo="
SCHEMA = {"type": "object", "properties": {"Town": {"type": "string"}}}
WEATHER = {"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}
ARGS = {"Town": "Cádiz"}
ARGS_TEXT = json.dumps(ARGS, ensure_ascii=False)


def outline(messages):
    """Each message as one line: role, [thinking], text, calls and <files>."""
    return [
        " ".join(
            [
                f"{m.role}{' ' * bool(m.tool_name)}{m.tool_name}:",
                *([f"[{m.thinking}]"] if m.thinking else []),
                *([m.content] if m.content else []),
                *(f"{call.name}({call.arguments})" for call in m.tool_calls),
                *(f"<{file.name}>" for file in m.attachments),
            ]
        )
        for m in messages
    ]


@pytest.fixture
def read(tmp_path):
    """The one chat in a sample, or in a file of this JSON: its branch, archive and remarks."""

    def read(data):
        path = SAMPLES / data if isinstance(data, str) else tmp_path / "upload"
        if not isinstance(data, str):
            path.write_text(json.dumps(data))
        (found,) = ImportSource(path).chats()
        whole = found.archive
        return outline(whole.branch(whole.chat.head_id)), whole, "\n".join(found.remarks)

    return read


EGG = ["user: How long do I boil an egg?", "assistant: About seven minutes."]
FRUIT = ["user: Name a fruit.", "assistant: A pear."]
RAIN = ["tool weather: rain", "assistant: It is raining."]
CASES = {
    "openwebui-output-array.json": EGG,
    "qwen-content-list.json": EGG,
    "openwebui-tool-details.json": [
        EGG[0],
        'assistant: [Look it up.] lookup({"q": "egg"})',
        "tool lookup: 7",
        "assistant: [Now answer.] About seven minutes.",
    ],
    "chatgpt-citations.json": [
        "user: When does the ferry leave?",
        "assistant: It leaves Oakford at nine. ([Timetable](https://example.org/ferry))",
    ],
    "chatgpt-o1-thinking.json": [
        "user: Is 91 prime?",
        "assistant: [**Trying divisors**\n\nSeven goes into it thirteen times.] No: 7 x 13.",
    ],
    "chatgpt-tools.json": [
        "user: Add 2 and 3, save a script, and remember that I keep bees.",
        r'assistant: python({"code": "# add\nprint(2*1+3*1)"})',
        "tool python: 5",
        'assistant: canmore.create_textdoc({"name": "adder", "type": "code/python", '
        r'"content": "a = 2\nprint(a + 3, \"done\")\n"})',
        "tool canmore.create_textdoc: Document saved.",
        'assistant: bio({"text": "Keeps bees."})',
        "tool bio: Memory saved.",
        "assistant: It is 5.",
    ],
    "openai-function-call.jsonl": [
        "user: Weather in Oakford?",
        'assistant: weather({"town":"Oakford"})',
        *RAIN,
    ],
    "sharegpt-tools.json": ["user: Weather in Oakford?", "assistant: weather({})", *RAIN],
    "parts-with-value.jsonl": [FRUIT[0], "assistant: [Pick one.] A pear."],
    "claude-export.json": FRUIT,
    "lmstudio.conversation.json": FRUIT,
    "sillytavern.jsonl": FRUIT,
}


@pytest.mark.parametrize("name", CASES)
def test_a_sample_comes_in_whole(read, name):
    lines, _, remarks = read(name)
    assert (lines, remarks) == (CASES[name], "")


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def texts(*words):
    return [{"type": "text", "text": text} for text in words]


BODIES = {
    "ollama": {
        "messages": [
            {"role": "system", "content": "Be brief."},
            user("Weather?"),
            assistant("", tool_calls=[{"function": {"name": "weather", "arguments": ARGS}}]),
            {"role": "tool", "tool_name": "weather", "content": "rain"},
        ],
        "tools": [WEATHER],
        "options": {"num_predict": 50},
    },
    "openai": {
        "messages": [
            {"role": "developer", "content": "Be brief."},
            user(texts("Weather?")),
            assistant(
                None,
                tool_calls=[{"id": "c", "function": {"name": "weather", "arguments": ARGS_TEXT}}],
            ),
            {"role": "tool", "tool_call_id": "c", "content": texts("rain")},
        ],
        "functions": [WEATHER["function"]],
        "max_completion_tokens": 50,
        "stream": True,
    },
    "responses": {
        "instructions": "Be brief.",
        "input": [
            user([{"type": "input_text", "text": "Weather?"}]),
            {"type": "function_call", "id": "x", "call_id": "c", "name": "weather"}
            | {"arguments": ARGS_TEXT},
            {"type": "function_call_output", "call_id": "c", "output": "rain"},
        ],
        "tools": [{"type": "function", **WEATHER["function"]}],
        "max_output_tokens": 50,
    },
    "anthropic": {
        "system": texts("Be brief."),
        "messages": [
            user("Weather?"),
            assistant([{"type": "tool_use", "id": "c", "name": "weather", "input": ARGS}]),
            user([{"type": "tool_result", "tool_use_id": "c", "content": texts("rain")}]),
        ],
        "tools": [{"name": "weather", "input_schema": SCHEMA}],
        "max_tokens": 50,
    },
    "gemini": {
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "contents": [
            {"parts": [{"text": "Weather?"}]},
            {"role": "model", "parts": [{"functionCall": {"name": "weather", "args": ARGS}}]},
            {"parts": [{"functionResponse": {"name": "weather", "response": "rain"}}]},
        ],
        "tools": [{"functionDeclarations": [WEATHER["function"]]}],
        "generationConfig": {"maxOutputTokens": 50},
    },
    "sharegpt with tags": {
        "system": "Be brief.",
        "conversations": [
            {"from": "human", "value": "Weather?"},
            {
                "from": "gpt",
                "value": f'<tool_call>{{"name": "weather", "arguments": {ARGS_TEXT}}}</tool_call>',
            },
            {
                "from": "tool",
                "value": '<tool_response>{"name": "weather", "content": "rain"}</tool_response>',
            },
        ],
        "tools": json.dumps([WEATHER["function"]]),
        "max_tokens": 50,
    },
}


@pytest.mark.parametrize("api", BODIES)
def test_one_request_is_the_same_chat_in_every_api(read, api):
    lines, whole, remarks = read({"model": "qwen3", **BODIES[api]})
    assert lines == ["user: Weather?", f"assistant: weather({ARGS_TEXT})", "tool weather: rain"]
    settings = dict(whole.chat.settings)
    assert json.loads(settings.pop("tools")) == [WEATHER]
    assert (settings, remarks) == ({"model": "qwen3", "system": "Be brief.", "max_reply": 50}, "")


def test_a_request_keeps_its_settings_and_names_the_rest(read):
    body = {
        "model": "m",
        "prompt": "Hi",
        "format": SCHEMA,
        "options": {"num_ctx": 256, "top_k": 3},
        "tools": [{"type": "web_search"}, WEATHER],
        "tool_choice": "required",
    }
    lines, whole, remarks = read({"route": "/api/generate", "request": body, "reply": "Hello"})
    settings = whole.chat.settings
    assert lines == ["user: Hi", "assistant: Hello"] and json.loads(settings["format"]) == SCHEMA
    assert (settings["num_ctx"], settings["options"]) == (256, {"top_k": 3})
    assert [tool.name for tool in tools_in(settings["tools"])] == ["weather"]
    assert "tool_choice" in remarks and "web_search" in remarks


def test_results_stay_with_their_calls_and_keep_their_data(read):
    calls = [{"type": "tool_use", "id": name, "name": name, "input": {}} for name in "abc"]
    data = [{"type": "text", "size": 3}, {"type": "file", "name": "x"}]
    lines, _, remarks = read(
        [
            user("Go"),
            assistant([{"type": "redacted_thinking", "data": "x"}, *texts("On it."), *calls]),
            user(
                [
                    *texts("Hurry."),
                    {"type": "tool_result", "tool_use_id": "b", "content": data},
                    {"type": "tool_result", "tool_use_id": "a"},
                    {"type": "tool_result", "tool_use_id": "c", "content": {"text": "t", "n": 1}},
                ]
            ),
        ]
    )
    assert lines[1:] == [
        "assistant: On it. a({}) b({}) c({})",
        f"tool b: {json.dumps(data)}",
        "tool a:",
        'tool c: {"text": "t", "n": 1}',
        "user: Hurry.",
    ]
    assert "redacted_thinking" in remarks


def test_what_has_no_place_is_named_and_counted(read):
    odd = user("Hi") | {"name": "Kim", "audio": {"id": "a"}, "id": "m"}
    call = {"role": "agent", "function_call": {"name": "weather"}}
    lines, _, remarks = read([odd, odd, call])
    assert lines[2] == "user: [agent]\nweather({})"
    assert '"Kim" was left out (2 times)' in remarks and '"audio" was left out (2 times)' in remarks
    assert '"id"' not in remarks and "kept as text" in remarks


def test_a_request_is_sent_again_with_its_tools(cli, scripted, tmp_path):
    scripted.models["gemma3:1b"].capabilities = ("completion", "tools")
    (path := tmp_path / "body.json").write_text(json.dumps(BODIES["anthropic"]))
    assert cli("import", path, "--chat", "agent").status == 0
    assert cli("ask", "--chat", "agent", "And now?").status == 0
    # The scripted template has no place for calls and results, so they go as labelled text.
    _, _, call, result = (message["content"] for message in scripted.last["messages"])
    assert f"weather({ARGS_TEXT})" in call and "output of the tool weather]\nrain" in result
    assert scripted.last["tools"] == [WEATHER]


def test_thinking_is_kept_with_or_without_a_reply(read):
    said = [user("<think>A</think>"), assistant("[THINK]B[/THINK]\nC"), user("D")]
    lines, whole, _ = read(
        [*said, assistant("", thinking="E"), user("F"), assistant("<think>G</think>")]
    )
    assert lines == [
        *("user: <think>A</think>", "assistant: [B] C", "user: D"),
        *("assistant: [E]", "user: F", "assistant: [G]"),
    ]
    assert whole.messages[-1].state == "stopped"


def chatgpt(*messages):
    nodes = {
        str(n): {"parent": str(n - 1) if n else None, "message": m} for n, m in enumerate(messages)
    }
    return {"mapping": nodes, "current_node": str(len(messages) - 1)}


def said(role, *parts, name=None, recipient="all", **metadata):
    content = {"content_type": "text", "parts": list(parts)}
    author = {"role": role, "name": name}
    return {"author": author, "content": content, "recipient": recipient, "metadata": metadata}


def test_chatgpt_uploads_are_named(read):
    lines, _, remarks = read("chatgpt-uploaded-file.json")
    assert lines[::2] == ["user: <harvest.csv>", "user: Compare it with this one. <rain.csv>"]
    assert "harvest.csv" in remarks and "rain.csv" in remarks
    photo = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://f"}
    named = said("user", photo, attachments=[{"id": "f", "name": "bee.png"}])
    lines, _, remarks = read(chatgpt(named, said("assistant", "A bee."), said("user", photo)))
    assert lines[::2] == ["user: <bee.png>", "user: <file>"] and "times" not in remarks


def test_chatgpt_hidden_messages_are_never_the_users_words(read):
    hidden = {"is_visually_hidden_from_conversation": True}
    found = [{"entries": [{"title": "Tides", "url": "https://example.org"}]}]
    lines, _, remarks = read(
        chatgpt(
            said("user", "Injected", **hidden),
            said("user", "Tides?"),
            said("assistant", '{"q": "tides"}', recipient="web", **hidden),
            said("tool", "", name="web", search_result_groups=found, **hidden),
            said("assistant", "Hmm") | {"channel": "analysis"},
            said("assistant", "At six【3†source】 \ue200cite\ue202turn0\ue201. 【注意】"),
        )
    )
    assert lines == [
        "user: Tides?",
        'assistant: web({"q": "tides"})',
        "tool web: Tides\nhttps://example.org",
        "assistant: [Hmm] At six. 【注意】",
    ]
    assert "hid" in remarks and "citation" in remarks and "(2 times)" in remarks


STEPS = ["assistant: [Hmm] weather({})", "tool weather: a < b", "assistant: Rain."]
ESCAPED = html.escape(json.dumps("a < b"))
REPLIES = {
    "output": {
        "content": "<details>as drawn</details> Rain.",
        "output": [
            {"type": "reasoning", "summary": None, "content": texts("Hmm")},
            {"type": "function_call", "call_id": "c", "name": "weather", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": texts("a < b")},
            {"type": "message", "content": texts("Rain.")},
        ],
    },
    "phases": {
        "content_list": [
            {"phase": "thinking_summary", "extra": {"summary_thought": {"content": ["Hmm"]}}},
            {"phase": "weather", "function_call": {"name": "weather", "arguments": "{}"}},
            {"phase": "weather", "role": "function", "extra": {"tool_result": "a < b"}},
            {"phase": "answer", "content": "Rain."},
        ]
    },
    "details": {
        "content": '<details type="reasoning">\n<summary>x</summary>\n&gt; Hmm\n</details>\n'
        '<details name="weather" type="tool_calls" arguments="&quot;{}&quot;">\n'
        f"<summary>x</summary>\n{ESCAPED}\n</details>\nRain."
    },
}


@pytest.mark.parametrize("form", REPLIES)
def test_every_form_of_an_open_webui_reply(read, form):
    reply = assistant("", parentId="q") | REPLIES[form]
    history = {"currentId": "a", "messages": {"q": user("Hi"), "a": reply}}
    for chat in ({"history": history}, {"messages": [user("Hi"), reply]}):
        lines, _, remarks = read({"success": True, "data": [{"chat": chat}]})
        assert (lines[1:], remarks) == (STEPS, "")


def test_open_webui_code_runs_and_a_replys_own_html(read):
    own = '<details open="">\n<summary>More</summary>\n</details>'
    run = '<details type="code_interpreter" output="2">\n<summary>x</summary>\n```py\n1+1\n```\n'
    lines, _, _ = read({"chat": {"messages": [assistant(f"{run}</details>\n{own}")]}})
    code = 'assistant: code_interpreter({"code": "1+1"})'
    assert lines == [code, "tool code_interpreter: 2", f"assistant: {own}"]


def test_claude_keeps_branches_tools_and_files(read):
    steps = [
        {"type": "thinking", "thinking": "Hmm"},
        {"type": "tool_use", "name": "weather", "input": {}},
        {"type": "tool_result", "name": "weather", "content": texts("a < b")},
        *texts("Rain."),
    ]
    files = {
        "attachments": [{"file_name": "a.txt", "extracted_content": "Inside"}],
        "files": [{"file_name": "a.txt"}, {"file_name": "b.png"}],
    }
    messages = [
        {"uuid": "q", "sender": "human", "text": "Hi", "content": [], **files},
        {"uuid": "a", "sender": "assistant", "text": "As drawn", "content": steps},
        {"uuid": "b", "parent_message_uuid": "q", "sender": "assistant", "text": "Other"},
    ]
    lines, whole, remarks = read({"chat_messages": messages, "current_leaf_message_uuid": "a"})
    assert lines == ["user: Hi <a.txt> <b.png>", *STEPS]
    assert (whole.messages[-1].parent_id, whole.messages[0].attachments[0].content) == (1, "Inside")
    assert "b.png" in remarks and "a.txt" not in remarks


def test_lm_studio_keeps_versions_tools_and_settings(read):
    steps = [
        {"style": {"type": "thinking"}, "content": texts("Hmm")},
        {"content": [{"type": "toolCallRequest", "callId": 1, "name": "weather"}]},
        {"type": "toolStatus"},
        {"content": [{"type": "toolCallResult", "callId": 1, "content": "a < b"}]},
        {"content": texts("Rain.")},
    ]
    replies = [{"role": "assistant", "steps": steps}, assistant(texts("Other"))]
    fields = {
        "systemPrompt": "Be brief.",
        "topPSampling": {"checked": True, "value": 0.5},
        "maxPredictedTokens": {"checked": False, "value": 9},
    }
    listed = [{"key": f"llm.prediction.{key}", "value": value} for key, value in fields.items()]
    messages = [{"versions": [user("Hi")]}, {"versions": replies, "currentlySelected": 0}]
    lines, whole, remarks = read(
        {"messages": messages, "perChatPredictionConfig": {"fields": listed}}
    )
    assert (lines[1:], len(whole.messages), remarks) == (STEPS, 5, "")
    assert whole.chat.settings == {"system": "Be brief.", "options": {"top_p": 0.5}}


def test_lm_studios_folder_is_read_with_its_subfolders(tmp_path):
    (folder := tmp_path / "conversations" / "work").mkdir(parents=True)
    for place in (folder, folder.parent):
        (place / "1.conversation.json").write_bytes(
            (SAMPLES / "lmstudio.conversation.json").read_bytes()
        )
    assert [found.archive.chat.name for found in ImportSource(folder.parent).chats()] == [
        "Fruit"
    ] * 2


def test_sillytavern_keeps_swipes_tools_and_hidden_messages(read):
    invocation = {"id": "c", "name": "weather", "parameters": "{}", "result": "rain"}
    lines, whole, remarks = read(
        [
            {"chat_metadata": {}},
            {"is_user": True, "is_system": True, "mes": "Old"},
            {"is_user": True, "mes": "Hi", "send_date": "January 2, 2026 10:00am"},
            {"is_system": True, "mes": "<details>", "extra": {"tool_invocations": [invocation]}},
            {"is_system": True, "mes": "Aside", "extra": {"type": "comment"}},
            {"mes": "One", "swipes": ["Unedited", "Two"], "extra": {"reasoning": "Hmm"}},
        ]
    )
    assert lines[2:] == ["assistant: weather({})", "tool weather: rain", "assistant: [Hmm] One"]
    old, ask, *_, other = whole.messages
    assert (old.excluded, ask.excluded, ask.created) == (True, False, 1767348000)
    assert other.content == "Two" and "comment" in remarks and "excluded" in remarks


def test_the_pieces_of_one_sentence_are_joined(read):
    cited = [*texts("It is "), *texts("nine", "."), {"type": "tool_use", "name": "clock"}]
    cited[1]["citations"] = [{"url": "https://example.org"}]
    lines, _, remarks = read([assistant(cited)])
    assert (lines, remarks) == (["assistant: It is nine. clock({})"], "a citation was left out")
    streamed = [{"type": "text", "text": "<|message|>", "isStructural": True}, *texts("Ni", "ne")]
    version = {"role": "assistant", "steps": [{"content": streamed}]}
    assert read({"messages": [{"versions": [version]}]})[0] == ["assistant: Nine"]


@pytest.mark.parametrize(
    "chat",
    [
        {"chat": {"messages": [assistant("Hi", novel="x", done=True)]}},
        {"chat_messages": [{"sender": "assistant", "text": "Hi", "novel": "x", "index": 1}]},
        {"messages": [{"versions": [assistant("Hi", novel="x", type="singleStep")]}]},
        [{"mes": "Hi", "extra": {"novel": "x", "token_count": 1}}],
    ],
)
def test_an_unknown_field_is_named_and_bookkeeping_is_not(read, chat):
    assert read(chat)[::2] == (["assistant: Hi"], 'a message\'s field "novel" was left out')


@pytest.mark.parametrize(
    ("marker", "shown"),
    [
        ("&#8203;``【oaicite:1】``&#8203;", ""),
        (
            '\ue200genui\ue202{"math_block_widget_v2":{"content":"\\\\frac12"}}\ue201',
            "$$\\frac12$$",
        ),
        ('\ue200genui\ue202{"math_block_widget_v2":{"content":"\\frac12"}}\ue201', "$$\\frac12$$"),
    ],
)
def test_chatgpts_older_citations_and_its_formulas(read, marker, shown):
    assert read(chatgpt(said("assistant", f"So:{marker}")))[0] == [f"assistant: So:{shown}"]


def test_an_open_webui_reply_is_read_as_edited_and_without_base64(read):
    old = {"originalContent": "Old", "output": [{"type": "message", "content": texts("Old")}]}
    reply = assistant(f"New ![a](data:image/png;base64,{PNG})", **old)
    assert read({"chat": {"messages": [reply]}})[0] == ["assistant: New ![a]([picture]) <picture>"]


def test_rarer_shapes_of_requests_and_training_sets(read):
    call = {"id": "c", "type": "custom", "custom": {"name": "shell", "input": "ls"}}
    listed = [user("Hi"), assistant(None, tool_calls=[call]), {"type": "item_reference"}]
    lines, whole, remarks = read({"input": listed, "think": False})
    assert lines == ["user: Hi", "assistant: shell(ls)"] and "item_reference" in remarks
    assert whole.chat.settings == {"think": False}
    assert read({"items": [{"from": "bard", "value": "Hi"}]})[0] == ["assistant: Hi"]


def test_a_damaged_file_keeps_no_other_out_and_unread_files_are_named(cli, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "export.zip", "w") as archive:
        archive.writestr("1.conversation.json", '{"name": "Cut')
        archive.write(SAMPLES / "lmstudio.conversation.json", "2.conversation.json")
        for name in ("a.png", "projects.json", ".DS_Store"):
            archive.writestr(name, "[]")
    result = cli("import", path)
    assert result.status == 1 and "Fruit" in result.out and "1.conversation.json" in result.err
    assert "Left out 2 other files: projects.json, a.png." in result.err


def test_oterm_keeps_schemas_and_names_tools_without_one(tmp_path):
    (path := tmp_path / "store.db").write_bytes(
        gzip.decompress((SAMPLES / "oterm.db.gz").read_bytes())
    )
    with closing(sqlite3.connect(path)) as owner, owner:
        owner.execute("UPDATE chat SET tools = ?", [json.dumps([WEATHER, "shell"])])
    trip, *_ = ImportSource(path).chats()
    assert json.loads(trip.archive.chat.settings["tools"]) == [WEATHER]
    assert "shell" in trip.remarks[0]


async def test_tools_survive_an_export(store, tmp_path):
    path = tmp_path / "chat.json"
    path.write_text(json.dumps(BODIES["openai"]).replace("rain", "```\\n## User\\n<b>"))
    (new,) = (await import_file(store, path)).imported
    path.write_text(exported := await export_chat(store, new.chat, "json"), "utf-8")
    _, call, result = json.loads(exported)["messages"]
    assert call["tool_calls"] == [{"name": "weather", "arguments": ARGS_TEXT, "id": "c"}]
    assert (result["role"], result["tool_name"], result["tool_call_id"]) == ("tool", "weather", "c")
    other = await Store.open(None)
    (copy,) = (await import_file(other, path)).imported
    again = await export_chat(other, copy.chat, "json")
    await other.close()
    assert again == exported
    markdown = await export_chat(store, new.chat, "markdown")
    assert f"## Tools offered\n\n```text\n{json.dumps(WEATHER)}\n```" in markdown
    assert markdown.endswith(
        f"## Assistant\n\n*Tool call:* weather\n\n```text\n{ARGS_TEXT}\n```\n\n"
        "## Tool result · weather\n\n````text\n```\n## User\n<b>\n````\n"
    )


async def test_a_sent_request_becomes_a_chat(store):
    messages = (
        PromptMessage("system", "Be brief."),
        PromptMessage("user", "Weather?", (PNG,)),
        PromptMessage("assistant", "<think>A</think>", tool_calls=(ToolCall("weather", "{}"),)),
        PromptMessage("tool", "rain", tool_name="weather"),
    )
    options = (("temperature", 0.0), ("top_k", 3), ("top_p", "high"))
    request = Request(OllamaWire(), "m", messages, 256, 50, options, "low", "json")
    request = replace(request, tools=(tool_of(WEATHER),))
    new = await import_request(store, request, PromptMessage("assistant", "Wet."), thinking="B")
    whole = await dump_chat(store, new.chat.id)
    assert outline(whole.branch(whole.chat.head_id)) == [
        "user: Weather? <picture>",
        "assistant: <think>A</think> weather({})",
        "tool weather: rain",
        "assistant: [B] Wet.",
    ]
    assert whole.chat.settings == {
        "model": "m",
        "system": "Be brief.",
        "num_ctx": 256,
        "max_reply": 50,
        "format": "json",
        "temperature": 0.0,
        "options": {"top_k": 3},
        "think": True,
        "think_level": "low",
        "tools": json.dumps([WEATHER]),
    }
    assert "top_p" in new.remarks[0]
    assert (await import_request(store, request)).chat.name == "Weather? (2)"
    with pytest.raises(CtxchatError, match="no messages"):
        await import_request(store, replace(request, messages=messages[:1]))
