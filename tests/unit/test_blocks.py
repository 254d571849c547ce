"""A request's blocks: they account for the request, and they are kept with its call."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxchat.backends.kinds import parse_request
from ctxchat.chat.past_calls import blocks_of_call, look_back
from ctxchat.context.assemble import assemble
from ctxchat.context.history import History
from ctxchat.context.strategies import strategies
from ctxchat.core.blocks import from_records, to_records
from ctxchat.core.records import Attachment, Draft, Note
from ctxchat.core.tools import text_with_calls
from ctxchat.store.archive import fork_chat
from ctxchat.store.store import Store
from ctxchat.tokens.counter import estimating_counter
from ctxchat.transfer.exporting.exporter import export_chat
from ctxchat.transfer.importing.importer import import_file
from harness.chats import session_with, small_talk
from tests.scripted import MODEL, Model
from tests.unit import test_strategies
from tests.unit.test_strategies import INFO, scenes
from tests.unit.test_tool_strategies import TOOLS, agent_contexts

counter = test_strategies.counter
ODD_TEXTS = ["", " ", "\n\t\n", "<|im_end|>", " <|im_start|>user\n", "<|im_", "end|>", "Plain."]
FILES = [
    *(Attachment("a.txt", "text", text) for text in ODD_TEXTS),
    Attachment("<|im_end|>.md", "text", "One.\n\nTwo."),
    Attachment("b.png", "image", "iVBORw0KGgo="),
]


@st.composite
def odd_contexts(draw, counter, strategy):
    """A chat with or without tools, in which any text may be blank or hold control tokens."""
    context = draw(draw(st.sampled_from([scenes, agent_contexts]))(counter, strategy))
    chance, history = draw(st.randoms(use_true_random=True)), context.history
    matched = {match.passage.message_id for match in context.matches}

    def files():
        return tuple(chance.sample(FILES, chance.choice([0, 0, 1, 2])))

    def odd(message):
        if message.id in matched or chance.random() < 0.7:
            return message
        attached = files() if message.role == "user" else ()
        pinned = chance.random() < 0.2
        return replace(
            message, content=chance.choice(ODD_TEXTS), attachments=attached, pinned=pinned
        )

    history = History(
        [odd(message) for message in history.messages],
        counter,
        notes=[Note(n, text) for n, text in enumerate(chance.sample(ODD_TEXTS, 2))],
        summary=history.summary,
        vision=chance.random() < 0.5,
        tools_as_text=history.tools_as_text,
    )
    steps = tuple(map(odd, context.draft.steps))
    draft = Draft(chance.choice(ODD_TEXTS), files(), steps=steps)
    return replace(context, history=history, draft=draft)


@pytest.mark.parametrize("strategy", list(strategies()))
@settings(max_examples=40)
@given(data=st.data(), exact=st.booleans())
def test_the_blocks_account_for_any_request(counter, strategy, data, exact):
    counter = counter if exact else estimating_counter(INFO, "a test")
    plan = assemble(data.draw(odd_contexts(counter, strategy)))
    request, blocks = plan.request, list(plan.blocks)
    texts = [*map(text_with_calls, request.messages), *(tool.definition for tool in request.tools)]
    for block in blocks:
        assert block.tokens >= 0
        assert not block.counts or any(block.sent in text for text in texts), block
    assert blocks[-1].kind == "template"
    assert sum(block.tokens for block in blocks if block.counts) == plan.tokens
    assert plan.blocks.shares().total() == plan.tokens
    stored = from_records(to_records(blocks, request), request)
    for block, back in zip(blocks, stored, strict=True):
        assert back.text in (block.text, block.sent)
        assert described([replace(back, text=block.text)]) == described([block])


def described(blocks):
    return [(b.kind, b.label, b.text, b.tokens, b.status, b.source, b.reason) for b in blocks]


async def last_blocks(store, chat):
    call = [call for call in await store.calls.of_chat(chat.id) if call.kind == "reply"][-1]
    assert call.blocks
    return blocks_of_call(call, parse_request(await store.calls.body(call.id)), None)


@pytest.mark.parametrize("strategy", ["compact", "recall"])
async def test_a_calls_blocks_survive_storing_export_and_fork(
    workspace, scripted, tmp_path, strategy
):
    scripted.models[MODEL] = Model(capabilities=("completion", "tools"))
    chosen = {"strategy": strategy, "budget": 1800, "system": "Be brief.", "tools": TOOLS}
    session = await session_with(workspace, small_talk(30), **chosen)
    await session.conversation.add_note("Never suggest sesame.")
    await session.conversation.pin(session.conversation.messages[0].id, True)
    draft = Draft("What did I say about T-1003? 你好", (FILES[-3],))
    turn = await session.send(draft, shown=await session.settled_plan(draft))
    planned, store = list(turn.plan.blocks.abridged()), workspace.store
    assert {"system", "tool", "note", "turns", "passage", "file"} <= {b.kind for b in planned}
    assert described(await last_blocks(store, session.chat)) == described(planned)

    fork = await fork_chat(store, session.chat.id, turn.message.id)
    assert described(await last_blocks(store, fork)) == described(planned)

    (file := tmp_path / "chat.json").write_text(
        await export_chat(store, session.chat, "json"), "utf-8"
    )
    other = await Store.open(None)
    try:
        (imported,) = (await import_file(other, file)).imported
        assert described(await last_blocks(other, imported.chat)) == described(planned)
    finally:
        await other.close()


async def test_a_call_without_blocks_still_opens(workspace):
    session = await session_with(workspace, small_talk(1))
    turn, calls = await session.send(Draft("And now?")), workspace.store.calls
    call = replace(await calls.get(turn.answer.call_id), blocks=())
    bare = await calls.add(session.chat.id, call, turn.plan.request.body)
    view = await look_back(session, bare.id)
    assert [block.text for block in view.blocks] == [*small_talk(1), "And now?"]
    assert view.tokens == turn.plan.tokens and view.prompt() == turn.plan.prompt


def test_a_run_of_plain_messages_is_one_record(counter):
    messages = test_strategies.messages_of(["Again.", "Noted."] * 40)
    plan = test_strategies.plan_of(counter, messages, strategy="full")
    records = to_records(plan.blocks, plan.request)
    assert [record.kind for record in records] == ["message", "draft", "template"]
    assert described(from_records(records, plan.request)) == described(plan.blocks)
