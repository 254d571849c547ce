"""Finding a reply's cause, in a chat, in `watch` and from the shell, with a model of rules."""

import asyncio
import json
import re
import threading
from dataclasses import replace

import pytest

from ctxchat.backends.host import Host
from ctxchat.backends.kinds import open_backend
from ctxchat.chat.cause import estimate_seconds, find_cause
from ctxchat.core.errors import CtxchatError
from ctxchat.core.paths import Paths
from ctxchat.core.records import Attachment, Draft, Fact, Summary
from ctxchat.models.scheduler import Interrupted
from ctxchat.watch.cause import replay_of
from ctxchat.watch.report import Report
from ctxchat.watch.watcher import Watcher
from harness.chats import session_with, small_talk, until
from tests.scripted import MODEL, Model, Say, Scripted, _Handler, render
from tests.ui.watching import capture, exchange_of, messages_of

FACT, AGAIN, QUESTION = "My lock is 7731.", "Again, it is 7731.", "Which code?"
CHAT = [*small_talk(3), FACT, "Good.", *small_talk(3)]
KNOWS, GUESSES = "It is 7731.", "It is unknown."


class RuleHandler(_Handler):
    """The model says `KNOWS` if the server's `rule` holds for the prompt."""

    def reply_to(self, prompt):
        return KNOWS if self.owner.rule(prompt) else GUESSES

    def api_chat(self, body, raw, model):
        self.owner.default = Say(self.reply_to(render(body["messages"])))
        return super().api_chat(body, raw, model)

    def api_generate(self, body, raw, model):
        owner = self.owner
        if not (body.get("logprobs") and owner.scores):
            return super().api_generate(body, raw, model)
        owner.warm_ups.append(raw)
        if owner.slow_warm_ups:
            owner.slow_warm_ups.wait(30)
        prompt, _, begun = body["prompt"].rpartition("assistant\n")
        rest = self.reply_to(prompt).removeprefix(begun.rpartition("</think>\n\n")[2])
        tokens = ["<think>"] if owner.thinks and not begun else re.findall(r" ?\w+|.", rest)
        others = [{"token": "?", "logprob": -9}]
        places = [{"token": t, "logprob": -0.1, "top_logprobs": others} for t in tokens]
        return self.answer({"response": "".join(tokens), "logprobs": places, "done": True})


@pytest.fixture
def scripted():
    server = Scripted()
    server.handler, server.scores, server.thinks = RuleHandler, True, False
    server.rule = lambda prompt: "7731" in prompt
    yield server.start()
    server.stop()


@pytest.fixture
def remote(monkeypatch):
    parse = Host.parse
    monkeypatch.setattr(Host, "parse", lambda *given: replace(parse(*given), local=False))


async def answered(workspace, texts=CHAT, files=(), **settings):
    session = await session_with(workspace, texts, **{"strategy": "full", **settings})
    return session, (await session.send(Draft(QUESTION, files))).message.id


async def agree(question):
    return True


def traffic(scripted):
    return len(scripted.replies) + len(scripted.warm_ups) + len(scripted.renderings)


async def test_one_cause_is_named_each_try_recorded_and_the_chat_unchanged(workspace, scripted):
    session, reply = await answered(workspace, num_ctx=3000)
    before, shown = session.conversation.messages, []
    workspace.listen(lambda event: shown.append(getattr(event, "activity", None)))
    assert await estimate_seconds(session, reply) > 0
    cause = await find_cause(session, reply, "7731")
    assert cause.origins == (("turn 4, you", FACT, before[6].id),)
    assert (cause.finding.other_answer, cause.is_by_replay) == (GUESSES, False)
    assert "“7731” comes from turn 4, you" in cause.sentence
    assert session.conversation.messages == before
    calls = await workspace.store.calls.of_chat(session.chat.id)
    tries = {json.loads(b)["prompt"].rpartition("assistant\n")[0] for b in scripted.warm_ups}
    assert [call.kind for call in calls] == ["reply", *["cause"] * (len(tries) + 1)]
    for body in map(json.loads, [*scripted.warm_ups, *scripted.replies]):
        assert (body["options"]["num_ctx"], body["shift"], body["truncate"]) == (3000, False, False)
    done = [each.amount for each in shown if each and each.phase == "experimenting"]
    assert done == sorted(done) and done[0] == 0 < done[-1]


