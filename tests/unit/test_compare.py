import asyncio
import csv
import io
import json
import re
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from ctxchat.chat.workspace import Workspace
from ctxchat.cli.compare.command import compare
from ctxchat.cli.compare.view import show
from ctxchat.compare.experiment import Experiment, settings_for
from ctxchat.compare.export import as_csv, as_json
from ctxchat.compare.machine import Machine
from ctxchat.compare.markdown import as_markdown
from ctxchat.compare.results import Design, Results, Sample
from ctxchat.compare.scenario import Scenario, ScenarioTurn
from ctxchat.compare.sources import find_scenario
from ctxchat.compare.trial import WARM_UP
from ctxchat.compare.verdict import headline, verdict
from ctxchat.core.errors import UsageError
from ctxchat.core.model import Limits
from ctxchat.core.paths import Paths
from ctxchat.core.records import Draft
from ctxchat.core.settings import Settings
from harness.chats import COMMAND, session_with, small_talk, stored_chat
from tests.scripted import MODEL, Model, Say, count, render
from tests.unit.test_file_summaries import DRAFT as SUMMARIZE_FILE

NAME = Scenario(
    "name", (ScenarioTurn(Draft("I am Priya.")), ScenarioTurn(Draft("Who am I?"), ("Priya",)))
)
TALK = Scenario("talk", tuple(ScenarioTurn(Draft(text)) for text in list(small_talk(5))[::2]))


@pytest.fixture
def experiment(config):
    async def run(scenario, strategies, runs=1, limits=(), report=lambda now: None, **flags):
        settings = settings_for(config.settings, scenario, flags)
        design = Design(scenario, tuple(strategies.split()), settings, runs, *limits)
        workspace = await Workspace.open(Paths.find(), config, keep_chats=False)
        try:
            return await Experiment(workspace, design, report).run()
        finally:
            await workspace.close()

    return run


def outcomes(results, strategy):
    return [step["outcome"] for step in as_json(results)["steps"] if step["strategy"] == strategy]


def command(scripted, *args):
    given = [*map(str, args), "--host", scripted.url, "--model", MODEL]
    return CliRunner().invoke(compare, given, catch_exceptions=False)


async def test_every_run_has_the_first_strategys_history_and_a_cold_start(experiment, scripted):
    scripted.script += [Say(f"Reply {number}.") for number in range(8)]
    seen = []
    results = await experiment(NAME, "full window", 2, report=seen.append)
    sent = [json.loads(body) for body in scripted.replies]
    assert [body["messages"][1]["content"] for body in sent[1::2]] == ["Reply 0."] * 4
    options = {"num_ctx": 8192, "num_predict": 128, "temperature": 0, "seed": 1}
    assert all(body["options"] == options for body in sent)
    assert results.step("window", 1).values("reply") == ["Reply 2.", "Reply 4."]

    # A trial whose reply is not the shared one gets the cache that the shared one would have left.
    cold = [("", 0), (WARM_UP, None)]
    restored = (render(sent[0]["messages"]) + "Reply 0.", None)
    unmeasured = [(b["prompt"], b.get("keep_alive")) for b in map(json.loads, scripted.warm_ups)]
    assert unmeasured == cold + [*cold, restored] * 3
    assert [now.done for now in seen if now.step] == list(range(8))


async def test_every_run_makes_its_own_vectors(experiment, scripted):
    scripted.models["embedder"] = Model(capabilities=("embedding",))
    await experiment(TALK, "recall", runs=2, budget=150, embed_model="embedder")
    texts = [text for body in scripted.embeddings for text in json.loads(body)["input"]]
    assert texts.count(TALK.turns[0].draft.text) == 2


async def test_counts_and_times_are_the_servers(experiment, scripted):
    scripted.script += [Say("Hello.", miscount=7), Say("Priya.", miscount=None)]
    first, second = as_json(await experiment(NAME, "full"))["steps"]
    size = count(render([{"role": "user", "content": "I am Priya."}]))
    assert (first["prompt_tokens"], first["predicted_tokens"]) == ([size + 7], [size])
    assert first["read_s"] == [pytest.approx((size + 7) * 0.002)]
    assert (second["prompt_tokens"], second["mean"]["prompt_tokens"]) == ([None], None)


