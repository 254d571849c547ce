"""`ctxchat compare` on real models. Also draws the figures in the docs.

python -m bench.experiment [--quick] [--only outage:smol,long:gemma] [--threads N]
"""

import argparse
import asyncio
import json
from pathlib import Path

import httpx

from bench import keep
from ctxchat.chat.workspace import Workspace
from ctxchat.cli.compare.view import progress_bar, show
from ctxchat.compare.experiment import Experiment, settings_for
from ctxchat.compare.export import as_json
from ctxchat.compare.plot import render
from ctxchat.compare.results import Design
from ctxchat.compare.sources import find_scenario
from ctxchat.config.file import Config
from ctxchat.core.paths import Paths
from harness import real

IMAGES = Path(__file__).parent.parent / "docs" / "images"
CASES = {
    "outage:smol": (3, "compare.png"),
    "outage:gemma": (1, None),
    "outage:smol360": (1, None),
    "long:smol": (1, "compare-long.png"),
    "long:gemma": (1, None),
    "order:smol": (1, None),
    "name:smol": (1, None),
}
"""A scenario and a model, with its runs and its figure. Counts repeat, so one run shows them."""
KEPT = ("prompt_tokens", "summary_tokens", "first_token_s", "total_s")


async def measure(server, model, name, runs, threads):
    paths, config = Paths.under(server.home / "ctxchat"), Config(host=server.url)
    scenario = await find_scenario(name, paths)
    settings = settings_for(config.settings, scenario, {"model": model})
    design = Design(scenario, scenario.strategies, settings, runs)
    workspace = await Workspace.open(paths, config, keep_chats=False)
    try:
        if threads:
            body = {"model": model, "from": model, "parameters": {"num_thread": threads}}
            url = f"{server.url}/api/create"
            httpx.post(url, json=body, timeout=120, trust_env=False).raise_for_status()
        with progress_bar(design) as bar:
            return await Experiment(workspace, design, bar.on_progress).run()
    finally:
        await workspace.close()


def figures(results, threads):
    last = len(results.design.scenario.turns)
    full, compact = results.step("full", last), results.step("compact", last)
    fewer = 1 - compact.spread("prompt_tokens").mean / full.spread("prompt_tokens").mean
    facts = compact.spread("facts_sent").mean / len(compact.turn.expect)
    report = as_json(results)
    return {
        **{key: report[key] for key in ("model", "versions", "hardware", "runs", "verdict")},
        "threads": threads,
        "fewer": round(fewer, 3),
        "facts_in_request": round(facts, 3),
        "means": {
            strategy: {
                figure: " ".join(
                    f"{round(found.mean, 2):g}" if (found := step.spread(figure)) else "-"
                    for step in results.steps(strategy)
                )
                for figure in KEPT
            }
            for strategy in results.variants
        },
        "last_compact_request": compact.samples[0].request.as_json()["messages"],
    }


def save(case, row):
    file = keep.RESULTS / "experiment.json"
    earlier = json.loads(file.read_text("utf-8"))["cases"] if file.exists() else {}
    keep.save("experiment", {"cases": earlier | {case: row}})


def main(quick, only=(), threads=None):
    rows = {}
    with real.ollama() as server:
        for case in only or (["outage:smol"] if quick else CASES):
            (name, which), (runs, image) = case.split(":"), CASES[case]
            if not (model := getattr(server, which)()):
                print(f"{case} is left out: {real.NO_GEMMA}")
                continue
            results = asyncio.run(measure(server, model, name, 1 if quick else runs, threads))
            show(results)
            if results.ending != "complete":
                raise SystemExit(results.error)
            rows[case] = figures(results, threads)
            if not quick:
                save(case, rows[case])
            if image and not quick:
                IMAGES.mkdir(parents=True, exist_ok=True)
                (IMAGES / image).write_bytes(render(results, "png"))
    print(f"\n{'case':<16}{'fewer':>7}{'facts':>7}")
    for case, row in rows.items():
        print(f"{case:<16}{row['fewer']:>7.1%}{row['facts_in_request']:>7.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", type=lambda text: text.split(","), default=())
    parser.add_argument("--threads", type=int, help="1 gives steadier times on a busy machine")
    main(**vars(parser.parse_args()))