@pytest.mark.parametrize("scores", [True, False])
@pytest.mark.parametrize(
    ("rule", "verdict", "texts", "are_joint"),
    [
        (lambda p: "7731" in p, "found", {FACT, AGAIN}, False),
        (lambda p: AGAIN in p, "found", {AGAIN}, False),
        (lambda p: True, "model", set(), False),
        (lambda p: len(p) > 900, "unclear", set(), False),
        (lambda p: "Fine." in p and AGAIN in p, "found", {"Fine.", AGAIN}, True),
    ],
)
async def test_each_verdict(workspace, scripted, scores, rule, verdict, texts, are_joint):
    scripted.rule, scripted.scores = rule, scores
    session, reply = await answered(workspace, [*CHAT, AGAIN, "Fine."])
    cause = await find_cause(session, reply, "7731")
    assert (cause.finding.verdict, cause.finding.are_joint) == (verdict, are_joint)
    assert {origin.text for origin in cause.origins} == texts
    assert cause.is_by_replay == ("replayed" in cause.sentence) == (not scores)


async def test_the_answer_is_scored_and_not_the_thinking(workspace, scripted):
    scripted.models[MODEL], scripted.thinks = Model(capabilities=("completion", "thinking")), True
    session, reply = await answered(workspace, think=True)
    assert [origin.text for origin in (await find_cause(session, reply, "")).origins] == [FACT]
    assert not scripted.last["think"]


async def test_a_summary_line_is_traced_to_its_turn(workspace):
    session = await session_with(workspace, [*CHAT, *small_talk(20)], budget=900)
    messages = session.conversation.messages
    await session.change(strategy="compact")
    summary = Summary(0, messages[-5].id, "Hobbies came up.", (Fact(4, FACT, 9),))
    await session.conversation.add_summary(summary)
    reply = (await session.send(Draft(QUESTION))).message.id
    (origin,) = (await find_cause(session, reply, "7731")).origins
    assert (origin.source, origin.message_id) == ("the summary, from turn 4, you", messages[6].id)


async def test_an_attached_file_can_be_the_cause(workspace):
    session, reply = await answered(workspace, small_talk(2), (Attachment("a.txt", "text", FACT),))
    (origin,) = (await find_cause(session, reply, "7731")).origins
    assert origin.source == "turn 3, a.txt" and FACT in origin.text


async def test_a_stop_ends_it(workspace, scripted):
    session, reply = await answered(workspace)
    scripted.slow_warm_ups = threading.Event()
    task = asyncio.create_task(find_cause(session, reply, "7731"))
    await until(lambda: scripted.warm_ups)
    assert session.stop()
    with pytest.raises(Interrupted):
        await task
    scripted.slow_warm_ups.set()
    assert session.activity is None
    assert (await workspace.store.calls.of_chat(session.chat.id))[-1].kind == "cause"


async def test_a_remote_host_needs_approval_and_gets_no_excluded_text(remote, workspace, scripted):
    session, reply = await answered(workspace)
    before, first = traffic(scripted), session.conversation.messages[0].id
    with pytest.raises(CtxchatError, match="Nothing was sent"):
        await find_cause(session, reply, "7731")
    await session.conversation.exclude(first, True)
    with pytest.raises(CtxchatError, match="since excluded"):
        await find_cause(session, reply, "7731", agree)
    assert traffic(scripted) == before
    reply = (await session.regenerate()).message.id
    assert (await find_cause(session, reply, "7731", agree)).finding.verdict == "found"