async def test_facts_are_looked_for_in_the_request_and_in_the_answer(experiment, scripted):
    scripted.script += [Say("Hello."), Say("You are PRIYA.")]
    results = await experiment(NAME, "full stateless")
    assert [step["facts"] for step in as_json(results)["steps"] if step["step"] == 2] == [
        [{"fact": "Priya", "in_request": [held], "in_answer": [held]}] for held in (True, False)
    ]
    assert "held 0 of 1 expected facts (missing: “Priya”)" in verdict(results)[1]


async def test_a_scenarios_replies_pins_and_notes_are_sent(experiment, scripted):
    turns = (
        replace(NAME.turns[0], pin=True),
        replace(TALK.turns[0], reply="Fixed."),
        NAME.turns[1],
    )
    await experiment(Scenario("s", turns, notes=("Be brief",)), "window", last=2)
    system, _, reply, _ = (message["content"] for message in scripted.last["messages"])
    assert "Be brief" in system and "I am Priya." in system
    assert reply == "Fixed."


async def test_notes_on_a_stored_chats_file_count_in_the_cost(experiment, workspace, scripted):
    scripted.default = Say("The crates hold valves.")
    session = await session_with(workspace, [], "manual", budget=1500)
    for draft in (SUMMARIZE_FILE, Draft("Thanks.")):
        await session.send(draft)
    scripted.replies.clear()
    scenario = await find_scenario("manual", Paths.find())
    steps = (await experiment(scenario, "compact")).steps("compact")
    calls = [json.loads(body)["messages"] for body in scripted.replies[: -len(steps)]]
    spent = sum(count(render(call)) + count(scripted.default.text) + 1 for call in calls)
    samples = [step.samples[0] for step in steps]
    assert calls and [sample.summary_calls for sample in samples] == [len(calls), 0]
    assert sum(sample.cost_tokens - sample.prompt_tokens for sample in samples) == spent
    assert all(sample.total_s > sample.summary_s for sample in samples)
    assert all(sample.predicted_tokens == sample.prompt_tokens for sample in samples)


async def test_an_overflow_is_recorded_and_the_next_strategy_carries_the_history_on(experiment):
    results = await experiment(TALK, "full window", num_ctx=200, max_reply=64)
    assert outcomes(results, "full") == [["ok"]] * 2 + [["overflow"]] * 3
    assert outcomes(results, "window") == [["ok"]] * 5
    sizes = [step.samples[0].predicted_tokens for step in results.steps("full")]
    assert sizes == sorted(set(sizes))
    assert "did not fit the context limit at step 3 and 2 later steps" in verdict(results)[0]
    assert "over the 2 steps that both answered, with no answer checked" in headline(results)


async def test_a_turn_that_nothing_can_send_is_left_out(experiment, scripted):
    turns = (NAME.turns[0], ScenarioTurn(Draft("word " * 500)), NAME.turns[1])
    results = await experiment(Scenario("s", turns), "full window", num_ctx=256)
    for strategy in ("full", "window"):
        assert outcomes(results, strategy) == [["ok"], ["overflow"], ["ok"]]
    assert len(scripted.last["messages"]) == 3


async def test_a_step_that_is_too_slow_is_recorded_and_not_tried_again(experiment, scripted):
    scripted.say()
    held = scripted.hold()
    results = await experiment(NAME, "full stateless", 2, limits=[1.5])
    held.set()
    assert outcomes(results, "full") == [["ok", "ok"], ["too_slow", "not_run"]]
    assert outcomes(results, "stateless") == [["ok", "ok"]] * 2
    assert results.ending == "complete"


async def test_the_time_limit_ends_the_experiment_with_a_result(experiment, scripted):
    held = scripted.hold()
    results = await experiment(NAME, "full window", limits=[None, 0.2])
    held.set()
    assert (results.ending, outcomes(results, "full")) == ("time_limit", [["time_limit"]])
    assert "0 of 4 steps were measured" in verdict(results)[-1]


