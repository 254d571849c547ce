"""Which passages `compact` and `recall` quote, in the chats that people have."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxchat.context.recall.splitting import split
from ctxchat.context.strategies.compact import fold_due
from ctxchat.context.summary.folding import Fold
from ctxchat.core.records import Attachment, Draft, Message, PromptMessage
from harness.chats import session_with, small_talk

BUDGET = 1400
both = pytest.mark.parametrize("strategy", ["compact", "recall"])

OPTIONS = "There are three ways:\n\n1. Pin the driver.\n2. Raise the pool size.\n3. Add a retry."
FUNCTION = "```python\ndef backoff(attempt):\n    return min(2**attempt, 30)\n```"


def chatter(turns):
    """Turns without figures, so that none comes between a value and its correction."""
    return ["Any thoughts on pottery?", "Pottery rewards patience and steady practice."] * turns


async def trimmed(workspace, texts, strategy="compact", after=20, **settings):
    texts = [*texts, *small_talk(after)]
    session = await session_with(workspace, texts, strategy=strategy, budget=BUDGET, **settings)
    await folded(session)
    return session


async def folded(session):
    context = (await session.plan(Draft())).context
    if context.settings.strategy == "compact" and (target := fold_due(context)):
        fold = Fold(context, target)
        summary = fold.with_extracts(fold.base, context.history.covered, target)
        await session.conversation.add_summary(summary)


async def quoted(session, draft):
    plan = await session.plan(Draft(draft))
    assert plan.tokens <= BUDGET and plan.selection.start
    return "\n".join(each.text for each in plan.selection.recalled)


@both
@pytest.mark.parametrize("apart", [0, 12])
@pytest.mark.parametrize(
    ("said", "correction", "draft"),
    [
        ("The tax rate is 0.21 and we must add no dependencies", "Actually 0.19", "dependencies?"),
        ("El IVA es 0,21 y no añadimos dependencias", "En realidad 0,19", "¿Y las dependencias?"),
        ("税率是 0.21，不要加依赖", "不对，是 0.19", "可以加依赖吗"),
        ("数据库端口是 5432，不要加依赖", "不对，端口改成 6543 了", "可以加依赖吗"),
        ("The port is 80, behind nginx", "I changed the port to 8443", "nginx?"),
        ("The port is 5432, behind nginx", "My mistake. It is 6543.", "nginx?"),
        ("El puerto es 5432, tras nginx", "Cambié el puerto a 6543", "nginx?"),
        ("The reunion is in Ghent, with a picnic", "The reunion is in Utrecht now", "picnic?"),
    ],
)
async def test_a_value_comes_with_its_correction(
    workspace, strategy, apart, said, correction, draft
):
    texts = [said, "Noted.", *chatter(apart), correction, "Noted."]
    text = await quoted(await trimmed(workspace, texts, strategy), draft)
    assert text.index(said) < text.index(correction)


@both
async def test_a_chain_of_corrections_ends_with_the_value_in_force(workspace, strategy):
    texts = ["The tax rate is 0.21 and we add no dependencies", "Noted."]
    for value in range(19, 13, -1):
        texts += [*chatter(4), f"Actually 0.{value}", "Noted."]
    text = await quoted(await trimmed(workspace, texts, strategy), "dependencies?")
    assert "0.21" in text and text.endswith("Actually 0.14")


@both
async def test_a_value_in_a_reply_comes_with_its_correction(workspace, strategy):
    texts = ["Draft an invoice.", "It has a letterhead and a tax rate of 0.21.", *chatter(6)]
    texts += ["No, the tax rate is 0.19", "Noted."]
    text = await quoted(await trimmed(workspace, texts, strategy), "letterhead?")
    assert "0.21" in text and "0.19" in text


@both
async def test_a_correction_need_not_say_that_it_is_one(workspace, strategy):
    texts = ["The tax rate is 0.21 and we add no dependencies", "Noted.", *chatter(6)]
    texts += ["From January it's 0.19", "Got it, the tax rate is now 0.19."]
    text = await quoted(await trimmed(workspace, texts, strategy), "dependencies?")
    assert "0.21" in text and "From January it's 0.19" in text


@both
@pytest.mark.parametrize("draft", ["", "thanks, go on"])
async def test_a_pinned_value_comes_with_its_correction_for_any_draft(workspace, strategy, draft):
    texts = ["The tax rate is 0.21", "Noted.", *chatter(6), "Actually 0.19", "Noted."]
    session = await trimmed(workspace, texts, strategy)
    await session.conversation.pin(session.conversation.messages[0].id, True)
    assert await quoted(session, draft) == "Actually 0.19"


async def with_file(workspace, file, said, texts, strategy):
    session = await session_with(workspace, ["Hi.", "Hello."], strategy=strategy, budget=BUDGET)
    conversation = session.conversation
    for number, text in enumerate([said, *texts, *small_talk(20)]):
        role, files = ("user", "assistant")[number % 2], () if number else (file,)
        parent = conversation.messages[-1].id
        await conversation.append(Message(0, parent, role, text, attachments=files))
    await folded(session)
    return session


@both
async def test_a_value_in_a_file_comes_with_its_correction(workspace, strategy):
    file = Attachment("settings.py", "text", 'CURRENCY = "EUR"\nTAX_RATE = 0.21\n')
    texts = ["Noted.", *chatter(6), "The tax rate is now 0.19", "Noted."]
    text = await quoted(await with_file(workspace, file, "See.", texts, strategy), "currency?")
    assert "0.21" in text and "0.19" in text


@both
async def test_a_correction_of_something_else_stays_out(workspace, strategy):
    texts = ["The tax rate is 0.21 and we add no dependencies", "Noted.", *chatter(6)]
    texts += ["The discount is 0.05", "Noted.", "Actually 0.07", "Noted."]
    texts += ["I moved the standup to 9:30", "Noted.", "Should we use tax software instead?", "No."]
    text = await quoted(await trimmed(workspace, texts, strategy), "dependencies?")
    assert "0.21" in text and not any(other in text for other in ("9:30", "software"))
    # A bare figure may come along, but never without the statement that it is about.
    assert "0.07" not in text or "The discount is 0.05" in text


@both
@pytest.mark.parametrize("draft", ["thanks, go on", "Muchas gracias, sigue", "谢谢，请继续"])
async def test_a_draft_that_asks_nothing_recalls_nothing(workspace, strategy, draft):
    session = await trimmed(workspace, [draft, "Here is more."], strategy)
    assert not await quoted(session, draft)


async def test_a_new_subject_leaves_the_cached_prefix_as_it_was(workspace):
    session = await trimmed(workspace, ["The winter tyres work well.", "Good to hear."])
    usual = await session.plan(Draft())
    for draft in ("How do I prune roses in winter?", "Explain how a heat pump works."):
        plan = await session.plan(Draft(draft))
        assert plan.request.messages[:-1] == usual.request.messages[:-1]
    unrelated = await session.plan(Draft(draft := "How do I prune roses in spring?"))
    assert unrelated.request.messages == (
        *usual.request.messages[:-1],
        PromptMessage("user", draft),
    )


@both
@pytest.mark.parametrize(
    ("told", "other", "asked", "draft"),
    [
        (
            "The address of Hotel Aurora is 4 Quay Lane.",
            "The address of the museum is 9 Hill Road.",
            "Is Hotel Aurora quiet?",
            "and its address?",
        ),
        (
            "北辰酒店的地址是安定路8号。",
            "故宫的地址是景山前街4号。",
            "北辰酒店安静吗",
            "那它的地址呢",
        ),
    ],
)
async def test_a_follow_up_is_read_with_the_turn_before(
    workspace, strategy, told, other, asked, draft
):
    texts = ["Hm.", told, *chatter(5), "Hm.", other, *small_talk(20), asked, "Yes."]
    plan = await (await trimmed(workspace, texts, strategy, after=0)).plan(Draft(draft))
    assert plan.context.matches[0].passage.message_id == plan.history.ids[1]
    assert told in plan.request.messages[-1].content and asked in plan.prompt


async def test_a_short_question_is_not_matched_by_the_turn_before_alone(workspace):
    texts = [
        "The sextant is brass.",
        "Noted.",
        "Fine.",
        "Good.",
        "My kiln needs venting.",
        "Yes.",
        *chatter(20),
    ]
    session = await trimmed(workspace, [*texts, "My kiln needs venting.", "Yes."], after=0)
    plan = await session.plan(Draft("What was the sextant?"))
    assert {word for match in plan.context.matches for word in match.words} == {"sextant"}
    scores = {plan.history.position[m.passage.message_id]: m.score for m in plan.context.matches}
    assert scores[0] > scores[4]


@both
async def test_passages_never_displace_the_turn_that_is_followed_up(workspace, strategy):
    texts = ["The kiln is hot. " * 15, "A kiln needs venting. " * 12] * 4
    texts += [*small_talk(20), "Write a poem.", "La la la la. " * 65]
    session = await session_with(workspace, texts, strategy=strategy, budget=BUDGET)
    plan = await session.plan(Draft("Does it suit my kiln?"))
    assert plan.blocks.status(len(texts) - 1) == "sent"


async def test_the_sentence_says_which_turns_made_room(workspace):
    texts = ["The kiln is hot. " * 18, "A kiln needs venting. " * 14, *small_talk(10)]
    session = await session_with(workspace, texts, budget=BUDGET)
    usual, plan = await session.plan(Draft()), await session.plan(Draft("My kiln?"))
    assert plan.selection.start > usual.selection.start > 0
    displaced = plan.context.span(usual.selection.start, plan.selection.start)
    assert plan.sentence.endswith(f"recalled for your message, in place of {displaced}")


@both
@pytest.mark.parametrize(
    ("reply", "draft"),
    [
        (OPTIONS, "Tell me more about the second option"),
        (OPTIONS, "Explica la segunda opción"),
        (OPTIONS, "第二个方案"),
        (FUNCTION, "Explain that function you wrote"),
    ],
)
async def test_a_draft_that_points_at_the_latest_reply_keeps_it(workspace, strategy, reply, draft):
    older = ["A second option, or a function?", "- Tea\n- Milk\n\n```\nprint(1)\n```", *chatter(20)]
    session = await trimmed(workspace, [*older, "Help.", reply], strategy, after=0)
    assert (await session.plan(Draft(draft))).request.messages[-2].content == reply


@both
async def test_a_list_keeps_its_lead_in_and_a_table_its_header(workspace, strategy):
    items = [f"- Item {n} is an ordinary thing to bring along" for n in range(40)]
    rows = [f"| town {n} | {n} | an ordinary place to stop |" for n in range(40)]
    items[30], rows[30] = "- A sextant", "| Zermatt | 77 | high |"
    header = "| place | km | remark |\n|---|---|---|"
    texts = ["List?", "\n".join(["Never pack these:", *items]), *chatter(3)]
    session = await trimmed(workspace, [*texts, "Table?", "\n".join([header, *rows])], strategy)
    text = await quoted(session, "sextant?")
    assert text.startswith("Never pack these:") and "sextant" in text
    text = await quoted(session, "Zermatt?")
    assert text.startswith(header) and "| Zermatt | 77" in text


async def test_a_debugging_chat_keeps_what_later_drafts_ask_for(workspace):
    file = Attachment("db.py", "text", "def connect():\n    return Pool(size=4, timeout=11)\n")
    tried = "I tried clearing the cache, and that did not help"
    rule = "Nunca uses variables globales en este proyecto"
    texts = ["It leaks.", "What can I do? One short line each.", OPTIONS, tried, "I see."]
    texts += ["Write a helper. Code only.", FUNCTION, rule, "De acuerdo."]
    session = await with_file(workspace, file, "Why does this hang?", texts, "compact")
    for draft, needed in {
        "What timeout does connect use?": "timeout=11",
        "Let's raise the pool size": "2. Raise the pool size.",
        "Add logging to the backoff function": "min(2**attempt, 30)",
        "Should I clear the cache?": tried,
        "¿Puedo usar variables globales?": rule,
    }.items():
        assert needed in await quoted(session, draft), draft


@both
async def test_rows_of_passages_take_the_place_of_their_message(workspace, strategy):
    reply = "Lighthouses guide ships.\n\n" + "Fog is a cloud on the ground. " * 60
    plan = await (await trimmed(workspace, ["Hi.", reply], strategy)).plan(Draft("lighthouses"))
    rows = list(plan.blocks)
    assert (
        plan.recalled_in_part(plan.history.messages[1])
        and not rows[len(plan.blocks.head) + 1].counts
    )
    assert "matches lighthouses" in [row.reason for row in rows if row.kind == "passage"]
    assert sum(row.tokens for row in rows if row.counts) == plan.tokens


PIECES = ["A sentence. ", "word ", "\n", "\n\n", "- item\n", "1. step\n", "| a | b |\n", "```\n"]
PIECES += ["# Title\n", "def f():\n", "    x = 1\n", "你好。", "Here:\n", "x" * 700, "\r\n", "\t"]


@given(st.lists(st.sampled_from(PIECES), max_size=120).map("".join), st.sampled_from(["", "a.py"]))
def test_passages_cover_the_text_in_order_and_once(text, name):
    passages = split(text, name)
    edges = [edge for passage in passages for edge in passage[:2]]
    assert edges == sorted(edges)
    covered = "".join(text[passage.start : passage.stop] for passage in passages)
    assert "".join(covered.split()) == "".join(text.split())
    assert all(passage.lead[1] <= passage.start for passage in passages if passage.lead)


DISHES = ["soup", "salad", "pasta", "curry", "bread", "cake", "stew", "pie", "rice", "omelette"]


async def test_weaker_passages_leave_the_summary_its_facts(workspace):
    codes = [f"The code for my {dish} shop is {7100 + n}." for n, dish in enumerate(DISHES)]
    texts = [text for code in codes for text in (code, "Noted.")]
    texts += ["What else about volunteers?", "Volunteers like a short briefing. " * 2] * 8
    texts += ["Go on.", "There is little more to say. " * 2] * 80
    session = await session_with(workspace, texts, budget=800)
    plan = await session.settled_plan(Draft("A short briefing for the volunteers?"))
    assert plan.selection.recalled and all(code in plan.selection.summary for code in codes)


@pytest.mark.parametrize("said", ["I am allergic to peanuts.", "Has the blue glaze cracked?"])
async def test_a_turn_that_makes_room_leaves_its_fact_or_its_match(workspace, said):
    texts = ["A kiln glaze?", "One that never cracked, since it was left to cool overnight."] * 2
    session = await session_with(workspace, [*texts, *small_talk(30)], budget=1200)
    await session.settled_plan(Draft())
    for text in (said, "Tell me more."):
        await session.send(Draft(text))
    plan = await session.plan(Draft("Which kiln glaze cracked, the blue?"))
    at = [message.content for message in plan.history.messages].index(said)
    assert plan.history.first_message(plan.history.covered) <= at
    assert plan.blocks.status(at) == "recalled"


async def test_the_summary_is_not_cut_for_the_neighbour_of_a_match_that_does_not_fit(workspace):
    said = [
        *("The meeting is in room 417.", "The room is now 982.", "I bake rye bread every Sunday."),
        "My name is Ines. Gardening takes most of my weekend, tomatoes and beans in particular.",
        "Which room?",
    ]
    texts = [text for each in said for text in (each, "Noted, thanks for telling me.")]
    for budget in range(260, 420, 20):
        session = await session_with(workspace, texts, str(budget), budget=budget)
        await session.settled_plan(draft := Draft("What is my name?"))
        alone = await session.plan(draft, settings=replace(session.settings, recall=False))
        assert "Ines" in (await session.plan(draft)).prompt or "Ines" not in alone.prompt, budget
