import random
import textwrap

import pytest

from ctxchat.context.recall.weighing import weight
from ctxchat.context.summary.facts.extract import file_facts, statements
from ctxchat.context.summary.facts.pick import MAX_FACTS, likely, merge_facts, pick_facts
from ctxchat.core.records import Attachment, Fact


def texts(message):
    return list(statements(message))


def facts_of(*messages):
    """By words alone."""
    said = [(turn, text, m) for turn, m in enumerate(messages, 1) for text in statements(m)]
    return merge_facts([], [Fact(turn, text, weight(text, None, m)) for turn, text, m in said], {})


def kept(*messages, room=10_000):
    return [fact.text for fact in pick_facts(facts_of(*messages), room, lambda f: len(f.text))]


@pytest.mark.parametrize(
    ("message", "fact"),
    [
        ("By the way, I can't eat sesame.", None),
        ("Thanks! My order number is A-1138. Where is it?", "Thanks! My order number is A-1138."),
        ("The budget is $4,200.", None),
        ("I have a parrot. He is called Kiwi.", None),
        ("Did I tell you my daughter plays the cello?", None),
        ("Today I found out that I'm diabetic.", None),
        ("I tried clearing the cache, and that did not help.", None),
        ("I tried clearing the cache. That did not help.", None),
        ("Por cierto, soy alérgica a las nueces.", None),
        ("今天天气真好。我家的门禁密码是5521。你觉得呢？", "我家的门禁密码是5521。"),
        ("私の猫の名前はタマです。", None),
        ("Я живу в Казани.", None),
    ],
)
def test_a_fact_is_kept_in_whole_sentences(message, fact):
    assert (fact or message) in texts(message)


@pytest.mark.parametrize(
    "rule",
    [
        "we must add no dependencies",
        "Always cite a source.",
        "From now on, code only.",
        "Could you keep your answers short?",
        "Please never use semicolons.",
        "responde siempre en español",
        "A partir de ahora, sin emojis.",
        "Nunca uses tabuladores.",
        "以后都用中文回答。",
        "我们必须兼容旧版本。",
    ],
)
def test_a_standing_rule_is_kept(rule):
    assert kept(rule) == [rule]


@pytest.mark.parametrize(
    "message",
    [
        "Go on.",
        "Muchas gracias, sigue",
        "谢谢，请继续",
        "Thanks, that was helpful!",
        "Why is the sky blue?",
        "Why must a pointer be aligned?",
        "What is my favourite colour?",
        "What is 17 times 23?",
        "¿Cómo funcionan las mareas?",
        "",
    ],
)
def test_thanks_and_plain_questions_are_no_facts(message):
    assert not any(map(likely, facts_of(message)))


def test_code_is_skipped_and_a_long_paste_is_read_at_both_ends():
    paste = "```\n" + "my port is 9999\n" * 5000 + "```"
    message = f"My name is Ada.\n{paste}\nThe deadline is 3 May."
    assert texts(message) == ["My name is Ada.", "The deadline is 3 May."]


def test_a_list_stays_with_the_line_that_opens_it():
    assert texts("Never use these:\n- tabs\n- Python 2") == ["Never use these: - tabs - Python 2"]


CLAIMS = [
    "I tried clearing the cache on port {}",
    "We deploy version 2.{} with Dr. Ruiz",
    "You must use ticket T-{}",
    "Mi hermana vive en el piso {}",
]
QUALIFIERS = [
    ", and that did not help.",
    "; it failed.",
    " (or so I wrongly thought).",
    "... but no longer.",
    ". But that is not true.",
    ", unless the build is red.",
    ", pero ya no.",
    ", " + "and then we waited, " * 30 + "which did not help.",
]


@pytest.mark.parametrize("seed", range(5))
def test_no_statement_is_ever_parted_from_what_qualifies_it(seed):
    chance, sent = random.Random(seed), 0
    for _ in range(20):
        whole = [
            chance.choice(CLAIMS).format(number) + chance.choice(QUALIFIERS)
            for number in chance.sample(range(100, 999), chance.randint(1, 12))
        ]
        width = chance.choice([30, 72, 10_000])
        message = textwrap.fill(" ".join(whole), width, break_on_hyphens=False)
        for text in kept(message, room=chance.randrange(600)):
            sent += 1
            for statement in whole:
                text = text.replace(statement, "")
            assert not text.strip()
    assert sent


def test_facts_go_before_small_talk_when_room_is_short():
    said = ["I can't eat sesame.", "My socks are damp.", "The gate code is 4417.", "I like tea."]
    assert kept(*said, room=42) == ["I can't eat sesame.", "The gate code is 4417."]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("My locker code is 4417.", "Actually, my locker code is 9052."),
        ("La clave de mi taquilla es 4417.", "En realidad, la clave de mi taquilla es 9052."),
        ("我的储物柜密码是4417。", "更正一下，我的储物柜密码是9052。"),
    ],
)
def test_a_restated_value_goes_in_order_and_never_alone(first, second):
    assert kept(first, second) == [first, second]
    assert all(kept(first, second, room=room) != [first] for room in range(100))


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


@pytest.mark.parametrize("between", [0, 40])
@pytest.mark.parametrize(
    ("first", "stale", "correction"),
    [
        ("My flight to Oslo leaves on Tuesday.", "Tuesday", "The Oslo flight is on Thursday."),
        ("The tax rate is 0.21 and we must add no dependencies", "0.21", "Actually 0.19"),
        ("数据库端口是 5432，不能加依赖。", "5432", "不对，端口改成 6543 了"),
    ],
)
def test_a_value_never_comes_without_its_correction(first, stale, correction, between):
    said = [first, *["Go on."] * between, correction]
    assert kept(*said) == [first, correction]
    for room in range(80):
        sent = kept(*said, room=room)
        assert correction in sent or stale not in " ".join(sent)


def test_a_repeated_fact_is_kept_once_with_its_latest_turn():
    assert [fact.turn for fact in facts_of("I live in Lyon.", "Hello.", "I live in Lyon.")] == [3]


def test_the_list_is_bounded_and_keeps_an_old_fact_over_newer_chatter():
    chatter = [Fact(turn, f"my socks are damp, take {turn}", 0.5) for turn in range(2, 400)]
    merged = merge_facts(facts_of("I can't eat sesame."), chatter, {})
    assert len(merged) == MAX_FACTS
    assert merged[0].text == "I can't eat sesame." and likely(merged[0])


def test_a_daily_log_does_not_crowd_out_an_early_fact():
    log = [f"My run took {minutes} minutes." for minutes in range(100, 400)]
    sent = kept("I am allergic to penicillin and to most other antibiotics.", *log, room=300)
    assert "penicillin" in sent[0] and sent[-1] == log[-1]


def test_each_file_gets_a_line_and_a_folder_only_a_few():
    files = [
        Attachment("plan.md", "text", "# Launch plan\n\nSoon.\n"),
        Attachment("a.png", "image", ""),
    ]
    assert [fact.text for fact in file_facts(1, files)] == [
        '(attached plan.md: 3 lines, starting "Launch plan")',
        "(attached a.png: a picture)",
    ]
    folder = [Attachment(f"src/{n}.py", "text", "") for n in range(100)]
    assert file_facts(1, folder)[-1].text == "(attached 92 more files, up to src/99.py)"