async def test_faults_are_recorded(experiment, scripted):
    scripted.script += [
        Say("a a a", end="silence"),
        Say(),
        Say(end="error"),
        Say(),
        Say(end="drop"),
    ]
    results = await experiment(NAME, "full window recall")
    assert outcomes(results, "full") == [["cut_off"], ["failed"]]
    assert results.step("full", 1).values("prompt_tokens")[0] > 0
    assert outcomes(results, "window") == [["ok"], ["failed"]]
    assert (results.ending, list(results.variants)) == ("failed", ["full", "window"])


def made_up(full, compact, name="s", reply="Fine."):
    """Results of one step, with these total times."""
    samples = {
        (strategy, 1, run): Sample(
            "ok", "", tokens, tokens, 5, 0, 0, total_s=seconds, reply=reply,
            in_request=(False,), in_answer=(False,),
        )
        for strategy, tokens, times in (("full", 300, full), ("compact", 100, compact))
        for run, seconds in enumerate(times, 1)
    }  # fmt: skip
    scenario = Scenario(name, (ScenarioTurn(Draft("Hi"), ("2.30",)),))
    design = Design(
        scenario, ("full", "compact"), settings_for(Settings(), scenario, {}), len(full)
    )
    machine = Machine("tiny:1b", "abc", "Q8_0", "0.24.0", "0.1.0", "3.12", "Abacus", "2026-01-01")
    return Results(design, Limits(8192, 128, 200), machine, samples, {}, "complete")


@pytest.mark.parametrize(
    ("full", "compact", "words"),
    [
        ([4, 5, 6], [3, 4, 5], "4.00 s a step against 5.00 s: too few runs to tell"),
        ([4, 5, 6], [3, 4, 5], "3 runs are too few"),
        ([4.9, 5, 5.1], [5, 5.1, 4.9], "about the same, to within 0.23 s"),
        ([4.9, 5, 5.1], [3.9, 4, 4.1], "faster, by 1.00 ± 0.23 s"),
        ([3.9, 4, 4.1], [4.9, 5, 5.1], "slower, by 1.00"),
        ([9], [1], "One run is too few to tell"),
    ],
)
def test_the_verdict_tells_a_difference_from_noise(full, compact, words):
    text = " ".join(verdict(made_up(full, compact)))
    assert "66% fewer tokens than full (100 against 300)" in text
    assert words in text


