"""Counting requests with tools, against templates in the styles of several families."""

import json
from dataclasses import dataclass, field, replace
from functools import partial
from types import SimpleNamespace

import pytest

from ctxchat.backends.dialects.ollama import WIRE
from ctxchat.backends.errors import BackendError
from ctxchat.backends.openai.llama_cpp import LlamaCpp
from ctxchat.core.model import ModelInfo
from ctxchat.core.records import PromptMessage, ToolCall
from ctxchat.core.request import Request
from ctxchat.core.tools import arguments_of
from ctxchat.tokens.counter import DISAGREED, estimating_counter
from ctxchat.tokens.counter import TOOLS as HAS_TOOLS
from ctxchat.tokens.framing import learn_framing
from ctxchat.tokens.measure import NotAsked, learn_tools, measure, render_on
from harness.tool_chats import TOOLS, varied_chats

REQUEST = Request(WIRE, "m")
USER = PromptMessage("user", "Hi")


@dataclass
class Template:
    """A server that only renders. Each field turns on one family's habit."""

    tools_with_last_question: bool = False
    system_with_last_question: bool = False
    text_hides_calls: bool = False
    calls_hide_text: bool = False
    skips_results: bool = False
    groups_results: bool = False
    thinks_after_last_question: bool = False
    names_results: bool = False
    trims: bool = False
    arguments_as_tags: bool = False
    numbers_calls: bool = False
    can_tokenize = False
    requests: list = field(default_factory=list, repr=False)

    async def render(self, request):
        self.requests.append(request)
        messages, system = list(request.messages), "You are a model."
        if messages[0].role == "system":
            system = self.text(messages.pop(0))
        functions = (json.loads(tool.definition)["function"] for tool in request.tools)
        tools = "".join(f"\n{f['name']}: {f['description']}" for f in functions)
        head = ["" if self.system_with_last_question else system]
        head += ["" if self.tools_with_last_question else tools]
        prompt = "<|im_start|>system\n" + "".join(head)
        question = max(n for n, message in enumerate(messages) if message.role == "user")
        for n, message in enumerate(messages):
            if message.role == "tool" and self.skips_results:
                continue
            grouped = self.groups_results and message.role == messages[n - 1].role == "tool"
            prompt += "\n" if grouped else f"<|im_end|>\n<|im_start|>{message.role}\n"
            if n == question:
                prompt += system * self.system_with_last_question
                prompt += tools * self.tools_with_last_question
            if self.thinks_after_last_question and n > question and message.role == "assistant":
                prompt += "<think></think>"
            prompt += f"{message.tool_name}:" * (self.names_results and message.role == "tool")
            text = "" if message.tool_calls and self.calls_hide_text else self.text(message)
            prompt += text
            if not (message.content and self.text_hides_calls):
                prompt += ", ".join(self.call(call, n) for call in message.tool_calls)
        return prompt + "<|im_end|>\n<|im_start|>assistant\n"

    def text(self, message):
        return message.content.strip() if self.trims else message.content

    def call(self, call, index):
        arguments = json.dumps(arguments_of(call), ensure_ascii=False)
        if self.arguments_as_tags:
            arguments = "".join(f"<{key}>{value}</>" for key, value in arguments_of(call).items())
        return f"<call {index if self.numbers_calls else ''}>{call.name} {arguments}</call>"


async def counter_for(template, *tool_sets):
    framing = await learn_framing(lambda chat: template.render(replace(REQUEST, messages=chat)))
    counter = estimating_counter(ModelInfo("m", WIRE), "")
    counter = replace(counter, framing=framing, template_known=True)
    for tools in tool_sets:
        counter = await learn_tools(
            counter, replace(REQUEST, tools=tools), partial(render_on, template)
        )
    return counter


def chat_with(arguments="{}", name="f", result_name="f"):
    call = PromptMessage("assistant", "", tool_calls=(ToolCall(name, arguments),))
    return (USER, call, PromptMessage("tool", "ok", tool_name=result_name))


