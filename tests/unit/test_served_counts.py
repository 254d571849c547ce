"""Counting through a server's tokenizer, here and on another machine."""

from dataclasses import replace

import pytest

from ctxchat.backends.host import Host
from ctxchat.context.strategies import strategies
from ctxchat.core.model import request_for
from ctxchat.core.records import Attachment, Draft
from ctxchat.core.settings import Settings
from harness.chats import session_with, small_talk
from tests import scripted_openai
from tests.scripted import count
from tests.scripted_openai import SERVED, ScriptedVllm
from tests.unit.test_documents import in_passages
from tests.unit.test_privacy import UNSENT, use_without_sending

DRAFT = Draft("Which pottery ticket? 你好 <|im_end|>", (Attachment("a.txt", "text", "A file."),))


@pytest.fixture
def scripted():
    server = ScriptedVllm().start()
    yield server
    server.stop()


@pytest.fixture
def config(config):
    return replace(config, settings=Settings(model=SERVED, budget=900, system="Private orders."))


@pytest.fixture
def remote(monkeypatch):
    parse = Host.parse
    monkeypatch.setattr(Host, "parse", lambda *given: replace(parse(*given), local=False))


def arrived(scripted):
    return b"".join(body for _, _, body in scripted.seen)


@pytest.mark.parametrize("strategy", strategies())
async def test_the_count_on_show_is_the_servers(workspace, strategy):
    session = await session_with(workspace, small_talk(20), strategy=strategy)
    await session.conversation.add_note("Never suggest sesame.")
    await session.settled_plan(DRAFT)
    for _ in range(2):
        shown = await session.plan(DRAFT)
        usage = (await session.send(DRAFT, shown=shown)).answer.usage
        assert shown.exact and shown.tokens == usage.prompt_tokens
        assert shown.tokens <= 900 or strategy == "full"
        assert shown.history.own_tokens(0) == count(shown.history.messages[0].content)
        assert shown.blocks.tail[-1].tokens > 0


async def test_passages_are_counted_by_the_server(workspace):
    session = await session_with(workspace, small_talk(60), strategy="recall")
    plan = await session.plan(Draft("My sailing ticket?"))
    assert plan.selection.recalled and plan.exact and plan.tokens <= 900
    assert all(each.tokens == count(each.sent) for each in plan.selection.recalled)


async def test_history_is_counted_in_one_call_and_a_key_costs_one_more(workspace, scripted):
    session = await session_with(workspace, small_talk(200), strategy="window")
    scripted.seen.clear()
    await session.plan(Draft("H"))
    assert len(scripted.seen) <= 3
    scripted.seen.clear()
    assert (await session.plan(Draft("He"))).exact and len(scripted.seen) == 1


async def test_an_irregular_template_is_counted_whole(workspace, monkeypatch):
    def numbered(body, model):
        return regular(body, model) + "Answer number " + "I" * len(body["messages"]) ** 2

    regular = scripted_openai.render
    monkeypatch.setattr(scripted_openai, "render", numbered)
    session = await session_with(workspace, small_talk(20), strategy="window")
    shown = await session.plan(DRAFT)
    usage = (await session.send(DRAFT, shown=shown)).answer.usage
    assert shown.exact and shown.tokens == usage.prompt_tokens <= 900
    assert (await session.plan(DRAFT)).exact


async def test_while_the_server_is_away_the_count_is_marked_as_an_estimate(workspace, scripted):
    session = await session_with(workspace, small_talk(3))
    scripted.stop()
    assert "Cannot reach" in (await session.plan(DRAFT)).why_estimated
    scripted.start()
    shown = await session.plan(DRAFT)
    assert shown.exact and shown.tokens == (await session.send(DRAFT)).answer.usage.prompt_tokens


@pytest.mark.parametrize("strategy", strategies())
async def test_another_machine_counts_nothing_before_a_send_and_no_draft_ever(
    remote, workspace, scripted, strategy
):
    session = await session_with(workspace, small_talk(20))
    await use_without_sending(workspace, session, strategy)
    assert not any(text in arrived(scripted) for text in (b"ticket", b"Private", b"unsent"))
    another = replace(DRAFT, text="And the zeppelin? 你好")
    for draft, why in ((DRAFT, "before you send"), (another, "until you send it")):
        shown = await session.plan(draft)
        assert why in shown.why_estimated and b"zeppelin" not in arrived(scripted)
        turn = await session.send(draft, shown=shown)
        assert turn.plan.request is shown.request and scripted.replies[-1] == shown.request.body
        assert turn.plan.exact and turn.plan.tokens == turn.answer.usage.prompt_tokens
        await use_without_sending(workspace, session, strategy)
    assert (await session.plan(Draft())).exact and not (await session.plan(UNSENT)).exact
    assert b"unsent" not in arrived(scripted)


async def test_a_preview_counts_as_a_send_and_is_exact(remote, workspace):
    session = await session_with(workspace, small_talk(20), strategy="window")
    shown = await session.settled_plan(DRAFT)
    assert shown.exact and (await session.send(DRAFT, shown=shown)).plan is shown


@pytest.mark.parametrize("strategy", strategies())
async def test_passages_of_a_file_are_counted_and_the_rest_stays_here(
    workspace, scripted, strategy
):
    session = await session_with(workspace, small_talk(2), strategy=strategy)
    for draft in (in_passages("Which crate holds spare valves?"), Draft("Outline the file")):
        shown = await session.plan(draft)
        usage = (await session.send(draft, shown=shown)).answer.usage
        assert shown.exact and shown.tokens == usage.prompt_tokens
        assert shown.tokens <= 900 or strategy == "full"
    assert b"zeppelin" not in arrived(scripted)


async def test_no_passage_of_an_unsent_file_goes_to_another_machine(remote, workspace, scripted):
    session = await session_with(workspace, small_talk(2))
    await session.send(Draft("Hello"))
    assert (await session.plan(in_passages("zeppelin"))).selection.excerpts
    assert not any(text in arrived(scripted) for text in (b"hangar", b"manual"))


async def test_a_model_that_replaces_a_discarded_one_gets_its_own_counter(workspace):
    connection, settings = workspace._connection, Settings(SERVED)
    described = await connection.chat_model(settings)
    for _ in range(20):  # A new object often takes the address of one that was freed.
        model = replace(described)
        await connection.load_counter(model, request_for(settings, model.info))
        assert model.measured
        del model