def test_the_report_opens_with_a_row_for_each_strategy(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    show(made_up([4, 5, 6], [3, 4, 5]))
    rows = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert rows[2].startswith("compact used 65% fewer tokens in all than full and took 4.0 s")
    assert rows[8:10] == [
        "full 305 5.00±1.00 0/1 0/1 1/1 300 -",
        "compact 105 4.00±1.00 0/1 0/1 1/1 100 -",
    ]


def test_markdown_has_the_tables_and_keeps_text_as_text(cli, tmp_path):
    text = as_markdown(made_up([4, 5, 6], [3, 4, 5], name="<b>|*x*\x1b"))
    page = MarkdownIt("commonmark").enable("table").render(text)
    assert "<h1>&lt;b&gt;|*x*␛</h1>" in page and page.count("<table>") == 2
    assert "| compact | 105 | 4.00±1.00 | 0/1 |" in text and "too few runs to tell" in text
    command = ["compare", "name", "--strategies", "full,stateless", "--runs", 1, "--markdown"]
    assert cli(*command, tmp_path / "a.md").status == 0
    for report in ((tmp_path / "a.md").read_text("utf-8"), cli(*command, "-").out):
        assert report.startswith("# name\n") and re.search(r"\| stateless \|.* 2/2 \|", report)
    assert cli(*command, "-", "--json").status == cli(*command, tmp_path).status == 2


def test_csv_cells_stay_text():
    results = made_up([1], [2], name="=1+1", reply='\n@SUM(A1), "x"\x1b[2J')
    row, _ = csv.DictReader(io.StringIO(as_csv(results).decode("utf-8-sig"), newline=""))
    assert (row["scenario"], row["reply"]) == ("'=1+1", '\'\n@SUM(A1), "x"␛[2J')
    assert (row["missing_from_request"], row["prompt_tokens"]) == ("“2.30”", "300")
    assert (row["model"], row["ollama"], row["hardware"]) == ("tiny:1b", "0.24.0", "Abacus")


def test_the_report_fits_80_columns_and_shows_text_as_it_is(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    show(made_up([4, 5, 6], [30, 40, 50], name="[/b] :smile: \x1b[2J"))
    text = capsys.readouterr().out
    assert max(map(len, text.splitlines())) <= 80
    assert "[/b] :smile: ␛[2J" in text and "5.00±1.00" in text and "40.0±10.0" in text
    full, compact = (line.count("█") for line in text.splitlines() if "█" in line)
    assert compact == full // 3


def test_the_figure_has_error_bars_and_says_what_it_was_measured_on():
    from ctxchat.compare.plot import draw, render

    results = made_up([4, 5, 6], [3, 4, 5], name=r"$\oops$ <b> 名")
    total = next(axes for axes in draw(results).axes if "Time at" in axes.get_title("left"))
    assert total.containers[0].lines[2][0].get_segments()[0].tolist() == [[1, 4], [1, 6]]
    text = " ".join(ElementTree.fromstring(render(results, "svg")).itertext())
    for words in (r"$\oops$ <b> 名", "65% fewer", "seed 1", "tiny:1b", "Ollama 0.24.0", "Abacus"):
        assert words in text


def test_a_smaller_prompt_that_costs_more_in_all_is_not_called_a_saving():
    from ctxchat.compare.plot import draw

    results = made_up([2, 2], [4, 4])
    changes = {"full": {"in_answer": (True,)}, "compact": {"summary_tokens": 300}}
    samples = {key: replace(s, **changes[key[0]]) for key, s in results.samples.items()}
    results = replace(results, samples=samples)
    assert headline(results) == (
        "compact used 32% more tokens in all than full and took 4.0 s against 2.0 s, "
        "with 0 of 1 answers right, where full had 1."
    )
    figure = draw(results)
    assert figure.get_suptitle().split() == headline(results).split()
    bars = [[bar.get_width() for bar in axes.patches] for axes in figure.axes[:3]]
    assert bars == [[305, 405], [2, 4], [1, 0]]


async def test_every_question_counts_and_a_rejected_answer_is_wrong(experiment, scripted):
    day = ScenarioTurn(Draft("Day?"), ("Friday",), reject=("Monday",))
    too_long = replace(day, draft=Draft("word " * 900))
    turns = (day, day, replace(day, graded=False), too_long, replace(day, expect=()))
    scripted.script += [Say("Friday."), Say("Friday or monday."), Say("Friday."), Say("Sunday.")]
    results = await experiment(Scenario("s", turns), "stateless", num_ctx=512)
    report = as_json(results)
    assert [step["right"] for step in report["steps"]] == [[True], [False], [None], [False], [True]]
    assert report["steps"][1]["rejected"] == [["Monday"]]
    assert report["totals"][0]["right"]["mean"] == 2 and "2 of 4 answers" in report["headline"]


def test_a_run_that_stopped_early_does_not_lower_the_totals():
    results = made_up([4, 6], [3, 3])
    results.samples["compact", 1, 2] = Sample("interrupted")
    results = replace(results, ending="interrupted")
    assert as_json(results)["totals"][1]["all_tokens"] == {"mean": 105, "sd": None, "runs": 1}
    assert headline(results).startswith("Stopped early: compact")


async def test_a_sweep_measures_each_budget_on_one_history(scripted):
    args = (
        "trip --strategies full,window --budgets 400,200,9000,9999 --num-ctx 4096 --runs 1 --json"
    )
    report = json.loads((await asyncio.to_thread(command, scripted, *args.split())).stdout)
    *_, capped = report["budgets"]
    last = {(s["strategy"], s["budget"]): s["prompt_tokens"][0] for s in report["steps"]}
    assert list(last) == [("full", None), ("window", 200), ("window", 400), ("window", capped)]
    assert last["window", 200] <= 200 < last["window", 400] <= 400 < last["full", None] < capped
    assert last["window", capped] == last["full", None] and capped < 4096


def test_a_figure_is_drawn_when_nothing_was_measured_or_no_font_has_its_name(monkeypatch):
    from ctxchat.compare import plot

    monkeypatch.setattr(plot.font_manager, "findSystemFonts", list)
    results = replace(made_up([1], [1], name="名"), samples={})
    assert plot.fonts(results) == (["DejaVu Sans"], "名")
    swept = replace(results, design=replace(results.design, budgets=(100, 200)))
    assert all(plot.render(each, "pdf").startswith(b"%PDF") for each in (results, swept))


def test_the_how_to_runs_as_written(cli, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/howto.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    Path("locker.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    for line in re.findall(r"^ctxchat (compare .*)", page, re.MULTILINE):
        done = cli(*line.split())
        assert done.status == 0, done.err
    assert "compact@200" in done.out and Path("locker.pdf").read_bytes().startswith(b"%PDF")
    assert "budget (tokens, log scale)" in Path("sweep.svg").read_text("utf-8")
    rows = csv.DictReader(io.StringIO(Path("sweep.csv").read_text("utf-8-sig")))
    assert {row["budget"] for row in rows if row["strategy"] == "window"} == {"100", "200", "400"}


async def test_a_stored_chat_is_measured_and_left_alone(workspace, scripted, tmp_path):
    await stored_chat(workspace.store, small_talk(3), "mine", max_reply=7, seed=5)

    async def everything():
        tables = await workspace.store.db.rows("SELECT name FROM sqlite_master WHERE type='table'")
        return [
            [*map(tuple, await workspace.store.db.rows(f"SELECT * FROM {t}"))] for (t,) in tables
        ]

    before = await everything()
    files = ["--csv", tmp_path / "a.csv", "--plot", tmp_path / "a.PNG"]
    args = ["mine", "--strategy", "full", "--seed", 6, "--json", *files]
    report = json.loads((await asyncio.to_thread(command, scripted, *args)).stdout)
    assert [(s["strategy"], s["step"], len(s["prompt_tokens"])) for s in report["steps"]] == [
        ("full", step, 3) for step in (1, 2, 3)
    ]
    assert (report["model"], report["versions"]["ollama"]) == (MODEL, "0.24.0")
    assert (scripted.last["options"]["num_predict"], scripted.last["options"]["seed"]) == (7, 6)
    assert (tmp_path / "a.csv").read_bytes().count(b"\r\n") == 10
    assert (tmp_path / "a.PNG").read_bytes().startswith(b"\x89PNG")
    assert await everything() == before


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("name --plot a.jpg", "End its name in .png"),
        ("name --plot missing/a.png", "Cannot write"),
        ("name --csv .", "Cannot write"),
        ("turns.txt --csv turns.txt", "would be overwritten"),
        (
            "name --csv a.csv --plot a.svg",
            "needs matplotlib.*pipx inject ctxchat matplotlib.*-m pip install",
        ),
        ("name --budgets 100,x", "numbers of tokens"),
        ("name --budgets 0", "numbers of tokens"),
        ("name --budgets 100 --budget 200", "only one"),
        ("name --budgets 100 --strategy full", "a strategy that trims"),
        ("name --strategies full,fast", "not a strategy"),
        ("name --strategies full --strategy full", "only one"),
        ("name --time-limit nan", "number of seconds"),
    ],
)
def test_a_wrong_call_is_refused_before_the_run(scripted, tmp_path, monkeypatch, args, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delitem(sys.modules, "ctxchat.compare.plot", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    (tmp_path / "turns.txt").write_text("Hello")
    with pytest.raises(UsageError, match=cause):
        command(scripted, *args.split())
    assert not scripted.loaded
    assert [(f.name, f.read_text()) for f in tmp_path.iterdir()] == [("turns.txt", "Hello")]


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_keeps_what_was_measured(scripted, tmp_path):
    scripted.script += [Say(), Say(hold=(held := threading.Event()))]
    args = ["compare", "name", "--json", "--csv", tmp_path / "a.csv", "--model", MODEL]
    with subprocess.Popen(
        [*COMMAND, *args, "--host", scripted.url],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A shell starts background jobs, such as a test run, with Ctrl+C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while len(scripted.replies) < 2 and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=60)
    held.set()
    report = json.loads(out)
    assert (process.returncode, report["ending"]) == (1, "interrupted")
    assert [step["outcome"][0] for step in report["steps"]] == ["ok", "interrupted"]
    assert b"What was measured is kept" in err and b"Traceback" not in err
    assert (tmp_path / "a.csv").read_bytes().count(b"\r\n") == 3
