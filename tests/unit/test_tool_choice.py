"""Which of many tools are offered: in a chat, by `fit`, and by `watch --strategy`."""

import json
from dataclasses import replace

import pytest

import ctxchat
from ctxchat.core.paths import Paths
from ctxchat.core.records import Draft
from ctxchat.fitting.loop import LOOP
from ctxchat.fitting.trimmer import Trimmer
from ctxchat.planning import measuring
from harness.chats import TOPICS, small_talk
from tests.scripted import MODEL, Model, _Handler

NAMES = [f"{verb}_{topic}" for verb in ("book", "cancel", "rate", "find") for topic in TOPICS]
FUNCTIONS = [
    {"name": name, "description": f"{name.replace('_', ' a ')} lesson", "parameters": {}}
    for name in NAMES
]
TOOLS = [{"type": "function", "function": function} for function in FUNCTIONS]
QUESTION = "Please cancel my pottery lesson."
ASKED = [{"role": "user", "content": QUESTION}]


@pytest.fixture(autouse=True)
def model_takes_tools(scripted, monkeypatch):
    def with_tools_written(self, body, *rest, chat=_Handler.api_chat):
        text = "\n".join(map(json.dumps, body.get("tools", ())))
        system = [{"role": "system", "content": text}] if text else []
        return chat(self, body | {"messages": [*system, *body["messages"]]}, *rest)

    monkeypatch.setattr(_Handler, "api_chat", with_tools_written)
    scripted.models[MODEL] = Model(capabilities=("completion", "tools"))


@pytest.fixture
def session(workspace):
    return workspace.create(None, {"tools": TOOLS, "budget": 2048})


@pytest.fixture
async def trim(config):
    async def trim(route, budget, **sent):
        trimmer = await Trimmer.open(
            Paths.find(), config, {"strategy": "compact", "budget": budget}
        )
        try:
            trimmed = await trimmer.trim(route, json.dumps({"model": MODEL, **sent}).encode())
        finally:
            await trimmer.close()
        assert not trimmed.notices
        return trimmed.body and json.loads(trimmed.body)

    return trim


def offered(plan):
    return [tool.name for tool in plan.request.tools]


@pytest.mark.parametrize("strategy", ["compact", "recall"])
async def test_the_relevant_tools_are_offered_and_the_rest_are_shown(session, strategy):
    await session.change(strategy=strategy)
    plan = await session.settled_plan(Draft(QUESTION))
    assert "cancel_pottery" in offered(plan) and plan.tokens <= 2048
    assert f"{len(offered(plan))} of 32 tools offered" in plan.sentence
    blocks = [block for block in plan.blocks.head if block.kind == "tool"]
    assert len(blocks) == 32 and [b.label for b in blocks if b.status == "sent"] == offered(plan)


@pytest.mark.parametrize("change", [{"strategy": "window"}, {"budget": 20_000, "num_ctx": 32768}])
async def test_all_are_offered_by_other_strategies_and_where_there_is_room(session, change):
    await session.change(**change)
    assert offered(await session.settled_plan(Draft(QUESTION))) == NAMES


async def test_the_set_changes_only_for_a_new_need_and_keeps_a_tool_in_use(session, scripted):
    scripted.say("", calls=[("cancel_pottery", {})])
    first = offered((await session.send(Draft(QUESTION))).plan)
    assert offered((await session.type_result("done")).plan) == first
    assert offered(await session.settled_plan(Draft("Cancel the next pottery one too."))) == first
    later = offered(await session.settled_plan(Draft("Now find a fishing lesson.")))
    assert {"find_fishing", "cancel_pottery"} <= set(later)


async def test_a_message_that_matches_no_tool_leaves_the_set_alone(session):
    first = offered((await session.send(Draft("Find a fishing lesson."))).plan)
    assert offered(await session.settled_plan(Draft("Yes, thanks!"))) == first


async def test_a_new_set_keeps_what_the_message_before_needed(session):
    await session.send(Draft("Find a fishing lesson."))
    later = offered(await session.settled_plan(Draft("The one after I rate the pottery.")))
    assert {"find_fishing", "rate_pottery"} <= set(later)


async def test_the_embedder_finds_a_tool_in_another_language(embedder, session):
    assert "find_fishing" in offered(await session.settled_plan(Draft("我想找钓鱼课")))


def test_fit_chooses_only_on_request_and_returns_the_callers_own_objects(scripted):
    try:
        how = {"host": scripted.url, "tools": TOOLS}
        chosen = ctxchat.fit(ASKED, MODEL, budget=4000, choose_tools=True, **how)
        assert ctxchat.fit(ASKED, MODEL, budget=4000, **how).tools == TOOLS
    finally:
        LOOP.close()
    assert any(tool is TOOLS[NAMES.index("cancel_pottery")] for tool in chosen.tools)
    assert len(chosen.tools) < 16 and chosen.messages == ASKED


def test_the_fit_command_chooses_on_request(cli):
    request = json.dumps({"model": MODEL, "messages": ASKED, "tools": TOOLS})
    assert cli("fit", "--budget", 4000, stdin=request).json["tools"] == TOOLS
    assert len(cli("fit", "--budget", 4000, "--choose-tools", stdin=request).json["tools"]) < 16


@pytest.mark.parametrize(
    ("route", "sent"),
    [
        (
            "/v1/chat/completions",
            {"messages": ASKED, "tools": TOOLS, "tool_choice": {"function": {"name": NAMES[-1]}}},
        ),
        (
            "/v1/messages",
            {"messages": ASKED, "tools": FUNCTIONS, "tool_choice": {"name": NAMES[-1]}},
        ),
        (
            "/v1/responses",
            {
                "input": QUESTION,
                "tools": [{"type": "namespace", "name": "club", "tools": FUNCTIONS}],
                "tool_choice": {"type": "allowed_tools", "tools": [{"name": NAMES[-1]}]},
            },
        ),
    ],
)
async def test_watch_chooses_where_schemas_do_not_fit_and_keeps_a_named_tool(trim, route, sent):
    result = await trim(route, 1500, **sent)
    kept = {name for name in NAMES if name in json.dumps(result["tools"])}
    assert {"cancel_pottery", NAMES[-1]} <= kept and len(kept) < 16
    assert result == {"model": MODEL, **sent, "tools": result["tools"]}


async def test_watch_trims_history_before_it_leaves_out_a_tool(trim):
    texts = [*small_talk(40), QUESTION]
    messages = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]
    result = await trim("/api/chat", 3000, messages=messages, tools=TOOLS[:16])
    assert result["tools"] == TOOLS[:16] and len(result["messages"]) < len(messages)


async def test_a_plan_that_counts_too_high_keeps_its_choice_of_tools(session, monkeypatch):
    plans = []

    async def too_high_at_first(plan, *rest, measured=measuring.measured):
        plans.append(plan)
        if len(plans) == 1:
            return replace(plan, tokens=plan.limits.budget + 1)
        return await measured(plan, *rest)

    monkeypatch.setattr(measuring, "measured", too_high_at_first)
    await session.send(Draft(QUESTION))
    first, second = map(offered, plans[:2])
    assert second == first and 0 < len(first) < len(TOOLS)
