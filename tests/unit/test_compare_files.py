import pytest

from ctxchat.compare.experiment import settings_for
from ctxchat.compare.scenario import Scenario, contains_fact, strategy_list
from ctxchat.compare.sources import built_in, find_scenario, read_scenario
from ctxchat.compare.stats import noise, spread
from ctxchat.context.strategies import strategies
from ctxchat.core.errors import UsageError
from ctxchat.core.paths import Paths
from ctxchat.core.settings import Settings
from harness.chats import session_with


def read(folder, name, text, encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return read_scenario(folder / name)


def said(scenario):
    return [(turn.draft.text, turn.expect) for turn in scenario.turns]


async def test_each_built_in_fact_is_given_before_it_is_expected():
    assert built_in() == ["long", "name", "order", "outage", "trip"]
    for name in built_in():
        turns = (await find_scenario(name, Paths.find())).turns
        assert turns[-1].expect
        for index, turn in enumerate(turns):
            for fact in turn.expect:
                assert any(contains_fact(earlier.draft.text, fact) for earlier in turns[:index]), (
                    fact
                )
                assert not contains_fact(turn.draft.text, fact)


async def test_the_sizes_of_outage_and_long():
    outage = await find_scenario("outage", Paths.find())
    assert (len(outage.turns), outage.settings) == (4, {"budget": 200, "max_reply": 128})
    assert outage.turns[-1].expect == ("2.31", "30 seconds", "50")
    assert len((await find_scenario("long", Paths.find())).turns) == 40


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_text_file_has_a_turn_on_each_line(tmp_path, encoding, newline):
    text = "I am José.\n\n# 1 [/b]\nWho am I?  \nExpect: José; 1\n".replace("\n", newline)
    assert said(read(tmp_path, "a.txt", text, encoding)) == [
        ("I am José.", ()),
        ("# 1 [/b]", ()),
        ("Who am I?", ("José", "1")),
    ]


@pytest.mark.parametrize("name", ["a.toml", "a.toml.txt"])
def test_toml_has_settings_and_turns(tmp_path, name):
    text = """
        Max-Reply = 9
        strategies = "window, FULL"
        notes = ["Be brief"]
        [[turns]]
        say = "One\\ntwo"
        reply = "Three"
        pin = true
        [[turns]]
        say = "Four?"
        expect = ["two", 50]
    """
    scenario = read(tmp_path, name, text)
    assert said(scenario) == [("One\ntwo", ()), ("Four?", ("two", "50"))]
    assert (scenario.turns[0].reply, scenario.turns[0].pin) == ("Three", True)
    assert (scenario.settings, scenario.strategies) == ({"max_reply": 9}, ("window", "full"))
    assert scenario.notes == ("Be brief",)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", " \n", "has no turns"),
        ("a.txt", "reject: 5\nHi", "`reject:` goes below"),
        ("a.txt", "Hi\nexpect: room 5\nreject: 5", "turn 1 rejects what it expects"),
        ("a.txt", "expect: 5\nHi", "line 1"),
        ("a.txt", '[{"role": "user", "content": "Hi"}]', "ctxchat import"),
        ("a.txt", "PK\3\4" + "\0" * 12, "binary"),
        ("a.toml", "turns = [", "not valid TOML"),
        ("a.toml", 'budgte = 3\nturns = ["Hi"]', "Did you mean budget"),
        ("a.toml", 'host = "elsewhere"\nturns = ["Hi"]', "host is not a known key"),
        ("a.toml", 'budget = -3\nturns = ["Hi"]', "budget must be a whole number"),
        ("a.toml", 'strategies = ["fast"]\nturns = ["Hi"]', "'fast' is not a strategy"),
        ("a.toml", 'turns = ["Hi", " "]', "turn 2: say is empty"),
        ("a.toml", '[turns]\nsay = "Hi"', "two brackets"),
        ("a.toml", '[[turns]]\nexpect = "a"', "turn 1: say is missing"),
        ("a.toml", '[[turns]]\nsay = "Hi"\nbudget = 3', "above the first"),
        ("a.toml", '[[turns]]\nsay = "Hi"\nexpect = [2.30]', "in quotes"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, name, text, cause):
    with pytest.raises(UsageError, match=cause) as raised:
        read(tmp_path, name, text)
    assert str(raised.value).count(name) == 1


def test_a_turn_with_expect_or_reject_is_a_question_unless_it_is_not_graded(tmp_path):
    (turn,) = read(tmp_path, "a.txt", "Day?\nReject: Monday; 5\nreject：周二").turns
    assert (turn.reject, turn.is_question) == (("Monday", "5", "周二"), True)
    text = 'turns = ["A", {say = "B", reject = 5}, {say = "C", expect = "x", graded = false}]'
    assert [t.is_question for t in read(tmp_path, "a.toml", text).turns] == [False, True, False]


async def test_a_stored_chat_gives_its_questions_settings_and_pins(workspace):
    texts = ["One", "1", "Two", "2", "Three", "3", "Four"]
    session = await session_with(workspace, texts, "mine", budget=300, strategy="window")
    conversation = session.conversation
    ids = [message.id for message in conversation.messages]
    await conversation.pin(ids[0], True)
    await conversation.exclude(ids[2], True)
    await conversation.pin(ids[5], True)
    scenario = await find_scenario("mine", Paths.find())
    assert [(turn.draft.text, turn.pin) for turn in scenario.turns] == [
        ("One", True),
        ("Three", False),
        ("Four", False),
    ]
    assert (scenario.settings, scenario.notes) == ({"budget": 300}, ("3",))


async def test_an_unknown_name_lists_the_choices_and_creates_nothing(home):
    with pytest.raises(UsageError, match="long, name, order, outage"):
        await find_scenario("outgae", Paths.find())
    assert not home.exists()


def test_flags_override_the_scenario_which_overrides_the_config():
    scenario = Scenario("s", (), settings={"budget": 200, "max_reply": 9})
    settings = settings_for(Settings(budget=1, system="Hi"), scenario, {"max_reply": 5, "seed": 0})
    assert settings == Settings(budget=200, max_reply=5, system="Hi", seed=0, temperature=0)


def test_all_adds_the_strategies_not_yet_named():
    assert strategy_list(["Window, all"])[:2] == ("window", "full")
    assert sorted(strategy_list(["all,full"])) == sorted(strategies())


@pytest.mark.parametrize(
    ("text", "fact", "held"),
    [
        ("all 50 connections", "50", True),
        ("it is 50.", "50", True),
        ("502s, 150, 1.50 and 50,000", "50", False),
        ("v2.31, then", "2.31", True),
        ("2x31 or 2.315", "2.31", False),
        ("after 30\nSeconds", "30 seconds", True),
        ("Joanna", "Ann", False),
        ("Ann’s", "ann", True),
        ("Jose\u0301", "José", True),
        ("Jose", "José", True),
        ("anything", "\u0301", False),
        ("我叫王小明。", "小明", True),
        ("我叫Priya啊", "Priya", True),
        ("costs $35 (a+b)", "(a+b)", True),
    ],
)
def test_a_fact_counts_only_when_whole(text, fact, held):
    assert contains_fact(text, fact) is held


def test_noise_is_welchs_interval():
    # Two samples of three with a deviation of 1 have 4 degrees of freedom, where t is 2.776.
    assert noise(spread([1, 2, 3]), spread([5, 6, 7])) == pytest.approx(2.267, abs=0.01)
    assert noise(spread([1, 2, 3]), spread([5, 5, 5])) == pytest.approx(2.484, abs=0.01)
    assert noise(spread([1, None]), spread([5, 6])) is None
