import pytest

from ctxchat.context.summary.gist import extracts, flaw, instruction, shorten, tidy

CHAT = """I am planning a walking trip to the Dolomites in September with my brother.
I'm glad to help! The huts are open until the end of the month, and you should book them here.
We want to walk about 15 kilometres a day and sleep in huts.
Then the northern route suits you, since its stages are short."""
SPANISH = "Quiero hacer una ruta por los Dolomitas con mi hermano y dormir en refugios."
CHINESE = "我打算九月和哥哥去多洛米蒂徒步，每天走十五公里，晚上住在山间小屋。"


@pytest.mark.parametrize(
    ("gist", "source"),
    [
        ("The user plans a September walk in the Dolomites, 15 kilometres a day.", CHAT),
        ("El usuario prepara una ruta por los Dolomitas con su hermano.", SPANISH),
        ("用户计划九月徒步，住山间小屋。", CHINESE),
    ],
)
def test_a_summary_passes(gist, source):
    assert flaw(gist, source, False) is None


@pytest.mark.parametrize(
    ("gist", "why"),
    [
        ("", "was empty"),
        ("The huts are open. " * 8, "repeated itself"),
        ("Summarize our whole conversation so far in at most 30 words.", "echoed the instruction"),
        (CHAT.splitlines()[0], "echoed the chat"),
        ("I'm glad you're here!", "was only another reply"),
        ("Thank you for telling me about the Dolomites trip.", "was only another reply"),
        ("A wizard found a golden dragon during a trip.", "was not about the chat"),
        ("The user and the assistant discussed topics.", "was not about the chat"),
        ("El usuario quiere una ruta por los Dolomites.", "was in another language"),
        ("The user will walk 40 kilometres in the Dolomites.", "made up a figure"),
    ],
)
def test_a_flaw_is_named(gist, why):
    assert flaw(gist, CHAT, False) == why


def test_the_language_is_the_users_even_if_the_replies_are_in_another():
    gist, source = "El usuario prepara una ruta con su hermano.", f"{SPANISH}\n{CHAT}"
    assert flaw(gist, source, False, by_user=SPANISH) is None
    english = "The user plans a walking trip to the Dolomites."
    assert flaw(english, source, False, by_user=SPANISH) == "was in another language"
    assert flaw(english, CHINESE, False) == "was in another language"


def test_the_instruction_is_in_the_chats_language():
    assert instruction(CHAT, 30).startswith("Summarize")
    assert instruction(SPANISH, 30).startswith("Resume")
    assert instruction(CHINESE, 30).startswith("请用中文")
    assert instruction("Ich habe eine Katze und sie ist nicht alt.", 30).endswith("in German.")


def test_a_preamble_and_a_broken_last_sentence_are_dropped():
    gist = "Sure! Here is a summary: They plan a walk in the Dolomites. They will sle"
    assert tidy(gist, True) == "They plan a walk in the Dolomites."
    assert flaw("They plan a walk in the", CHAT, True) == "was cut off"


def test_extracts_are_whole_sentences_within_the_room():
    picked = extracts(CHAT.splitlines(), 150, len)
    assert 0 < len(picked) <= 150
    assert all(sentence in CHAT for sentence in picked.split(". "))
    assert shorten("One two. Three four. Five.", 21, len) == "One two. Three four."
