import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxchat.context.summary.facts.extract import extract_facts
from ctxchat.context.summary.facts.pick import MOST_FACTS, merge_facts, pick_facts, plausible
from ctxchat.core.records import Fact


def texts(message):
    return [fact.text for fact in extract_facts(1, message)]


def facts_of(*messages):
    found = [fact for turn, text in enumerate(messages, 1) for fact in extract_facts(turn, text)]
    return merge_facts([], found)


def kept(*messages, room=10_000):
    return [fact.text for fact in pick_facts(facts_of(*messages), room, lambda f: len(f.text))]


@pytest.mark.parametrize(
    ("message", "fact"),
    [
        ("By the way, I can't eat sesame.", "I can't eat sesame"),
        ("Thanks! My order number is A-1138. Where is it?", "My order number is A-1138"),
        ("The budget is $4,200.", "The budget is $4,200"),
        ("I have a parrot. He is called Kiwi.", "I have a parrot. He is called Kiwi"),
        ("Did I tell you my daughter plays the cello?", "my daughter plays the cello"),
        ("Today I found out that I'm diabetic.", "I'm diabetic"),
        ("Could you keep your answers short?", "Could you keep your answers short"),
        ("Por cierto, soy alérgica a las nueces.", "soy alérgica a las nueces"),
        ("今天天气真好。我家的门禁密码是5521。你觉得呢？", "我家的门禁密码是5521"),
        ("护照我放在冰箱里了 别问为什么", "护照我放在冰箱里了"),
        ("私の猫の名前はタマです。", "私の猫の名前はタマです"),
        ("Я живу в Казани.", "Я живу в Казани"),
    ],
)
def test_a_fact_is_cut_out_of_its_message(message, fact):
    assert [found.text for found in extract_facts(1, message) if plausible(found)] == [fact]


@pytest.mark.parametrize(
    "message",
    [
        "Thanks, that was helpful!",
        "Why is the sky blue?",
        "What is my favourite colour?",
        "What is 17 times 23?",
        "I was reading about glaciers yesterday, quite interesting.",
        "¿Cómo funcionan las mareas?",
        "给我讲讲茶的历史。",
        "",
    ],
)
def test_small_talk_and_questions_are_not_taken_for_facts(message):
    assert not any(map(plausible, extract_facts(1, message)))


def test_code_is_skipped_and_a_long_paste_is_read_at_both_ends():
    paste = "```\n" + "my port is 9999\n" * 5000 + "```"
    message = f"My name is Ada.\n{paste}\nThe deadline is 3 May."
    assert texts(message) == ["My name is Ada", "The deadline is 3 May"]


PIECES = ["I ", "my ", "is ", "not ", "A-12", "Ana ", "我", "的", "猫", "¿", "?", ". ", ", ", "\n"]


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*PIECES, "```", "actually ", "(", "that "]) | st.text(max_size=4)))
def test_every_fact_is_a_verbatim_line(pieces):
    message = "".join(pieces)
    found = extract_facts(1, message)
    for fact in (*found, *pick_facts(found, 30, lambda fact: len(fact.text))):
        assert fact.text in " ".join(message.split())


def test_facts_go_before_small_talk_when_room_is_short():
    said = ["I can't eat sesame.", "My socks are damp.", "The gate code is 4417.", "I like tea."]
    assert kept(*said, room=40) == ["I can't eat sesame", "The gate code is 4417"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("My locker code is 4417.", "Actually, my locker code is 9052."),
        ("La clave de mi taquilla es 4417.", "En realidad, la clave de mi taquilla es 9052."),
        ("我的储物柜密码是4417。", "更正一下，我的储物柜密码是9052。"),
    ],
)
def test_a_correction_replaces_what_it_restates(first, second):
    (only,) = kept(first, second)
    assert "9052" in only


@pytest.mark.parametrize(
    "said",
    [
        ("My sailing ticket is T-1001.", "My sailing ticket is T-1009."),
        ("Ticket T-1001 was cancelled.", "Ticket T-1002 was cancelled."),
        ("Order 12 comes on Monday.", "Actually order 14 comes on Friday."),
        ("Room 12 is free.", "Room 14 is now free."),
        ("My son is 5.", "Actually my other son is 7."),
        ("My sister Eva lives in Lima.", "Actually my sister Ana also lives in Lima."),
    ],
)
def test_two_facts_of_one_form_are_both_kept(said):
    assert len(kept(*said)) == 2


def test_a_stale_fact_never_comes_without_its_correction():
    said = ["My flight to Oslo leaves on Tuesday.", "I meant Thursday for the flight."]
    assert len(kept(*said)) == 2
    for room in range(80):
        sent = " ".join(kept(*said, room=room))
        assert "Thursday" in sent or "Tuesday" not in sent


def test_a_repeated_fact_is_kept_once_with_its_latest_turn():
    assert [fact.turn for fact in facts_of("I live in Lyon.", "Hello.", "I live in Lyon.")] == [3]


def test_the_list_is_bounded_and_keeps_an_old_fact_over_newer_chatter():
    chatter = [Fact(turn, f"my socks are damp, take {turn}", 0.5) for turn in range(2, 400)]
    merged = merge_facts(facts_of("I can't eat sesame."), chatter)
    assert len(merged) == MOST_FACTS
    assert merged[0].text == "I can't eat sesame"
