"""Learning how a template writes tools, against templates in the styles of several families."""

import json
from dataclasses import dataclass, field, replace

import pytest
from ctxchat.tokens.arguments import Spelling, spelled
from ctxchat.tokens.load_tools import learn_calls, learn_tools
from ctxchat.tokens.tool_framing import IRREGULAR, NOT_LEARNED, ODD_CALL, ODD_ORDER

from ctxchat.backends.dialects.ollama import WIRE
from ctxchat.backends.errors import BackendError
from ctxchat.core.model import ModelInfo
from ctxchat.core.records import PromptMessage, ToolCall
from ctxchat.core.request import Request
from ctxchat.core.tools import arguments_of
from ctxchat.tokens.counter import estimating_counter
from ctxchat.tokens.framing import learn_framing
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
    one_call_only: bool = False
    text_after_calls: bool = False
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
            if self.one_call_only and message.tool_calls[1:]:
                raise BackendError("One call at a time.")
            text = "" if message.tool_calls and self.calls_hide_text else self.text(message)
            prompt += text * (not self.text_after_calls)
            if not (message.content and self.text_hides_calls):
                prompt += ", ".join(self.call(call, n) for call in message.tool_calls)
            prompt += text * self.text_after_calls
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
        counter = await learn_tools(template, counter, replace(REQUEST, tools=tools))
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
        "arguments_as_tags",
    ],
)
async def test_a_prompt_that_is_called_exact_is_the_servers(habits):
    template = Template(**dict.fromkeys(habits.split(), True))
    counter = await counter_for(template, TOOLS, TOOLS[1:], ())
    exact = 0
    for tools in (TOOLS, TOOLS[1:], ()):
        for chat in varied_chats(40):
            request = replace(REQUEST, messages=chat, tools=tools)
            counter = await learn_calls(template, counter, request)
            if not counter.why_tools_estimated(chat, tools):
                exact += 1
                prompt = await template.render(request)
                assert counter.render(chat, tools) == prompt
                assert prompt.startswith("".join(counter.slices(chat, 20, tools)))
    partly_known = template.skips_results or template.system_with_last_question
    assert exact > 60 if partly_known else exact == 120
    assert counter.hides_tool_messages == template.skips_results


async def test_each_tool_and_message_costs_what_it_adds_to_the_prompt():
    counter = await counter_for(Template(), TOOLS)
    assert counter.schema(TOOLS[1]) == "files.search: Search files.\n"
    _, call, result = chat_with('{"city": "Oslo"}')
    rest = (PromptMessage("assistant", "Cold."), USER)
    added = counter.prompt((USER, call, result, *rest), TOOLS) - counter.prompt(
        (USER, *rest), TOOLS
    )
    assert counter.whole_message(call) + counter.whole_message(result) == added


async def test_a_new_tool_set_takes_two_renderings_and_a_known_one_none():
    template = Template()
    counter = await counter_for(template, TOOLS)
    assert counter.why_tools_estimated([USER], TOOLS[:1]) == NOT_LEARNED
    template.requests.clear()
    secret = (PromptMessage("user", "my secret"),)
    for tools in (TOOLS[:1], TOOLS, TOOLS[:1]):
        counter = await learn_tools(template, counter, Request(WIRE, "m", secret, tools=tools))
    assert len(template.requests) == 2
    assert not any(b"secret" in request.body for request in template.requests)
    assert not counter.why_tools_estimated([USER], TOOLS[:1])


@pytest.mark.parametrize(
    ("template", "chat", "why"),
    [
        (Template(numbers_calls=True), chat_with(), ODD_ORDER),
        (Template(numbers_calls=True), (USER,), ""),
        (Template(one_call_only=True), chat_with(), ""),
        (Template(text_after_calls=True), chat_with(), ""),
        (
            Template(text_after_calls=True),
            (USER, replace(chat_with()[1], content="So"), chat_with()[2]),
            ODD_CALL,
        ),
        (Template(arguments_as_tags=True), chat_with('{"a": 1}'), ODD_CALL),
        (Template(arguments_as_tags=True), (USER,), ""),
        (Template(), chat_with('{"a": 1e30}'), ODD_CALL),
        (Template(), chat_with('{"a": 12345678901234567890}'), ODD_CALL),
        (Template(), chat_with(name='say "hi"'), ODD_CALL),
        (Template(), chat_with("not JSON"), ""),
        (Template(), chat_with(result_name=""), ""),
        (Template(names_results=True), chat_with(result_name=""), ODD_CALL),
        (Template(), (USER, USER), ODD_ORDER),
        (Template(), (USER, chat_with()[1], *chat_with()[1:]), ODD_ORDER),
        (Template(), (*chat_with(), PromptMessage("system", "Late."), USER), ODD_ORDER),
    ],
)
async def test_what_cannot_be_predicted_is_an_estimate_that_says_why(template, chat, why):
    counter = await counter_for(template, TOOLS)
    assert counter.why_tools_estimated(chat, TOOLS) == why
    assert counter.prompt(chat, TOOLS) > counter.prompt([USER])
    assert bool(counter.slices(chat, 20, TOOLS)) == (not why)


async def test_a_refusal_is_not_kept_as_the_templates_fault():
    class Refusing:
        async def render(self, request):
            raise BackendError("The queue is full.")

    kept = []
    counter = replace(await counter_for(Template()), on_tool_profile=kept.append)
    counter = await learn_tools(Refusing(), counter, replace(REQUEST, tools=TOOLS))
    assert counter.why_tools_estimated([USER], TOOLS) and not counter.can_learn(TOOLS)
    assert not kept


async def test_a_disagreement_over_tools_leaves_plain_chats_exact():
    counter, chat = await counter_for(Template(), TOOLS), chat_with()
    assert counter.observe(chat, counter.prompt(chat, TOOLS), TOOLS) is counter
    after = counter.observe(chat, counter.prompt(chat, TOOLS) + 1, TOOLS)
    assert after.why_tools_estimated(chat, TOOLS) == IRREGULAR
    assert after.exact and after.key != counter.key


def test_arguments_are_written_as_go_writes_them():
    go = Spelling(sorted_from=0, escapes="go", drops_point=True, float_digits=17)
    call = ToolCall("f", '{"z": {"b": 2.0, "a": "<é>"}, "a": 0.25}')
    assert spelled(call, go) == '{"a":0.25,"z":{"a":"\\u003cé\\u003e","b":2}}'