async def test_a_remote_host_gets_no_passage_of_an_unapproved_project(remote, workspace, scripted):
    other = await session_with(workspace, ["The code of my lock is 7731.", "Good."], "other")
    session = await session_with(workspace, small_talk(2), strategy="recall")
    for each in (other, session):
        await each.conversation.set_project("bikes")
    workspace.shared.confirm = agree
    reply = (await session.send(Draft("What is the code of my lock?"))).message.id
    (origin,) = (await find_cause(session, reply, "7731", agree)).origins
    assert origin.source.startswith("another chat") and origin.message_id is None
    for each in (other, session):
        await each.conversation.set_project("unapproved")
    before = traffic(scripted)
    with pytest.raises(CtxchatError, match="other chats"):
        await find_cause(session, reply, "7731", agree)
    assert traffic(scripted) == before


async def test_a_watched_call_is_replayed_with_its_own_flags(config, scripted):
    exchange = exchange_of(1, ["Hi.", "Hello.", FACT, "Good.", QUESTION, KNOWS])
    await capture(config, [exchange])
    paths, shares = Paths.find(), []
    watcher = await Watcher.reopen(paths, config)
    try:
        report = await watcher.report(1)
        async with replay_of(paths, config, watcher.server, exchange, report, agree) as replay:
            cause = await replay.find_cause(report.reply, "7731", shares.append)
    finally:
        await watcher.close()
    assert cause.origins == (("message 2 (user)", FACT, 2),) and shares
    for body in map(json.loads, scripted.warm_ups):
        assert body["options"]["num_ctx"] == 256 and "shift" not in body


async def test_a_watched_call_goes_to_a_remote_host_only_with_approval(remote, config, scripted):
    async def refuse(question):
        return False

    exchange = exchange_of(1, [FACT, "Good.", QUESTION, KNOWS])
    report = Report(id=1, route=exchange.route, reply=KNOWS)
    async with await open_backend(Host.parse(config.host)) as server:
        with pytest.raises(CtxchatError, match="Nothing was sent"):
            async with replay_of(Paths.find(), config, server, exchange, report, refuse):
                pass
    assert not traffic(scripted)


def test_why_from_the_shell(cli):
    for text in (FACT.replace("My", "The"), QUESTION):
        cli("ask", "--chat", "a", "--strategy", "full", text)
    found = cli("why", "7731", "--chat", "a", "--cause", "--json").json
    assert found["present"] and found["cause"]["verdict"] == "found"
    assert {"source": "turn 1, the model", "text": KNOWS} in found["cause"]["blocks"]
    done = cli("why", "7731", "--chat", "a", "--cause")
    assert done.err.startswith("ctxchat: Finding the cause takes about") and "%" in done.err
    assert f"The answer without them:\n    {GUESSES}" in done.out
    assert cli("why", "zebra", "--chat", "a", "--cause").status == 2


@pytest.mark.parametrize("has_reply", [False, True])
def test_inspect_answers_once_if_the_file_has_no_reply(cli, scripted, has_reply):
    saved = {"model": MODEL, "messages": messages_of([*CHAT, QUESTION])}
    saved = {"request": saved, "reply": KNOWS} if has_reply else saved
    cause = cli("inspect", "-", "--cause", "7731", "--json", stdin=json.dumps(saved)).json["cause"]
    assert cause["blocks"] == [{"source": "message 6 (user)", "text": FACT}]
    assert len(scripted.replies) == 2 - has_reply
    done = cli("inspect", "-", "--cause", "zebra", stdin=json.dumps(saved))
    assert done.status == 2 and KNOWS in done.err


def test_the_shell_needs_a_flag_for_a_remote_host(remote, cli, scripted):
    saved = json.dumps({"model": MODEL, "messages": messages_of([*CHAT, QUESTION])})
    done = cli("inspect", "-", "--cause", "7731", stdin=saved)
    assert "--allow-remote" in done.err and not traffic(scripted)
    assert "comes from" in cli("inspect", "-", "--cause", "7731", "--allow-remote", stdin=saved).out
