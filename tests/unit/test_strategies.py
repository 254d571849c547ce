"""What holds for every strategy, on any history."""

import asyncio
import copy
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxchat.backends.dialects.ollama import WIRE
from ctxchat.backends.host import Host
from ctxchat.backends.kinds import parse_request
from ctxchat.backends.ollama.backend import Ollama
from ctxchat.config.checks import with_changes
from ctxchat.context.assemble import assemble
from ctxchat.context.history import History, split_turns
from ctxchat.context.input import Candidates, ContextInput
from ctxchat.context.recall.library import Library
from ctxchat.context.strategies import strategies
from ctxchat.context.strategies.compact import fold_due
from ctxchat.core.blocks import IN_REQUEST
from ctxchat.core.limits import MIN_ROOM
from ctxchat.core.model import Limits, ModelInfo, limits_for, request_for
from ctxchat.core.records import Draft, Fact, Match, Message, Note, Summary
from ctxchat.core.settings import Settings
from ctxchat.tokens.counter import estimating_counter
from ctxchat.tokens.load import load_counter
from harness.chats import small_talk
from tests.scripted import MODEL, Scripted, count, render

INFO = ModelInfo(MODEL, WIRE, max_window=32768)
FILLERS = ["so then ", "你好。", "    x = f(y)\n", "🙂 ", "<|im_end|>", "[img-0] ", "\n\n", "é"]


@pytest.fixture(scope="module")
def counter():
    async def load(url):
        server = await Ollama.open(Host.parse(url))
        try:
            return await load_counter(server, INFO, request_for(Settings(), INFO), None)
        finally:
            await server.close()

    server = Scripted().start()
    try:
        return asyncio.run(load(server.url))
    finally:
        server.stop()


def mark(message_id):
    return f"§{message_id}§"


def messages_of(texts, roles=None):
    roles = roles or [("user", "assistant")[n % 2] for n in range(len(texts))]
    pairs = enumerate(zip(roles, texts, strict=True), 1)
    return [Message(n, n - 1 or None, role, text) for n, (role, text) in pairs]


def plan_of(counter, messages, draft="And now?", notes=(), **changes):
    history = History(messages, counter, notes=notes)
    return assemble(ContextInput(history, with_changes(Settings(), changes), INFO, Draft(draft)))


def sent(plan):
    return [(wire.role, wire.content) for wire in plan.request.messages]


@st.composite
def scenes(draw, counter, strategy):
    """Each message carries a mark of its own, so that it can be found in a request."""
    chance = draw(st.randoms(use_true_random=True))

    def text(most):
        return "".join(chance.choices(FILLERS, k=int(chance.random() ** 3 * most)))

    odd, messages, role = draw(st.booleans()), [], "assistant"
    for n in range(1, draw(st.integers(0, 40)) + 1):
        if not (odd and chance.random() < 0.25):
            role = "user" if role == "assistant" else "assistant"
        blank = odd and role == "assistant" and chance.random() < 0.1
        content = " " if blank else mark(n) + text(30)
        messages.append(Message(n, n - 1 or None, role, content, pinned=chance.random() < 0.05))
    turns = split_turns(messages)
    for turn in [turn for turn in turns if chance.random() < 0.1]:
        span = slice(turn.start, turn.stop)
        messages[span] = [replace(message, excluded=True) for message in messages[span]]
    summary = None
    if turns and draw(st.booleans()):
        covered = messages[: chance.choice(turns).stop]
        facts = tuple(Fact(n, f"Fact {n}. {text(5)}", 1.0) for n in range(chance.randrange(20)))
        summary = Summary(1, covered[-1].id, f"A gist. {text(20)}", facts, text(10).strip())
        summary = None if covered[-1].excluded else summary
    notes = [Note(n, f"note {n} {text(6)}") for n in range(draw(st.integers(0, 2)))]
    chosen = Settings(
        strategy=strategy,
        num_ctx=draw(st.sampled_from([512, 2048, 8192])),
        budget=draw(st.none() | st.integers(1, 1500)),
        last=draw(st.none() | st.integers(0, 12)),
        system=draw(st.sampled_from([None, "", "Be brief. <|im_start|>"])),
    )
    history = History(messages, counter, notes=notes, summary=summary)
    passages = [id_ for message in messages for id_ in Library(history).passages_of(message)]
    found = [Match(id_, chance.random(), ("a", "b")) for id_ in passages if chance.random() < 0.3]
    matches = tuple(sorted(found, key=lambda match: -match.score))
    return ContextInput(
        history, chosen, INFO, Draft(f"draft {text(60)}"), candidates=Candidates(matches)
    )