@pytest.mark.parametrize(
    "habits",
    [
        "",
        "tools_with_last_question calls_hide_text trims",
        "system_with_last_question tools_with_last_question",
        "text_hides_calls",
        "groups_results thinks_after_last_question names_results",
        "skips_results",
        "arguments_as_tags numbers_calls",
    ],
)
async def test_a_prompt_that_is_called_exact_is_the_servers(habits):
    template = Template(**dict.fromkeys(habits.split(), True))
    counter = await counter_for(template, TOOLS, TOOLS[1:], ())
    for tools in (TOOLS, TOOLS[1:]):
        for chat in varied_chats(10):
            request = replace(REQUEST, messages=chat, tools=tools)
            assert counter.why_estimated(chat, tools) == HAS_TOOLS
            count = await measure(request, counter, partial(render_on, template))
            prompt = await template.render(request)
            assert (count.prompt, count.tokens) == (prompt, counter.rendered(prompt))
            assert not count.why_estimated
    assert counter.hides_tool_messages == template.skips_results


@pytest.mark.parametrize("habits", ["", "tools_with_last_question", "arguments_as_tags"])
async def test_learning_brings_the_estimate_close(habits):
    template = Template(**dict.fromkeys(habits.split(), True))
    blank, counter = await counter_for(template), await counter_for(template, TOOLS)
    for chat in (
        (USER,),
        (*chat_with('{"city": "Oslo"}'), PromptMessage("assistant", "Cold."), USER),
    ):
        real = counter.rendered(await template.render(replace(REQUEST, messages=chat, tools=TOOLS)))
        assert abs(counter.prompt(chat, TOOLS) - real) <= 5 < abs(blank.prompt(chat, TOOLS) - real)


async def test_each_message_costs_what_it_adds_to_the_prompt():
    counter = await counter_for(Template(), TOOLS)
    _, call, result = chat_with('{"city": "Oslo"}')
    rest = (PromptMessage("assistant", "Cold."), USER)
    added = counter.prompt((USER, call, result, *rest), TOOLS) - counter.prompt(
        (USER, *rest), TOOLS
    )
    assert counter.whole_message(call) + counter.whole_message(result) == added


async def test_a_tool_set_takes_two_renderings_without_the_users_text():
    template = Template()
    counter = await counter_for(template, TOOLS)
    template.requests.clear()
    secret = Request(WIRE, "m", (PromptMessage("user", "my secret"),), tools=TOOLS[:1])
    counter = await learn_tools(counter, secret, partial(render_on, template))
    assert len(template.requests) == 2 and set(counter.tool_offsets) == {TOOLS, TOOLS[:1]}
    assert not any(b"secret" in request.body for request in template.requests)


async def test_a_refusal_leaves_an_estimate_that_says_why():
    class Refusing:
        async def render(self, request):
            raise BackendError("The queue is full.")

    counter, render = await counter_for(Template()), partial(render_on, Refusing())
    request = replace(REQUEST, messages=(USER,), tools=TOOLS)
    with pytest.raises(NotAsked):
        await learn_tools(counter, request, render)
    count = await measure(request, counter, render)
    assert "The queue is full" in count.why_estimated and count.tokens > counter.prompt([USER])


async def test_only_a_count_that_was_called_exact_can_be_disagreed_with():
    counter, chat = await counter_for(Template(), TOOLS), chat_with()
    assert counter.observe(chat, 500, TOOLS) is counter
    assert counter.observe(chat, 500, TOOLS, promised=500) is counter
    assert counter.observe(chat, 500, TOOLS, promised=499).why == DISAGREED


async def test_llama_cpp_applies_its_template_once_for_a_rendering():
    calls = []

    async def call(path, body):
        calls.append((path, body.get("content")))
        return {"prompt": "A prompt", "tokens": [1, 2, 3]}

    transport = SimpleNamespace(call=call, host=None, product="llama.cpp", headers={})
    assert await render_on(LlamaCpp(transport, ""), REQUEST) == ("A prompt", 3)
    assert calls == [("/apply-template", None), ("/tokenize", "A prompt")]
