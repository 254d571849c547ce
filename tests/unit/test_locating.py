"""Finding a request's text in a prompt."""

import json

import pytest

from ctxchat.core.locating import locate, texts_of
from ctxchat.core.records import PromptMessage, Tool, ToolCall


def missing(prompt, messages, tools=()):
    texts = texts_of(messages, tools)
    return [(at, texts[at][a:b]) for at, a, b in locate(prompt, messages, tools).missing()]


@pytest.mark.parametrize(
    "written", ['a "<b>"\nñ', r"a \"<b>\"\nñ", r"a \"\u003cb\u003e\"\nñ", r"a \"<b>\"\n\u00f1"]
)
def test_escapes_and_trimmed_blanks_are_no_loss(written):
    assert missing(f"[{written}]", [PromptMessage("tool", ' a "<b>"\nñ\n')]) == []


@pytest.mark.parametrize("said", ["ok", "It is ok now"])
def test_the_same_words_elsewhere_hide_no_loss(said):
    messages = [PromptMessage("tool", "ok"), PromptMessage("assistant", said)]
    assert missing(f"<token>{said}</token>", messages) == [(0, "ok")]


def test_only_the_part_that_a_template_removes_is_missing():
    messages = [
        PromptMessage("system", "Be brief. /no_think"),
        PromptMessage("assistant", "Yes.\nHmm"),
    ]
    assert missing("[Be brief.][Yes.]", messages) == [(1, "Hmm")]


def test_a_template_may_spell_tools_and_calls_in_its_own_way():
    size = {"type": "number", "title": "Size", "description": "in m²", "maximum": 77}
    function = {
        "name": "book",
        "description": "Books.",
        "parameters": {"properties": {"size": size}},
    }
    tools = [Tool("book", json.dumps({"type": "function", "function": function}))]
    call = PromptMessage(
        "assistant", "", tool_calls=(ToolCall("book", '{"size": 77.0, "n": 1000000}'),)
    )
    prompt = "// Books.\ntype book = (_: {\n// in m²\nsize: number})\ncall:book{n:1e+06,size:77}"
    assert missing(prompt, [call]) == []
    assert missing(prompt.partition("call")[0], [], tools) == [(0, '"maximum": 77}}}}}')]