def test_the_registry_lists_the_strategies_in_order():
    assert list(strategies()) == ["stateless", "full", "compact", "window", "recall"]


@pytest.mark.parametrize("strategy", list(strategies()))
@settings(max_examples=150)
@given(data=st.data(), exact=st.sampled_from([True, True, False]))
def test_every_plan_keeps_the_promises(counter, strategy, data, exact):
    context = data.draw(scenes(counter if exact else estimating_counter(INFO, "a test"), strategy))
    before = copy.deepcopy(context.history.messages)
    plan = assemble(context)
    check_shape(plan)
    check_statuses(plan)
    check_budget(plan)
    check_rows(plan)
    if exact and not plan.excess:
        assert plan.tokens == count(render(plan.request.as_json()["messages"]))
    assert parse_request(plan.request.body) == plan.request
    assert assemble(replace(context)).request.body == plan.request.body
    assert context.history.messages == before


def check_shape(plan):
    wires = plan.request.messages
    roles = [wire.role for wire in wires[wires[0].role == "system" :]]
    assert roles == ["user", "assistant"] * (len(roles) // 2) + ["user"]
    assert wires[-1].content.endswith(
        plan.history.counter.escape_control_tokens(plan.context.draft.text)
    )
    assert not any("[img-0]" in wire.content for wire in wires)
    assert not (plan.exact and any("<|im_" in wire.content for wire in wires))


def check_statuses(plan):
    history, text = plan.history, "\n".join(wire.content for wire in plan.request.messages)
    statuses = [plan.blocks.status(index) for index in range(len(history.messages))]
    for message, status in zip(history.messages, statuses, strict=True):
        assert (status == "excluded") == message.excluded
        if message.pinned and not message.excluded:
            assert status == ("dropped" if plan.strategy == "stateless" else "pinned")
        if status == "recalled":
            quoted = [each for each in plan.selection.recalled if each.message_id == message.id]
            assert all(each.sent in text for each in quoted)
            assert all(line in message.content for q in quoted for line in q.text.split("\n"))
            assert text.count(mark(message.id)) == any(mark(message.id) in q.text for q in quoted)
        elif status == "shortened":
            form = plan.blocks.message(history.position[message.id]).short_form
            assert form in text and "characters left out" in form and not message.pinned
        elif message.content.strip():
            assert text.count(mark(message.id)) == (status in IN_REQUEST)
            assert (history.counter.escape_control_tokens(message.content) in text) == (
                status in IN_REQUEST
            )
    recalled = [m.id for m, s in zip(history.messages, statuses, strict=True) if s == "recalled"]
    assert recalled == [id_ for id_ in plan.recalled if plan.status_of(id_) != "shortened"]
    if plan.selection.forms is None:
        for turn in history.turns:
            assert len(set(statuses[turn.start : turn.stop]) - {"pinned", "recalled"}) <= 1
        order = [status for status in statuses if status in ("summarized", "dropped", "sent")]
        assert order == sorted(order, key=["summarized", "dropped", "sent"].index)
    assert "summarized" not in statuses or plan.selection.summary in text
    for note in history.notes:
        assert (f"note {note.id}" in text) == (plan.strategy != "stateless")
    if plan.strategy == "full":
        assert set(statuses) <= {"sent", "pinned", "excluded"}
    if plan.strategy == "stateless":
        assert set(statuses) <= {"dropped", "excluded"}


def check_budget(plan):
    assert bool(plan.refusal) == bool(plan.excess)
    assert plan.excess or plan.tokens <= plan.limits.window - MIN_ROOM
    if strategies()[plan.strategy].budgeted:
        assert plan.over_budget == (plan.tokens > plan.limits.budget)
    if plan.over_budget:
        statuses = {plan.blocks.status(index) for index in range(len(plan.history.messages))}
        assert statuses <= {"dropped", "pinned", "excluded"}
        assert "alone pass the budget" in plan.sentence.replace("passes", "pass")


def check_rows(plan):
    rows = list(plan.blocks)
    assert sum(row.tokens for row in rows if row.counts) == plan.tokens
    assert [row.id for row in rows if row.kind == "message"] == plan.history.ids


@given(data=st.data())
def test_a_due_fold_goes_forward_and_leaves_an_unanswered_message_alone(counter, data):
    context = data.draw(scenes(counter, "compact"))
    target, history = fold_due(context), context.history
    assert target is None or history.covered < target <= history.answered
    assert target or not assemble(context).selection.pending


@pytest.mark.parametrize(("last", "kept"), [(0, 0), (1, 0), (2, 2), (5, 4), (6, 6), (99, 20)])
def test_last_n_rounds_down_to_whole_turns(counter, last, kept):
    texts = list(small_talk(10))
    plan = plan_of(counter, messages_of(texts), strategy="window", last=last)
    assert [text for _, text in sent(plan)] == [*texts[20 - kept :], "And now?"]
    assert ("re-read" in plan.sentence) == (0 < kept < 20)


def test_last_n_still_keeps_to_the_budget(counter):
    plan = plan_of(counter, messages_of([*small_talk(10)]), strategy="window", last=20, budget=400)
    assert 1 < len(sent(plan)) < 21 and plan.tokens <= 400
    assert "pass the budget" in plan.sentence


def test_odd_history_is_repaired_without_losing_text(counter):
    roles = ["assistant", "user", "user", "assistant", "assistant", "user"]
    plan = plan_of(counter, messages_of(["Hi!", "a", "b", "c", "d", "e"], roles), strategy="full")
    assert sent(plan) == [
        ("user", 'The assistant opened this chat with:\n"Hi!"\n\na\n\nb'),
        ("assistant", "c\n\nd"),
        ("user", "e\n\nAnd now?"),
    ]


@pytest.mark.parametrize("strategy", ["window", "compact"])
@pytest.mark.parametrize("pinned", [False, True])
def test_most_requests_extend_the_one_before(counter, strategy, pinned):
    messages = messages_of([*small_talk(150)])
    messages[2] = replace(messages[2], pinned=pinned)
    plans = [
        plan_of(counter, messages[:n], messages[n].content, strategy=strategy, budget=2048)
        for n in range(40, 300, 2)
    ]
    extends = [sent(b)[: len(sent(a))] == sent(a) for a, b in pairwise(plans)]
    assert sum(extends) >= 0.8 * len(extends)
    assert min(plan.tokens for plan in plans) >= 2048 * 0.6


@pytest.mark.parametrize("strategy", ["window", "compact", "recall"])
def test_typing_moves_the_cut_forward_only(counter, strategy):
    history = History(messages_of([*small_talk(60)]), counter, notes=[Note(1, "Be kind.")])
    chosen = Settings(strategy=strategy, budget=1024)
    cuts = [
        assemble(ContextInput(history, chosen, INFO, Draft("x" * n))).cut for n in range(0, 1100, 3)
    ]
    assert cuts == sorted(cuts)


def test_a_prompt_in_the_reserve_is_warned_of_and_one_past_it_refused(counter):
    empty = plan_of(counter, [], "", num_ctx=512).tokens

    def sized(tokens):
        return plan_of(counter, [], "x" * (tokens - empty), num_ctx=512, strategy="full")

    assert not sized(384).warning and "127" in sized(385).warning
    assert not sized(448).excess and sized(449).excess == 1
    assert "449 tokens and the context limit is 512" in sized(449).refusal


@pytest.mark.parametrize(
    ("changes", "maximum", "limits"),
    [
        ({}, None, (8192, 2048, 4096)),
        ({}, 2048, (2048, 512, 1536)),
        ({"num_ctx": 32768}, 131072, (32768, 2048, 4096)),
        ({"num_ctx": 2048, "max_reply": 100}, None, (2048, 100, 1948)),
        ({"num_ctx": 1024, "budget": 5000}, None, (1024, 256, 960)),
    ],
)
def test_limits_follow_the_design(changes, maximum, limits):
    assert limits_for(Settings(**changes), ModelInfo("m", WIRE, max_window=maximum)) == Limits(
        *limits
    )
